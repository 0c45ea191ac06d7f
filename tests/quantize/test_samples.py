"""Calibration files, and options that do not go together."""

import os
import pty
import re
import subprocess
import zipfile

import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, litert
from harness.browser import page_data
from harness.command import BINARY, lathe, refused
from harness.quantized import INPUT, MODELS, Model, normal, relative_error, weights


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("model"), lambda x: x @ weights(8, 8), (1, 2, 8))


def written(model, samples=None):
    model.quantize("int8", samples=samples)
    return model.file.read_bytes()


def test_a_folder_gives_the_same_file_as_one_archive(model, tmp_path):
    samples = np.load(model.samples)[INPUT]
    np.save(tmp_path / "1.npy", samples[0])
    np.save(tmp_path / "2.npy", samples[1, 0])
    np.save(tmp_path / "3.npy", samples[2:5])
    np.savez_compressed(tmp_path / "10.npz", **{INPUT: samples[5:]}, labels=["cat", "dog"])
    (tmp_path / "10.npz").rename(tmp_path / "10.NPZ")
    (tmp_path / "._1.npy").write_text("what macOS leaves behind")
    (tmp_path / "notes.txt").write_text("stray")
    (tmp_path / "old.npy").mkdir()
    assert written(model, tmp_path) == written(model)


@pytest.mark.parametrize(
    "change",
    [np.float64, np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x[:, 0]],
    ids=["float64", "fortran", "big_endian", "no_batch_axis"],
)
def test_samples_as_people_save_them_give_the_same_file(model, tmp_path, change):
    np.savez(tmp_path / "s.npz", change(np.load(model.samples)[INPUT]))
    assert written(model, tmp_path / "s.npz") == written(model)


def test_an_array_may_be_named_as_tensorflow_names_tensors(model, tmp_path):
    np.savez(tmp_path / "s.npz", **{f"{INPUT}:0": np.load(model.samples)[INPUT]})
    assert written(model, tmp_path / "s.npz") == written(model)


def test_an_output_that_cannot_be_written_is_named_before_any_sample_is_read(model, tmp_path):
    command = model.command("int8", "--report", tmp_path / "no/r.json", samples=tmp_path / "no.npz")
    assert "cannot write" in refused(*command)


def test_wide_ids_are_taken_if_they_fit(tmp_path):
    ids = lambda *shape, seed=0: np.arange(np.prod(shape), dtype="int32").reshape(shape) % 64  # noqa: E731
    model = Model(tmp_path, lambda i: jnp.asarray(weights(64, 64))[i] @ weights(64, 8), (4,), ids)
    np.save(tmp_path / "wide.npy", ids(16, 4).astype("int64"))
    assert written(model, tmp_path / "wide.npy") == written(model)
    np.save(tmp_path / "wide.npy", np.full((16, 4), 2**40))
    assert "int32 cannot hold" in refused(*model.command("int8", samples=tmp_path / "wide.npy"))


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"other": normal(4, 2, 8)}, "it has 'other'"),
        ({INPUT: normal(4, 2, 7)}, "is 4x2x7 float32"),
        ({INPUT: np.zeros((4, 2, 8), "uint8")}, "is 4x2x8 uint8"),
        ({INPUT: normal(4, 2, 8) * np.float32([[[1]], [[1]], [[np.nan]], [[1]]])}, "sample 2 of"),
        ({INPUT: np.full((4, 2, 8), 1e300)}, "infinity as float32"),
        ({INPUT: np.full((4, 2, 8), "text")}, "not a number type"),
        ({INPUT: normal(0, 2, 8)}, "no samples"),
        ({"arr_0": normal(4, 2, 8), "arr_1": normal(4)}, "2 arrays without a name"),
    ],
)
def test_bad_samples_are_named(model, tmp_path, arrays, reason):
    np.savez(tmp_path / "bad.npz", **arrays)
    message = refused(*model.command("int8", samples=tmp_path / "bad.npz"))
    assert reason in message and "bad.npz" in message and INPUT in message


def test_integer_activations_need_samples(model, tmp_path):
    assert "--calibration" in refused(*model.command("int8", samples=False))
    assert "no samples" in refused(*model.command("int8", samples=tmp_path))


@pytest.mark.parametrize(("mixes", "count"), [(False, 12), (True, 1)], ids=["batch", "time"])
def test_an_open_first_axis_holds_samples_only_if_its_rows_are_independent(tmp_path, mixes, count):
    x = normal(12, 8)
    jitted = jax_models.jit(lambda x: (x - x.sum(0) * mixes) @ weights(8, 8))
    source = jax_models.save(jitted, [x], tmp_path, ["b, _"])
    np.save(tmp_path / "s.npy", x)
    flags = "--quantize", "int8", "--calibration", tmp_path / "s.npy"
    lathe("convert", source, "-o", tmp_path / "m.tflite", *flags, "--report", tmp_path / "r.html")
    assert page_data(tmp_path / "r.html")["quantization"]["samples"] == count


def test_state_carries_over_from_file_to_file_in_the_order_of_their_numbers(tmp_path):
    def accumulate(x, total):
        return [jnp.abs(total / 2 + x)] * 2

    source = jax_models.save(jax_models.jit(accumulate), [normal(8), normal(8)], tmp_path)
    samples, files = normal(12, 8) + np.arange(12, dtype="float32")[:, None], []
    (tmp_path / "parts").mkdir()
    for number, sample in enumerate(samples):
        np.save(tmp_path / f"parts/{number}.npy", sample)
    np.save(tmp_path / "forwards.npy", samples)
    np.save(tmp_path / "backwards.npy", samples[::-1])
    for name in ("parts", "forwards.npy", "backwards.npy"):
        flags = "--state", "xs[1]=y1", "--quantize", "int8", "--calibration", tmp_path / name
        lathe("convert", source, "-o", tmp_path / "m.tflite", *flags)
        files.append((tmp_path / "m.tflite").read_bytes())
    assert files[0] == files[1] != files[2]


