#!/usr/bin/env python3
"""Times DenseBincount on XLA: lathe's, TensorFlow's jit_compile=True, jnp.bincount, and a loop.

All contestants take turns in one process, so that they meet the same noise. Inputs are on the
device beforehand, each call is waited for, and each result is first checked against NumPy's.
"""

import argparse
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax.extend import backend

Call = Callable[[], Any]


def through_lathe(lathe: Path, function: Any, arrays: list[Any]) -> Call:
    specs = [tf.TensorSpec(x.shape, x.dtype, f"x{i}") for i, x in enumerate(arrays)]
    with tempfile.TemporaryDirectory() as folder:
        signature = tf.function(function).get_concrete_function(*specs)
        tf.saved_model.save(tf.Module(), folder, signatures=signature)
        out = Path(folder, "bincount.mlir")
        subprocess.run([lathe, "convert", folder, "-o", out], check=True, stdout=subprocess.DEVNULL)
        options = backend.get_compile_options(num_replicas=1, num_partitions=1)
        program = backend.get_backend().compile_and_load(
            out.read_text(), jax.devices()[:1], options
        )
    operands = jax.device_put(arrays)
    return lambda: program.execute(operands)[0]


def through_tensorflow(function: Any, arrays: list[Any]) -> Call:
    operands = [tf.constant(x) for x in arrays]
    compiled = tf.function(function, jit_compile=True).get_concrete_function(*operands)
    return lambda: compiled(*operands)


def through_jax(function: Any, arrays: list[Any]) -> Call:
    operands = jax.device_put(arrays)
    compiled = jax.jit(function).lower(*operands).compile()
    return lambda: compiled(*operands)


def contestants(lathe: Path, arrays: list[Any], bins: int) -> dict[str, Call]:
    """`arrays` holds the ids, and perhaps their weights."""

    def dense_bincount(ids: Any, weights: Any = None) -> Any:
        weights = tf.zeros([0], tf.int32) if weights is None else weights
        return tf.raw_ops.DenseBincount(input=ids, size=bins, weights=weights)

    def serial(ids: Any, weights: Any = None) -> Any:
        def step(i: Any, counts: Any) -> Any:
            return counts.at[ids[i]].add(1 if weights is None else weights[i])

        start = jnp.zeros(bins, "int32" if weights is None else weights.dtype)
        return jax.lax.fori_loop(0, len(ids), step, start)

    def by_row(function: Any) -> Any:
        return jax.vmap(function) if arrays[0].ndim == 2 else function

    def serial_by_row(*rows: Any) -> Any:
        return serial(*rows) if rows[0].ndim == 1 else jax.lax.map(lambda row: serial(*row), rows)

    return {
        "lathe": through_lathe(lathe, dense_bincount, arrays),
        "TensorFlow": through_tensorflow(dense_bincount, arrays),
        "jnp.bincount": through_jax(by_row(lambda *xs: jnp.bincount(*xs, length=bins)), arrays),
        "serial loop": through_jax(serial_by_row, arrays),
    }


def median_milliseconds(calls: dict[str, Call], rounds: int) -> list[float]:
    times: dict[str, list[float]] = {name: [] for name in calls}
    order = random.Random(0)
    for _ in range(rounds):
        for name in order.sample(list(calls), len(calls)):
            start = time.perf_counter()
            np.asarray(calls[name]())
            times[name].append(1000 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    parser.add_argument("--bins", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=100)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    ids = rng.integers(0, args.bins, 1_000_000, dtype="int32")
    weights = rng.random(ids.shape, dtype="float32")
    cases = {"vector": [ids], "weighted": [ids, weights], "100 rows": [ids.reshape(100, -1)]}
    for number, (case, arrays) in enumerate(cases.items()):
        calls = contestants(args.lathe, arrays, args.bins)
        rows = [(row, weights if len(arrays) > 1 else None) for row in np.atleast_2d(arrays[0])]
        wanted = np.squeeze([np.bincount(row, weight, args.bins) for row, weight in rows])
        for name, call in calls.items():
            np.testing.assert_allclose(call(), wanted, rtol=1e-4, err_msg=name)
        if number == 0:
            print(f"{'median ms':10}", *(f"{name:>13}" for name in calls))
        print(f"{case:10}", *(f"{ms:13.2f}" for ms in median_milliseconds(calls, args.rounds)))


if __name__ == "__main__":
    main()
