"""Each mistake gets its exit status and a message that names the cause."""

import os

import numpy as np
import pytest
from harness import lathe_text
from harness.command import lathe, refused
from harness.values import floats

PROGRAM = lathe_text.DIFFERENCE.encode()


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("m.pb", b"", "is empty"),
        ("m.pb", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.h5", b"\x89HDF\r\n", "model.export"),
        ("m.keras", b"PK\x03\x04", "model.export"),
        ("m.onnx", b"\x08\x07", "ONNX"),
        ("m.index", b"\x00", "checkpoint"),
        ("m.data-00000-of-00001", b"\x00", "checkpoint"),
        ("m.tar.gz", b"\x1f\x8b\x08", "archive"),
        ("m.tar.xz", b"\xfd7zXZ\0", "an xz archive"),
        ("m.PT", b"PK\x03\x04", "PyTorch"),
        ("in.npz", b"PK\x03\x04", "--inputs"),
        ("fingerprint.pb", b"\x08", "SavedModel's folder"),
        ("m.mlir", lathe_text.DIFFERENCE.encode("utf-16"), "UTF-16"),
        ("m.bin", b"\xff" * 64, "not a model"),
        ("m.mlir", PROGRAM[:300], "m.mlir:"),
        ("m.mlir", PROGRAM.replace(b'"sub"', b'"less"'), "difference"),
        ("m.mlir", PROGRAM + b"[" * 100_000, "deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_kind_of_file_is_named(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    assert message in refused("convert", tmp_path / name, "-o", tmp_path / "out.tflite")


def test_paths_that_hold_no_model(tmp_path):
    assert "missing.pb" in refused("inspect", tmp_path / "missing.pb")
    assert "saved_model.pb" in refused("inspect", tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in refused("inspect", tmp_path / "pipe")
    (tmp_path / "ckpt-7.index").write_bytes(b"\0")
    assert "checkpoint" in refused("inspect", tmp_path / "ckpt-7")
    assert "checkpoint" in refused("inspect", tmp_path)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--colour", 2, "--colour"),
        ("--quantise=int8", 2, "did you mean '--quantize'"),
        ("--calib s.npz", 2, "did you mean '--calibration'"),
        ("--verify --tolerance nan", 2, "takes a number"),
        ("--to coreml", 2, "no target 'coreml'"),
        ("--input x=2xq", 2, "'q' is not a size"),
        ("--state h", 2, "IN=OUT"),
        ("--random perhaps", 2, "builtin"),
        ("--tolerance 1", 2, "--verify"),
        ("--passes nonsense", 2, "nonsense"),
        ("--input x=2x4", 1, "does not fit"),
        ("--output gp", 1, "'gap'"),
        ("--signature serving", 1, "'serving_default'"),
        ("--state h=gap", 1, "give its shape"),
        ("--state h=z --input h=2x3", 1, "'z'"),
        ("--report /no/such/folder/r.json", 1, "r.json"),
    ],
)
def test_failure_leaves_an_older_output_whole(tmp_path, flags, status, message):
    model, out = lathe_text.save(tmp_path), tmp_path / "out.tflite"
    out.write_text("older")
    assert message in refused("convert", model, "-o", out, *flags.split(), status=status)
    assert sorted(tmp_path.iterdir()) == [model, out]
    assert out.read_text() == "older"


def test_command_and_format_must_be_clear(tmp_path):
    assert "no command" in refused(status=2)
    assert "frobnicate" in refused("frobnicate", status=2)
    assert "--output a tensor" in refused("convert", "m.pb", "--output", "m.tflite", status=2)
    assert "no flags" in refused("mlir2ncnn", "m.mlir", "-o", tmp_path / "m.param", status=2)
    assert "--to takes" in refused("convert", "m.pb", "-o", tmp_path / "out", status=2)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("conver", "convert"), ("otp", "opt"), ("in", "inspect"), ("help", "--help")],
)
def test_mistyped_command_gets_the_nearest(typed, meant):
    assert f"did you mean '{meant}'" in refused(typed, "m", status=2)


def test_names_from_a_model_neither_drive_the_terminal_nor_name_files(tmp_path):
    name = r"../é\1b[2J\c2\9b\9b\e2\80\ae\0a"
    shown = r"../é\x1b[2J\xc2\x9b\x9b\xe2\x80\xae\x0a"
    (folder := tmp_path / "work").mkdir()
    text = lathe_text.DIFFERENCE.replace("?", "2")
    model = lathe_text.save(folder, text.replace('"gap"', f'"{name}"'))
    assert shown in lathe("inspect", model)
    for output in "m.tflite", "m.param", "m.mlir", "m.hlo.pb":
        summary = lathe("convert", model, "-o", folder / output, "--verify")
        assert shown in summary and summary.replace("\n", "").isprintable()
    assert list(tmp_path.iterdir()) == [folder]
    model.write_text(text.replace('lathe.unary "sin" %x', f'"lathe.{name}"(%x)'))
    assert refused("inspect", model).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [({"g": floats(2, 3)}, "'x', 'g'"), ({"h": np.zeros((2, 3), int)}, "not 2x3 int64")],
)
def test_run_explains_wrong_inputs(tmp_path, arrays, message):
    np.savez(tmp_path / "in.npz", x=floats(2, 3), **arrays)
    words = ("--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert message in refused("run", lathe_text.save(tmp_path), *words)
