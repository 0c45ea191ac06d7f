#!/usr/bin/env python3
"""Times an LSTM layer on LiteRT in each form that it could be written in.

A cell of the table holds microseconds a step, milliseconds to load, and the file's kilobytes.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import flatbuffers
import jax
import jax.numpy as jnp
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

FEATURES = 40
# Each form is the steps in the source loop's body, and the passes that it goes through.
FORMS = {
    "plain": (1, "optimize"),
    "batched": (1, "optimize,batch-loop-steps,simplify"),
    "tiled": (1, "optimize,batch-loop-steps,tile-loop-stacks,simplify"),
    "by 2": (2, "optimize,batch-loop-steps,tile-loop-stacks,simplify"),
    "by 8": (8, "optimize,batch-loop-steps,tile-loop-stacks,simplify"),
    "unrolled": (1, "optimize,batch-loop-steps,unroll-all-loops,simplify"),
    "chosen": (1, None),
}
# XNNPACK copies the weights for each unrolled step.
MAX_UNROLLED_BYTES = 200e6


def normal(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).normal(0, 0.05, shape).astype(np.float32)


def export(steps: int, width: int, in_body: int) -> bytes:
    inner, outer, bias = normal(width, 4 * width), normal(FEATURES, 4 * width), normal(4 * width)

    def block(state: Any, xs: Any) -> Any:
        (h, c), products, rows = state, xs @ outer + bias, []
        for row in range(in_body):
            i, f, g, o = jnp.split(products[row : row + 1] + h @ inner, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            rows.append(h)
        return (h, c), jnp.concatenate(rows)

    def layer(xs: Any) -> Any:
        state = (jnp.zeros((1, width)),) * 2
        return jax.lax.scan(block, state, xs.reshape(-1, in_body, FEATURES))[1]

    return bytes(jax.export.export(jax.jit(layer))(normal(steps, FEATURES)).serialize())


def fused(steps: int, width: int) -> bytes:
    """A model of LiteRT's own UNIDIRECTIONAL_SEQUENCE_LSTM."""
    buffers: list[Any] = [schema.BufferT()]
    tensors: list[Any] = []

    def tensor(*shape: int, **fields: Any) -> int:
        tensors.append(schema.TensorT(shape=list(shape), **fields))
        return len(tensors) - 1

    def for_each_gate(*shape: int) -> list[int]:
        buffers.extend(schema.BufferT(normal(*shape).ravel().view("uint8")) for _ in range(4))
        return [tensor(*shape, buffer=len(buffers) - 1 - gate) for gate in range(4)]

    x, y = tensor(steps, 1, FEATURES), tensor(steps, 1, width)
    inputs = [x, *for_each_gate(width, FEATURES), *for_each_gate(width, width), -1, -1, -1]
    inputs += [*for_each_gate(width), -1, -1, *(tensor(1, width, isVariable=True) for _ in "hc")]
    op = schema.OperatorT(inputs=inputs, outputs=[y])
    op.builtinOptionsType = schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions
    op.builtinOptions = schema.UnidirectionalSequenceLSTMOptionsT(
        schema.ActivationFunctionType.TANH, timeMajor=True
    )
    code = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    graph = schema.SubGraphT(tensors, [x], [y], [op])
    model = schema.ModelT(3, [schema.OperatorCodeT(code, builtinCode=code)], [graph], "", buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def models(lathe: str, steps: int, width: int, folder: Path) -> dict[str, bytes]:
    sources = {count: export(steps, width, count) for count in {n for n, _ in FORMS.values()}}
    files = {}
    for name, (in_body, passes) in FORMS.items():
        if name == "unrolled" and steps * 16 * width**2 > MAX_UNROLLED_BYTES:
            continue
        (folder / "m.jax").write_bytes(sources[in_body])
        flags = ["--no-optimize", "--passes", passes] if passes else []
        command = [lathe, "convert", "m.jax", "-o", "m.tflite", *flags]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        files[name] = (folder / "m.tflite").read_bytes()
    return files | {"fused": fused(steps, width)}


def measure(files: dict[str, bytes], steps: int, threads: int, runs: int) -> dict[str, str]:
    """The forms take turns. So a call finds the caches cold, as it does between other work."""
    # One thread's own time leaves out what other processes take.
    clock = time.thread_time if threads == 1 else time.perf_counter
    loaded = {}
    times: dict[str, list[float]] = {}
    for name, content in files.items():
        start = clock()
        interpreter = Interpreter(model_content=content, num_threads=threads)
        interpreter.allocate_tensors()
        loaded[name] = interpreter, clock() - start
        port = interpreter.get_input_details()[0]
        interpreter.set_tensor(port["index"], normal(*port["shape"]))
        times[name] = []
    for _ in range(runs):
        for name, (interpreter, _) in loaded.items():
            start = clock()
            interpreter.invoke()
            times[name].append(clock() - start)
    step = {name: np.median(series) / steps for name, series in times.items()}
    return {
        name: f"{step[name] * 1e6:.1f}, {load * 1e3:.0f}, {len(files[name]) / 1e3:.0f}"
        for name, (_, load) in loaded.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lathe", type=Path, default="build/bin/lathe")
    parser.add_argument("--steps", type=int, nargs="+", default=[32, 256], help="multiples of 8")
    parser.add_argument("--widths", type=int, nargs="+", default=[16, 64, 128, 256])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    columns = [*FORMS, "fused"]
    print(f"| Steps | Width | Threads | {' | '.join(columns)} |\n|{'---|' * (3 + len(columns))}")
    for steps in args.steps:
        for width in args.widths:
            with tempfile.TemporaryDirectory() as folder:
                files = models(str(args.lathe.resolve()), steps, width, Path(folder))
            for threads in args.threads:
                cells = measure(files, steps, threads, args.runs)
                row = [steps, width, threads, *(cells.get(name, "") for name in columns)]
                print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main()
