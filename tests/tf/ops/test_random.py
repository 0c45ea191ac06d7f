import numpy as np
import tensorflow as tf
from harness.tf_models import check, refusal

raw = tf.raw_ops

SEEDS = np.int32([7, -3]), np.int32([0, 2**31 - 1])


def test_stateless_ops_give_tensorflows_values(tmp_path):
    def model(seed):
        key, counter = raw.StatelessRandomGetKeyCounter(seed=seed)
        old = {"shape": [3, 3], "seed": seed}
        new = {"shape": [3, 3], "key": key, "counter": counter, "alg": raw.StatelessRandomGetAlg()}
        return (
            (raw.StatelessRandomUniform(**old), raw.StatelessRandomUniformV2(**new)),
            (raw.StatelessRandomNormal(**old), raw.StatelessRandomNormalV2(**new)),
            raw.StatelessRandomUniformInt(**old, minval=-5, maxval=90),
            raw.StatelessRandomUniformIntV2(**new, minval=-(2**31), maxval=2**30),
            raw.StatelessRandomUniformFullInt(**old, dtype="int32"),
            raw.StatelessRandomUniformFullIntV2(**new, dtype="uint32"),
        )

    check(tmp_path, model, SEEDS[0], also=[[SEEDS[1]]])


def test_stateless_ops_of_other_types(tmp_path):
    def model(seed):
        return (
            [tf.random.stateless_uniform([5], seed, dtype=x) for x in ("float16", "float64")],
            tf.random.stateless_normal([5], seed, dtype="float64"),
            tf.random.stateless_uniform([5], seed, -9, 2**40, "int64"),
            list(raw.StatelessRandomGetKeyCounterAlg(seed=seed)),
        )

    check(tmp_path, model, SEEDS[0])


def test_the_counter_carries(tmp_path):
    def model(counter):
        return raw.StatelessRandomUniformV2(shape=[12], key=np.uint64([5]), counter=counter, alg=1)

    check(tmp_path, model, np.uint64([2**64 - 1, 3]))


def test_threefry_in_16_bits_is_refused(tmp_path):
    def model(seed):
        return tf.random.stateless_uniform([2], seed, dtype=tf.half, alg="threefry")

    assert "ThreeFry cannot draw float16" in refusal(tmp_path, model, SEEDS[0])


def test_stateful_ops_have_tensorflows_distributions(tmp_path):
    count = 40000

    def summary(x):
        x = tf.cast(x, "float32")
        return 1 + tf.stack([tf.reduce_mean(x), tf.math.reduce_std(x)])

    def model(logits):
        bounded = tf.random.truncated_normal([count], seed=1)
        whole = tf.random.uniform([count], -2, 3, "int32", seed=2)
        shuffled = tf.random.shuffle(tf.range(50), seed=3)
        return (
            summary(tf.random.uniform([count], seed=4)),
            summary(tf.random.normal([count], seed=5)),
            (summary(bounded), tf.reduce_max(tf.abs(bounded)) <= 2),
            (summary(whole), tf.reduce_min(whole), tf.reduce_max(whole)),
            summary(tf.random.categorical(logits, count, seed=6)),
            (tf.sort(shuffled), tf.reduce_any(shuffled != tf.range(50))),
        )

    check(tmp_path, model, np.float32([[0, -np.inf, 1, 0.5]]), tolerance=0.02)
