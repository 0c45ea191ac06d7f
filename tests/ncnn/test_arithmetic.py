"""Values on which ncnn's own kernels depart from IEEE 754, and ops that it has no kernel for."""

import json

import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, ncnn, targets
from harness.compare import assert_close
from harness.tf_models import check_ncnn as check
from harness.tf_models import refusal, save_graph, trace
from harness.values import normal

ODD = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 0.5, -2.5, 3, 100, -100])
# Each pair of them, in enough lanes for the vector kernels and for their scalar tails.
LEFT, RIGHT = (np.ascontiguousarray(x) for x in np.meshgrid(ODD, ODD))


def test_quotients_round_as_the_source_does(tmp_path):
    divisors = np.abs(normal(64, 1)) * 10 + 0.1
    wholes = np.arange(-50, 51, dtype="float32")

    def model(x, y, n):
        return [
            [x // y, tf.math.ceil(x / y), tf.cast(x / y, "int32"), x / y >= 7],
            [[(n * d) // d, tf.floor(n * d / d), tf.round(n * d / (2 * d))] for d in (10.0, 49.0)],
            tf.floor(tf.reduce_mean(tf.tile(n[:, None], [1, 41]) + y[:41, 0] * 0, 1)),
        ]

    file = check(tmp_path, model, divisors * wholes, divisors, wholes, tolerance=0)
    assert not ncnn.half_layers(file)


def test_functions_keep_infinities_and_nan(tmp_path):
    names = "exp log log1p expm1 sqrt rsqrt reciprocal sign is_nan is_inf is_finite sinh asinh"
    names += " atan tanh sigmoid"

    def model(x):
        powers = [x**power for power in (3, -2, 1.5, 0.1)]
        return [getattr(tf.math, name)(x) for name in names.split()], powers, tf.cast(x, "bool")

    check(tmp_path, model, LEFT)


def test_functions_are_relatively_exact_near_zero(tmp_path):
    check(tmp_path, lambda x: (tf.math.expm1(x), tf.math.log1p(x)), normal(40) * 1e-7)


def test_any_power_of_one_is_one(tmp_path):
    pairs = np.meshgrid(np.float32([0, 1.5, 3]), np.float32([np.inf, -np.inf, np.nan, 0, 2]))
    check(
        tmp_path, lambda x, y: (tf.clip_by_value(x, 1, 2) ** y, np.float32([1, 2, 3]) ** y), *pairs
    )


def test_varying_powers_have_the_special_cases_of_c(tmp_path):
    check(tmp_path, lambda x, y: x**y, np.r_[LEFT, -LEFT], np.r_[RIGHT, RIGHT])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_casts_round_to_16_bits(tmp_path, dtype):
    ties = 1 + np.arange(4096) / 4096
    x = np.r_[
        ODD, ties, -ties * 2.0**-20, 65500 + np.arange(40), normal(99) * np.logspace(-9, 9, 99)
    ]
    file = check(tmp_path, lambda x: tf.cast(tf.cast(x, dtype), "float32"), x.astype("float32"))
    want = tf.cast(tf.cast(x.astype("float32"), dtype), "float32")
    run = ncnn.load(file, json.loads((tmp_path / "report.json").read_text()))
    np.testing.assert_array_equal(run({"a": x})["y0"], want)


def test_pairs_keep_infinities_and_nan(tmp_path):
    tests = [tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal]
    functions = [*tests, tf.divide, tf.maximum, tf.minimum, tf.math.divide_no_nan]

    def model(x, y):
        rows = [reduce(x + y[:, :1], 0) for reduce in (tf.reduce_max, tf.reduce_min)]
        return [[function(x, y), function(x, y[:, :1])] for function in functions], rows

    check(tmp_path, model, LEFT, RIGHT)


def test_zeros_keep_their_signs(tmp_path):
    ends = np.r_[ODD, -0.0].astype("float32")
    check(tmp_path, lambda y, x: (tf.atan2(y, x), 1 / x, y / x), ends[:, None], ends)


def test_rows_of_infinities(tmp_path):
    def model(x):
        pooled = tf.nn.max_pool2d(-tf.abs(x[None, 1:3, 1:3, None]), 3, 1, "SAME")
        extremes = [reduce(x, 0) for reduce in (tf.reduce_max, tf.reduce_min, tf.argmax, tf.argmin)]
        return extremes, tf.nn.softmax(x, 0), tf.nn.softmax(x[:, 2:]), pooled, tf.minimum(x, 1)

    def reference(x):
        return *model(x)[:3], np.full([1, 2, 2, 1], -np.inf, "float32"), model(x)[4]

    check(tmp_path, model, LEFT, reference=reference)


def guarded(x):
    total = tf.reduce_sum(tf.abs(x), -1, keepdims=True)
    return [
        tf.where(total > 0, tf.matmul(x / total, normal(3, 2)), 0.0),
        tf.where(x > 0, tf.math.log(x), tf.sqrt(-x)),
        tf.where(tf.math.is_nan(x), np.inf, x),
        tf.where(x < 0, np.nan, x),
    ]


def with_holes(*shape):
    x = normal(*shape)
    x.reshape(-1, 3)[1], x.flat[-1] = 0, np.nan
    return x


@pytest.mark.parametrize(
    ("shape", "declared"),
    [
        ((4, 3), None),
        ((2, 3, 2, 4, 3), None),
        ((1, 5, 3), [1, None, 3]),
        ((1, 5, 4, 3), [1, None, None, 3]),
        ((2, 5, 4, 3), [2, None, None, 3]),
    ],
)
def test_nan_that_is_not_chosen_stays_out(tmp_path, shape, declared):
    function = guarded if len(shape) < 4 or not declared else lambda x: guarded(x)[1:]
    check(tmp_path, function, with_holes(*shape), shapes=declared and {"a": declared})


def test_branch_that_is_not_taken_may_give_nan(tmp_path):
    def model(x):
        return tf.cond(tf.reduce_min(x) > 0, lambda: tf.math.log(x), lambda: x * 2)

    check(tmp_path, model, normal(3, 4))


def test_selection_of_more_places_than_one_layer_tells_apart(tmp_path):
    check(tmp_path, lambda x: tf.where(x > 0, tf.sqrt(x), 0.0), normal(2**20 + 5))


def test_unknown_size_past_what_one_layer_tells_apart_gives_no_number(tmp_path):
    concrete = trace(lambda x: tf.where(x > 0, tf.sqrt(x), 0.0), {"a": ODD}, {"a": [1, None]})
    model, flags = save_graph(concrete, tmp_path)
    run = ncnn.load(*targets.convert(model, "ncnn", tmp_path, *flags))
    x = normal(1, 2**20)
    assert_close(run({"a": x})["y0"], np.sqrt(np.maximum(x, 0)))
    assert np.isnan(run({"a": normal(1, 2**20 + 1)})["y0"]).all()


def test_spectrum_has_a_magnitude(tmp_path):
    def model(x):
        return tf.math.log(tf.abs(tf.signal.stft(x, 64, 32)) + 1e-3)

    sound = normal(1, 512)
    sound[:, :100] = 0
    check(tmp_path, model, sound)


def test_gathers_copy_any_value(tmp_path):
    def model(x, ids):
        pairs = tf.stack([ids, 10 - ids], -1)
        return [
            [tf.gather(x, ids, axis=axis) for axis in (0, 1)],
            [tf.gather(x, ids, batch_dims=1), tf.gather_nd(x, pairs), tf.gather(LEFT.T, 10 - ids)],
            tf.reverse(tf.tile(x, [7, 1]), [0]),
        ]

    check(
        tmp_path,
        model,
        np.triu(LEFT) - np.tril(RIGHT, -1),
        np.random.default_rng(0).integers(11, size=(11, 2)),
    )


@pytest.mark.parametrize("length", [2**20, 2**21 + 3])
def test_gather_finds_each_place_of_a_long_axis(tmp_path, length):
    ids = np.random.default_rng(0).integers(length, size=50_000, dtype="int32")
    check(tmp_path, tf.gather, normal(length), np.r_[ids, 0, length - 1].astype("int32"))


@pytest.mark.parametrize("lookup", [lambda table, ids: table[ids], lambda t, i: jnp.take(t, i, 0)])
def test_jax_ids_out_of_range_are_as_in_jax(tmp_path, lookup):
    ids = np.int32([-1, 2, 4, -5, 0, 5, -6, 2**30])
    table = jnp.asarray(normal(5, 3))
    jax_models.check(tmp_path, lambda x: lookup(table, x), ids, on=["ncnn"], flags=["--verify"])
    assert "Embed" in ncnn.layers(tmp_path / "converted.param")


ACROSS = {
    "mean": lambda x: x - tf.reduce_mean(x, 0),
    "softmax": lambda x: tf.nn.softmax(x, 0),
    "sums": lambda x: tf.cumsum(x, 0),
    "pairs": lambda x: tf.matmul(x, x, transpose_b=True),
    "moments": lambda x: tf.matmul(x, x, transpose_a=True),
    "twice": lambda x: tf.concat([x, -x], 0),
    "first": lambda x: x - x[0],
    "count": lambda x: x / tf.cast(tf.shape(x)[0], "float32"),
    "numbered": lambda x: x + tf.cast(tf.range(tf.shape(x)[0]), "float32")[:, None],
    "reversed": lambda x: x[::-1],
}


@pytest.mark.parametrize("name", ACROSS)
def test_first_axis_that_is_no_batch_stays_unknown(tmp_path, name):
    check(tmp_path, ACROSS[name], normal(5, 3), shapes={"a": [None, 3]})


def test_refusal_says_why_the_first_size_is_no_batch(tmp_path):
    def model(x):
        return tf.sort(x, 0)

    message = refusal(tmp_path, model, normal(5, 3), shapes={"a": [None, 3]}, on="ncnn")
    assert "no batch" in message
    assert "--input a=1x3" in message


def test_model_that_squeezes_its_batch_away_has_a_batch_of_one(tmp_path):
    def model(x):
        y = tf.squeeze(tf.nn.conv2d(x, normal(3, 3, 3, 2), 1, "SAME"), 0)
        return y / tf.reduce_max(x)

    check(tmp_path, model, normal(1, 6, 6, 3), shapes={"a": [None, 6, 6, 3]})


def test_powers_of_a_constant_are_exact(tmp_path):
    def model(x):
        return [tf.cast(base**x, "int32") for base in (2.0, 3.0)]

    check(tmp_path, model, np.arange(16, dtype="float32"), tolerance=0)


@pytest.mark.parametrize("rows", [with_holes(8, 3), with_holes(2, 3)[1:]])
def test_nan_from_a_layer_reaches_the_test_for_it(tmp_path, rows):
    def model(x):
        functions = tf.sigmoid, tf.tanh, tf.nn.softmax
        return [tf.math.is_nan(f(x @ normal(3, 8 + 8 * i))) for i, f in enumerate(functions)]

    check(tmp_path, model, rows)


def test_small_integers_divide(tmp_path):
    def model(x):
        place = tf.argmax(x, 1, "int32") - 20
        return place // 7, place % 7, tf.truncatediv(place, 7), tf.truncatemod(place, -7)

    check(tmp_path, model, normal(200, 49), tolerance=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda t: tf.cast(t[1:] - t[:-1], "float32"),
        lambda t: tf.cast(t[1:] + -t[:-1], "float32"),
        lambda t: t[1:] == t[:-1],
        lambda t: tf.cast(t % 60, "float32"),
        lambda t: t + 1,
    ],
)
def test_integers_that_floats_may_round_need_permission(tmp_path, function):
    times = np.int32([1_700_000_000, 1_700_000_001, 1_700_000_001])
    assert "--allow-narrowing" in refusal(tmp_path, function, times, on="ncnn")
    check(tmp_path, function, times - 1_699_000_000, flags=["--allow-narrowing"], tolerance=0)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: tf.equal(x, 2**24),
        lambda x: x >= -(2**24),
        lambda x: tf.equal(tf.gather([5, 2**24], tf.cast(x > 9, "int32")), x),
    ],
)
def test_an_integer_that_a_larger_one_is_rounded_to_is_not_compared(tmp_path, model):
    assert "round past 2^24" in refusal(tmp_path, model, np.int32([[2**24 + 1, 5]]), on="ncnn")
