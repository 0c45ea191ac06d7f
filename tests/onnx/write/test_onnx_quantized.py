"""Quantized models are right in ONNX Runtime, and run on its integer kernels."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import litert, onnx_models, onnx_runtime
from harness.command import lathe, refused
from harness.quantized import INPUT, MODELS, Model, conv, normal, relative_error, weights

FLOAT_PRODUCTS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"}


def mobile(x):
    x = jax.nn.hard_swish(conv(x, weights(3, 3, 3, 16)) + normal(16))
    x = x * jax.nn.sigmoid(conv(x.mean((1, 2), keepdims=True), weights(1, 1, 16, 16)))
    return jax.nn.softmax(
        conv(jax.nn.silu(x), weights(3, 3, 16, 8), 2).mean((1, 2)) @ weights(8, 5)
    )


def rows(x):
    return jnp.tanh(x @ weights(64, 128) + normal(128)) @ weights(128, 64) + normal(64)


NETWORKS = MODELS | {"mobile": (mobile, (1, 12, 12, 3)), "rows": (rows, (2, 8, 64))}


def model_of(folder, name):
    model = Model(folder, *NETWORKS[name])
    model.file = folder / "m.onnx"
    return model


def run(file, x):
    return onnx_runtime.session(file).run(None, {INPUT: x})[0]


def error_of(model):
    return relative_error(run(model.file, model.x), model.want)


@pytest.mark.parametrize("name", NETWORKS)
def test_int8_products_are_fused(tmp_path, name):
    model = model_of(tmp_path, name)
    model.quantize("int8")
    assert error_of(model) < 0.06
    kernels = onnx_runtime.kernels(model.file)
    # Between dynamic layers, the two products of attention are in float.
    floats = {name: kernels[name] for name in FLOAT_PRODUCTS & kernels.keys()}
    assert floats == ({"MatMul": 2} if name == "transformer" else {})


@pytest.mark.parametrize("name", ["cnn", "mobile"])
def test_an_int8_network_stays_in_integers_from_port_to_port(tmp_path, name):
    model = model_of(tmp_path, name)
    model.quantize("int8", "--io", "uint8", "--report", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    (x,), (y,) = report["inputs"], report["outputs"]
    levels = np.clip(np.round(model.x / x["scale"]) + x["zero_point"], 0, 255).astype("uint8")
    got = (run(model.file, levels).astype("float32") - y["zero_point"]) * y["scale"]
    assert relative_error(got, model.want) < 0.06
    assert onnx_runtime.operators(model.file)["Transpose"] == 1
    # One operand of the concatenation moves to another grid.
    kernels = onnx_runtime.kernels(model.file)
    assert kernels["QuantizeLinear"] == (name == "cnn") >= kernels["DequantizeLinear"]


@pytest.mark.parametrize(
    ("mode", "kernel", "share", "most"),
    [
        ("float16", None, 0.55, 1e-3),
        ("weights8", None, 0.32, 0.015),
        ("dynamic", "DynamicQuantizeMatMul", 0.33, 0.025),
        ("weights4", "MatMulNBits", 0.21, 0.15),
    ],
)
def test_smaller_weights(tmp_path, mode, kernel, share, most):
    model = model_of(tmp_path, "rows")
    model.quantize(mode, samples=False)
    assert error_of(model) < most
    assert model.file.stat().st_size < share * 2 * 64 * 128 * 4
    kernels = onnx_runtime.kernels(model.file)
    assert kernels[kernel] == 2 if kernel else not {"Cast", "DequantizeLinear"} & kernels.keys()


def test_dynamic_ranges_are_those_of_each_row(tmp_path):
    model = model_of(tmp_path, "rows")
    model.quantize("dynamic", samples=False)
    loud = model.x.copy()
    loud[1] *= 1000
    assert relative_error(run(model.file, loud)[0], model.want[0]) < 0.025


@pytest.mark.parametrize("mode", ["float16", "dynamic", "weights4"])
def test_smaller_filters_need_no_transposes(tmp_path, mode):
    model = model_of(tmp_path, "cnn")
    model.quantize(mode, samples=False)
    assert error_of(model) < 0.1
    assert onnx_runtime.operators(model.file)["Transpose"] == 1


@pytest.mark.parametrize("mode", ["int8", "int16"])
def test_a_quantized_source_stays_quantized(tmp_path, mode):
    model = Model(tmp_path, *NETWORKS["cnn"])
    model.quantize(mode)
    lathe("convert", model.file, "-o", file := tmp_path / "m.onnx")
    want = litert.load(model.file)({INPUT: model.x})["y0"]
    assert relative_error(run(file, model.x), want) < (0.02 if mode == "int8" else 1e-3)
    assert onnx_runtime.kernels(file)["QLinearConv"] == 3 * (mode == "int8")
    assert onnx_runtime.operators(file)["Transpose"] == 1


def test_two_roundings_stay_two(tmp_path):
    def twice(g, x):
        for scale in 0.5, 0.004:
            x = g.DequantizeLinear(g.QuantizeLinear(x, scale, np.uint8(128)), scale, np.uint8(128))
        return x

    onnx_models.check(tmp_path, twice, np.float32([-0.124, 0.3, 0.1]), on=["onnx"])


def test_the_blocks_of_a_source_do_not_round_its_outliers(tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, (8, 2, 16), "uint8")
    levels[:, :, 0] = 0x88

    def layer(g, x):
        scales = np.full(16, 0.1, "float32")
        return g.ms_MatMulNBits(x, levels, scales, K=64, N=8, bits=4, block_size=32)

    x = normal(3, 64)
    x[:, ::32] = 300
    onnx_models.check(tmp_path, layer, x, on=["onnx", "tflite"])


def test_modes_without_kernels_are_refused(tmp_path):
    model = model_of(tmp_path, "rows")
    assert "no kernels for --quantize int16" in refused(*model.command("int16"), status=2)
    assert "--opset 21" in refused(*model.command("weights4", "--opset", 20), status=2)
    assert "tanh" in refused(*model.command("int8", "--io", "int8"))