def test_a_sample_that_the_model_cannot_take_is_named(tmp_path):
    source = jax_models.save(jax_models.jit(jnp.add), [normal(3)] * 2, tmp_path, ["n", "n"])
    (tmp_path / "parts").mkdir()
    np.savez(tmp_path / "parts/a.npz", normal(3), normal(3))
    np.savez(tmp_path / "parts/b.npz", normal(3), normal(2))
    flags = "--quantize", "int8", "--calibration", tmp_path / "parts"
    message = refused("convert", source, "-o", tmp_path / "m.tflite", *flags)
    assert re.search(r"sample 0 of '.*b\.npz': .*3 and 2", message)


@pytest.mark.parametrize(("name", "mode"), [("cnn", "int8"), ("transformer", "weights4")])
def test_the_file_does_not_depend_on_the_number_of_cores(tmp_path, name, mode):
    model = Model(tmp_path, *MODELS[name], count=15)
    summary = model.quantize(mode)
    whole = model.file.read_bytes()
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0))), BINARY, *model.command(mode)]
    assert subprocess.check_output(one_core, text=True) == summary
    assert model.file.read_bytes() == whole


def peak_megabytes(words):
    """GNU time starts the command, since a child of Python would count Python's pages too."""
    done = subprocess.run(["time", "-f", "%M", BINARY, *words], capture_output=True, check=True)
    return int(done.stderr) / 1024


@pytest.mark.parametrize("order", "CF")
def test_memory_does_not_grow_with_a_compressed_archive(tmp_path, order):
    model = Model(tmp_path, lambda x: x[:, :2, :8] @ weights(8, 8), (1, 256, 256), count=1)
    peaks = []
    for count in (50, 250):
        samples = np.zeros((count, 256, 256), "float32", order)
        samples[:, :2, :8] = normal(count, 2, 8)
        with (
            zipfile.ZipFile(model.samples, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
            archive.open("arr_0.npy", "w") as entry,
        ):
            np.save(entry, samples)
        peaks.append(peak_megabytes(model.command("int8")))
        assert model.error() < 0.03
    # The second archive holds 50 MB more.
    assert peaks[1] < peaks[0] + 20


def test_a_terminal_shows_a_bar_and_is_left_clean(model):
    screen, terminal = pty.openpty()
    subprocess.run([BINARY, *model.command("int8")], stdout=subprocess.PIPE, stderr=terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"calibrating \[ +\] 0/16.*calibrating \[#+\] 16/16", shown)
    assert "\n" not in shown and shown.endswith(" \r")
    assert subprocess.run([BINARY, *model.command("int8")], capture_output=True).stderr == b""


@pytest.fixture
def signatures(tmp_path):
    """The command for two signatures whose inputs have one name, and very different ranges."""
    vector = "tensor<64xf32>"
    (tmp_path / "m.mlir").write_text(
        "".join(
            f"""
func.func @{key}(%x: {vector} {{lathe.name = "x"}}) -> ({vector} {{lathe.name = "y"}}) {{
  %0 = lathe.binary "add" %x, %x : ({vector}, {vector}) -> {vector}
  return %0 : {vector}
}}"""
            for key in ("large", "small")
        )
    )
    flags = "--signature", "large", "--signature", "small", "--quantize", "int8"
    return "convert", tmp_path / "m.mlir", "-o", tmp_path / "m.tflite", *flags


@pytest.mark.parametrize("in_folders", [False, True])
def test_each_signature_has_its_own_samples(signatures, tmp_path, in_folders):
    sizes = {"large": 100, "small": 0.01}
    samples = tmp_path if in_folders else tmp_path / "s.npz"
    if in_folders:
        for key, size in sizes.items():
            (tmp_path / key).mkdir()
            np.save(tmp_path / key / "s.npy", normal(16, 64) * size)
    else:
        np.savez(samples, **{f"{key}/x": normal(16, 64) * size for key, size in sizes.items()})
    summary = lathe(*signatures, "--calibration", samples, "--verify")
    for key, size in sizes.items():
        x = normal(64) * np.float32(size)
        got = litert.load(tmp_path / "m.tflite", signature=key)({"x": x})["y"]
        assert 0 < relative_error(got, 2 * x) < 0.03 and f"error   {key}/y" in summary


def test_a_signature_without_samples_is_named(signatures, tmp_path):
    np.savez(tmp_path / "s.npz", **{"large/x": normal(4, 64)})
    assert "signature 'small'" in refused(*signatures, "--calibration", tmp_path / "s.npz")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("dynamic --io int8", "--io needs"),
        ("int8 --io int16", "--io needs"),
        ("weights4 --per-tensor all", "--per-tensor needs"),
        ("int8 --max-error -1", "below 0"),
        ("int8 --to stablehlo", "for TFLite, ncnn and ONNX"),
        ("dynamic --to ncnn", "float16 or int8"),
        ("int8 --to ncnn --io int8", "take and give floats"),
        ("int7", "int7"),
    ],
)
def test_options_that_do_not_fit_are_usage_errors(model, words, reason):
    assert reason in refused(*model.command(*words.split()), status=2)
