import numpy as np
import tensorflow as tf
from harness import litert, targets
from harness.tf_models import check, check_sizes, refusal, save_graph, trace
from harness.values import floats, ints, weight

raw = tf.raw_ops


def test_reductions(tmp_path):
    def model(a):
        ops = raw.Sum, raw.Prod, raw.Max, raw.Min, raw.Mean, raw.EuclideanNorm
        return (
            [op(input=a, axis=[0, -1], keep_dims=keep) for op in ops for keep in (False, True)],
            (tf.reduce_sum(a), tf.reduce_sum(a, []), tf.nn.l2_loss(a)),
            (tf.reduce_any(a > 1, 1), tf.reduce_all(a > -1, 0)),
            (tf.argmax(a, 1), tf.argmin(a, -1, "int32")),
            tf.reduce_mean(tf.cast(a * 9, "int32"), 1),
        )

    check_sizes(tmp_path, model, [floats(2, 5, 3)], [floats(1, 2, 3)])


def test_reductions_of_nothing_give_the_identity(tmp_path):
    ops = tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min, tf.reduce_mean
    check(tmp_path, lambda a: [op(a, 0) for op in ops], floats(0, 3))


def test_positions_of_extremes_pass_over_nan(tmp_path):
    def model(a, b):
        keys = a, tf.transpose(a), tf.nn.softmax(a), a @ weight(4, 4), tf.matmul(b, a, False, True)
        return [op(key, axis) for key in keys for op in (tf.argmax, tf.argmin) for axis in (0, 1)]

    nan = np.nan
    rows = np.float32([[nan, 1, 3, 2], [1, nan, 3, 0], [nan] * 4, [4, 1, 2, nan], [0, 3, 1, 2]])
    check_sizes(tmp_path, model, [rows, floats(2, 4)], [rows[::-1][:3].copy(), floats(2, 4)])


def test_a_classifier_needs_no_test_for_nan(tmp_path):
    function = trace(lambda a: tf.argmax(a @ weight(4, 9) + floats(9), 1), {"a": floats(2, 4)})
    model, flags = save_graph(function, tmp_path)
    file, _ = targets.convert(model, "tflite", tmp_path, *flags)
    assert litert.operators(file) == ["FULLY_CONNECTED", "ARG_MAX", "CAST"]


def test_running_totals(tmp_path):
    def model(a):
        ops = (
            tf.cumsum,
            tf.math.cumprod,
            lambda x, *rest: tf.math.cumulative_logsumexp(x * 99, *rest),
        )
        return [op(a, 1, *flags) for op in ops for flags in ((False, False), (True, True))]

    check_sizes(tmp_path, model, [floats(2, 6)], [floats(3, 2)])


def test_axes_known_only_at_run_time_are_refused(tmp_path):
    assert "compile time" in refusal(tmp_path, tf.reduce_sum, floats(2, 3), ints(high=2))


def test_the_complex_mean_of_nothing_is_zero(tmp_path):
    def model(a):
        mean = tf.reduce_mean(tf.complex(a, -a), 1)
        return tf.math.real(mean), tf.math.imag(mean)

    check_sizes(tmp_path, model, [floats(2, 0)], [floats(2, 3)], on=["run", "tflite", "onnx"])
