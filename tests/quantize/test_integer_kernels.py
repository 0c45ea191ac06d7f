"""Whatever the ranges, LiteRT loads an integer model and computes what its operators mean.

Each op gets an input and an output of its own, so that an error of a step is not amplified by the
next op. Set LATHE_RANDOM_RANGES to try more seeds than CI does.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder
from harness import jax_models, litert
from harness.command import lathe
from harness.quantized import conv, normal, weights

SEEDS = range(int(os.environ.get("LATHE_RANDOM_RANGES", 3)))
SHAPE = (1, 12, 12, 8)
GAINS = np.float32([1, 0, 1e-9, 1e-4, 30, 1, 1e-2, 1])
LAYOUT = ("NHWC", "HWIO", "NHWC")


def pool(x, start, combine):
    return jax.lax.reduce_window(x, start, combine, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")


OPS = {
    "add": lambda x, y: x + y,
    "add_relu6": lambda x, y: jax.nn.relu6(x + y),
    "sub": lambda x, y: x - y[..., :1],
    "mul": lambda x, y: x * y,
    "mul_relu": lambda x, y: jax.nn.relu(x * y),
    "times": lambda x: x * -3,
    "affine": lambda x: x * GAINS + normal(8, seed=1),
    "square": lambda x: x * x,
    "squared_difference": lambda x, y: jnp.square(x - y),
    "max": lambda x, y: jnp.maximum(x, y),
    "select": lambda x, y: jnp.where(normal(*SHAPE) > 0, x, y),
    "concat": lambda x, y: jnp.concatenate([x, y], -1),
    "update": lambda x, y: jax.lax.dynamic_update_slice(x, y[:, :2], (0, 1, 0, 0)),
    "pad": lambda x: jnp.pad(x, ((0, 0), (1, 0), (0, 2), (0, 0))),
    "fill": lambda x: jnp.pad(x, ((0, 0), (1, 0), (0, 2), (0, 0)), constant_values=0.5),
    "transpose": lambda x: x.transpose(0, 3, 1, 2)[:, ::2],
    "matmul": lambda x, y: x @ y.mT,
    "dense": lambda x: x @ (weights(8, 8) * GAINS) + normal(8, seed=2),
    "dense_unbiased": lambda x: x @ weights(8, 5),
    "conv_relu6": lambda x: jax.nn.relu6(conv(x, weights(3, 3, 8, 8) * GAINS) + normal(8, seed=3)),
    "conv_dead": lambda x: jax.nn.relu6(conv(x, weights(1, 1, 8, 8) * 1e-12) - 1e-12),
    "depthwise": lambda x: conv(x, weights(3, 3, 1, 8) * GAINS, groups=8) + normal(8, seed=4),
    "transposed": lambda x: jax.lax.conv_transpose(
        x, weights(2, 2, 8, 8) * GAINS, (2, 2), "VALID", dimension_numbers=LAYOUT
    ),
    "max_pool": lambda x: pool(x, -np.inf, jax.lax.max),
    "average_pool": lambda x: pool(x, 0.0, jax.lax.add) / 4,
    "mean": lambda x: x.mean((1, 2)),
    "row_mean": lambda x: x.mean(-1),
    "sum": lambda x: x.sum(-1),
    "relu": lambda x: jax.nn.relu(x),
    "relu6": lambda x: jax.nn.relu6(x),
    "unit": lambda x: jnp.clip(x, 0, 1),
    "signed_unit": lambda x: jnp.clip(x, -1, 1),
    "clip": lambda x: jnp.clip(x, -2, 3),
    "leaky": lambda x: jax.nn.leaky_relu(x, 0.2),
    "prelu": lambda x: jnp.where(x >= 0, x, x * normal(8, seed=5)),
    "abs": lambda x: jnp.abs(x),
    "elu": lambda x: jax.nn.elu(x),
    "gelu": lambda x: jax.nn.gelu(x),
    "hard_swish": lambda x: jax.nn.hard_swish(x),
    "sigmoid": lambda x: jax.nn.sigmoid(x),
    "tanh": lambda x: jnp.tanh(x),
    "softmax": lambda x: jax.nn.softmax(x),
    "log_softmax": lambda x: jax.nn.log_softmax(x),
    "exp": lambda x: jnp.exp(x),
    "log": lambda x: jnp.log(x),
    "rsqrt": lambda x: jax.lax.rsqrt(x),
}
# For each input, the op that reads it.
READERS = [name for name, op in OPS.items() for _ in range(op.__code__.co_argcount)]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    def each(*xs):
        return [
            op(*(x for x, own in zip(xs, READERS, strict=True) if own == name))
            for name, op in OPS.items()
        ]

    arrays = [np.zeros(SHAPE, "float32")] * len(READERS)
    return jax_models.save(jax_models.jit(each), arrays, tmp_path_factory.mktemp("ops"))


def draw_samples(rng):
    """Four for each input: tiny or huge, off centre, of one sign, or all zero."""
    arrays = []
    for name in READERS:
        x = rng.normal(size=(4, *SHAPE)) + rng.choice([0, 0, 0, 3, -3, 30])
        x *= 10 ** rng.choice([rng.uniform(-1, 1), rng.uniform(-6, 4)]) * (rng.random() > 0.03)
        if name in ("log", "rsqrt"):
            x = np.abs(x) + 1e-7
        arrays.append(np.minimum(x, 20 if name == "exp" else np.inf).astype("float32"))
    return jax_models.name_inputs(arrays)


def convert_with_other_scales(file, rng):
    """As for a source with its own scales. Equal ones stay equal, and fixed ones fixed."""
    model = litert.tables(file)
    factors = dict.fromkeys((2**-4, 2**-7, 2**-8, 2**-15), 1)
    for tensor in model.subgraphs[0].tensors:
        grid = tensor.quantization
        if grid and grid.scale is not None and model.buffers[tensor.buffer].data is None:
            factor = factors.setdefault(float(grid.scale[0]), 10 ** rng.uniform(-2.5, 2.5))
            grid.scale = grid.scale * np.float32(factor)
    builder = Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file.with_name("scaled.tflite").write_bytes(builder.Output())
    # Without the pass, most operators would be written again as they are.
    lathe("convert", file.with_name("scaled.tflite"), "-o", file, "--passes", "expand-composites")


def steps_at_ports(file):
    """For each input and output that is converted next to the port, the step of its integers."""
    model = litert.tables(file)
    graph, signature = model.subgraphs[0], model.signatureDefs[0]
    steps = {}
    for op in graph.operators:
        code = model.operatorCodes[op.opcodeIndex].builtinCode
        if code == schema.BuiltinOperator.QUANTIZE:
            steps[op.inputs[0]] = graph.tensors[op.outputs[0]].quantization.scale[0]
        if code == schema.BuiltinOperator.DEQUANTIZE:
            steps[op.outputs[0]] = graph.tensors[op.inputs[0]].quantization.scale[0]
    ports = [*signature.inputs, *signature.outputs]
    return {p.name.decode(): steps[p.tensorIndex] for p in ports if p.tensorIndex in steps}


def assert_litert_agrees(file, inputs, mode):
    # Halves may round either way, and QUANTIZE counts steps in 32 bits before it saturates.
    steps = steps_at_ports(file)
    inputs = {
        name: np.round(x / steps[name]).clip(-1e9, 1e9) * steps[name] if name in steps else x
        for name, x in inputs.items()
    }
    np.savez(file.with_name("in.npz"), **inputs)
    lathe("run", file, "--inputs", file.with_name("in.npz"), "-o", file.with_name("out.npz"))
    want = np.load(file.with_name("out.npz"))
    # The int16 kernels have 16-bit multipliers, and tables for their functions.
    allowed = 2.01 if mode == "int8" else 24
    wrong = {}
    for xnnpack in (True, False):
        got = litert.load(file, xnnpack=xnnpack)(inputs)
        for i, name in enumerate(OPS):
            if (port := f"y{i}") in steps:
                error = np.abs(got[port] - want[port]).max() / steps[port]
                if not error <= allowed:
                    wrong[name, xnnpack] = float(error)
    assert not wrong


@pytest.mark.parametrize("mode", ["int8", "int16"])
@pytest.mark.parametrize("seed", SEEDS)
def test_kernels_agree_with_the_program_for_any_ranges(source, tmp_path, seed, mode):
    rng = np.random.default_rng(seed)
    samples, file = draw_samples(rng), tmp_path / "m.tflite"
    np.savez(tmp_path / "s.npz", **samples)
    flags = "--quantize", mode, "--calibration", tmp_path / "s.npz", "--max-error", "inf"
    lathe("convert", source, "-o", file, *flags)
    # Beyond the ranges too, where results must saturate.
    inputs = {name: x[0] * np.float32(rng.choice([1, 1, 5])) for name, x in samples.items()}
    assert_litert_agrees(file, inputs, mode)
    convert_with_other_scales(file, rng)
    assert_litert_agrees(file, inputs, mode)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_ranges_keep_an_op_from_being_int8(source, tmp_path, seed):
    np.savez(tmp_path / "s.npz", **draw_samples(np.random.default_rng(seed)))
    flags = "--quantize", "int8", "--calibration", tmp_path / "s.npz", "--io", "int8"
    lathe("convert", source, "-o", tmp_path / "m.tflite", *flags, "--max-error", "inf")
    tensors = litert.interpreter(tmp_path / "m.tflite").get_tensor_details()
    assert np.float32 not in {tensor["dtype"] for tensor in tensors}
