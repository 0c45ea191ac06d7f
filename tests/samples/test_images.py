"""PNG and JPEG files as inputs, against Pillow."""

import struct
import zlib

import numpy as np
import pytest
from harness.command import refused, within_bounds
from harness.samples import fed, running
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

RAW = ["--normalize", "0,1"]


def noise(width=37, height=23, seed=0):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 4), np.uint8)
    return Image.fromarray(pixels)


def as_pillow(path, size, mode="RGB"):
    upright = ImageOps.exif_transpose(Image.open(path))
    return np.asarray(upright.convert(mode).resize(size, Image.Resampling.BILINEAR))


def png(width, height, depth, colour, rows, interlace=0):
    def chunk(name, data):
        return (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", data) + chunk(b"IEND", b"")
    )


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize(("channels", "mode"), [(3, "RGB"), (1, "L")])
def test_each_kind_of_file_gives_pillows_pixels(tmp_path, channels, mode):
    kinds = [(".png", own, {}) for own in ("1", "L", "LA", "P", "RGB", "RGBA")]
    kinds += [(".png", "P", {"bits": 4, "transparency": 3}), (".jpg", "L", {})]
    kinds += [(".jpg", "RGB", {"subsampling": step}) for step in (0, 1, 2)]
    kinds += [(".jpg", "RGB", {"progressive": True}), (".jpg", "CMYK", {})]
    paths = [tmp_path / f"{at}{kind[0]}" for at, kind in enumerate(kinds)]
    for path, (_, own, options) in zip(paths, kinds, strict=True):
        image = noise()
        image = Image.frombytes(own, image.size, image.tobytes()) if own == "CMYK" else image
        image.convert(own).save(path, **options)
    got = fed(tmp_path, f"1x9x14x{channels}xui8", *paths)
    assert_array_equal(got.squeeze(), [as_pillow(path, (14, 9), mode) for path in paths])


def test_sixteen_bits_give_their_upper_eight_and_interlacing_is_undone(tmp_path):
    grey = np.random.default_rng(0).integers(0, 1 << 16, (9, 11)).astype(">u2")
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row.tobytes() for a, b, c, d in [*passes, (1, 2, 0, 1)] for row in grey[a::b, c::d]]
    (tmp_path / "a.png").write_bytes(png(11, 9, 16, 0, rows, interlace=1))
    assert_array_equal(Image.open(tmp_path / "a.png"), grey)
    assert_array_equal(fed(tmp_path, "9x11xui8", tmp_path / "a.png"), grey >> 8)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_exif_turns_the_image_upright(tmp_path, suffix):
    paths = [tmp_path / f"{orientation}{suffix}" for orientation in range(1, 9)]
    for orientation, path in enumerate(paths, 1):
        exif = Image.Exif()
        exif.endian, exif[0x112] = "<>"[orientation % 2], orientation
        noise().convert("RGB").save(path, exif=exif)
    got = fed(tmp_path, "1x8x16x3xui8", *paths)
    assert_array_equal(got, [as_pillow(path, (16, 8)) for path in paths])


@pytest.mark.parametrize(
    ("shape", "size", "mode", "arrange"),
    [
        ("?x50x90x3", (90, 50), "RGB", lambda x: x[None]),
        ("1x3x5x8", (8, 5), "RGB", lambda x: x.transpose(2, 0, 1)[None]),
        ("3x23x8", (8, 23), "RGB", lambda x: x.transpose(2, 0, 1)),
        ("5x37x3", (37, 5), "RGB", lambda x: x),
        ("1x1x5x8", (8, 5), "L", lambda x: x[None, None]),
        ("?x5x8", (8, 5), "L", lambda x: x[None]),
        ("1x?x?x3", (37, 23), "RGB", lambda x: x[None]),
        ("1x1x10x?", (16, 10), "L", lambda x: x[None, None]),
    ],
)
def test_the_image_takes_the_inputs_layout(tmp_path, shape, size, mode, arrange):
    noise().save(path := tmp_path / "a.png")
    got = fed(tmp_path, f"{shape}xf32", path, *RAW)
    assert_array_equal(got, arrange(as_pillow(path, size, mode)).astype("f4"), strict=True)


