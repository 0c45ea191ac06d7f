"""float64 on the targets that cannot compute in it."""

import numpy as np
import pytest
import tensorflow as tf
from harness import targets
from harness.command import refused
from harness.compare import assert_outputs
from harness.tf_models import check, expected, name_inputs, save_graph, trace

TIMES = 1.7e9 + np.array([0, 1.5, 4, 30.25])
COUNTS = np.int32([19_200_001, 480, -19_200_001, 2**31 - 1, -(2**31), 0, 80, 240, -80, 16_777_217])
DIVISORS = np.int32([160, -160, 19_200_000, 2**31 - 2, 7, 3, 160, 160, 160, 16_777_216])


def wide(x):
    return tf.cast(x, "float64")


def saved(folder, function, *arrays):
    return save_graph(trace(function, name_inputs(arrays)), folder)


def check_exactly(folder, function, *arrays):
    """Also once the file has been converted again."""
    check(folder, function, *arrays, on=["tflite"], tolerance=0)
    first = (folder / "converted.tflite").rename(folder / "first.tflite")
    inputs = name_inputs(arrays)
    assert_outputs(targets.load(first, "tflite", folder)(inputs), expected(function, inputs), 0)


def steps(ratio):
    whole = tf.floor(ratio), tf.math.ceil(ratio), tf.round(ratio), ratio, tf.floor(ratio + 0.5)
    return [tf.cast(x, "int64") for x in whole] + [ratio > 1, ratio <= 0.3, tf.equal(ratio, 1.5)]


def test_ratios_of_integers_round_and_compare_as_in_float64(tmp_path):
    def model(a, b):
        frames = 1 + tf.math.ceil((wide(a) - 400) / 160)
        return [
            *steps(a / b),
            *steps(a / 160),
            *steps(tf.minimum(wide(a) * 1.5 / 7, 1e7)),
            *steps(tf.nn.relu(a / 160)),
            *steps(tf.concat([a / 3, a / 7], 0)),
            *steps(tf.reduce_mean(wide(a))),
            *steps(tf.reshape(a / b, [2, 5])[1]),
            frames * 160,
            wide(a) // wide(b),
            wide(a) % wide(b),
            a / b < b / 1000,
        ]

    rng = np.random.default_rng(0)
    divisors = rng.integers(1, 4000, 10, "int32")
    near = divisors * rng.integers(-500_000, 500_000, 10, "int32") + rng.integers(
        -1, 2, 10, "int32"
    )
    check(tmp_path, model, COUNTS, DIVISORS, on=["tflite"], tolerance=0, also=[(near, divisors)])


def test_long_integers_are_rounded_as_float64_rounds_them(tmp_path):
    def model(a, b):
        return *(tf.cast(x, "int64") for x in (wide(a), a / b, tf.math.ceil(a / 256))), a / b > 0.3

    a, b = np.int64([2**60 + 1, 10, -(2**40) - 1, 3]), np.int64([2**31 + 5, 3, 7, 10])
    check_exactly(tmp_path, model, a, b)


def test_division_by_zero_still_gives_infinity_or_nan(tmp_path):
    def model(a, b):
        return tf.math.ceil(a / b), a / b > 2, tf.floor(a / b) + 1

    check_exactly(tmp_path, model, np.int32([1, -1, 0, 19_200_001]), np.int32([0, 0, 0, 160]))


def test_differences_of_integer_times_keep_their_digits(tmp_path):
    def model(t):
        seconds = t / 1000
        gaps = seconds[1:] - seconds[:-1], seconds - 1.7e9, wide(t)[1:] - wide(t)[:-1]
        return *(tf.cast(x, "float32") for x in gaps), seconds > 1.7e9 + 2, t / t[::-1] > 1

    check(tmp_path, model, (TIMES * 1000).astype("int64"), on=["tflite"])


