"""Prints docs/reference/targets.md, by converting a model of each op for each target and device.

Usage: .venv/bin/python scripts/target_table.py [LATHE] > docs/reference/targets.md
"""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

INTRODUCTION = """\
# Targets and devices

Which op converts for which target and device. `scripts/target_table.py` writes this page: it makes
a small TensorFlow model of each op, with static shapes, and runs `lathe convert` on it with each
column's flags. ✓ means that the conversion succeeds, and – that it is refused. Ops with the same
results share a row.

All formats are lowered to the same ops, so the table is a guide for PyTorch, JAX and ONNX models
too; [Supported ops](ops.md) lists what each reader takes. Other shapes, types and attributes may
fare differently, and `--allow-narrowing` lifts some refusals of 64-bit types and of
integers on ncnn. For your own model, ask `lathe inspect MODEL`.

| Column | Flags |
|---|---|
| [TFLite](tflite.md) | `-o m.tflite` |
| [int8](quantization.md) | `--quantize int8 --io int8`. Without `--io`, an op that has no integer \
form stays in float |
| [GPU](gpu.md) | `--device gpu` |
| [Micro](devices.md#tflite-micro) | `--device micro` |
| Micro int8 | `--device micro --quantize int8 --io int8` |
| [Ethos-U](devices.md#ethos-u) | `--device ethos-u --quantize int8 --io int8` |
| [ncnn](ncnn.md), [ONNX](onnx-output.md), [XLA](xla.md) | `-o m.param`, `-o m.onnx`, `-o m.mlir` |
"""

INT8 = "--quantize int8 --io int8 --calibration samples.npz"
COLUMNS = {
    "TFLite": "-o m.tflite",
    "int8": f"-o m.tflite {INT8}",
    "GPU": "-o m.tflite --device gpu",
    "Micro": "-o m.tflite --device micro",
    "Micro int8": f"-o m.tflite --device micro {INT8}",
    "Ethos-U": f"-o m.tflite --device ethos-u {INT8}",
    "ncnn": "-o m.param",
    "ONNX": "-o m.onnx",
    "XLA": "-o m.mlir",
}


def floats(*shape: int) -> Any:
    """Between 0 and 1, where each function here is defined."""
    return RANDOM.uniform(0.1, 0.9, shape).astype("float32")


RANDOM = np.random.default_rng(0)
IMAGE, OTHER, ROWS, MATRIX = floats(1, 8, 8, 4), floats(1, 8, 8, 4), floats(1, 8, 16), floats(4, 4)
IDS = np.array([3, 0, 2, 2], "int32")
BYTES = np.arange(1, 9, dtype="uint8")


class Probe(NamedTuple):
    function: Callable[..., Any]
    inputs: tuple[Any, ...] = (IMAGE,)
    flags: str = ""


def each(module: Any, names: str, *inputs: Any) -> dict[str, Probe]:
    return {f"`{name}`": Probe(getattr(module, name), inputs) for name in names.split()}


def attention(x: Any) -> Any:
    queries, keys, values = (x @ floats(16, 16) for _ in range(3))
    return tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) / 4) @ values


def layer_norm(x: Any) -> Any:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5)


def lstm(x: Any) -> Any:
    def step(state: Any, row: Any) -> Any:
        i, f, g, o = tf.split(row @ floats(16, 32) + state[0] @ floats(8, 32), 4, 1)
        cell = tf.sigmoid(f) * state[1] + tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(cell), cell

    return tf.scan(step, tf.transpose(x, [1, 0, 2]), (tf.zeros([1, 8]), tf.zeros([1, 8])))[0]


