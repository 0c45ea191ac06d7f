"""Layers that are large enough for calibration's faster kernels, and for a temporary file."""

import os
import subprocess

import jax
import numpy as np
import pytest
from harness import litert
from harness.command import BINARY, within_bounds
from harness.programs import Program
from harness.quantized import INPUT, Model, conv, normal, weights


def wide(x):
    for seed, (inputs, outputs) in enumerate([(16, 176), (176, 176), (176, 24)]):
        x = jax.nn.relu(conv(x, weights(3, 3, inputs, outputs, seed=seed)) + 0.1 * normal(outputs))
    return x


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("wide"), wide, (1, 13, 18, 16))


def written(model):
    model.quantize("int8")
    return model.file.read_bytes()


def test_their_ranges_fit(model):
    assert "in float" not in model.quantize("int8")
    assert model.error() < 0.025


def test_the_file_is_the_same_on_one_core(model):
    usual, core = written(model), str(min(os.sched_getaffinity(0)))
    subprocess.run(["taskset", "-c", core, BINARY, *model.command("int8")], check=True)
    assert model.file.read_bytes() == usual


def test_a_temporary_folder_is_left_empty_and_is_not_needed(model, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    usual = written(model)
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    assert written(model) == usual


@pytest.mark.parametrize("groups", [1, 16])
@pytest.mark.parametrize("tap", [0, 2])
def test_a_layer_with_an_infinite_weight_stays_in_float(tmp_path, groups, tap):
    kernel = weights(3, 3, 16 // groups, 16)
    kernel[tap, tap, 0, 5] = np.inf

    def positive(*shape, seed=0):
        return abs(normal(*shape, seed=seed)) + 1

    def clipped(x):
        return jax.numpy.clip(conv(x, kernel, padding="VALID", groups=groups), 0, 6)

    model = Model(tmp_path, clipped, (1, 14, 14, 16), positive)
    assert "CONV" in model.quantize("int8").partition("in float")[2]
    assert (litert.load(model.file)({INPUT: model.x})["y0"][..., 5] == 6).all()


def test_a_root_of_a_sum_that_may_be_zero_has_a_range(tmp_path):
    def sparse(*shape, seed=0):
        x = abs(normal(*shape, seed=seed)) * (normal(*shape[:-1], 1, seed=seed) > 1.5)
        return x * (np.arange(16) < 8)

    # The negative weights meet only zeros.
    kernel = abs(weights(3, 3, 16, 16)) * np.where(np.arange(16) < 8, 1, -1)[:, None]

    def rooted(x):
        return conv(jax.numpy.sqrt(conv(x, kernel.astype("float32"))), weights(3, 3, 16, 16))

    model = Model(tmp_path, rooted, (1, 16, 16, 16), sparse)
    assert "CONV" not in model.quantize("int8").partition("in float")[2]


def test_a_layer_without_outputs_is_calibrated(tmp_path):
    p = Program()
    x = p.op("dense", p.input(normal(2, 64), unknown=[0]), p.constant(weights(64, 64)))
    p.output([x, p.op("dense", x, p.constant(normal(0, 64)))])
    np.savez(tmp_path / "samples.npz", arg0=normal(16, 64))
    flags = "--quantize", "int8", "--calibration", tmp_path / "samples.npz"
    assert (
        within_bounds("convert", p.save(tmp_path), "-o", tmp_path / "m.tflite", *flags).returncode
        == 0
    )
