import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check
from harness.values import floats, ints

raw = tf.raw_ops

fake = tf.quantization


def test_fake_quantization_nudges_the_range_and_rounds_halves_up(tmp_path):
    def model(a, high):
        return (
            fake.fake_quant_with_min_max_args(a),
            fake.fake_quant_with_min_max_args(a, -8, 7, 4),
            fake.fake_quant_with_min_max_args(a, 0.3, 2, 12, True),
            fake.fake_quant_with_min_max_vars(a, -1.3, high),
            fake.fake_quant_with_min_max_vars(a, 0.0, 0.0),
            fake.fake_quant_with_min_max_vars_per_channel(a, [-1.0, 0], [2.0, 3], 5, True),
        )

    a = np.concatenate([floats(9, 2) * 3, np.float32([[-0.5, 0.5], [-2.5, 2.5]])])
    check(tmp_path, model, a, np.float32(2))


def test_quantize_and_dequantize(tmp_path):
    def model(a):
        given = {"input": a, "input_min": -1.5, "input_max": 1.0}
        columns = {"input": a, "input_min": [-1.0, -2], "input_max": [2.0, 1], "axis": 1}
        return (
            raw.QuantizeAndDequantizeV2(**given),
            raw.QuantizeAndDequantizeV2(
                **given, range_given=True, round_mode="HALF_UP", num_bits=3
            ),
            raw.QuantizeAndDequantizeV3(**columns, num_bits=4, narrow_range=True),
            raw.QuantizeAndDequantizeV4(**columns, num_bits=5),
            raw.QuantizeAndDequantizeV4(**given | {"input": tf.abs(a)}, signed_input=False),
            raw.QuantizeAndDequantizeV4(**given | {"input": a * 0}),
        )

    check(tmp_path, model, floats(9, 2))


@pytest.mark.parametrize(("dtype", "storage"), [("quint8", "uint8"), ("qint8", "int8")])
def test_stored_weights_are_dequantized(tmp_path, dtype, storage):
    def model(a):
        stored = tf.constant(ints(12, high=256).astype(storage), dtype)
        modes = "MIN_COMBINED", "MIN_FIRST", "SCALED"
        return [a * fake.dequantize(stored, -1.3, 2.1, mode) for mode in modes]

    check(tmp_path, model, floats(12))


@pytest.mark.parametrize("dtype", ["quint8", "qint8"])
def test_quantizing_and_back(tmp_path, dtype):
    def model(a):
        def there_and_back(low, high, mode, axis=None):
            stored = fake.quantize(a, low, high, dtype, mode, axis=axis)
            return fake.dequantize(*stored, mode, axis=axis), stored[1:]

        modes = "MIN_COMBINED", "MIN_FIRST", "SCALED"
        columns = there_and_back([-1.0, 0.5], [1.0, 2.0], "SCALED", axis=1)
        return [there_and_back(-1.3, 2.1, mode) for mode in modes], columns

    check(tmp_path, model, floats(20, 2))
