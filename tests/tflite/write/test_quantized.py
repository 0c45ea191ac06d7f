"""Float ops between dequantize and quantize become integer operators."""

import numpy as np
import pytest
from harness import litert, targets
from harness.programs import Program, sample

WINDOW = {"strides": [1, 1], "dilations": [1, 1], "low": [1, 1], "high": [1, 1]}


def within(steps):
    """A comparison of integers."""

    def compare(got, want, _):
        assert (got.dtype, got.shape, want.dtype.kind in "iu") == (want.dtype, want.shape, True)
        np.testing.assert_allclose(got.astype(int), want.astype(int), 0, steps)

    return compare


class Quantized(Program):
    def __init__(self, dtype):
        super().__init__()
        self.dtype, self.limits = dtype, np.iinfo(dtype)

    def parameters(self, low, high):
        """The scale and zero point that cover a range."""
        if self.dtype == "int16":
            scale, point = max(-low, high) / 32768, 0
        else:
            scale = (high - low) / 256
            point = self.limits.min + round(-low / scale)
        return self.constant(scale, "float32"), self.constant(point, self.dtype)

    def real(self, *shape, seed=0):
        stored = self.input(sample(self.dtype, *shape, seed=seed))
        return self.op("dequantize", stored, *self.parameters(-3, 5), dtype="float32")

    def stored(self, x, low=-3, high=5):
        levels = {"min": self.limits.min, "max": self.limits.max}
        return self.op("quantize", x, *self.parameters(low, high), dtype=self.dtype, **levels)

    def weights(self, *shape):
        if self.dtype == "uint8":
            levels, scale, point = sample("uint8", *shape), 0.002, 120
        else:
            levels, point = np.maximum(sample("int8", *shape), -127), 0
            scale = np.linspace(0.001, 0.003, shape[0]).reshape(-1, *[1] * (len(shape) - 1))
        parameters = self.constant(scale, "float32"), self.constant(point, levels.dtype)
        return self.op("dequantize", self.constant(levels), *parameters, dtype="float32")

    def layers(self, x):
        bias = self.constant(sample("float32", 4))
        row = {name: values[:1] for name, values in WINDOW.items()}
        rows = self.op("reshape", x, [1, 36, 4], rank=3)
        return [
            self.op("conv", x, self.weights(4, 3, 3, 4), bias, groups=1, **WINDOW),
            self.op("conv", x, self.weights(4, 3, 3, 1), bias, groups=4, **WINDOW),
            self.op("conv", rows, self.weights(4, 3, 4), groups=1, **row),
            self.op("dense", x, self.weights(4, 4), bias),
        ]


def float_tensors(file):
    return [t.name for t in litert.tables(file).subgraphs[0].tensors if t.type == 0]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_a_quantized_model_has_no_float_tensor(tmp_path, dtype):
    p = Quantized(dtype)
    x, y = p.real(1, 6, 6, 4), p.real(1, 6, 6, 4, seed=1)
    rescaled = [
        *(p.op("clamp", layer, min=0.0, max=6.0) for layer in p.layers(x)),
        p.op("conv_transpose", x, p.weights(4, 3, 3, 4), groups=1, **WINDOW),
        *(p.binary(function, x, y) for function in ("add", "sub", "mul", "max")),
        p.op("reduce mean", x, axes=[1, 2], keepAxes=True),
        p.op("concat", x, y, axis=3),
        p.op("transpose", x, perm=[0, 3, 1, 2]),
    ]
    p.output([p.stored(result, -10, 20) for result in rescaled])
    p.output([p.stored(p.op(f"pool {how}", x, extent=[3, 3], **WINDOW)) for how in ("max", "mean")])
    p.output([p.stored(p.op("softmax", x, axis=3), 0, 1), p.stored(p.unary("sigmoid", x), 0, 1)])
    p.output(p.stored(p.unary("tanh", x), -1, 1))
    # The int16 kernels of softmax, sigmoid and tanh interpolate in tables.
    assert float_tensors(p.check(tmp_path, compare=within(8 if dtype == "int16" else 1))) == []


def test_a_range_that_no_kernel_writes_is_computed_in_float(tmp_path):
    p = Quantized("int8")
    x = p.real(2, 8)
    p.output(p.stored(p.op("softmax", x, axis=1), 0, 2))
    p.output(p.op("quantize", x, *p.parameters(-1, 2), dtype="int8", min=-7, max=7))
    assert float_tensors(p.check(tmp_path, compare=within(1)))


def test_an_input_read_both_as_integers_and_as_quantized(tmp_path):
    p = Quantized("int8")
    p.output([p.unary("exp", p.real(8)), p.cast(p.arguments[0], "float32")])
    p.check(tmp_path)


@pytest.mark.parametrize("dynamic_range", [False, True])
def test_int8_weights_beside_float_activations(tmp_path, dynamic_range):
    p = Quantized("int8")
    p.attributes = "lathe.dynamic_range" if dynamic_range else ""
    p.output(p.layers(p.input(sample("float32", 1, 6, 6, 4))))
    file = p.check(tmp_path, tolerance=0.1 if dynamic_range else 2e-4)
    # XNNPACK has no hybrid kernel for the depthwise layer.
    assert litert.operators(file).count("DEQUANTIZE") == (1 if dynamic_range else 4)


def test_the_report_gives_the_quantization_of_ports(tmp_path):
    p = Quantized("int8")
    p.output(p.stored(p.unary("tanh", p.real(4)), -1, 1))
    _, report = targets.convert(p.save(tmp_path), "tflite", tmp_path)
    ports = [(port["scale"], port["zero_point"]) for port in report["inputs"] + report["outputs"]]
    assert ports == [(1 / 32, -32), (1 / 128, 0)]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("function", ["add", "sub", "mul"])
def test_a_constant_of_one_element_keeps_the_axes_that_it_adds(tmp_path, dtype, function):
    p = Quantized(dtype)

    def real(stored, *bounds):
        return p.op("dequantize", stored, *p.parameters(*bounds), dtype="float32")

    gain = real(p.constant([[[77]]], dtype), -1, 1)
    for order in (1, -1):
        x = real(p.stored(p.unary("tanh", p.real(4, 4)), -1, 1), -1, 1)
        y = real(p.stored(p.binary(function, *(x, gain)[::order]), -2, 2), -2, 2)
        p.output(p.stored(p.op("reduce mean", y, axes=[1], rank=2), -2, 2))
    p.check(tmp_path, compare=within(2))
