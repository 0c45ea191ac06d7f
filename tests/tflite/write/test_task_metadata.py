"""--labels and --normalize, as MediaPipe's image classifier reads them."""

import sys
import zipfile
from importlib import import_module
from unittest import mock

import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe, refused
from harness.programs import Program
from harness.values import floats, ints

# MediaPipe imports these only to draw.
DRAWING = ["cv2", "matplotlib", "matplotlib.pyplot"]
sys.modules.update(dict.fromkeys(DRAWING, mock.Mock()))
mediapipe = import_module("mediapipe")
vision = import_module("mediapipe.tasks.python.vision")
for name in DRAWING:
    del sys.modules[name]

LABELS = ["cat", "dög", "two words", "bird", "fish"]
PIXELS = ints(8, 8, 3, high=200, dtype="uint8") + np.uint8([0, 50, 20])


@pytest.fixture
def model(tmp_path):
    p = Program()
    window = {"strides": (2, 2), "dilations": (1, 1), "low": (1, 1), "high": (1, 1), "groups": 1}
    x = p.op("conv", p.input(floats(1, 8, 8, 3)), p.constant(floats(5, 3, 3, 3) / 4), **window)
    p.output(p.op("softmax", p.op("reduce mean", x, axes=[1, 2], rank=2), axis=1))
    (tmp_path / "labels").write_text("\n".join(LABELS) + "\n")
    return p.save(tmp_path)


def assert_classifies(file, model, mean, deviation, tolerance=1e-4):
    image = ((PIXELS - np.float32(mean)) / np.float32(deviation))[None]
    (want,) = targets.load(model, "run", file.parent)({"arg0": image})["result0"]
    with vision.ImageClassifier.create_from_model_path(str(file)) as classifier:
        found = classifier.classify(mediapipe.Image(mediapipe.ImageFormat.SRGB, PIXELS))
    scores = {x.category_name: x.score for x in found.classifications[0].categories}
    np.testing.assert_allclose([scores[name] for name in LABELS], want, atol=tolerance)


@pytest.mark.parametrize(
    "mean, deviation", [([127.5], [64]), ([123.7, 116.3, 103.5], [58.4, 40, 70])]
)
@pytest.mark.parametrize("is_quantized", [False, True])
def test_mediapipe_gives_the_models_scores(tmp_path, model, mean, deviation, is_quantized):
    flags = ["--labels", tmp_path / "labels", "--normalize", ",".join(map(str, mean + deviation))]
    if is_quantized:
        np.savez(tmp_path / "samples.npz", arg0=PIXELS[None].astype("float32"))
        flags += ["--quantize", "int8", "--io", "uint8", "--calibration", tmp_path / "samples.npz"]
    summary = lathe("convert", model, *flags, "--verify", "-o", file := tmp_path / "m.tflite")
    assert ("takes pixels from 0 to 255" in summary) == (is_quantized or len(mean) == 3)
    assert_classifies(file, model, mean, deviation, 0.02 if is_quantized else 1e-4)


def test_values_for_each_channel_fold_into_a_layer_that_pads_nothing(tmp_path):
    p = Program()
    p.output(p.op("dense", p.input(floats(1, 8, 8, 3)), p.constant(floats(5, 3))))
    lathe("convert", p.save(tmp_path), "--normalize", "1,2,3,4,5,6", "-o", tmp_path / "m.tflite")
    assert litert.operators(tmp_path / "m.tflite") == ["FULLY_CONNECTED"]


def test_a_file_keeps_its_metadata_until_it_is_given_other(tmp_path, model):
    first, second, labels = tmp_path / "1.tflite", tmp_path / "2.tflite", tmp_path / "labels"
    lathe("convert", model, "--labels", labels, "--normalize", "100,50", "-o", first)
    lathe("convert", first, "-o", second)
    assert_classifies(second, model, 100, 50)
    summary = lathe("convert", first, "--labels", labels, "--normalize", "0,255", "-o", second)
    assert "are replaced" in summary
    assert zipfile.ZipFile(second).read("labels.txt") == labels.read_bytes()
    assert_classifies(second, model, 0, 255)


def test_options_that_do_not_fit_are_refused(tmp_path, model):
    def message(*flags, output="m.tflite", status=1):
        return refused("convert", model, *flags, "-o", tmp_path / output, status=status)

    (tmp_path / "short").write_text("a\nb")
    assert "has 2 lines, and no output" in message("--labels", tmp_path / "short")
    assert "missing" in message("--labels", tmp_path / "missing")
    assert "gives 2 means" in message("--normalize", "1,2,3,4")
    assert "takes numbers, not 'x'" in message("--normalize", "x,1", status=2)
    for numbers in "1", "1,0", "nan,1":
        assert "as many deviations above 0" in message("--normalize", numbers, status=2)
    assert "for TFLite outputs only" in message("--normalize", "0,1", output="m.onnx", status=2)
    assert not list(tmp_path.glob("m.*"))
