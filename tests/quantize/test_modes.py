"""Each mode on LiteRT, against the source framework."""

import json

import jax.numpy as jnp
import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe, refused
from harness.quantized import INPUT, MODELS, Model, relative_error, weights

# The greatest relative error. One rounding to 8 bits costs about 1%, and to float16 0.02%.
LIMITS = {"float16": 0.001, "weights8": 0.02, "dynamic": 0.03, "int16": 0.02, "int8": 0.08}
# One rounding to 4 bits costs about 9%.
LIMITS["weights4"] = 0.2


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {name: Model(tmp_path_factory.mktemp(name), *row) for name, row in MODELS.items()}


@pytest.mark.parametrize("mode", LIMITS)
@pytest.mark.parametrize("name", MODELS)
def test_a_mode_stays_close_to_float_and_matches_its_file(models, name, mode):
    model = models[name]
    assert "matches y0" in model.quantize(mode, "--verify")
    assert 0 < model.error(xnnpack=True) < LIMITS[mode]
    assert 0 < model.error(xnnpack=False) < LIMITS[mode]


@pytest.mark.parametrize(
    ("mode", "share"), [("float16", 0.6), ("weights8", 0.4), ("dynamic", 0.4), ("weights4", 0.25)]
)
def test_weights_shrink_without_samples(models, mode, share):
    model = models["transformer"]
    lathe("convert", model.source, "-o", model.file)
    before = model.file.stat().st_size
    model.quantize(mode, samples=False)
    assert model.file.stat().st_size < share * before
    assert ("DEQUANTIZE" in litert.operators(model.file)) == (mode in ("float16", "weights8"))


@pytest.mark.parametrize("io", ["int8", "uint8"])
@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_integer_ports_leave_no_float_tensor(models, name, io):
    model = models[name]
    model.quantize("int8", "--io", io, "--report", model.folder / "r.json")
    tensors = litert.interpreter(model.file).get_tensor_details()
    assert np.float32 not in {tensor["dtype"] for tensor in tensors}
    report = json.loads((model.folder / "r.json").read_text())
    (source,), (result,) = report["inputs"], report["outputs"]
    levels = np.round(model.x / source["scale"]) + source["zero_point"]
    got = litert.load(model.file)(
        {INPUT: levels.clip(np.iinfo(io).min, np.iinfo(io).max).astype(io)}
    )
    assert got["y0"].dtype == io
    real = (got["y0"].astype("float32") - result["zero_point"]) * result["scale"]
    assert relative_error(real, model.want) < LIMITS["int8"]


def test_an_op_without_an_integer_kernel_is_an_error_only_with_integer_ports(tmp_path):
    model = Model(tmp_path, lambda x: jnp.sin(x @ weights(8, 8)), (4, 8))
    assert "SIN" in refused(*model.command("int8", "--io", "int8"))
    assert not model.file.exists()
    assert "in float: 1 (SIN)" in model.quantize("int8")


def test_layers_in_a_loop_become_integer(models):
    model = models["recurrent"]
    summary = model.quantize("int8")
    assert "WHILE" in litert.operators(model.file) and "in float" not in summary


def test_a_float_tflite_file_is_an_input(models):
    model = models["cnn"]
    source = model.folder / "float.tflite"
    lathe("convert", model.source, "-o", source)
    assert "in float" not in lathe("convert", source, *model.command("int8")[2:])
    assert model.error() < LIMITS["int8"]


@pytest.mark.parametrize(("mode", "limit"), [("weights8", 0.01), ("weights4", 0.12)])
def test_each_row_of_an_embedding_has_its_own_scale(tmp_path, mode, limit):
    table = weights(64, 64) * np.logspace(-3, 0, 64, dtype="float32")[:, None]
    ids = lambda *shape, seed=0: np.zeros(shape, "int32") + np.arange(4, dtype="int32")  # noqa: E731
    model = Model(tmp_path, lambda i: jnp.asarray(table)[i], (4,), ids)
    model.quantize(mode, "--verify", samples=False)
    assert model.error() < limit
    assert model.file.stat().st_size < table.nbytes / 2


def test_float16_for_ncnn_halves_the_weights(models):
    model = models["cnn"]
    sizes = []
    for flags in ((), ("--quantize", "float16")):
        run = targets.load(model.source, "ncnn", model.folder, *flags)
        assert relative_error(run({INPUT: model.x})["y0"], model.want) < LIMITS["float16"]
        sizes.append(next(model.folder.glob("*.bin")).stat().st_size)
    assert sizes[1] < 0.6 * sizes[0]


def test_sixteen_bit_ports_carry_levels(tmp_path):
    model = Model(tmp_path, lambda x: x @ weights(16, 16), (4, 16))
    model.quantize("int16", "--io", "int16", "--verify", "--report", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    levels = np.round(model.x / report["inputs"][0]["scale"]).clip(-32767, 32767).astype("int16")
    got = litert.load(model.file)({INPUT: levels})["y0"]
    assert got.dtype == "int16"
    assert relative_error(got * report["outputs"][0]["scale"], model.want) < LIMITS["int16"]
