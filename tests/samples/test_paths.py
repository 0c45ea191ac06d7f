"""Folders and several paths, for `run` and for calibration."""

import numpy as np
import pytest
import tensorlathe
from ai_edge_litert.interpreter import Interpreter
from harness.command import lathe, refused
from harness.samples import fed, identity, running
from harness.values import floats
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import wavfile

IMAGENET = "123.7,116.3,103.5,58.4,57.1,57.4"
TWO = {"image": "1x2x2x1xui8", "size": "?x2xf32"}


def grey(path, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), level).save(path, "PNG")
    return path


def squaring(folder, shape):
    tensor = f"tensor<{shape}xf32>"
    (folder / "square.mlir").write_text(
        f'func.func @serving_default(%x: {tensor} {{lathe.name = "x"}})'
        f' -> ({tensor} {{lathe.name = "y"}}) {{'
        f' %0 = lathe.binary "mul" %x, %x : ({tensor}, {tensor}) -> {tensor}'
        f" return %0 : {tensor} }}"
    )
    return folder / "square.mlir"


@pytest.fixture
def photos(tmp_path):
    """A folder, and its pixels."""
    pixels = np.random.default_rng(0).integers(0, 256, (6, 4, 5, 3), np.uint8)
    (tmp_path / "photos").mkdir()
    for at, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"photos/{at}.png")
    return tmp_path / "photos", pixels


def quantized(model, suffix, *flags):
    output = model.with_suffix(suffix)
    lathe("convert", model, "-o", output, "--quantize", "int8", "--verify", *flags)
    return output.read_bytes()


def test_a_folder_gives_its_images_in_order_and_nothing_else(tmp_path):
    folder = tmp_path / "data"
    names = ["cat/2.PNG", "cat/10.JPEG", "dog/a=b.png", "dog/young/1.jpg"]
    for level, name in enumerate(names):
        grey(folder / name, level)
    grey(folder / ".thumbnails/1.png", 9)
    for name in ".DS_Store", "cat/._2.PNG", "Thumbs.db", "labels.csv", "README.txt":
        (folder / name).write_bytes(b"\0")
    (folder / "dog/loop").symlink_to(folder)
    assert_array_equal(fed(tmp_path, "?x1x1xui8", folder).ravel(), range(4))
    assert_array_equal(fed(tmp_path, "2x2x2x1xui8", folder)[:, 0, 0, 0], range(4))
    assert f"sample 1  {folder / names[1]}" in lathe(*running(tmp_path, "1x2x2xui8", folder))
    assert "takes 3 at a time" in refused(*running(tmp_path, "3x2x2x1xui8", folder))