FAMILIES = {
    "Layers": {
        "1-D convolution": Probe(lambda x: tf.nn.conv1d(x, floats(3, 16, 4), 1, "SAME"), (ROWS,)),
        "2-D convolution": Probe(lambda x: tf.nn.conv2d(x, floats(3, 3, 4, 4), 1, "SAME")),
        "3-D convolution": Probe(
            lambda x: tf.nn.conv3d(x, floats(3, 3, 3, 2, 4), [1] * 5, "SAME"),
            (floats(1, 4, 4, 4, 2),),
        ),
        "depthwise convolution": Probe(
            lambda x: tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 1), [1] * 4, "SAME")
        ),
        "grouped convolution": Probe(lambda x: tf.nn.conv2d(x, floats(3, 3, 2, 4), 1, "SAME")),
        "dilated convolution": Probe(
            lambda x: tf.nn.conv2d(x, floats(3, 3, 4, 4), 1, "SAME", dilations=2)
        ),
        "transposed convolution": Probe(
            lambda x: tf.nn.conv2d_transpose(x, floats(3, 3, 4, 4), [1, 16, 16, 4], 2)
        ),
        "dense": Probe(lambda x: x @ floats(16, 4), (ROWS,)),
        "product of two activations": Probe(tf.matmul, (ROWS, floats(1, 16, 4))),
        "attention": Probe(attention, (ROWS,)),
        "LSTM": Probe(lstm, (ROWS,)),
        "embedding": Probe(lambda ids: tf.gather(floats(16, 8), ids), (IDS,)),
        "max pool": Probe(lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID")),
        "average pool": Probe(lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID")),
        "layer norm": Probe(layer_norm, (ROWS,)),
        "RMS norm": Probe(
            lambda x: x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, True) + 1e-5), (ROWS,)
        ),
        "local response norm": Probe(tf.nn.local_response_normalization),
    },
    "Activations": each(
        tf.nn,
        "relu relu6 leaky_relu elu gelu silu sigmoid tanh softplus softmax log_softmax",
        IMAGE - 0.5,
    )
    | {"hard swish": Probe(lambda x: x * tf.nn.relu6(x + 3) / 6, (IMAGE - 0.5,))},
    "Elementwise": each(
        tf.math,
        "abs negative sign square sqrt rsqrt exp expm1 log log1p sin cos tan asin acos atan sinh "
        "cosh erf erfinv lgamma digamma floor ceil round is_nan",
        IMAGE,
    )
    | each(
        tf.math,
        "add subtract multiply divide floordiv floormod pow atan2 minimum maximum "
        "squared_difference equal less",
        IMAGE,
        OTHER,
    )
    | {"select": Probe(lambda x, y: tf.where(x > 0.5, x, y), (IMAGE, OTHER))},
    "Types": {
        "float to int32": Probe(lambda x: tf.cast(x * 10, tf.int32)),
        "int32 to float": Probe(lambda x: tf.cast(x, tf.float32), (IDS,)),
        "int32 product": Probe(tf.multiply, (IDS, IDS)),
        "int64 product": Probe(tf.multiply, (IDS.astype("int64"),) * 2),
        "uint8 xor": Probe(tf.bitwise.bitwise_xor, (BYTES, BYTES)),
        "float64 product": Probe(tf.multiply, (MATRIX.astype("float64"),) * 2),
        "complex inputs and outputs": Probe(tf.multiply, (MATRIX.astype("complex64"),) * 2),
    },
    "Reductions and searching": {
        f"`{name}`": Probe(lambda x, name=name: getattr(tf, name)(x, axis=-1))
        for name in ("reduce_sum", "reduce_mean", "reduce_max", "reduce_prod", "cumsum", "sort")
    }
    | {
        "`argmax`": Probe(lambda x: tf.argmax(x, -1, tf.int32)),
        "`top_k`": Probe(lambda x: tf.math.top_k(x, 3).indices, (ROWS,)),
        "`nonzero`": Probe(lambda x: tf.cast(tf.where(x > 0.5), tf.int32), (MATRIX,)),
        "`unique`": Probe(lambda x: tf.unique(x).y, (floats(8),)),
        "non-maximum suppression": Probe(
            lambda boxes, scores: tf.image.non_max_suppression(boxes, scores, 3),
            (floats(8, 4), floats(8)),
        ),
    },
    "Moving elements": {
        "reshape": Probe(lambda x: tf.reshape(x, [1, 64, 4])),
        "transpose": Probe(lambda x: tf.transpose(x, [0, 2, 1, 3])),
        "concatenate": Probe(lambda x, y: tf.concat([x, y], -1), (IMAGE, OTHER)),
        "slice": Probe(lambda x: x[:, 2:6]),
        "strided slice": Probe(lambda x: x[:, ::2]),
        "reverse": Probe(lambda x: x[:, ::-1]),
        "tile": Probe(lambda x: tf.tile(x, [1, 2, 1, 1])),
        "pad": Probe(lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])),
        "mirror pad": Probe(lambda x: tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")),
        "depth to space": Probe(lambda x: tf.nn.depth_to_space(x, 2)),
        "space to depth": Probe(lambda x: tf.nn.space_to_depth(x, 2)),
        "gather": Probe(tf.gather, (MATRIX, IDS)),
        "scatter": Probe(lambda x, ids: tf.scatter_nd(ids[:, None], x, [6, 4]), (MATRIX, IDS)),
    }
    | {
        f"{method} resize by 2": Probe(
            lambda x, method=method: tf.image.resize(x, [16, 16], method)
        )
        for method in ("nearest", "bilinear", "bicubic")
    },
    "Signals and linear algebra": {
        "magnitude of a real FFT": Probe(lambda x: tf.abs(tf.signal.rfft(x)), (ROWS,)),
        "Cholesky": Probe(tf.linalg.cholesky, (MATRIX + 4 * np.eye(4, dtype="float32"),)),
        "inverse": Probe(tf.linalg.inv, (MATRIX + 4 * np.eye(4, dtype="float32"),)),
        "QR": Probe(lambda x: tf.linalg.qr(x).r, (MATRIX,)),
        "SVD": Probe(lambda x: tf.linalg.svd(x, compute_uv=False), (MATRIX,)),
    },
    "Control flow and state": {
        "branch": Probe(lambda x: tf.cond(x[0, 0, 0, 0] > 0.5, lambda: x * 2, lambda: x + 1)),
        "loop of a fixed count": Probe(
            lambda x: tf.while_loop(lambda i, x: i < 4, lambda i, x: (i + 1, x * x), (0, x))[1]
        ),
        "loop that the data ends": Probe(
            lambda x: tf.while_loop(lambda x: tf.reduce_max(x) < 9, lambda x: [x * 2], [x])[0]
        ),
        "state": Probe(tf.add, (IMAGE, OTHER), "--state x1=y"),
        "random numbers": Probe(lambda x: x + tf.random.uniform(x.shape)),
    },
}


