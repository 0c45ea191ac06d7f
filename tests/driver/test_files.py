"""Paths as people type them, and writes that go wrong."""

import fcntl
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from harness import lathe_text
from harness.command import BINARY, lathe, refused, within_bounds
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


@pytest.mark.parametrize("typed", ["x=2,300", "x:0=2X300", "x=2,-1", "x=[2, None]", "x=(2,?)"])
def test_each_way_to_type_a_shape_gives_the_same_file(tmp_path, saved, typed):
    clean = written(saved, tmp_path / "m.tflite", "--input", "x=2x300")
    assert written(saved, tmp_path / "m.tflite", "--input", typed) == clean


def test_each_way_to_save_inputs_gives_the_same_outputs(tmp_path):
    model, x, h, results = lathe_text.save(tmp_path), floats(2, 3), floats(2, 3, seed=1), set()
    for save, given, named in [
        (np.savez, (), {"x": x, "h": h}),
        (np.savez, (x, h), {}),
        (np.savez, (), {"x:0": x, "h": h.astype(float)}),
        (np.savez_compressed, (), {"x": np.asfortranarray(x), "h": h.astype(">f8", order="F")}),
    ]:
        save(tmp_path / "in.npz", *given, **named)
        lathe("run", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "o")
        results.add((tmp_path / "o").read_bytes())
    assert len(results) == 1
    np.savez(tmp_path / "in.npz", x, h, x)
    words = "--inputs", tmp_path / "in.npz", "-o", tmp_path / "o"
    assert "more arrays" in refused("run", model, *words)


def test_lone_input_may_be_a_npy_file_of_numpys_own_integers_if_they_fit(tmp_path):
    kind = "tensor<2xi32>"
    body = f"%y = stablehlo.negate %x : {kind}\nreturn %y : {kind}"
    model = lathe_text.save(tmp_path, f"func.func @main(%x: {kind}) -> {kind} {{\n{body}\n}}")
    words = "run", model, "--inputs", tmp_path / "in.npy", "-o", tmp_path / "out.npz"
    np.save(tmp_path / "in.npy", [3, -4])
    lathe(*words)
    assert np.load(tmp_path / "out.npz")["result0"].tolist() == [-3, 4]
    np.save(tmp_path / "in.npy", [3, 1 << 31])
    assert "int32 cannot hold" in refused(*words)


@pytest.mark.parametrize("name", ["m.tflite", "m.param", "m.mlir", "m.mlirbc", "m.hlo.pb"])
def test_full_disk_leaves_the_older_output(tmp_path, saved, name):
    (tmp_path / name).write_text("older")
    words = ["convert", saved, "--input", "x=1x300", "-o", tmp_path / name]
    done = limited("-f 100", *words)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert f"{name.replace('.param', '.bin')}': File too large" in done.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "older"}


@pytest.mark.release
def test_too_little_memory_is_an_error_and_leaves_no_file(tmp_path, saved):
    def chain(text):
        y = text.input(4)
        for _ in range(30_000):
            y = text.op('unary "sin"', [y], y.type)
        return y

    for model in (lathe_text.save(tmp_path, lathe_text.Text.of(chain)), saved):
        # With less than its own size, the kernel cannot start the program.
        for kibibytes in range(least := BINARY.stat().st_size // 1024, least + 36864, 4096):
            done = limited(f"-v {kibibytes}", "convert", model, "-o", tmp_path / "m.tflite")
            assert done.returncode == 0 or (done.returncode == 1 and "memory" in done.stderr)
            assert not list(tmp_path.glob(".lathe-*"))


def status_when_signalled(kind, event, model, output, setup=":"):
    """The kernel sends the signal at the first `event` in the folder of `output`."""
    command = ["sh", "-c", f'{setup}; read _; exec "$@"', "sh", BINARY, "convert", model]
    command += ["-o", output]
    folder = os.open(output.parent, os.O_RDONLY)
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        fcntl.fcntl(folder, fcntl.F_NOTIFY, event)
        fcntl.fcntl(folder, fcntl.F_SETOWN, process.pid)
        fcntl.fcntl(folder, fcntl.F_SETSIG, kind)
    os.close(folder)
    return process.returncode


@pytest.mark.parametrize("kind", [signal.SIGTERM, signal.SIGKILL])
def test_signal_in_mid_write_leaves_the_older_output(tmp_path, kind):
    output = tmp_path / "100%" / "m.tflite"
    output.parent.mkdir()
    output.write_text("older")
    assert status_when_signalled(kind, fcntl.DN_MODIFY, lathe_text.save(tmp_path), output) == -kind
    assert output.read_text() == "older"
    assert len(list(output.parent.glob(".lathe-*"))) == (kind == signal.SIGKILL)


def test_signal_that_is_ignored_as_under_nohup_costs_no_output(tmp_path):
    model, output = lathe_text.save(tmp_path), tmp_path / "m.tflite"
    assert status_when_signalled(signal.SIGHUP, fcntl.DN_MODIFY, model, output, "trap '' HUP") == 0
    assert output.exists()


def test_signal_between_two_renames_does_not_part_the_files(tmp_path):
    model = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("?", "2"))
    (tmp_path / "m.bin").write_text("older")
    status = status_when_signalled(signal.SIGTERM, fcntl.DN_RENAME, model, tmp_path / "m.param")
    assert status == -signal.SIGTERM
    assert (tmp_path / "m.param").exists() and (tmp_path / "m.bin").read_bytes() == b""


