"""The contract of convert, run, inspect and ops."""

import json

import numpy as np
import pytest
from harness import lathe_text, litert, targets
from harness.command import ROOT, lathe, refused
from harness.compare import assert_outputs
from harness.lite_files import const, fed, one_op, options
from harness.values import floats

X, H, WEIGHTS = floats(2, 3), floats(2, 3, seed=1), floats(50, 3)
WANT = {"y": np.exp(np.sin(X) - H), "gap": np.sin(X) - H}
STATE = ("--state", "h=gap", "--input", "h=2x3", "--input", "x=2x3")


@pytest.fixture
def model(tmp_path):
    return lathe_text.save(tmp_path)


@pytest.fixture
def layer(tmp_path):
    operands = fed(X, name="x"), const(WEIGHTS), None
    return one_op("FULLY_CONNECTED", *operands, options=options("FullyConnected")).save(tmp_path)


def test_report_lists_ports_in_order(tmp_path, model):
    _, report = targets.convert(model, "tflite", tmp_path)
    inputs, outputs = (
        [{"name": name, "dtype": "float32", "shape": [None, 3]} for name in names]
        for names in (["x", "h"], ["y", "gap"])
    )
    rest = {"assumptions": [], "activation_bytes": None, "oldest_runtime": "TensorFlow Lite 2.14"}
    assert report == {"version": 1, "inputs": inputs, "outputs": outputs, **rest}


def test_summary_says_what_was_written(tmp_path, model):
    summary = lathe("convert", model, "-o", tmp_path / "m.tflite")
    assert (
        f"TFLite, {len(litert.tables(tmp_path / 'm.tflite').subgraphs[0].operators)} op" in summary
    )
    assert "input   x  ?x3 float32" in summary


@pytest.mark.parametrize(
    ("typed", "rows"),
    [("4x3", 4), ("4,3", 4), ("[4, 3]", 4), ("?x3", None), ("-1,3", None), ("(None, 3)", None)],
)
def test_shapes_may_be_typed_in_several_ways(tmp_path, model, typed, rows):
    _, report = targets.convert(model, "tflite", tmp_path, "--input", f"x={typed}")
    assert report["inputs"][0]["shape"] == [rows, 3]


def test_constant_takes_the_place_of_an_input(tmp_path, model):
    run = targets.load(model, "tflite", tmp_path, "--input", "h=1x3", "--constant", "h=1,2,3")
    assert_outputs({"gap": run({"x": X})["gap"]}, {"gap": np.sin(X) - np.float32([1, 2, 3])})


def test_state_edge_becomes_a_variable(tmp_path, model):
    run = targets.load(model, "tflite", tmp_path, *STATE)
    assert_outputs(run({"x": X}), {"y": np.exp(np.sin(X))})
    assert_outputs(run({"x": H}), {"y": np.exp(np.sin(H) - np.sin(X))})


def test_target_without_state_lists_it_and_saves_its_start(tmp_path, model):
    _, report = targets.convert(model, "stablehlo", tmp_path, *STATE)
    names = [[port["name"] for port in report[key]] for key in ("inputs", "outputs", "state")]
    assert names == [["x"], ["y"], ["h"]]
    assert_outputs(dict(np.load(tmp_path / "converted.state.npz")), {"h": np.zeros_like(H)})


def test_lathe_text_keeps_weights_beside_it_and_is_read_back(tmp_path, layer):
    text = tmp_path / "out.mlir"
    lathe("convert", layer, "--to", "mlir", "-o", text)
    assert "#lathe.weights<0>" in text.read_text()
    assert_outputs(targets.load(text, "run", tmp_path)({"x": X}), {"t2": X @ WEIGHTS.T})
    (tmp_path / "out.weights.npz").unlink()
    assert "out.weights.npz" in refused("inspect", text)
    text.write_text(text.read_text().replace("lathe.version = 1", "lathe.version = 2"))
    assert "version" in refused("inspect", text)


def test_text_may_have_a_byte_order_mark_and_crlf(tmp_path, model):
    model.write_bytes(b"\xef\xbb\xbf" + model.read_bytes().replace(b"\n", b"\r\n"))
    assert_outputs(targets.load(model, "run", tmp_path)({"x": X, "h": H}), WANT)


def test_inspect_counts_ops_weights_and_work(layer):
    (signature,) = json.loads(lathe("inspect", layer, "--json"))["signatures"]
    assert signature["ops"] == {"dense": 1}
    assert (signature["weight_bytes"], signature["flops"]) == (WEIGHTS.nbytes, 2 * 2 * WEIGHTS.size)
    assert signature["refusals"] == dict.fromkeys(
        ["tflite", "onnx", "ncnn", "stablehlo", "hlo", "mlir"]
    )
    assert "to tflite: converts" in lathe("inspect", layer)


def test_inspect_says_what_a_target_refuses(tmp_path):
    file = one_op("Mystery", X).save(tmp_path)
    (signature,) = json.loads(lathe("inspect", file, "--json", "--allow-custom-ops"))["signatures"]
    assert signature["refusals"]["tflite"] is None
    assert "Mystery" in signature["refusals"]["stablehlo"]


def test_page_of_ops_is_current():
    assert (ROOT / "docs/reference/ops.md").read_text() == lathe("ops"), (
        "run: lathe ops > docs/reference/ops.md"
    )


def test_help_has_examples():
    assert "lathe convert saved_model/" in lathe("--help")
    assert lathe("--version").startswith("lathe 0.")


def test_an_input_may_be_named_only_once(tmp_path):
    words = "--input", "x=1x3", "--input", "x=2x3", "-o", tmp_path / "m.tflite"
    assert "'x' is given twice" in refused("convert", lathe_text.save(tmp_path), *words, status=2)


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_the_model_is_never_overwritten(tmp_path, flag):
    model = lathe_text.save(tmp_path)
    before = model.read_bytes()
    words = {"-o": tmp_path / "m.tflite", flag: f"{tmp_path}/./{model.name}"}
    assert "would replace" in refused("convert", model, *sum(words.items(), ()), status=2)
    assert model.read_bytes() == before
