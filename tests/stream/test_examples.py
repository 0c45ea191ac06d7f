"""The examples of streaming. Two of them download trained models from Hugging Face."""

import os
import runpy
import subprocess

import pytest
from harness.command import BINARY, ROOT, TORCH_PYTHON

pytestmark = pytest.mark.release


def printed(example, *words, typed=""):
    command = [TORCH_PYTHON, ROOT / "examples" / example, *words]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = subprocess.run(command, input=typed, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_smollm2_answers_in_litert_lm(tmp_path):
    assert "Paris" in printed("chat.py", tmp_path, typed="What is the capital of France?\n")


def test_whisper_chooses_pytorchs_tokens(tmp_path):
    runpy.run_path(str(ROOT / "examples/speak.py"))["speak"](tmp_path, str(BINARY))
    text, verdict = printed("transcribe.py", tmp_path, tmp_path / "speech.wav").splitlines()
    assert "runs on your phone" in text.lower()
    assert verdict == "PyTorch chooses the same tokens"


def test_micro_hears_keywords_frame_by_frame(tmp_path):
    example, spoken = runpy.run_path(str(ROOT / "examples/spot_keywords.py")), [1, 0, 2, 2, 0, 1]
    assert example["listen"](tmp_path, spoken) == [example["WORDS"][word] for word in spoken]
