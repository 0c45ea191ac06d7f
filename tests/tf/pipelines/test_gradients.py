"""The gradients of layers, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import tf_models
from harness.values import floats, ints, weight

raw, v1 = tf.raw_ops, tf.compat.v1


def check(folder, function, *arrays, **options):
    on = ["run", "tflite", "onnx"] + ["stablehlo"] * ("shapes" not in options)
    tf_models.check(folder, function, *arrays, on=on, **options)


def gradients(function, *xs):
    """Of a sum in which each element of the result has its own weight."""
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
        weights = tf.sin(tf.cast(tf.reshape(tf.range(tf.size(y)), tf.shape(y)), y.dtype) + 1)
        loss = tf.reduce_sum(y * weights)
    return tape.gradient(loss, xs)


def each_gradient(functions):
    return lambda *xs: [gradients(function, *xs) for function in functions]


def test_broadcasting_of_unknown_sizes(tmp_path):
    samples = [(3, 4), (3, 4)], [(1, 4), (5, 1)], [(2, 1), (1, 1)], [(0, 4), (1, 4)]
    first, *others = [[floats(*a), floats(*b, seed=1)] for a, b in samples]
    layers = [lambda a, b: a * b, lambda a, b: (a - b[0]) / tf.exp(b[:1])]
    check(
        tmp_path, each_gradient(layers), *first, also=others, shapes={x: [None, None] for x in "ab"}
    )


def test_batch_norm(tmp_path):
    statistics = {"mean": floats(3), "variance": floats(3, low=0.5), "epsilon": 0.01}
    layers = [
        lambda x, scale, offset, op=op, trains=trains: op(
            x=x, scale=scale, offset=offset, is_training=trains, **statistics
        )[0]
        for op in (raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3)
        for trains in (True, False)
    ]
    check(tmp_path, each_gradient(layers), floats(2, 3, 4, 3), floats(3), floats(3, seed=1))


RESIZES = [
    lambda x, op=op, size=size, flags=flags: op(x, size, **flags)
    for op in (v1.image.resize_bilinear, v1.image.resize_nearest_neighbor, v1.image.resize_bicubic)
    for size, flags in [
        ((9, 3), {}),
        ((8, 1), {"align_corners": True}),
        ((3, 13), {"half_pixel_centers": True}),
    ]
] + [
    lambda x: tf.image.resize(x, (3, 11), "lanczos3", antialias=True),
    lambda x: tf.image.resize(x, (7, 2), "gaussian"),
]


def test_resizing(tmp_path):
    check(tmp_path, each_gradient(RESIZES), floats(2, 5, 6, 2))


def test_resizing_and_padding_images_of_any_size(tmp_path):
    layers = [*RESIZES[2:6], lambda x: tf.pad(x, [[0, 0], [2, 1], [0, 3], [0, 0]], "REFLECT")]
    shapes = {"a": [None, None, None, 2]}
    check(
        tmp_path,
        each_gradient(layers),
        floats(2, 5, 6, 2),
        shapes=shapes,
        also=[[floats(1, 7, 4, 2)]],
    )


def test_mirrored_padding(tmp_path):
    layers = [
        lambda x: tf.pad(x, [[2, 1], [0, 3], [0, 0]], "REFLECT"),
        lambda x: tf.pad(x, [[3, 3], [1, 0], [0, 2]], "SYMMETRIC"),
    ]
    check(tmp_path, each_gradient(layers), floats(3, 4, 2))


def test_crops(tmp_path):
    boxes = np.float32([[0.1, 0.23, 0.83, 0.9], [0.9, 0.7, -0.21, 1.3], [0.3, 0.3, 0.6, 0.61]])

    def model(x, boxes):
        def crop(size, method):
            return lambda x, boxes: tf.image.crop_and_resize(x, boxes, [1, 0, 1], size, method)

        return each_gradient([crop((3, 4), "bilinear"), crop((1, 2), "bilinear")])(
            x, boxes
        ), gradients(lambda x: crop((3, 4), "nearest")(x, boxes), x)

    check(tmp_path, model, floats(2, 5, 6, 2), boxes)


def twice(layer):
    """The gradient of a gradient, for the incoming gradient."""

    def first(x, scale):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return tape.gradient(y, x, y * 0 + scale)

    return lambda x: gradients(lambda scale: first(x, scale), tf.stop_gradient(layer(x)))


@pytest.mark.parametrize("has_ties", [False, True])
def test_pooling(tmp_path, has_ties):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "padding": "SAME"}

    def model(x, volume):
        def solid(op, padding):
            return lambda x: op(x, (2, 3, 2), (1, 2, 2), padding)

        flat = [
            lambda x: raw.MaxPoolV2(input=x, **window),
            lambda x: tf.nn.avg_pool2d(x, **window),
            lambda x: raw.MaxPoolWithArgmax(input=x, **window)[0],
            lambda x: raw.MaxPoolWithArgmax(input=x, include_batch_in_index=True, **window)[0],
        ]
        solids = [
            solid(op, padding)
            for op in (tf.nn.max_pool3d, tf.nn.avg_pool3d)
            for padding in ("SAME", "VALID")
        ]
        y, places = raw.MaxPoolWithArgmax(input=x, **window)
        other = tf.cos(x * 3 + tf.cumsum(x, 1))
        ends = {"orig_input": x, "orig_output": y, "grad": other}
        return (
            each_gradient(flat)(x),
            each_gradient(solids)(volume),
            raw.MaxPoolGradGrad(**ends, **window),
            raw.MaxPoolGradGradV2(**ends, **window),
            twice(solids[1])(volume),
            second_by_places(x, other, places),
        )

    def second_by_places(x, other, places):
        if tf.executing_eagerly():
            # TensorFlow has this op only on the GPU.
            return tf.gather(tf.reshape(other, [2, -1]), places, batch_dims=1)
        return raw.MaxPoolGradGradWithArgmax(input=x, grad=other, argmax=places, **window)

    make = (lambda *shape: ints(*shape, high=3).astype("float32")) if has_ties else floats
    check(tmp_path, model, make(2, 5, 4, 2), make(2, 3, 5, 4, 2))


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("sizes", [(2, 7, 6, 2), (None, None, None, 2)])
def test_a_nan_wins_a_pools_place_only_as_the_first_of_its_window(tmp_path, padding, sizes):
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 2, 1], "padding": padding}

    def model(x, other):
        ends = {"orig_input": x, "orig_output": raw.MaxPool(input=x, **window)}
        return (
            *raw.MaxPoolWithArgmax(input=x, **window),
            raw.MaxPoolGrad(**ends, grad=raw.MaxPool(input=other, **window), **window),
            raw.MaxPoolGradGrad(**ends, grad=other, **window),
        )

    x = floats(2, 7, 6, 2)
    x[floats(*x.shape, seed=2) > 0.2] = np.nan
    x[0, :3, :2], x[1, :3, :2, 0], x[1, 1, 0] = np.nan, -np.inf, np.nan
    check(tmp_path, model, x, floats(*x.shape, seed=1), shapes={"a": sizes, "b": sizes})


def test_dilation_and_local_norm(tmp_path):
    def model(x, kernel):
        dilations = [
            lambda x, k: tf.nn.dilation2d(x, k, [1, 2, 1, 1], "SAME", "NHWC", [1, 1, 2, 1]),
            lambda x, k: tf.nn.dilation2d(x, k, [1, 1, 1, 1], "VALID", "NHWC", [1, 1, 1, 1]),
        ]
        norms = [tf.nn.lrn, lambda x: tf.nn.lrn(x, 1, 2.0, 0.3, 0.75)]
        return each_gradient(dilations)(x, kernel), each_gradient(norms)(x)

    tied = [ints(2, 5, 6, 4, high=3).astype("float32"), np.zeros((2, 3, 4), "float32")]
    check(tmp_path, model, floats(2, 5, 6, 4), floats(2, 3, 4), also=[tied])


def test_convolution_gradients_that_take_tensors(tmp_path):
    how = {"strides": [1, 2, 1, 1], "padding": "SAME"}

    def model(x, kernel, dy):
        given = {"input": x, "filter": kernel, "out_backprop": dy, **how}
        return raw.Conv2DBackpropInputV2(**given), raw.Conv2DBackpropFilterV2(**given)

    def reference(x, kernel, dy):
        with tf.GradientTape() as tape:
            tape.watch([x, kernel])
            y = tf.nn.conv2d(x, kernel, **how)
        return tape.gradient(y, [x, kernel], dy)

    arrays = floats(2, 5, 4, 2), floats(3, 2, 2, 3), floats(2, 3, 4, 3)
    check(tmp_path, model, *arrays, reference=reference)


def test_fake_quantization(tmp_path):
    q = tf.quantization

    def model(x, low, high):
        def clipped(low, high, axis):
            given = {"input": x, "input_min": low, "input_max": high, "axis": axis}
            return tuple(raw.QuantizeAndDequantizeV4Grad(gradients=tf.cos(x), **given))

        return (
            gradients(lambda x: q.fake_quant_with_min_max_args(x, -0.7, 1.1, 3), x),
            gradients(lambda *xs: q.fake_quant_with_min_max_vars(*xs, 4, True), x, low[0], high[0]),
            gradients(q.fake_quant_with_min_max_vars, x, low[2], high[2]),
            gradients(q.fake_quant_with_min_max_vars_per_channel, x, low, high),
            clipped(low[0], high[0], -1),
            clipped(low, high, 1),
        )

    check(tmp_path, model, floats(9, 3), np.float32([-1, 0.2, 0]), np.float32([0.6, 1, 0]))


def recurrence(x, h):
    """Too many steps to unroll."""
    step = lambda i, h: (i + 1, h + tf.tanh(h @ weight(4, 4) + x[i]) / 500)  # noqa: E731
    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, h))[1]


def test_a_long_loop(tmp_path):
    check(tmp_path, each_gradient([recurrence]), floats(700, 2, 4) / 4, floats(2, 4))
    assert (tmp_path / "converted.mlir").read_text().count("stablehlo.while") == 2


def test_a_loop_of_any_length_and_batch(tmp_path):
    shapes = {"a": [None, None, 4], "b": [None, 4]}
    other = [floats(1, 3, 4), floats(3, 4)]
    check(
        tmp_path,
        each_gradient([recurrence]),
        floats(6, 2, 4),
        floats(2, 4),
        shapes=shapes,
        also=[other],
    )


@pytest.mark.parametrize("peeps", [False, True])
def test_fused_cells(tmp_path, peeps):
    def model(x, memory, hidden, w, peepholes, b):
        shared = {"cs_prev": memory, "h_prev": hidden, "w": w, "b": b, "use_peephole": peeps}
        shared |= dict(zip(["wci", "wcf", "wco"], tf.unstack(peepholes), strict=True))
        names = ["i", "cs", "f", "o", "ci", "co", "h"]
        saved = dict(zip(names, raw.LSTMBlockCell(x=x[0], **shared)[:6], strict=False))
        results = [raw.LSTMBlockCellGrad(x=x[0], cs_grad=hidden, h_grad=memory, **shared, **saved)]
        shared |= {"seq_len_max": 3, "x": x}
        for forward, backward in [
            (raw.BlockLSTM, raw.BlockLSTMGrad),
            (raw.BlockLSTMV2, raw.BlockLSTMGradV2),
        ]:
            saved = dict(zip(names, forward(**shared), strict=True))
            given = {"cs_grad": tf.cos(saved["h"]), "h_grad": tf.sin(saved["cs"] + 1)}
            results.append(backward(**shared, **saved, **given))
        gru = {
            "x": x[0],
            "h_prev": hidden,
            "w_ru": w[:, :6],
            "w_c": w[:, 6:9],
            "b_ru": b[:6],
            "b_c": b[6:9],
        }
        r, u, c, _ = raw.GRUBlockCell(**gru)
        return [*map(tuple, results), tuple(raw.GRUBlockCellGrad(r=r, u=u, c=c, d_h=memory, **gru))]

    arrays = floats(4, 2, 5), floats(2, 3), floats(2, 3, seed=1), weight(8, 12), floats(3, 3)
    check(tmp_path, model, *arrays, floats(12))


def test_branches(tmp_path):
    def choose(x, w):
        return tf.cond(
            x[0, 0] > 0, lambda: tf.tanh(x @ w) * x, lambda: tf.exp(x) * tf.reduce_sum(w)
        )

    def switch(x, w):
        branches = [lambda: x @ w, lambda: tf.sin(x * w[0]), lambda: tf.nn.softmax(x @ w @ w)]
        return tf.switch_case(tf.cast(x[0, 0] + 1, "int32"), branches)

    first, *others = [[floats(2, 3, low=0, high=0.5) + shift, weight(3, 3)] for shift in (0, -1, 5)]
    model = each_gradient([choose, switch])
    check(tmp_path, model, *first, also=others)
    check(tmp_path, model, *first, also=others, shapes={"a": [None, 3]})


def test_products_with_any_batch(tmp_path):
    layers = [tf.matmul, lambda a, b: tf.einsum("i...j,...jk->...ik", a, b)]
    shapes = {"a": [None, None, 3], "b": [None, 3, 2]}
    others = [[floats(2, 2, 3), floats(1, 3, 2)], [floats(1, 1, 3), floats(4, 3, 2)]]
    check(
        tmp_path,
        each_gradient(layers),
        floats(2, 2, 3),
        floats(2, 3, 2),
        also=others,
        shapes=shapes,
    )


def test_lists(tmp_path):
    def model(x):
        rows = tf.TensorArray("float32", 3).unstack(x)
        some = tf.TensorArray("float32", 3, element_shape=[2]).write(1, rows.read(2) * rows.read(0))
        return rows.stack() * some.stack() + rows.gather([1, 1, 0])

    def traced(x):
        return tf.function(lambda x: gradients(model, x), autograph=False)(x)

    check(tmp_path, traced, floats(3, 2))


def test_branches_that_give_constants_and_sizes_do_not_crash_litert(tmp_path):
    def model(x):
        branches = [
            lambda: (x, tf.shape(x)),
            lambda: (-x, tf.constant([7])),
            lambda: (x, tf.shape(x) * 2),
        ]
        return tf.switch_case(tf.cast(x[0], "int32"), branches)

    samples = [[np.full(size, index, "float32")] for index in (1, 2, 0, 1) for size in (3, 2)]
    check(tmp_path, model, *samples[0], also=samples[::2])
    check(tmp_path, model, *samples[0], also=samples, shapes={"a": [None]})
