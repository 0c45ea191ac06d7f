""".keras and .h5 files, given to the package and to its command."""

import os
import subprocess
import sys

import h5py
import keras
import numpy as np
import pytest
import tensorlathe
import tf_keras
from harness import litert
from harness.command import ROOT
from harness.compare import assert_outputs
from harness.values import floats
from tensorlathe.__main__ import main

X = floats(2, 3)


def saved(path, library=keras):
    """It returns what the model makes of X."""
    layers = [library.Input((3,), name="x"), library.layers.Dense(4, "tanh", name="layer")]
    model = library.Sequential(layers)
    model.save(path)
    return {"output_0": np.asarray(model(X))}


@pytest.fixture
def command(monkeypatch, tmp_path):
    def status(*words):
        monkeypatch.setattr(sys, "argv", ["lathe", *words])
        return main()

    monkeypatch.chdir(tmp_path)
    return status


@pytest.mark.parametrize(
    ("library", "name", "renamed", "words"),
    [
        (keras, "m.keras", "M.KERAS", "convert M.KERAS -o m.tflite"),
        (keras, "m.h5", "m.model", "convert -o m.tflite m.model"),
        (tf_keras, "m.h5", "m.h5", "tflite_convert --keras_model_file=m.h5 --output_file m.tflite"),
    ],
)
def test_command_takes_a_keras_file(tmp_path, command, library, name, renamed, words):
    want = saved(name, library)
    os.rename(name, renamed)
    assert command(*words.split()) == 0
    assert_outputs(litert.load(tmp_path / "m.tflite")({"x": X}), want)


def test_keras_may_run_on_jax(tmp_path):
    want = saved(tmp_path / "m.h5")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), "KERAS_BACKEND": "jax"}
    words = [sys.executable, "-m", "tensorlathe", "convert", "m.h5", "-o", "m.tflite"]
    subprocess.run(words, cwd=tmp_path, env=environment, check=True, timeout=300)
    assert_outputs(litert.load(tmp_path / "m.tflite")({"x": X}), want)


def test_keras_file_keeps_its_name_and_is_never_replaced(tmp_path, command, capfd):
    saved("m.keras")
    before = (tmp_path / "m.keras").read_bytes()
    assert command("inspect", "m.keras") == 0
    assert capfd.readouterr().out.startswith("m.keras: ")
    assert command("convert", "m.keras", "-o", "m.tflite", "--report=m.keras") == 2
    with pytest.raises(tensorlathe.UsageError, match="would replace"):
        tensorlathe.convert("m.keras", "./m.keras", to="tflite")
    assert (tmp_path / "m.keras").read_bytes() == before


@pytest.mark.parametrize(
    ("library", "name"), [(keras, "m.keras"), (keras, "m.h5"), (tf_keras, "m.h5")]
)
def test_code_in_a_keras_file_is_not_run(tmp_path, library, name):
    marker = tmp_path / "ran"
    layer = library.layers.Lambda(
        lambda x, path: open(path, "w").close() or x, (3,), arguments={"path": str(marker)}
    )
    library.Sequential([library.Input((3,)), layer]).save(tmp_path / name)
    marker.unlink(missing_ok=True)
    with pytest.raises(tensorlathe.Refusal, match=r"Python (lambda|code)"):
        tensorlathe.convert(tmp_path / name, tmp_path / "m.tflite")
    assert not marker.exists()


def test_weights_are_not_taken_from_another_file(tmp_path):
    saved(tmp_path / "m.h5")
    (tmp_path / "private").write_bytes(bytes(16))
    with h5py.File(tmp_path / "m.h5", "a") as file:
        group = file["model_weights/layer"]
        name = group.attrs["weight_names"][1]
        del group[name]
        group.create_dataset(name, (4,), "f4", external=[(str(tmp_path / "private"), 0, 16)])
    with pytest.raises(tensorlathe.Refusal, match="external"):
        tensorlathe.inspect(tmp_path / "m.h5")


def test_text_from_the_file_does_not_drive_the_terminal(tmp_path):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs["model_config"] = r'{"class_name": "\u001b[2J", "config": {}}'
    with pytest.raises(tensorlathe.Refusal, match=r"\\x1b\[2J"):
        tensorlathe.inspect(tmp_path / "m.h5")


def test_older_keras_loads_no_file(tmp_path, monkeypatch):
    saved(tmp_path / "m.keras")
    monkeypatch.setattr(keras, "__version__", "3.12.0rc1")
    with pytest.raises(tensorlathe.Refusal, match="not safe"):
        tensorlathe.inspect(tmp_path / "m.keras")
