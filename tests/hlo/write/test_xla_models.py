"""Models from TensorFlow and JAX on XLA, against their own frameworks."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, targets, tf_models
from harness.command import lathe
from harness.compare import assert_outputs
from harness.values import floats, ints, weight

ENCODINGS = ("stablehlo", "vhlo", "hlo")


def test_a_convolutional_network(tmp_path):
    def network(x):
        x = tf.nn.relu6(tf.nn.conv2d(x, weight(3, 3, 3, 8), 2, "SAME") + floats(8))
        x = tf.nn.depthwise_conv2d(x, weight(3, 3, 8, 2), [1] * 4, "SAME")
        x = tf.nn.conv2d_transpose(x, weight(3, 3, 4, 16), [2, 9, 9, 4], 2)
        x = tf.nn.gelu(tf.nn.avg_pool2d(x, 3, 2, "SAME"))
        return tf.nn.top_k(tf.nn.softmax(tf.reshape(x, [2, -1]) @ weight(100, 10)), 3)

    tf_models.check(tmp_path, network, floats(2, 9, 9, 3), on=ENCODINGS)


def test_a_loop_that_the_data_ends_with_a_condition_inside(tmp_path):
    def collatz(start, scale):
        def step(n, total):
            return tf.cond(n % 2 == 0, lambda: (n // 2, total + scale), lambda: (3 * n + 1, -total))

        return tf.while_loop(lambda n, _: n > 1, step, (start, tf.zeros([3])))

    scale = floats(3)
    also = [(np.int32(1), scale)]
    tf_models.check(tmp_path, collatz, np.int32(27), scale, on=ENCODINGS, also=also)


@pytest.mark.parametrize("grows", [False, True])
def test_tensor_lists(tmp_path, grows):
    def unfold(xs):
        def step(i, h, seen):
            h = tf.tanh(h @ weight(4, 4) + xs[i])
            return i + 1, h, seen.write(i, h)

        seen = tf.TensorArray(tf.float32, 0 if grows else 50, dynamic_size=grows)
        return tf.while_loop(lambda i, *_: i < 50, step, (0, tf.zeros([2, 4]), seen))[2].stack()

    tf_models.check(tmp_path, unfold, floats(50, 2, 4), on=ENCODINGS)


@pytest.mark.parametrize("shape", [(500,), (5, 100)])
@pytest.mark.parametrize("id_type", ["int32", "int64"])
def test_bincounts_need_no_loop(tmp_path, shape, id_type):
    def counts(ids, weights):
        def count(weights, **options):
            size = tf.constant(20, id_type)
            return tf.raw_ops.DenseBincount(input=ids, size=size, weights=weights, **options)

        none = [tf.zeros([0], dtype) for dtype in (tf.int32, tf.int64, tf.float32, tf.float64)]
        return count(weights), *map(count, none), count(none[2], binary_output=True)

    ids = ints(*shape, high=25, dtype=id_type) * 3 // 2
    tf_models.check(tmp_path, counts, ids, floats(*shape), on=["stablehlo"])
    assert "while" not in (tmp_path / "converted.mlir").read_text()


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_negative_ids_count_in_no_bin(tmp_path, shape):
    def counts(ids):
        return tf.raw_ops.DenseBincount(input=ids, size=3, weights=tf.zeros([0]))

    def without_negatives(ids):
        return counts(tf.where(ids < 0, 3, ids))

    ids = np.array([1, -1, -2, 0], "int32").reshape(shape)
    tf_models.check(tmp_path, counts, ids, on=["stablehlo"], reference=without_negatives)


def test_attention_and_sampling_from_jax(tmp_path):
    def decode(cache, tokens, position, seed):
        x = jnp.asarray(weight(16, 8))[tokens]
        cache = jax.lax.dynamic_update_slice(cache, x[:, None], (0, position, 0))
        scores = jax.nn.softmax(jnp.einsum("bd,btd->bt", x, cache))
        logits = jax.nn.gelu(jnp.einsum("bt,btd->bd", scores, cache), False) @ weight(8, 16)
        drawn = jax.random.categorical(jax.random.key(seed), logits)
        return cache, drawn, jnp.argsort(logits), jnp.cumsum(logits, 1)

    arrays = floats(2, 6, 8), ints(2), np.int32(3), np.uint32(7)
    jax_models.check(tmp_path, decode, *arrays, on=ENCODINGS)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_written_file_reads_back_with_its_names_in_order(tmp_path, encoding):
    def model(zeta, alpha):
        order = jnp.argsort(zeta, descending=True)
        top = jax.lax.top_k(alpha, 2)[0]
        return {"b/c:0": order, 'quoted "name"': top, "erf": jax.lax.erf(zeta).argmax()}

    inputs = {"zeta": floats(5), "alpha": floats(2, 3)}
    source = jax_models.save(jax.jit(model), list(inputs.values()), tmp_path)
    file, report = targets.convert(source, encoding, tmp_path, "--verify")
    assert [port["name"] for port in report["inputs"]] == ["zeta", "alpha"]
    assert_outputs(targets.load(file, "run", tmp_path)(inputs), model(**inputs))
    first = file.read_bytes()
    lathe("convert", source, "-o", file)
    assert file.read_bytes() == first


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_random_values_are_fresh_at_each_call_site_and_iteration(tmp_path, encoding):
    def draw(count):
        def step(i, _, last):
            return i + 1, last, tf.random.uniform([4000])

        pair = tf.while_loop(lambda i, *_: i < count, step, (0, *[tf.zeros([4000])] * 2))[1:]
        return *pair, tf.random.uniform([4000]), tf.random.normal([4000], seed=3)

    inputs = {"count": np.int32(2)}
    model, flags = tf_models.save_graph(tf_models.trace(draw, inputs), tmp_path)
    run = targets.load(model, encoding, tmp_path, *flags)
    draws = np.array([[*run(inputs).values()] for _ in range(2)])
    uniform, normal = draws[:, :3], draws[:, 3]
    assert np.abs(np.corrcoef(draws.reshape(8, -1)) - np.eye(8)).max() < 0.1
    assert uniform.min() >= 0 and uniform.max() < 1 and abs(uniform.mean() - 0.5) < 0.02
    assert abs(normal.mean()) < 0.07 and abs(normal.std() - 1) < 0.07
    assert "seeds" in (tmp_path / "report.json").read_text()


@pytest.mark.parametrize("precision", [None, "highest"])
def test_products_keep_the_precision_that_was_asked_for(tmp_path, precision):
    def network(x):
        y = jax.lax.conv(x, weight(2, 3, 3, 3), (1, 1), "SAME", precision=precision)
        return jnp.matmul(jnp.tanh(y), weight(4, 5), precision=precision)

    jax_models.check(tmp_path, network, floats(1, 3, 4, 4), on=ENCODINGS)
    for suffix in (".mlir", ".mlirbc", ".hlo.pb"):
        lathe("convert", tmp_path / f"converted{suffix}", "-o", tmp_path / "again.mlir")
        assert (tmp_path / "again.mlir").read_text().count("HIGHEST") == (4 if precision else 0)