def save(probe: Probe, folder: Path) -> None:
    """A GraphDef from x0, x1, ... to y, and its inputs."""
    inputs = {f"x{place}": value for place, value in enumerate(probe.inputs)}
    specs = [tf.TensorSpec(value.shape, value.dtype, name) for name, value in inputs.items()]
    function = tf.function(lambda *xs: tf.identity(probe.function(*xs), "y"), autograph=False)
    graph = function.get_concrete_function(*specs).graph.as_graph_def()
    folder.mkdir()
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    np.savez(folder / "samples.npz", **inputs)


def verdicts(lathe: Path, probe: Probe, folder: Path) -> str:
    cells = []
    for flags in COLUMNS.values():
        command = [str(lathe), "convert", "model.pb", "--output", "y"]
        command += f"{probe.flags} {flags}".split()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode not in (0, 1) or "internal error" in done.stderr:
            raise RuntimeError(f"{' '.join(command)} fails: {done.stderr}")
        cells.append("–" if done.returncode else "✓")
    return " | ".join(cells)


def table(lathe: Path, probes: dict[str, Probe]) -> str:
    rows: dict[str, list[str]] = {}
    with TemporaryDirectory() as root, ThreadPoolExecutor(2) as pool:
        jobs = {}
        for place, (name, probe) in enumerate(probes.items()):
            save(probe, folder := Path(root, str(place)))
            jobs[name] = pool.submit(verdicts, lathe, probe, folder)
        for name, job in jobs.items():
            rows.setdefault(job.result(), []).append(name)
    lines = [f"| Op | {' | '.join(COLUMNS)} |", "|---|" + ":-:|" * len(COLUMNS)]
    most_first = sorted(rows, key=lambda cells: cells.count("–"))
    return "\n".join(lines + [f"| {', '.join(rows[cells])} | {cells} |" for cells in most_first])


def page(lathe: Path) -> str:
    tables = (f"\n## {name}\n\n{table(lathe, probes)}\n" for name, probes in FAMILIES.items())
    return INTRODUCTION + "".join(tables)


if __name__ == "__main__":
    print(page(Path(sys.argv[1] if sys.argv[1:] else "build/bin/lathe").resolve()), end="")