@pytest.mark.parametrize("size", [(20, 20), (7, 31)])
def test_images_of_any_size_are_resized_as_pillow_does(tmp_path, size):
    sizes = np.random.default_rng(0).integers(1, 80, (60, 2))
    paths = [tmp_path / f"{at}.png" for at in range(len(sizes))]
    for path, (width, height) in zip(paths, sizes, strict=True):
        noise(width, height).save(path)
    got = fed(tmp_path, f"1x{size[1]}x{size[0]}x3xui8", *paths)
    assert_array_equal(got, [as_pillow(path, size) for path in paths])


def test_each_channel_is_normalized(tmp_path):
    noise().save(path := tmp_path / "a.png")
    got = fed(tmp_path, "1x3x5x8xf32", path, "--normalize", "120,110,100,50,60,70")
    want = (as_pillow(path, (8, 5)) - [120, 110, 100]) / [50, 60, 70]
    assert_allclose(got[0], want.transpose(2, 0, 1), rtol=1e-6)


def test_what_does_not_fit_is_refused(tmp_path):
    noise().save(path := tmp_path / "a.png")
    for type, flags, message in [
        ("1x5x8x3xf32", [], "give --normalize MEAN,STD"),
        ("1x5x8x1xf32", ["--normalize", "1,2,3,4,5,6"], "gives 3 means"),
        ("1x5x8x3xui8", ["--normalize", "0,255"], "it has the value 0."),
        ("1x784xf32", RAW, "it is an image, and the input 'x' is 1x784 float32"),
        ("1x3x8x1xf32", RAW, "no one axis is clearly"),
        ("?x?x?xf32", RAW, "no one axis is clearly"),
        ("8x8x4xf32", RAW, "no one axis is clearly"),
        ("?x?x?x?xf32", RAW, "--input NAME=SHAPE"),
    ]:
        said = refused(*running(tmp_path, type, path, *flags))
        assert "a.png" in said
        assert message in said


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    noise().convert("RGB").save(path := tmp_path / f"bad{suffix}")
    whole = path.read_bytes()
    for contents, message in [
        (b"", "it is empty"),
        (b"RIFF\0\0\0\0WEBP", "no PNG or JPEG"),
        (whole[:20], "end"),
        (whole[:-100], "end"),
    ]:
        path.write_bytes(contents)
        said = refused(*running(tmp_path, "1x5x8x3xui8", path))
        assert f"bad{suffix}" in said
        assert message in said


def test_a_bomb_is_refused_at_once(tmp_path):
    noise().convert("RGB").save(tmp_path / "a.jpg", progressive=True)
    jpeg = (tmp_path / "a.jpg").read_bytes()
    size, scan = jpeg.index(b"\xff\xc2") + 5, jpeg.index(b"\xff\xda")
    first_scan = jpeg[scan : jpeg.index(b"\xff\xc4", scan)]
    # A scan that leaves no bits for later may come again.
    again = first_scan[:13] + b"\0" + first_scan[14:]
    for name, contents, message in [
        ("wide.png", png(1 << 30, 1, 8, 2, []), "65535 on a side"),
        ("blank.png", png(16000, 16000, 1, 0, [bytes(2000)] * 16000), "200 for each byte"),
        ("huge.jpg", jpeg[:size] + b"\xff\x00" * 2 + jpeg[size + 4 :], "268435456 in all"),
        ("scans.jpg", jpeg[:scan] + again * 70 + b"\xff\xd9", "limit of 64 scans"),
    ]:
        (tmp_path / name).write_bytes(contents)
        done = within_bounds(*running(tmp_path, "1x5x8x3xui8", tmp_path / name), seconds=2)
        assert message in done.stderr
