"""Paths as people type them, and writes that go wrong."""

import shutil
import signal
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from harness import lathe_text
from harness.command import BINARY, lathe, refused
from harness.values import floats, weight


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf.Module()
    module.weights = tf.Variable(weight(300, 400))
    module.call = tf.function(lambda x: x @ module.weights, [tf.TensorSpec([None, 300])])
    folder = tmp_path_factory.mktemp("model")
    tf.saved_model.save(module, folder, module.call)
    return folder


def written(model, output, *flags):
    lathe("convert", model, "-o", output, *flags)
    return output.read_bytes()


def limited(limit, *words):
    command = ["sh", "-c", f'ulimit {limit} && exec "$@"', "sh", BINARY, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("typed", ["{0}/3", "{0}/3/", "{0}/3/saved_model.pb", "{0}", "{0}/"])
def test_each_way_to_name_a_saved_model_gives_the_same_file(tmp_path, saved, typed):
    shutil.copytree(saved, tmp_path / "mon modèle/3")
    got = written(typed.format(tmp_path / "mon modèle"), tmp_path / "ça va.TFLITE")
    assert got == written(saved, tmp_path / "m.tflite")


@pytest.mark.parametrize("typed", ["x=2,300", "x:0=2x300", "x=2,-1", "x=[2, None]", "x=(2,?)"])
def test_each_way_to_type_a_shape_gives_the_same_file(tmp_path, saved, typed):
    clean = written(saved, tmp_path / "m.tflite", "--input", "x=2x300")
    assert written(saved, tmp_path / "m.tflite", "--input", typed) == clean


def test_inputs_may_be_float64_unnamed_or_named_as_tensors(tmp_path):
    x, h, results = floats(2, 3), floats(2, 3, seed=1), set()
    for given, named in [
        ((), {"x": x, "h": h}),
        ((x, h), {}),
        ((), {"x:0": x, "h": h.astype(float)}),
    ]:
        np.savez(tmp_path / "in.npz", *given, **named)
        lathe(
            "run", lathe_text.save(tmp_path), "--inputs", tmp_path / "in.npz", "-o", tmp_path / "o"
        )
        results.add((tmp_path / "o").read_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("name", ["m.tflite", "m.param", "m.mlir", "m.mlirbc", "m.hlo.pb"])
def test_full_disk_leaves_the_older_output(tmp_path, saved, name):
    (tmp_path / name).write_text("older")
    words = ["convert", saved, "--input", "x=1x300", "-o", tmp_path / name]
    done = limited("-f 100", *words)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "older"}


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signal_after_writing_has_begun_leaves_the_older_output(tmp_path, kind):
    """--verify waits at a pipe for its inputs, while the written file has yet to get its name."""
    model, output = lathe_text.save(tmp_path), tmp_path / "m.tflite"
    output.write_text("older")
    subprocess.run(["mkfifo", tmp_path / "in.npz"], check=True)
    words = ["convert", model, "-o", output, "--verify", "--inputs", tmp_path / "in.npz"]
    with subprocess.Popen([BINARY, *words]) as process, open(tmp_path / "in.npz", "w"):
        assert list(tmp_path.glob(".lathe-*"))
        process.send_signal(kind)
        process.wait()
    assert output.read_text() == "older"
    assert kind == signal.SIGKILL or not list(tmp_path.glob(".lathe-*"))


def test_no_output_replaces_an_input(tmp_path, saved):
    model, folder = lathe_text.save(tmp_path), shutil.copytree(saved, tmp_path / "saved")
    np.savez(tmp_path / "in.npz", x=floats(2, 3), h=floats(2, 3))
    shutil.copy(model, tmp_path / "m.bin")
    inputs, before = tmp_path / "in.npz", {p: p.read_bytes() for p in tmp_path.rglob("*.*")}
    for words in [
        ("convert", model, "-o", model),
        ("run", model, "--inputs", inputs, "-o", inputs),
        ("run", model, "--inputs", inputs, "-o", model),
        ("convert", model, "-o", tmp_path / "m.tflite", "--report", model),
        ("convert", model, "--to", "tflite", "-o", inputs, "--verify", "--inputs", inputs),
        ("convert", tmp_path / "m.bin", "-o", tmp_path / "m.param"),
        ("convert", folder, "--to", "tflite", "-o", folder / "saved_model.pb"),
        ("convert", folder, "--to", "tflite", "-o", next(folder.glob("variables/*.data*"))),
    ]:
        assert "would replace" in refused(*words, status=2)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
