"""WAV files as inputs, against the wave module and SciPy."""

import struct
import wave

import numpy as np
import pytest
from harness.command import refused
from harness.samples import fed, running
from harness.values import floats
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.signal import resample_poly

RATE = ["--sample-rate", "8000"]
STEREO = floats(40, 2)


def riff(*chunks):
    body = b"".join(
        name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for name, data in chunks
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def header(encoding=3, channels=2, rate=8000, bits=32):
    frame = channels * bits // 8
    return struct.pack("<HHIIHH", encoding, channels, rate, rate * frame, frame, bits)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_integers_span_minus_one_to_one(tmp_path, width):
    half = 1 << (8 * width - 1)
    levels = [-half, half - 1, 0, -1, *np.random.default_rng(0).integers(-half, half, 16).tolist()]
    stored = [level + half if width == 1 else level for level in levels]
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, width, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(x.to_bytes(width, "little", signed=width > 1) for x in stored))
    assert_array_equal(fed(tmp_path, "?xf32", path, *RATE), np.float32(np.divide(levels, half)))
    if width == 2:
        assert_array_equal(fed(tmp_path, "1x20xi16", path, *RATE), [levels])


def test_floats_other_chunks_and_open_sizes(tmp_path):
    guid = b"\3\0" + bytes.fromhex("000000001000800000aa00389b71")
    extensible = header(0xFFFE) + struct.pack("<HHI", 22, 32, 3) + guid
    sound, paths = (b"data", STEREO.tobytes()), [tmp_path / f"{at}.wav" for at in range(4)]
    wavfile.write(paths[0], 8000, STEREO)
    wavfile.write(paths[1], 8000, STEREO.astype("f8"))
    paths[2].write_bytes(riff((b"JUNK", b"odd"), (b"fmt ", extensible), sound, (b"LIST", bytes(8))))
    paths[3].write_bytes(riff((b"fmt ", header())) + b"data\xff\xff\xff\xff" + sound[1])
    assert_array_equal(fed(tmp_path, "1x40x2xf32", *paths, *RATE), [STEREO] * 4)


@pytest.mark.parametrize(
    ("shape", "want"),
    [
        ("1x2x40", STEREO.T[None]),
        ("?x?", STEREO.mean(1)[None]),
        ("?x1x40", STEREO.mean(1)[None, None]),
        ("?x1", STEREO.mean(1)[:, None]),
        ("1x50", np.pad(STEREO.mean(1), (0, 10))[None]),
        ("1x16x2", np.pad(STEREO, [(0, 8), (0, 0)]).reshape(3, 16, 2)),
    ],
)
def test_the_sound_takes_the_inputs_channels_and_length(tmp_path, shape, want):
    wavfile.write(path := tmp_path / "a.wav", 8000, STEREO)
    assert_array_equal(fed(tmp_path, f"{shape}xf32", path, *RATE), want, strict=True)


@pytest.mark.parametrize("rate", [4000, 11025, 44100, 48000])
def test_another_rate_is_resampled(tmp_path, rate):
    wavfile.write(path := tmp_path / "a.wav", rate, sound := floats(700, 2))
    want = resample_poly(sound.astype("f8"), 8000, rate)
    assert_allclose(fed(tmp_path, "1x?x2xf32", path, *RATE)[0], want, atol=1e-6)


def test_what_does_not_fit_is_refused(tmp_path):
    def sound(**fields):
        return riff((b"fmt ", header(**fields)), (b"data", STEREO.tobytes()))

    for contents, type, flags, message in [
        (sound(), "1x40xf32", [], "give --sample-rate"),
        (sound(rate=1), "1x40xf32", RATE, "from 1 to 8000 Hz, and the limits"),
        (sound(), "1x49x10x1xf32", RATE, "no waveform"),
        (sound(), "1x40xi32", RATE, "not floats or int16"),
        (sound(encoding=7), "1x40xf32", RATE, "compressed"),
        (sound(channels=0), "1x40xf32", RATE, "header is damaged"),
        (sound()[:-9], "1x40xf32", RATE, "ends too soon"),
        (sound()[:30], "1x40xf32", RATE, "ends before its sound"),
        (sound()[:-4] + b"\xff" * 4, "1x40xf32", RATE, "NaN"),
        (b"ID3", "1x40xf32", RATE, "no WAV file"),
    ]:
        (tmp_path / "bad.wav").write_bytes(contents)
        said = refused(*running(tmp_path, type, tmp_path / "bad.wav", *flags))
        assert "bad.wav" in said
        assert message in said
