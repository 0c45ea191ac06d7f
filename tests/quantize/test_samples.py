"""Calibration files, and options that do not go together."""

import numpy as np
import pytest
from harness.command import refused
from harness.quantized import INPUT, Model, normal, weights


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("model"), lambda x: x @ weights(8, 8), (2, 8))


def test_a_folder_gives_the_same_file_as_one_archive(model, tmp_path):
    model.quantize("int8")
    whole = model.file.read_bytes()
    samples = np.load(model.samples)[INPUT]
    np.save(tmp_path / "a.npy", samples[0])
    np.save(tmp_path / "b.npy", samples[1:5])
    np.savez_compressed(tmp_path / "c.npz", **{INPUT: samples[5:]})
    model.quantize("int8", samples=tmp_path)
    assert model.file.read_bytes() == whole


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"other": normal(4, 2, 8)}, "it has 'other'"),
        ({INPUT: normal(4, 2, 7)}, "is 4x2x7 float32"),
        ({INPUT: np.zeros((4, 2, 8))}, "is 4x2x8 float64"),
        ({INPUT: np.full((4, 2, 8), np.nan, "float32")}, "NaN"),
        ({INPUT: normal(0, 2, 8)}, "no samples"),
    ],
)
def test_bad_samples_are_named(model, tmp_path, arrays, reason):
    np.savez(tmp_path / "bad.npz", **arrays)
    message = refused(*model.command("int8", samples=tmp_path / "bad.npz"))
    assert reason in message and "bad.npz" in message and INPUT in message


def test_integer_activations_need_samples(model, tmp_path):
    assert "--calibration" in refused(*model.command("int8", samples=False))
    assert "no samples" in refused(*model.command("int8", samples=tmp_path))


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("dynamic --io int8", "--io needs"),
        ("int8 --io int8 --max-error 0.1", "--io forbids"),
        ("int8 --max-error -1", "below 0"),
        ("int8 --to stablehlo", "for TFLite"),
        ("int7", "int7"),
    ],
)
def test_options_that_do_not_fit_are_usage_errors(model, words, reason):
    assert reason in refused(*model.command(*words.split()), status=2)
