"""Sorts, scatters, integer digits and bounded loops, for none of which ncnn has a layer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, ncnn
from harness.command import refused
from harness.tf_models import check_ncnn as check
from harness.tf_models import refusal
from harness.values import normal

RANDOM = np.random.default_rng(0)
# Two of these differ by less than the least normal number.
ODD = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 3e38, -3e38, 2e-38, 2.1e-38, 2.2e-38])


def check_jax(folder, function, *arrays, **options):
    jax_models.check(folder, function, *arrays, on=["ncnn"], **options)


def test_sorts_are_stable_with_nan_on_top(tmp_path):
    def model(x):
        return jnp.sort(x), jnp.argsort(x), jnp.argsort(x, 0), jnp.argsort(x, descending=True)

    check_jax(tmp_path, model, RANDOM.choice(ODD, (5, 37)), tolerance=0)


@pytest.mark.parametrize(("length", "count"), [(9, 9), (33, 1), (1000, 5), (8400, 100)])
def test_top_k_takes_the_first_of_equals(tmp_path, length, count):
    rows = np.round(normal(3, length) * 3)
    rows[1], rows[2, ::3] = -np.inf, np.inf
    file = check(tmp_path, lambda x: tuple(tf.math.top_k(x, count)), rows, tolerance=0)
    assert not ncnn.half_layers(file)


def test_top_k_takes_long_rows_of_small_integers(tmp_path):
    def model(x):
        return tuple(tf.math.top_k(tf.cast(x > 2, "int32") - 1, 5))

    check(tmp_path, model, normal(2, 90), tolerance=0)


def test_top_k_of_jax_puts_zero_above_its_negative(tmp_path):
    def model(x):
        return jax.lax.top_k(x.astype("float32") * jnp.float32([0, 1, -0.0, 0, -1] * 4), 20)

    check_jax(tmp_path, model, RANDOM.integers(-3, 3, (4, 20), "int8"), tolerance=0)


def test_top_k_of_jax_is_refused_if_the_sign_of_a_nan_could_count(tmp_path):
    model = jax_models.save(jax_models.jit(lambda x: jax.lax.top_k(x, 2)), [ODD], tmp_path)
    assert "orders NaN by its sign" in refused("convert", model, "-o", tmp_path / "m.param")


def test_sort_of_too_many_pairs_is_refused(tmp_path):
    assert "over the limit of 16777216" in refusal(tmp_path, tf.sort, normal(4097), on="ncnn")


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("is_constant", [False, True])
def test_scatters_keep_odd_values_in_their_places(tmp_path, count, is_constant):
    places = np.int32([5, 2**31 - 1, 5, -(2**31), 2**24 + 1, 11, -12, *RANDOM.integers(0, 9, 33)])
    places = places[:count]

    def model(x, updates, ids=places):
        at = x.at[ids]
        ways = at.add, at.mul, at.max, at.min, at.set
        return [way(updates, mode="drop") for way in ways]

    table, updates = normal(11, 4), normal(count, 4)
    table[:4, 0], updates[:3, 1], updates[1] = ODD[:4], ODD[:3], np.nan
    check_jax(tmp_path, model, table, updates, *([] if is_constant else [places]))


def test_counts_are_exact_past_the_digits_of_16_bits(tmp_path):
    ids = RANDOM.integers(0, 7, 20_001, "int32")
    file = check(tmp_path, lambda x: tf.math.bincount(x, minlength=6, maxlength=6), ids)
    assert not ncnn.half_layers(file)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_narrow_integers_divide_and_wrap(tmp_path, dtype):
    info = np.iinfo(dtype)
    values = np.r_[info.min, info.max, 0, 1, -1, 7, -7, 49, RANDOM.integers(info.min, info.max, 25)]

    def model(x, y):
        digits = jax.lax.div(x, y), jax.lax.rem(x, y), x // 7, x % 7, x >> 2, x >> y
        return *digits, x & y, x | y, x ^ y, ~x, x + y, x - y, x * 77, -x, x.astype("int8")

    check_jax(tmp_path, model, *np.meshgrid(*[values.astype(dtype)] * 2), tolerance=0)


def test_integers_divide_exactly_up_to_the_last_that_floats_hold(tmp_path):
    def model(x, y):
        x, y = (tf.cast(tf.clip_by_value(z, -(2.0**24), 2.0**24), "int32") for z in (x, y))
        return x // y, x % y, tf.truncatediv(x, y), tf.truncatemod(x, y)

    dividends = np.r_[2**24 - np.arange(40), RANDOM.integers(0, 2**24, 40)]
    divisors = np.r_[1:50, 4095, 4097, 2**23 + 1, 2**24 - 1]
    pairs = np.meshgrid(np.r_[dividends, -dividends], np.r_[divisors, -divisors])
    check(tmp_path, model, *np.float32(pairs), tolerance=0)


def test_loop_that_the_data_ends_early_is_unrolled_to_its_bound(tmp_path):
    def model(x):
        def step(count, x):
            return count + 1, tf.exp(x)

        limit = tf.argmax(x, output_type="int32")
        return [
            tf.while_loop(lambda _, x: x[0] < 10, step, (0, x), maximum_iterations=12),
            tf.while_loop(lambda count, _: count < limit, step, (0, x)),
        ]

    later = [[np.float32(x)] for x in ([20, 0, 1], [-9, -3, -1])]
    check(tmp_path, model, np.float32([0.5, 0.7, -9]), also=later)
