"""Several models on one command line become the signatures of one file."""

import numpy as np
import pytest
from harness import litert
from harness.command import lathe, refused
from onnx import numpy_helper, parser, save

WEIGHTS = np.random.default_rng(0).normal(size=(128, 128)).astype("float32")
X = np.linspace(-1, 1, 256, dtype="float32").reshape(2, 128)


@pytest.fixture
def models(tmp_path):
    for name, function in ("soft", "Tanh"), ("hard", "Relu"):
        model = parser.parse_model(
            f"""<ir_version: 9, opset_import: ["" : 19]>
            g (float[n, 128] x) => (float[n, 128] y) {{ z = MatMul(x, w)  y = {function}(z) }}"""
        )
        model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
        save(model, tmp_path / f"{name}.onnx")
    return tmp_path / "soft.onnx", tmp_path / "hard.onnx"


def test_they_share_equal_weights(models, tmp_path):
    file = tmp_path / "m.tflite"
    lathe("convert", models[0], f"cut={models[1]}", "-o", file, "--verify")
    assert file.stat().st_size < 1.1 * WEIGHTS.nbytes
    for key, wanted in ("soft", np.tanh(X @ WEIGHTS)), ("cut", np.maximum(X @ WEIGHTS, 0)):
        got = litert.load(file, signature=key)({"x": X})
        np.testing.assert_allclose(got["y"], wanted, atol=1e-4)


def test_a_choice_may_be_for_one_of_them(models, tmp_path):
    file = tmp_path / "m.tflite"
    lathe("convert", *models, "-o", file, "--output", "hard/z", "--input", "x=2x128")
    assert list(litert.load(file, signature="soft")({"x": X})) == ["y"]
    got = litert.load(file, signature="hard")({"x": X})
    np.testing.assert_allclose(got["z"], X @ WEIGHTS, atol=1e-4)


def test_each_keeps_its_own_state(models, tmp_path):
    counter, file = tmp_path / "counter.tflite", tmp_path / "m.tflite"
    source = parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 19]>
        g (float[1] x, float[1] old) => (float[1] new) { new = Add(x, old) }"""
    )
    save(source, tmp_path / "counter.onnx")
    lathe("convert", tmp_path / "counter.onnx", "-o", counter, "--state", "old=new")
    lathe("convert", f"a={counter}", f"b={counter}", "-o", file)
    interpreter, one = litert.interpreter(file), np.ones(1, "float32")
    assert [interpreter.get_signature_runner(key)(x=one)["new"][0] for key in "aaba"] == [
        1,
        2,
        1,
        3,
    ]


def test_mistakes_are_named(models, tmp_path):
    file = tmp_path / "m.tflite"
    assert "KEY=MODEL" in refused("convert", models[0], models[0], "-o", file, status=2)
    assert "in 'soft'" in refused("convert", *models, "-o", file, "--input", "ids=1")
    assert "signature" in refused("convert", *models, "-o", tmp_path / "m.param")
    before = models[1].read_bytes()
    refused("convert", f"a={models[1]}", "-o", models[1], status=2)
    assert models[1].read_bytes() == before