def test_ratios_are_selected_and_joined_whatever_their_denominators(tmp_path):
    def model(a, b):
        return [
            tf.cast(x, "float32")
            for x in (
                tf.where(b > 0, a / b, 0.0),
                tf.math.divide_no_nan(wide(a), wide(b)),
                tf.concat([a / b, (b / a)[:2]], 0),
                tf.floor(tf.concat([a / np.int32([7, 7, 7]), a[:2] / 3], 0)),
                tf.floor(tf.concat([wide(a) / 0.29, a / 2], 0)),
            )
        ]

    check(tmp_path, model, np.int32([15, -200, 4]), np.int32([3, 7, -9]), on=["tflite"])


def spread_integers(rng, dtype, count=4000):
    """Of all magnitudes and both signs."""
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, count, dtype) >> rng.integers(
        0, limits.bits, count, dtype
    )


@pytest.mark.parametrize(("dtype", "divisor"), [("int32", 1), ("int64", 512)])
def test_the_last_bit_decides_as_it_does_in_float64(tmp_path, dtype, divisor):
    def model(a, b):
        x, y = wide(a) * np.e, wide(b) / np.pi
        # Only ops that need every digit get them, and a difference is one.
        values = x - y, x + y, x * y - x, x / y - x, x % y, tf.truncatemod(x, y), x // y
        return [
            *values,
            *steps(tf.minimum(640 / a, 480 / b) * wide(a))[:3],
            *steps(tf.clip_by_value(wide(a) * 0.1, -1e9, 1e8)),
            tf.round(wide(a) * 0.7),
            wide(a) / 10 + 0.1 > 0.3,
            wide(a) * 0.1 * 3 == wide(a) * 0.3,
            tf.math.ceil(tf.reduce_max(tf.reshape(x / y, [-1, 4]), 1)),
            tf.argmin(tf.reshape(x + 1e17, [-1, 4]), 1),
            tf.argsort(tf.reshape(x, [-1, 4]), stable=True),
        ]

    rng = np.random.default_rng(1)
    a, b = (spread_integers(rng, dtype) // divisor for _ in "ab")
    check_exactly(tmp_path, model, np.where(a, a, 5), np.where(b, b, 15))


def test_zeros_and_infinities_pass_through_exact_arithmetic(tmp_path):
    def model(a, b):
        x, y = wide(a) * np.e, wide(b) * np.e
        return x / y - y, tf.floor(x * y), x % y, tf.math.is_nan(x / y - x)

    check_exactly(tmp_path, model, np.int32([0, 0, 5, -5, 3]), np.int32([0, 2, 0, 0, 3]))


def test_sizes_are_scaled_as_in_float64(tmp_path):
    def model(a):
        size = tf.shape(a)
        fitted = tf.round(wide(size) * (16 / tf.reduce_min(size)))
        return tf.cast(fitted, "int32"), tf.cast(tf.math.ceil(wide(size) * 0.07), "int32")

    images = [[np.zeros(shape, "float32")] for shape in [(100, 30), (32, 49), (200, 7)]]
    check(tmp_path, model, *images[0], shapes={"a": [None, None]}, also=images[1:], on=["tflite"])


def test_a_count_of_flags_is_no_wide_integer(tmp_path):
    def model(a):
        share = tf.reduce_sum(tf.cast(a > 0, "int32"), 1) / 41
        return tf.cast(share > 0.5, "float32"), tf.cast(share >= 1, "float32")

    check(tmp_path, model, np.tri(41, dtype="float32"), on=["tflite", "ncnn"])


def test_a_fraction_that_is_made_of_random_bits_is_no_wide_integer(tmp_path):
    def model(a):
        fraction = tf.bitcast(tf.bitwise.right_shift(a, 12) + np.uint64(1023 << 52), "float64") - 1
        return tf.argmax(tf.math.log(fraction))

    check(tmp_path, model, np.uint64([1 << 60, 1 << 63, 1 << 50]), on=["tflite"])


def carried(t):
    def step(i, y):
        return i + 1, y + tf.cond(i > 1, lambda: t[i] / -7, lambda: t[i] / 7)

    return tf.while_loop(lambda i, _: i < t[0] % 4 + 3, step, (0, wide(0)))[1]


SIGNS = np.array([0.3, -0.3, 0.7, -0.7])
MAGNIFIERS = {
    "sine": lambda t: tf.sin(t / 60 * (2 * np.pi)),
    "position": lambda t: tf.argmax(wide(t) * 0.001),
    "opposites": lambda t: wide(t) * np.pi + wide(-t[::-1]) * np.pi,
    "sum": lambda t: tf.reduce_sum(wide(t) * SIGNS),
    "running sum": lambda t: tf.cumsum(wide(t) * SIGNS)[1::2],
    "product": lambda t: wide(t)[None] @ SIGNS[:, None],
    "centred": lambda t: t / (t // t * 7) - tf.reduce_mean(t / (t // t * 7)),
    "offset": lambda t: (wide(tf.cast(t % 100, "float32")) + 1.7e9) % 60,
    "loop": carried,
}


@pytest.mark.parametrize("name", MAGNIFIERS)
def test_last_digits_of_times_are_kept_or_refused(tmp_path, name):
    def model(a):
        return tf.cast(MAGNIFIERS[name](a), "float32")

    times = np.int32([1, 17, 33, 50]) + 1_700_000_000
    check(tmp_path, model, times, on=["tflite"])
    graph, flags = saved(tmp_path, model, times)
    assert "without float64" in refused("convert", graph, *flags, "-o", tmp_path / "m.param")


def test_inputs_are_moved_compared_and_cast_exactly(tmp_path):
    def model(t, u, x):
        tests = tf.less, tf.less_equal, tf.greater, tf.equal, tf.not_equal
        return [
            *(test(t, u) for test in tests),
            *(test(u) for test in (tf.math.is_nan, tf.math.is_inf, tf.math.is_finite)),
            t > 1.7e9 + 1,
            tf.where(t < u, t, u),
            tf.concat([t[::-1], wide(x) * 2], 0),
            tf.cast(t[:4], "int64"),
        ]

    t = np.array([*TIMES, 0.0, -1e-300, np.nan, -np.inf, -2, 1])
    u = np.array([*TIMES[::-1], -0.0, 0, np.nan, -np.inf, -1, -np.nan])
    check_exactly(tmp_path, model, t, u, np.float32([1, 2]))


def in_a_loop(t):
    count = tf.cast(t[0] > 0, "int32")
    return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y - t), (0, t * 0))[1]


