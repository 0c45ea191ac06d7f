"""The example that converts a Piper voice, which it downloads from Hugging Face."""

import runpy
import wave

import numpy as np
from harness import litert, onnx_models
from harness.command import BINARY, ROOT


def test_the_voice_speaks_and_without_noise_agrees_with_onnx_runtime(tmp_path):
    example = runpy.run_path(str(ROOT / "examples/speak.py"))
    example["speak"](tmp_path, str(BINARY))
    with wave.open(str(tmp_path / "speech.wav")) as file:
        assert 1 < file.getnframes() / file.getframerate() < 4
        assert np.frombuffer(file.readframes(file.getnframes()), "int16").std() > 500

    model, settings = example["download"]()
    settings["inference"] |= {"noise_scale": 0, "noise_w": 0}
    voice = litert.load(tmp_path / "voice.tflite")
    for phonemes in example["PHONEMES"], "ə":
        inputs = example["inputs_for"](phonemes, settings)
        got, want = voice(inputs)["output"], onnx_models.expected(model, inputs)["output"]
        # A wave crosses zero all the time, so its error is measured as a whole.
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) < 2e-4 * np.linalg.norm(want)