def test_paths_keep_their_order_and_may_come_before_the_model(tmp_path):
    a, b, c = (grey(tmp_path / name, level) for level, name in enumerate(["a.png", "x=b", "c.png"]))
    assert_array_equal(fed(tmp_path, "1x1x1xui8", c, a, "--inputs", b).ravel(), [2, 0, 1])
    lathe("run", "--inputs", c, identity(tmp_path, x="1x1x1xui8"), "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["x_"].item() == 2


def test_each_input_takes_the_files_of_its_name(tmp_path):
    images = f"image={grey(tmp_path / 'data/1.png', 1).parent}"
    grey(tmp_path / "data/2.png", 2)
    np.save(tmp_path / "sizes.npy", sizes := floats(2, 2))
    np.savetxt(tmp_path / "sizes.csv", sizes)
    for name in "sizes.npy", "sizes.csv":
        got = fed(tmp_path, TWO, f"size={tmp_path / name}", images)
        assert_array_equal(got["image_"][:, 0, 0, 0], [1, 2])
        assert_array_equal(got["size_"], sizes)
    np.save(tmp_path / "image.npy", np.ones((1, 2, 2, 1), np.uint8))
    table = f"size={tmp_path / 'sizes.csv'}"
    got = fed(tmp_path, TWO, f"size={tmp_path / 'sizes.npy'}", f"image={tmp_path / 'image.npy'}")
    assert_array_equal(got["size_"], sizes)
    for words, message in [
        ([tmp_path / "data"], "write NAME=PATH for each"),
        ([images], "no files for the input 'size'"),
        ([images, table, table], "'image' has 2 samples, and the input 'size' has 4"),
        ([images.replace("image=", "imag=")], "did you mean 'image'"),
        (["image=missing", table], "missing"),
    ]:
        assert message in refused(*running(tmp_path, TWO, *words))


def test_files_of_other_kinds_are_named(tmp_path):
    (tmp_path / "phone").mkdir()
    (tmp_path / "phone/1.HEIC").write_bytes(b"\0")
    assert "end in '.heic'" in refused(*running(tmp_path, "1xf32", tmp_path / "phone"))
    assert "no file of samples" in refused(*running(tmp_path, "1xf32", tmp_path / "phone/1.HEIC"))


def test_normalize_is_not_ignored_for_arrays(tmp_path):
    np.save(tmp_path / "x.npy", x := floats(1))
    words = running(tmp_path, "1xf32", tmp_path / "x.npy", "--normalize", "0,255")
    assert "--inputs gives none" in refused(*words, status=2)
    with pytest.raises(tensorlathe.UsageError, match="arrays are taken as they are"):
        tensorlathe.run(words[1], x, normalize=(0, 255))
    with pytest.raises(tensorlathe.UsageError, match="arrays are taken as they are"):
        tensorlathe.compare(words[1], words[1], x, normalize=(0, 255))


def test_an_input_is_never_replaced(tmp_path):
    path = grey(tmp_path / "a.png", 1)
    words = ["run", identity(tmp_path, x="1x2x2xui8"), "--inputs", path, "-o", path]
    assert "would replace" in refused(*words, status=2)


@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
def test_images_calibrate_as_their_arrays_do(tmp_path, photos, suffix):
    folder, pixels = photos
    mean, deviation = np.float32(IMAGENET.split(",")).reshape(2, 3)
    np.save(tmp_path / "s.npy", ((pixels - mean) / deviation).transpose(0, 3, 1, 2))
    model = squaring(tmp_path, "1x3x4x5")
    want = quantized(model, suffix, "--calibration", tmp_path / "s.npy")
    assert quantized(model, suffix, "--calibration", folder, "--normalize", IMAGENET) == want


@pytest.mark.parametrize(
    ("normalize", "io", "has_labels", "says"),
    [
        ("100,50", None, True, "as the source does: (pixel - 100) / 50\n"),
        (IMAGENET, None, False, "(pixel - [123.7,116.3,103.5]) / [58.4,57.1,57.4]\n"),
        ("0,255", "int8", False, "(pixel - 0) / 255, then quantized\n"),
        (IMAGENET, None, True, "takes pixels from 0 to 255"),
        ("100,50", "uint8", False, "takes pixels from 0 to 255"),
    ],
)
def test_a_file_takes_pixels_only_with_labels_or_uint8(
    tmp_path, photos, normalize, io, has_labels, says
):
    folder, pixels = photos
    (tmp_path / "labels").write_text("r\ng\nb\n")
    flags = ["--quantize", "int8", "--calibration", folder, "--normalize", normalize]
    flags += ["--io", io] if io else []
    flags += ["--labels", tmp_path / "labels"] if has_labels else []
    output = tmp_path / "m.tflite"
    summary = lathe("convert", squaring(tmp_path, "1x4x5x3"), "-o", output, *flags, "--verify")
    assert says in summary
    assert summary.count("takes an image") + summary.count("takes pixels") == 1
    assert "the error is measured on 6 calibration samples" in summary

    mean, deviation = np.float32(normalize.split(",")).reshape(2, -1)
    real = (pixels[:1] - mean) / deviation
    x = np.float32(pixels[:1] if "takes pixels" in says else real)
    runtime = Interpreter(str(output))
    runtime.allocate_tensors()
    (start,), (end,) = runtime.get_input_details(), runtime.get_output_details()
    if io:
        x = np.round(x / start["quantization"][0] + start["quantization"][1]).astype(io)
    runtime.set_tensor(start["index"], x)
    runtime.invoke()
    scale, zero_point = end["quantization"] if io else (1, 0)
    got = (np.float32(runtime.get_tensor(end["index"])) - zero_point) * scale
    assert_allclose(got, real**2, atol=0.03 * np.max(real**2))


def test_sounds_and_tables_calibrate_as_their_arrays_do(tmp_path):
    np.save(tmp_path / "s.npy", rows := floats(7, 16))
    np.savetxt(tmp_path / "s.csv", rows, delimiter=";")
    wavfile.write(tmp_path / "s.wav", 8000, rows.ravel())
    model = squaring(tmp_path, "?x16")
    flags = ["--sample-rate", "8000", "--calibration"]
    want = quantized(model, ".tflite", *flags, tmp_path / "s.npy")
    for name in "s.csv", "s.wav":
        assert quantized(model, ".tflite", *flags, tmp_path / name) == want


def test_python_takes_paths_and_a_quantized_input_gets_levels(tmp_path, photos):
    folder, pixels = photos
    model, output, scaling = squaring(tmp_path, "1x3x4x5"), tmp_path / "m.tflite", (0, 255)
    real = (pixels / 255).transpose(0, 3, 1, 2)
    for paths in folder, sorted(folder.iterdir()), {"x": str(folder)}:
        assert_allclose(tensorlathe.run(model, paths, normalize=scaling)["y"], real**2, rtol=1e-6)
    options = {"quantize": "int8", "io": "int8", "normalize": scaling}
    report = tensorlathe.convert(model, output, calibration=folder.glob("*.png"), **options).report
    grid = report["inputs"][0]
    levels = np.int8(np.round(real[:1] / grid["scale"]) + grid["zero_point"])
    got = tensorlathe.run(output, folder / "0.png", normalize=scaling)
    assert_array_equal(got["y"], tensorlathe.run(output, levels)["y"])
