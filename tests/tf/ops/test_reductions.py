import tensorflow as tf
from harness.tf_models import check, check_sizes, refusal
from harness.values import floats, ints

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
