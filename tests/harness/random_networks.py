"""Seeded random networks of layers and cuts, wide enough for the rewrites that lower the work."""

import numpy as np
import tensorflow as tf

from harness.random_graphs import Dice

# Each step looks at the shape of an image, and gives a function of such an image.


def scaled(dice, *shape):
    return dice.values(*shape) / np.float32(np.sqrt(np.prod(shape[:-1])))


def convolution(dice, shape):
    extent = [min(dice.pick([1, 1, 1, 2, 3]), size) for size in shape[1:3]]
    filters = scaled(dice, *extent, shape[3], dice.pick([8, 16, 48]))
    stride, padding = dice.pick([1, 1, 2]), dice.pick(["SAME", "VALID"])
    bias = dice.values(filters.shape[-1])
    return lambda x: tf.nn.conv2d(x, filters, stride, padding) + bias


def depthwise(dice, shape):
    filters = dice.values(dice.pick([3, 6, 7]), dice.pick([5, 7]), shape[3], 1) / 6
    stride = dice.pick([1, 1, 2])
    return lambda x: tf.nn.depthwise_conv2d(x, filters, [1, stride, stride, 1], "SAME")


def transposed(dice, shape):
    filters = scaled(dice, dice.pick([2, 3, 4]), dice.pick([2, 3]), 16, shape[3])
    sizes = [2 * shape[1], 2 * shape[2], 16]
    return lambda x: tf.nn.conv2d_transpose(x, filters, [tf.shape(x)[0], *sizes], 2)


def gated(dice, shape):
    weights, parts = scaled(dice, shape[3], 48), dice.pick([2, 3])

    def step(x):
        first, *others = tf.split(tf.einsum("bhwc,cd->bhwd", x, weights), parts, -1)
        return tf.sigmoid(first) * sum(others)

    return step


def normalized(dice, shape):
    scale, shift = dice.values(shape[3]), dice.values(shape[3])
    activation = dice.pick([tf.nn.relu, tf.nn.relu6, tf.identity])
    layer = convolution(dice, shape)
    return lambda x: layer(activation(x * scale + shift))


def residual(dice, shape):
    filters = scaled(dice, 3, 1, shape[3], shape[3])
    return lambda x: tf.tanh(x + tf.nn.conv2d(x, filters, 1, "SAME"))


def resampled(dice, shape):
    size, stride = min(dice.pick([2, 3]), *shape[1:3]), dice.pick([1, 2])
    pool, padding = dice.pick([tf.nn.avg_pool2d, tf.nn.max_pool2d]), dice.pick(["SAME", "VALID"])
    sizes, method = [dice.pick([6, 16]), 12], dice.pick(["bilinear", "nearest"])
    return dice.pick(
        [
            lambda x: pool(x, size, stride, padding),
            lambda x: tf.image.resize(x, sizes, method),
            lambda x: tf.reduce_mean(x, 1, keepdims=True),
        ]
    )


def attended(dice, shape):
    keys, values, bias = scaled(dice, shape[3], 32), scaled(dice, shape[3], 32), dice.values(32)
    queries, places = dice.values(2, dice.pick([1, 2]), 16), shape[1] * shape[2]
    weigh = dice.pick([tf.nn.softmax, tf.tanh])

    def step(x):
        def heads(weights):
            y = tf.reshape(x, [-1, places, shape[3]]) @ weights + bias
            return tf.transpose(tf.reshape(y, [-1, places, 2, 16]), [0, 2, 1, 3])

        q = queries + tf.reduce_mean(x, [1, 2, 3], keepdims=True)
        mixed = weigh(tf.matmul(q, heads(keys), transpose_b=True) / 8) @ heads(values)
        return x + tf.reduce_mean(tf.sin(mixed / 8), [1, 2, 3], keepdims=True)

    return step


def rearranged(dice, shape):
    _, height, width, channels = shape
    sizes = dice.pick([[width, height], [1, height * width], [height * width, 1]])
    axis = dice.pick([1, 2, 3])
    return dice.pick(
        [
            lambda x: tf.reshape(x, [-1, *sizes, channels]),
            lambda x: tf.transpose(x, [0, 2, 1, 3]),
            lambda x: tf.concat([x, tf.cos(x)], axis),
            lambda x: tf.nn.softmax(x, axis) * 4,
        ]
    )


def cut(dice, shape):
    axis = dice.pick([1, 2, 3])
    first, rows = dice.below(shape[axis]), dice.rng.integers(shape[axis], size=3)
    part = slice(first, first + dice.pick([1, 4, 100]), dice.pick([1, 2, 3]))
    return dice.pick(
        [lambda x: x[(slice(None),) * axis + (part,)], lambda x: tf.gather(x, rows, axis=axis)]
    )


STEPS = [convolution, convolution, depthwise, transposed, gated, normalized, residual, resampled]
STEPS += [attended, rearranged, rearranged]


def random_network(seed):
    """Its outputs are parts of its last values."""
    dice = Dice(seed, 4, False)
    start = dice.values(dice.pick([1, 2]), dice.pick([12, 15]), dice.pick([8, 16]), 16)
    values, steps = [tf.constant(start)], []
    while len(steps) < 6:
        step = dice.pick(STEPS)(dice, list(values[-1].shape))
        if np.prod((value := step(values[-1])).shape) < 50_000:
            steps.append(step)
            values.append(value)
    sources = [dice.pick([-1, -1, -2, -3]) for _ in range(dice.below(3))] + [-1]
    cuts = [cut(dice, list(values[source].shape)) for source in sources]

    def replay(x):
        results = [x]
        for step in steps:
            results.append(step(results[-1]))
        # The offset keeps a part of zeros, or of a few small values, from setting the tolerance.
        return [part(results[source]) + 1 for part, source in zip(cuts, sources, strict=True)]

    return replay, start
