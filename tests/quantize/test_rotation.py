"""Inputs of dense layers whose largest value is in another channel for each row."""

import numpy as np
import pytest
from harness import gpu, litert, targets
from harness.command import lathe
from harness.programs import Program
from harness.quantized import normal, relative_error, weights

WIDTH = 512
MATRIX = weights(WIDTH, WIDTH).T


def spiky(*shape, seed=0):
    x = normal(*shape, seed=seed)
    rows = x.reshape(-1, WIDTH)
    rows[range(len(rows)), np.random.default_rng(seed).integers(WIDTH, size=len(rows))] = 80
    return x + 1


def convert(
    folder, mode, *flags, shape=(1, 12), draw=spiky, matrix=MATRIX, unknown=(), to="tflite"
):
    """The file, an input that is no sample, and the right result."""
    p, x = Program(), draw(*shape, WIDTH, seed=1)
    source = p.input(x, unknown)
    # A function without an integer kernel between two layers makes those of int8 dynamic.
    gate = p.op("dense", source, p.constant(np.zeros((WIDTH, WIDTH), "float32")))
    source = p.binary("add", source, p.unary("gelu", gate))
    p.output(p.op("dense", source, p.constant(matrix), p.constant(normal(WIDTH))))
    np.savez(folder / "samples.npz", arg0=draw(256, *shape, WIDTH))
    file, samples = folder / f"m.{to}", ("--calibration", folder / "samples.npz")
    lathe("convert", p.save(folder), "-o", file, "--quantize", mode, *samples, *flags)
    return file, x, x @ matrix.T + normal(WIDTH)


def run(file, x, **options):
    [y] = litert.load(file, **options)({"arg0": x}).values()
    return y


def rotates(file):
    return litert.operators(file).count("FULLY_CONNECTED") > 2


def unrotated_error(x, want):
    """That from rounding the input alone."""
    step = np.ptp(x, axis=-1, keepdims=True) / 255
    return np.linalg.norm((np.round(x / step) * step - x) @ MATRIX.T) / np.linalg.norm(want)


@pytest.mark.parametrize("mode", ["dynamic", "int8"])
@pytest.mark.parametrize(("shape", "unknown"), [((12,), ()), ((1, 12), (1,)), ((1, 3, 4), (0,))])
def test_a_wandering_outlier_is_spread(tmp_path, mode, shape, unknown):
    file, x, want = convert(tmp_path, mode, "--verify", shape=shape, unknown=unknown)
    assert rotates(file)
    for xnnpack in (True, False):
        assert relative_error(run(file, x, xnnpack=xnnpack), want) < 0.6 * unrotated_error(x, want)


def test_four_bits_take_it_for_outliers_among_the_weights(tmp_path):
    matrix = MATRIX * np.where(abs(MATRIX) > 0.08, 3, 1).astype("float32")
    file, x, want = convert(tmp_path, "weights4", matrix=matrix, draw=normal)
    assert rotates(file) and relative_error(run(file, x), want) < 0.1


def test_it_runs_on_onnx_runtime(tmp_path):
    file, x, want = convert(tmp_path, "dynamic", to="onnx")
    [y] = targets.load(file, "onnx", tmp_path)({"arg0": x}).values()
    assert relative_error(y, want) < 0.7 * unrotated_error(x, want)


@pytest.mark.parametrize("shape", [(1, 12), (1, 3, 4)])
def test_it_runs_on_the_gpu(tmp_path, shape):
    file, x, want = convert(tmp_path, "dynamic", "--device", "gpu", shape=shape)
    [y] = gpu.load(file)({"arg0": x}).values()
    assert relative_error(y, want) < 0.015


def test_it_streams(tmp_path):
    file, x, want = convert(tmp_path, "dynamic", "--stream", "arg0:1")
    rows = [run(file, row, signature="step_1") for row in np.split(x, 12, 1)]
    assert rotates(file) and relative_error(np.hstack(rows), want) < 0.015


def test_even_inputs_cost_no_op(tmp_path):
    assert not rotates(convert(tmp_path, "dynamic", draw=normal)[0])


def test_a_column_of_zeros_stays_zero(tmp_path):
    assert not rotates(convert(tmp_path, "dynamic", matrix=MATRIX * (np.arange(WIDTH) != 7))[0])


def test_sparse_inputs_round_well_as_they_are(tmp_path):
    def sparse(*shape, seed=0):
        return np.maximum(normal(*shape, seed=seed) - 2, 0)

    assert not rotates(convert(tmp_path, "dynamic", draw=sparse)[0])


def test_weights_that_fit_four_bits_stay_on_their_grid(tmp_path):
    file, x, want = convert(tmp_path, "weights4", matrix=np.sign(MATRIX) / 16)
    assert not rotates(file) and relative_error(run(file, x), want) < 0.03


def test_the_number_of_channels_may_be_unknown(tmp_path):
    file, x, want = convert(tmp_path, "dynamic", unknown=(2,))
    assert rotates(file) and relative_error(run(file, x), want) < 0.015