def test_output_may_lie_in_a_folder_with_a_percent_sign(tmp_path):
    (tmp_path / "my%20models").mkdir()
    model = lathe_text.save(tmp_path)
    clean = written(model, tmp_path / "m.tflite")
    assert written(model, tmp_path / "my%20models/m.tflite", "--verify") == clean


def test_output_keeps_the_older_permissions_and_replaces_a_link(tmp_path):
    private, output = tmp_path / "private", tmp_path / "m.tflite"
    private.write_text("older")
    private.chmod(0o600)
    output.symlink_to(private)
    written(lathe_text.save(tmp_path), output)
    assert (output.lstat().st_mode, private.read_text()) == (0o100600, "older")


def test_link_to_the_standard_output_is_not_replaced(tmp_path):
    (link := tmp_path / "m.tflite").symlink_to("/proc/self/fd/1")
    with open(tmp_path / "log", "w") as log:
        done = subprocess.run(
            [BINARY, "convert", lathe_text.save(tmp_path), "-o", link], stdout=log
        )
    assert done.returncode == 1 and link.is_symlink()


def test_outputs_that_cannot_all_be_named_leave_the_older_one(tmp_path):
    model, output = lathe_text.save(tmp_path), tmp_path / "m.tflite"
    output.write_text("older")
    (tmp_path / "here").symlink_to(tmp_path)
    words = "convert", model, "-o", output, "--report"
    assert "different files" in refused(*words, tmp_path / "here/m.tflite", status=2)
    assert "too long" in refused(*words, tmp_path / ("r" * 300))
    assert output.read_text() == "older"


def test_full_standard_output_is_an_error_and_a_closed_pipe_is_quiet():
    with open("/dev/full", "w") as full:
        done = subprocess.run([BINARY, "ops"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.startswith("error: cannot write")
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run([BINARY, "ops"], stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to("/dev/zero")])
def test_part_of_a_model_that_would_never_end_is_refused(tmp_path, saved, make):
    index = shutil.copytree(saved, tmp_path / "saved") / "variables/variables.index"
    index.unlink()
    make(index)
    done = within_bounds("inspect", tmp_path / "saved")
    assert done.returncode == 1 and "variables.index" in done.stderr


def test_no_output_replaces_an_input(tmp_path, saved):
    model, folder = lathe_text.save(tmp_path), shutil.copytree(saved, tmp_path / "saved")
    np.savez(tmp_path / "in.npz", x=floats(2, 3), h=floats(2, 3))
    shutil.copy(model, tmp_path / "m.bin")
    inputs, before = tmp_path / "in.npz", {p: p.read_bytes() for p in tmp_path.rglob("*.*")}
    (tmp_path / "soft").symlink_to(model)
    (tmp_path / "hard").hardlink_to(model)
    for words in [
        ("convert", model, "-o", model),
        ("convert", tmp_path / "soft", "-o", model),
        ("convert", model, "--to", "tflite", "-o", tmp_path / "soft"),
        ("convert", model, "--to", "tflite", "-o", tmp_path / "hard"),
        ("mlir2ncnn", model, tmp_path / "m.param", tmp_path / "soft"),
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
