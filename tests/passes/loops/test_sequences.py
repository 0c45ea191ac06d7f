"""Recurrent layers and decoders keep their results in the forms that LiteRT runs fastest."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from harness import jax_models, litert, targets, tf_models
from jax import lax

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def normal(*shape):
    scale = np.float32(shape[0] ** -0.5)
    return np.random.default_rng(sum(shape)).standard_normal(shape, "float32") * scale


def operators(folder):
    """For each subgraph, the name of each operator and the shapes of its inputs."""
    model = litert.tables(folder / "converted.tflite")
    return [
        [
            (
                NAMES[model.operatorCodes[op.opcodeIndex].builtinCode],
                [np.ravel(graph.tensors[i].shape).tolist() for i in op.inputs if i >= 0],
            )
            for op in graph.operators or ()
        ]
        for graph in model.subgraphs
    ]


def inputs_of(kind, *graphs):
    return [shapes for graph in graphs for name, shapes in graph if name == kind]


def on_litert(folder, function, *arrays, **options):
    jax_models.check(folder, function, *arrays, on=("tflite",), **options)
    return operators(folder)


def lstm(frames, width=8, **options):
    kernel, bias = normal(frames.shape[-1] + width, 4 * width), normal(4 * width)

    def step(state, x):
        i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], -1) @ kernel + bias, 4, -1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), jnp.tanh(h @ normal(width, 5) + 1)

    return lax.scan(step, (jnp.zeros((frames.shape[1], width)),) * 2, frames, **options)


@pytest.mark.parametrize(("steps", "reverse"), [(48, False), (48, True), (67, False), (67, True)])
def test_only_the_recurrent_product_stays_in_the_loop(tmp_path, steps, reverse):
    _, *regions = on_litert(tmp_path, lambda x: lstm(x, reverse=reverse), normal(steps, 2, 3))
    products = inputs_of("FULLY_CONNECTED", *regions)
    assert len(products) > 1
    assert all(shapes[1] == [32, 8] for shapes in products)


def test_a_quantized_loop_keeps_one_step_in_its_body(tmp_path):
    flags = ["--quantize", "float16"]
    _, *regions = on_litert(tmp_path, lstm, normal(48, 2, 3), flags=flags, tolerance=0.02)
    assert len(inputs_of("FULLY_CONNECTED", *regions)) == 1


@pytest.mark.parametrize("reverse", [False, True])
def test_a_step_copies_only_a_block_of_a_long_stack(tmp_path, reverse):
    weights = normal(400, 400)

    def model(xs):
        return lax.scan(lambda h, x: (jnp.tanh(h @ weights + x),) * 2, xs[0], xs, reverse=reverse)

    graphs = on_litert(tmp_path, model, normal(211, 1, 400))
    (body,) = [graph for graph in graphs if inputs_of("FULLY_CONNECTED", graph)]
    assert len(inputs_of("FULLY_CONNECTED", body)) == 1
    ((stack, *_),) = inputs_of("DYNAMIC_UPDATE_SLICE", body)
    assert np.prod(stack) < 40 * 400


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_layer_of_any_length_and_batch_multiplies_its_input_once(tmp_path, kind):
    layer = getattr(tf.keras.layers, kind)(48, return_sequences=True, return_state=True)
    layer.build((None, None, 3))
    first, *others = [normal(2, 70, 3), normal(1, 1, 3), normal(3, 5, 3)]
    shapes, also = {"a": (None, None, 3)}, [[x] for x in others]
    tf_models.check(tmp_path, layer, first, on=("tflite",), shapes=shapes, also=also)
    _, *regions = operators(tmp_path)
    assert [shapes[1][1] for shapes in inputs_of("FULLY_CONNECTED", *regions)] == [48]


def test_a_loop_without_state_becomes_its_body_on_all_rows(tmp_path):
    def row(pair):
        image, ids = pair
        x = lax.conv(image[None], normal(4, 2, 3, 3), (1, 1), "SAME")[0]
        x = jnp.pad(
            lax.slice(x, (1, 0, 0), x.shape, (1, 2, 1)).transpose(2, 0, 1), ((0, 0), (1, 0), (0, 0))
        )[::-1]
        x = jnp.concatenate([jax.nn.softmax(x, 1), x * ids[0]], 2)
        return x.max(1) @ x.sum(0).T, ids * 2

    ids = np.arange(120, dtype="int32").reshape(40, 3)
    assert len(on_litert(tmp_path, lambda *xs: lax.map(row, xs), normal(40, 2, 5, 5), ids)) == 1


@pytest.mark.parametrize(
    ("begin", "end", "read", "write"),
    [
        (3, 93, lambda i: i + 2, lambda i: i - 1),
        (0, 90, lambda i: 95 - i, lambda i: i + 4),
        (0, 100, lambda i: i + 7, lambda i: i),
        (0, 100, lambda i: i, lambda i: i + 9),
        (0, 100, lambda i: i - 5, lambda i: 90 - i),
        (0, 50, lambda i: 2 * i, lambda i: i // 2),
    ],
    ids=["shifted", "opposed", "read_past_end", "write_past_end", "negative", "strided"],
)
def test_rows_are_read_and_written_where_the_source_says(tmp_path, begin, end, read, write):
    def model(xs, ys):
        def step(i, carried):
            x = lax.dynamic_slice_in_dim(xs, read(i), 1, 1)
            h = jnp.tanh(x @ normal(3, 4) + carried[0] + i / 100)
            return h, lax.dynamic_update_slice_in_dim(carried[1], h, write(i), 1)

        return lax.fori_loop(begin, end, step, (ys[:, :1], ys))

    on_litert(tmp_path, model, normal(2, 100, 3), normal(2, 100, 4))


def test_a_loop_that_may_stop_early_reads_no_row_beyond(tmp_path):
    def model(ids):
        def step(i, h):
            return i + 1, tf.tanh(h + tf.gather(normal(9, 4), ids[i]))

        return tf.while_loop(lambda i, _: (i < 60) & (ids[i % 60] < 9), step, (0, tf.zeros(4)))

    tf_models.check(tmp_path, model, np.arange(60, dtype="int32"), on=("tflite",))


def test_a_stack_whose_last_row_alone_is_read_is_not_filled(tmp_path):
    def model(xs):
        return lax.scan(lambda h, x: (jnp.sin(h + x), h * x), xs[0], xs)[1][-1, 1:]

    graphs = on_litert(tmp_path, model, normal(80, 6))
    assert not inputs_of("DYNAMIC_UPDATE_SLICE", *graphs)


def test_a_loop_over_stacked_weights_is_unrolled(tmp_path):
    def model(x):
        def layer(h, weights):
            return jnp.tanh(h @ weights[0] + weights[1]), h

        return lax.scan(layer, x, (normal(90, 16, 16), normal(90, 16)))

    (graph,) = on_litert(tmp_path, model, normal(2, 16))
    assert len(inputs_of("FULLY_CONNECTED", graph)) == 90


def test_unrolled_steps_share_one_input_product(tmp_path):
    (graph,) = on_litert(tmp_path, lambda x: lstm(x, unroll=True), normal(6, 2, 3))
    assert [shapes[1] for shapes in inputs_of("FULLY_CONNECTED", graph)].count([32, 3]) == 1


def test_a_seeded_draw_differs_from_step_to_step(tmp_path):
    def model(x):
        def step(i, _, last):
            return i + 1, last, x + tf.random.uniform([4], seed=3)

        return tf.while_loop(lambda i, *_: i < 3, step, (0, x, x))[1:]

    inputs = {"a": np.zeros(4, "float32")}
    file, flags = tf_models.save_graph(tf_models.trace(model, inputs), tmp_path)
    draws = targets.load(file, "tflite", tmp_path, *flags)(inputs)
    assert not np.array_equal(draws["y0"], draws["y1"])


def test_each_layer_updates_only_its_part_of_a_cache(tmp_path):
    def model(cache, x, position):
        for layer in (0, 1, 3, 1):
            cache = lax.dynamic_update_slice(cache, x[None, None], (layer, position, 0))
            x = jnp.tanh(cache[layer].sum(0) + cache[4, 2])
        return cache, x

    samples = [[normal(5, 9, 4), normal(4), np.int32(at)] for at in (3, -2, 20)]
    (graph,) = on_litert(tmp_path, model, *samples[0], also=samples[1:])
    assert [shapes[0] for shapes in inputs_of("DYNAMIC_UPDATE_SLICE", graph)] == [[1, 9, 4]] * 4


@pytest.mark.parametrize("positions", [[5, -1, 8, -9], [[1, 6], [7, 99], [-2, -30]]])
def test_a_few_rows_are_written_without_moving_the_cache(tmp_path, positions):
    fresh = normal(2, *np.shape(positions[0]), 3, 4)
    samples = [[normal(2, 8, 3, 4), np.int32(at), fresh] for at in positions]
    (graph,) = on_litert(
        tmp_path, lambda cache, at, new: cache.at[:, at].set(new), *samples[0], also=samples[1:]
    )
    assert inputs_of("DYNAMIC_UPDATE_SLICE", graph)
    assert all(np.prod(shapes[0]) <= fresh.size for shapes in inputs_of("TRANSPOSE", graph))


@pytest.mark.parametrize("cache", ["bthd", "bhtd"])
@pytest.mark.parametrize("shapes", [None, ["b, ...", "b, ...", "b, ..."]])
def test_grouped_heads_are_not_repeated(tmp_path, cache, shapes):
    def model(q, k, v):
        k, v = (jnp.repeat(x, 3, cache.index("h")) for x in (k, v))
        weights = jax.nn.softmax(jnp.einsum(f"bqhd,{cache}->bhqt", q, k))
        return jnp.einsum(f"bhqt,{cache}->bqhd", weights, v)

    sizes = [{"b": 2, "t": 7, "h": 4, "d": 5}[axis] for axis in cache]
    arrays = normal(2, 3, 12, 5), normal(*sizes), normal(*sizes) + 1
    (graph,) = on_litert(tmp_path, model, *arrays, shapes=shapes)
    assert [shapes[1][-3] for shapes in inputs_of("BATCH_MATMUL", graph)] == [4, 4]


def test_one_query_reads_the_cache_as_it_lies(tmp_path):
    def model(q, k, v):
        return jnp.einsum("ht,thd->hd", jax.nn.softmax(jnp.einsum("hd,thd->ht", q, k)), v)

    (graph,) = on_litert(tmp_path, model, normal(4, 16), normal(70, 4, 16), normal(70, 4, 16) + 1)
    assert all(np.prod(shapes[0]) <= 70 * 4 for shapes in inputs_of("TRANSPOSE", graph))


def test_random_bits_are_exact_without_shifts(tmp_path):
    def model(key):
        return jax.random.bits(key, (50, 100))

    (graph,) = on_litert(tmp_path, model, np.uint32([7, 2**32 - 3]), flags=["--verify"])
    assert not inputs_of("RIGHT_SHIFT", graph)


@pytest.mark.parametrize("backwards", [False, True])
def test_an_empty_sequence_leaves_the_first_state(tmp_path, backwards):
    def model(xs):
        count = tf.shape(xs)[0]

        def step(i, h):
            x = tf.gather(xs, count - 1 - i if backwards else i)
            return i + 1, tf.tanh(x @ normal(3, 4) + h)

        return tf.while_loop(lambda i, _: i < count, step, (0, tf.ones((2, 4))))

    also, shapes = [[np.zeros((0, 2, 3), "float32")]], {"a": (None, 2, 3)}
    tf_models.check(tmp_path, model, normal(9, 2, 3), on=("tflite",), shapes=shapes, also=also)
    assert not inputs_of("FULLY_CONNECTED", *operators(tmp_path)[1:])


@pytest.mark.parametrize("stride", [1, 3, -1, -4])
def test_counters_end_where_the_source_leaves_them(tmp_path, stride):
    def model(xs):
        def goes_on(i, *_):
            return i <= 90 if stride > 0 else i > 3

        def step(i, j, h):
            return i + stride, j - 7, tf.sin(h + tf.gather(xs, i)) + tf.cast(j, tf.float32) / 99

        return tf.while_loop(goes_on, step, (5 if stride > 0 else 97, np.int64(11), xs[0]))

    tf_models.check(tmp_path, model, normal(99, 4), on=("tflite",))


def test_a_loop_within_a_loop_reads_the_outer_one_s_row(tmp_path):
    def model(xs):
        def outer(h, block):
            (last, _), ys = lstm(block + h[:, :3])
            return last, ys

        return lax.scan(outer, jnp.ones((2, 8)), xs)

    on_litert(tmp_path, model, normal(11, 29, 2, 3))
