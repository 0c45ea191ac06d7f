"""Architectures of transformers, with seeded weights, against PyTorch."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorlathe
from harness import litert
from harness.command import ROOT, TORCH_PYTHON
from harness.compare import assert_close
from harness.quantized import relative_error

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, script = tmp_path_factory.mktemp("models"), Path(__file__).with_name("language_models.py")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run([TORCH_PYTHON, script, root], check=True, env=environment)
    return root


def logits_of(file, tokens, sizes):
    runtime, parts = litert.interpreter(file), np.split(tokens, np.cumsum(sizes)[:-1], 1)
    steps = {size: runtime.get_signature_runner(f"step_{size}") for size in set(sizes)}
    return np.hstack([steps[part.shape[1]](tokens=part.copy())["logits"] for part in parts])


@pytest.mark.parametrize("name", ["gpt2", "llama", "qwen", "gemma"])
def test_steps_give_pytorchs_logits(folder, name):
    wanted = np.load(folder / f"{name}.npz")
    got = logits_of(folder / f"{name}.tflite", wanted["tokens"], [10, 1, 1, 1, 1, 1] * 10)
    assert_close(got, wanted["logits"])


def test_a_text_file_calibrates(folder):
    wanted = np.load(folder / "llama.npz")
    got = logits_of(folder / "small.tflite", wanted["tokens"], [1] * 150)
    assert relative_error(got, wanted["logits"]) < 0.1


@pytest.mark.parametrize("file", ["llama.tflite", "llama.param"])
def test_generation_goes_on_from_a_prompt_until_there_is_no_room(folder, file):
    wanted = np.load(folder / "llama.npz")
    tokens = list(tensorlathe.generate(folder / file, wanted["tokens"][0]))
    assert tokens[0] == wanted["logits"][0, -1].argmax()
    assert len(tokens) == 160 - 150 + 1
    fed = np.hstack([wanted["tokens"], [tokens[:-1]]])
    assert logits_of(folder / "llama.tflite", fed, [10] * 16)[0, 149:].argmax(-1).tolist() == tokens