@pytest.mark.parametrize("suffix", [".tflite", ".param"])
@pytest.mark.parametrize(
    ("function", "array"),
    [
        (lambda t: tf.cast(t[1:] - t[:-1], "float32"), TIMES),
        (lambda t: tf.math.real(t) % 60, TIMES.astype("complex128")),
        (in_a_loop, TIMES),
        (lambda n: tf.sin(tf.sqrt(wide(n))), COUNTS),
        (lambda n: tf.math.ceil(tf.math.log(wide(n)) / np.log(2)), COUNTS),
    ],
)
def test_what_float32_would_get_wrong_is_refused(tmp_path, function, array, suffix):
    model, flags = saved(tmp_path, function, array)
    assert "--allow-narrowing" in refused("convert", model, *flags, "-o", tmp_path / f"m{suffix}")


def test_ncnn_does_not_hand_an_input_on_with_fewer_digits(tmp_path):
    model, flags = saved(tmp_path, lambda t: t[1:], TIMES)
    assert "--allow-narrowing" in refused("convert", model, *flags, "-o", tmp_path / "m.param")


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
def test_narrowing_can_be_allowed(tmp_path, target):
    x = np.array([0.5, 2.25])
    model, flags = saved(tmp_path, lambda a: a * a - a, x)
    run = targets.load(model, target, tmp_path, *flags, "--allow-narrowing")
    np.testing.assert_allclose(run({"a": x})["y0"], x * x - x, 1e-6)
