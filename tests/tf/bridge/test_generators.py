import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check, node, refusal
from harness.values import floats
from scipy import stats

raw = tf.raw_ops
SEED = np.int32([7, -3])


def check_generator(folder, draw, state, algorithm="philox"):
    """Three calls must give TensorFlow's values, and leave its state."""

    def model_on(generator):
        return lambda x: (draw(generator, x), generator.state.read_value())

    ours, theirs = (tf.random.Generator.from_state(state, algorithm) for _ in range(2))
    x = floats(2, 3)
    calls = {"also": [[x], [x]], "has_state": True}
    reference = tf.function(model_on(theirs), jit_compile=algorithm == "threefry")
    check(folder, model_on(ours), x, reference=reference, **calls)


def test_a_generator_draws_tensorflows_values(tmp_path):
    def draw(generator, x):
        return (
            (x + generator.normal([2, 3]), generator.uniform([5], -1, 2)),
            (generator.truncated_normal([7]), generator.uniform([3], 2, 90, tf.int32)),
            generator.make_seeds(1),
        )

    check_generator(tmp_path, draw, [1, 2, 3])


def test_the_older_ops_carry_into_the_upper_counter(tmp_path):
    def draw(generator, x):
        given = {"resource": generator.state.handle, "algorithm": np.int64(1)}
        results = [
            raw.StatefulStandardNormalV2(shape=[2, 3], **given) + x,
            raw.StatefulUniform(shape=[3], **given),
            raw.StatefulTruncatedNormal(shape=[5], **given),
            raw.StatefulUniformInt(shape=[2], minval=np.int32(-4), maxval=9, **given),
            raw.StatefulUniformFullInt(shape=[2], dtype=tf.int32, **given),
        ]
        raw.RngSkip(delta=2**40 + 2**31 + 5, **given)
        return results

    check_generator(tmp_path, draw, [-2500, 2**32 - 1, -7])


def test_threefry_draws_the_values_of_xla(tmp_path):
    def draw(generator, x):
        return (
            (x + generator.normal([2, 3]), generator.normal([3, 5]), generator.uniform([5], -1, 2)),
            (generator.truncated_normal([7]), generator.uniform([3], 2, 90, tf.int32)),
            tf.random.stateless_normal([], SEED, alg="threefry"),
        )

    check_generator(tmp_path, draw, [-3000, 5], "threefry")


def test_an_unknown_algorithm_is_refused(tmp_path):
    def model(seed):
        key, counter = raw.StatelessRandomGetKeyCounter(seed=seed)
        return raw.StatelessRandomNormalV2(shape=[2], key=key, counter=counter, alg=7)

    assert "algorithm 7 is unknown" in refusal(tmp_path, model, SEED)


def test_stateless_draws_have_tensorflows_values(tmp_path):
    def model(seed, logits):
        return (
            tf.random.stateless_truncated_normal([40, 25], seed),
            raw.StatelessTruncatedNormal(shape=[], seed=seed),
            tf.random.stateless_categorical(logits, 9, seed),
        )

    logits = np.float32([[0, 1, -np.inf, 0.5], [np.nan, 2, 2, -90], [80, 81, 80, 79]])
    check(tmp_path, model, SEED, logits)


def test_truncated_normals_of_other_types(tmp_path):
    def model(seed):
        return [
            tf.random.stateless_truncated_normal([99], seed, dtype=t) for t in ("double", "half")
        ]

    check(tmp_path, model, SEED, on=["run", "stablehlo"], tolerance=1e-12)


BOUNDS = np.float32([[-2, 2], [0.5, np.inf], [-np.inf, 9], [5, 6], [-30, -20], [11, 11.1]])


@pytest.mark.parametrize("is_stateless", [False, True])
def test_normals_between_any_bounds(tmp_path, is_stateless):
    def model(bounds):
        low, high = tf.unstack(bounds * 2 + 1, axis=1)
        if not is_stateless:
            return raw.ParameterizedTruncatedNormal(
                shape=[6, 4000], means=1.0, stdevs=2.0, minvals=low, maxvals=high, seed=1
            )
        draw = tf.random.stateless_parameterized_truncated_normal
        return tf.transpose(draw([4000, 6], SEED, 1.0, 2.0, low, high))

    def compare(got, want, _):
        assert (got.shape, got.dtype) == (want.shape, want.dtype)
        for row, (low, high) in zip((np.float64(got) - 1) / 2, BOUNDS, strict=True):
            assert low - 1e-6 <= row.min() <= row.max() <= high + 1e-6
            assert stats.kstest(row, stats.truncnorm(low, high).cdf).statistic < 0.05

    check(tmp_path, model, BOUNDS, compare=compare, on=["run", "tflite", "onnx", "stablehlo"])


def test_stochastic_rounding_keeps_the_mean(tmp_path):
    def model(x):
        key, counter = raw.StatelessRandomGetKeyCounter(seed=SEED)
        many = x + tf.zeros([4000, 1])
        return node(
            "StochasticCastToInt", [many, key, counter, 1], ["int8"], Tin=tf.float32, Tout=tf.int8
        )

    def compare(got, want, _):
        assert (got.min(0).tolist(), got.max(0).tolist()) == (
            want.min(0).tolist(),
            want.max(0).tolist(),
        )
        np.testing.assert_allclose(got.mean(0), want.mean(0), atol=0.05)

    x = np.float32([0.25, -1.9, 3, 126.5, 300, -128.5, np.nan, np.inf])
    check(tmp_path, model, x, compare=compare, reference=tf.function(model))


def test_derivatives_of_the_gamma_distribution(tmp_path):
    def model(a, x):
        return raw.IgammaGradA(a=a, x=x), raw.RandomGammaGrad(alpha=a, sample=x)

    a, x = np.float32([[0.1], [1], [2], [7.5], [14], [-1]]), np.float32([0, 0.05, 0.9, 3, 8.4, 33])
    check(tmp_path, model, *np.broadcast_arrays(a, x))
