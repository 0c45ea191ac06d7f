"""Seeded test data."""

import numpy as np


def floats(*shape, low=None, high=1.0, dtype="float32", seed=0):
    """Normal values, or uniform ones if `low` is given."""
    rng = np.random.default_rng([seed, *shape])
    values = rng.normal(size=shape) if low is None else rng.uniform(low, high, shape)
    return np.asarray(values, dtype)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def ints(*shape, low=0, high=10, dtype="int32", seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).integers(low, high, shape), dtype)


def weight(*shape, seed=0):
    """Scaled so that a layer keeps its activations near 1."""
    return floats(*shape, seed=seed + 1000) / np.float32(np.sqrt(np.prod(shape[:-1])))
