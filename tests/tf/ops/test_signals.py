import numpy as np
import tensorflow as tf
from harness.tf_models import check_sizes
from harness.values import floats

raw = tf.raw_ops

signal = tf.signal


def parts(z):
    return tf.stack([tf.math.real(z), tf.math.imag(z)])


def test_complex_transforms(tmp_path):
    ops = signal.fft, signal.fft2d, signal.fft3d, signal.ifft, signal.ifft2d, signal.ifft3d
    samples = [[floats(n, 2, 3, 8), floats(n, 2, 3, 8, seed=1)] for n in (1, 2)]
    check_sizes(tmp_path, lambda a, b: [parts(op(tf.complex(a, b))) for op in ops], *samples)


def test_real_transforms_crop_their_input(tmp_path):
    def model(a):
        results = []
        for suffix, lengths in ("", [8]), ("", [5]), ("2D", [4, 6]), ("3D", [2, 3, 4]):
            spectrum = getattr(raw, f"RFFT{suffix}")(input=a, fft_length=lengths)
            back = getattr(raw, f"IRFFT{suffix}")(input=spectrum * 2, fft_length=lengths)
            results += [parts(spectrum), back]
        return results

    check_sizes(tmp_path, model, [floats(1, 3, 4, 8)], [floats(2, 3, 4, 8)])


def test_speech_features(tmp_path):
    def model(a, rate):
        power = raw.AudioSpectrogram(input=a, window_size=200, stride=90, magnitude_squared=True)
        return (
            raw.AudioSpectrogram(input=a, window_size=32, stride=50),
            raw.Mfcc(spectrogram=power, sample_rate=16000),
            raw.Mfcc(
                spectrogram=power,
                sample_rate=rate,
                lower_frequency_limit=130,
                upper_frequency_limit=3300,
                filterbank_channel_count=10,
                dct_coefficient_count=7,
            ),
        )

    check_sizes(
        tmp_path, model, [floats(500, 2), np.int32(8000)], [floats(200, 2), np.int32(11025)]
    )
