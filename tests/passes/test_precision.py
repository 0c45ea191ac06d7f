"""Values at which a careless rewrite or formula loses all its digits."""

import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check
from harness.values import floats


@pytest.mark.parametrize(("mean", "deviation"), [(1.7e9, 900.0), (48.85, 1e-3), (3.0, 1e-5)])
def test_standardizing_far_from_zero_stays_exact(tmp_path, mean, deviation):
    mean, deviation = np.float32([mean, -mean]), np.float32([deviation, deviation])

    def standardize(a):
        return (a - mean) / deviation * np.float32([0.7, 1.3]) + np.float32([0.1, 0.2])

    check(tmp_path, standardize, mean + deviation * floats(9, 2), on=["tflite", "stablehlo"])


def test_log1p_is_relatively_exact_near_zero(tmp_path):
    sizes = np.logspace(-12, -0.1, 60, dtype="float32")
    check(tmp_path, lambda a: tf.math.log1p(a) / a, np.concatenate([sizes, -sizes]), tolerance=1e-5)


def test_rsqrt_of_a_sum_that_is_zero_is_infinite(tmp_path):
    check(tmp_path, lambda a: tf.math.rsqrt(a + 1), np.float32([-1, 0, 3]))


def test_bincount_of_fixed_length_has_a_static_size(tmp_path):
    def count(a):
        return tf.math.bincount(a, minlength=4, maxlength=4)

    check(tmp_path, count, np.int32([0, 2, 2, 9]), on=["tflite", "stablehlo"])
