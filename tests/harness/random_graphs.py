"""Seeded random TensorFlow graphs: odd broadcasts, ranks 0 to 7, empty tensors and NaN.

A graph is grown eagerly, step by step, and its steps are then replayed as a function. Set
LATHE_RANDOM_GRAPHS to try more of them than CI does.
"""

import math
import os

import numpy as np
import tensorflow as tf

SEEDS = range(int(os.environ.get("LATHE_RANDOM_GRAPHS", 40)))
MAX_RANK, MAX_ELEMENTS = 7, 3000


class Dice:
    def __init__(self, seed, max_rank, empties):
        self.rng, self.max_rank, self.empties = np.random.default_rng(seed), max_rank, empties

    def below(self, count):
        return int(self.rng.integers(count))

    def pick(self, choices):
        return choices[self.below(len(choices))]

    def values(self, *shape):
        return np.asarray(self.rng.normal(size=shape), "float32")

    def shape(self):
        sizes = [1, 2, 2, 3, 3, 4] * 3 + [0] * self.empties
        return [self.pick(sizes) for _ in range(self.below(self.max_rank + 1))]

    def partner(self, shape):
        """A shape that broadcasts with `shape`, and may widen it."""
        sizes = [self.pick([1, 2]) if n == 1 else self.pick([1, n]) for n in shape]
        return self.pick([sizes[self.below(len(sizes) + 1) :], sizes, [1, *sizes]])

    def axes(self, shape):
        return [axis for axis in range(len(shape)) if self.below(2)]


# Each step looks at a shape, and gives a function of a tensor of that shape, or None.


def unary(dice, shape):
    return dice.pick([tf.negative, tf.abs, tf.sin, tf.square, tf.identity])


def with_constant(dice, shape):
    function = dice.pick([tf.add, tf.subtract, tf.multiply])
    other = dice.values(*dice.partner(shape))
    return dice.pick([lambda x: function(x, other), lambda x: function(other, x)])


def with_own_reduction(dice, shape):
    function = dice.pick([tf.add, tf.multiply, tf.maximum, tf.minimum])
    axes = dice.axes(shape)
    return lambda x: function(x, tf.reduce_sum(tf.cos(x), axes, keepdims=True))


def reduction(dice, shape):
    axes, keeps = dice.axes(shape), bool(dice.below(2))
    function = tf.reduce_sum if 0 in shape else dice.pick([tf.reduce_sum, tf.reduce_mean])
    return lambda x: function(x, axes, keeps)


def transpose(dice, shape):
    perm = dice.rng.permutation(len(shape)).astype("int32")
    return lambda x: tf.transpose(x, perm)


def reshape(dice, shape):
    sizes = [int(n) for n in dice.rng.permutation([*shape, 1])]
    if len(sizes) > 1 and dice.below(2):
        sizes[:2] = [sizes[0] * sizes[1]]
    return lambda x: tf.reshape(x, sizes)


def broadcast(dice, shape):
    wide = np.broadcast_shapes(shape, dice.partner(shape))
    return lambda x: tf.broadcast_to(x, tf.constant(wide, "int32"))


def cut(dice, shape):
    parts = [slice(None), slice(None), slice(None, None, -1), slice(None, None, 2)]
    index = tuple(dice.pick(parts + [slice(1, None), -1] * (n > 1)) for n in shape)
    return lambda x: x[index]


def pad(dice, shape):
    amounts = [[dice.below(4) // 3, dice.below(4) // 3] for _ in shape]
    value = dice.pick([0.0, 1.5])
    return (lambda x: tf.pad(x, amounts, constant_values=value)) if 0 < len(shape) < 7 else None


def concat(dice, shape):
    axis = dice.below(len(shape) or 1)
    return (lambda x: tf.concat([x, tf.cos(x)], axis)) if shape else None


def gather(dice, shape):
    if not shape or 0 in shape:
        return None
    axis = dice.below(len(shape))
    indices = dice.rng.integers(shape[axis], size=dice.pick([(), (3,)]), dtype="int32")
    return lambda x: tf.gather(x, indices, axis=axis)


def dense(dice, shape):
    weights = dice.values(shape[-1], dice.pick([1, 3])) if shape else None
    return (lambda x: tf.tensordot(x, weights, 1)) if shape else None


def convolution(dice, shape):
    if len(shape) != 4 or 0 in shape:
        return None
    weights = dice.values(dice.pick([1, 2, 3]), dice.pick([1, 3]), shape[-1], dice.pick([1, 2]))
    stride = dice.pick([1, 2])
    return lambda x: tf.nn.conv2d(x, weights, stride, "SAME")


def select(dice, shape):
    mask = dice.values(*dice.partner(shape)) > 0
    return lambda x: tf.where(mask, x, 0.5)


def activation(dice, shape):
    return dice.pick([tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.tanh, tf.sigmoid])


def extreme(dice, shape):
    axes, function = dice.axes(shape), dice.pick([tf.reduce_max, tf.reduce_min])
    return (lambda x: function(x, axes)) if 0 not in shape else None


def softmax(dice, shape):
    axis = dice.below(len(shape) or 1)
    return (lambda x: tf.nn.softmax(x, axis)) if shape and 0 not in shape else None


KEEP_NAN = [unary, with_constant, with_constant, with_own_reduction, reduction, transpose]
KEEP_NAN += [transpose, reshape, broadcast, cut, pad, concat, gather, select]
# Activations, softmax and a layer's fused clamp need not keep NaN.
MAY_DROP_NAN = [dense, dense, convolution, convolution, activation, extreme, softmax]


def random_graph(seed, max_rank=MAX_RANK, odd_values=True, empties=True, more_steps=()):
    """A function of one array that gives several, and the array."""
    dice = Dice(seed, max_rank, empties=odd_values and empties)
    start = dice.values(*dice.shape())
    has_nan = odd_values and start.size > 3 and dice.below(3) == 0
    if has_nan:
        start.flat[dice.below(start.size)] = np.nan
    values, steps = [tf.constant(start)], []
    while len(steps) < 14:
        source = len(values) - 1 - (dice.below(len(values)) if dice.below(5) == 0 else 0)
        kind = dice.pick([*KEEP_NAN, *(() if has_nan else MAY_DROP_NAN), *more_steps])
        if not (step := kind(dice, list(values[source].shape))):
            continue
        try:
            value = step(values[source])
        except tf.errors.UnimplementedError:  # TensorFlow broadcasts over five axes at most.
            continue
        is_tame = not np.any(np.abs(value.numpy()) > 30)
        if is_tame and len(value.shape) <= max_rank and math.prod(value.shape) <= MAX_ELEMENTS:
            steps.append((source, step))
            values.append(value)
    outputs = sorted({len(steps), *(1 + dice.below(len(steps)) for _ in range(2))})

    def replay(x):
        results = [x]
        for source, step in steps:
            results.append(step(results[source]))
        return [results[index] for index in outputs]

    return replay, start
