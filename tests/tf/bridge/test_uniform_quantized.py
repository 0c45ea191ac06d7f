"""The levels must be those of TensorFlow's kernels exactly."""

import numpy as np
import tensorflow as tf
from harness.tf_models import check
from harness.values import floats, ints
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2 as attributes

raw = tf.raw_ops
SCALES, ZEROS = np.float32([0.5, 0.031, 0.2]), np.int32([0, -3, 10])


def grid(prefix, scales, zeros, axis=-1, bits=8):
    return {
        f"{prefix}scales": scales,
        f"{prefix}zero_points": zeros,
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": -(2 ** (bits - 1)),
        f"{prefix}quantization_max_val": 2 ** (bits - 1) - 1,
    }


def plain(results):
    return [tf.bitcast(x, x.dtype.name[1:]) if x.dtype.is_quantized else x for x in results]


def test_changing_grids(tmp_path):
    def model(x, wide):
        each, one = grid("", SCALES, ZEROS, 1), grid("", 0.25, 4)
        levels = [raw.UniformQuantize(input=x, Tout=tf.qint8, **g) for g in (each, one)]
        a, b = tf.bitcast(wide, tf.qint32), tf.bitcast(wide[0], tf.qint32)
        low, high = (tf.bitcast(ends, tf.qint32) for ends in ([-9, 0, 5], [9, 0, 500]))
        results = [
            raw.UniformDequantize(input=levels[0], Tout=tf.float32, **each),
            raw.UniformRequantize(
                input=a,
                Tout=tf.qint8,
                **grid("input_", 0.25, 4, bits=32),
                **grid("output_", SCALES, ZEROS, 1),
            ),
            raw.UniformQuantizedAdd(
                lhs=a,
                rhs=b,
                **grid("lhs_", SCALES, ZEROS, 1, 32),
                **grid("rhs_", SCALES[::-1], ZEROS, 0, 32),
                **grid("output_", SCALES * 2, -ZEROS, 1, 32),
            ),
            raw.UniformQuantizedClipByValue(
                operand=a, min=low, max=high, **grid("", SCALES, ZEROS, 1, 32)
            ),
        ]
        return plain(levels + results)

    x = np.concatenate([floats(6, 3) * 9, np.float32([[0.25, 1e4, -0.375], [-0.25, -1e4, 0.125]])])
    # TensorFlow reads a qint32 by way of a float, so it is exact only up to 2^24.
    wide = np.concatenate([ints(9, 3, low=-99, high=99), ints(3, 3, low=-(2**23), high=2**23)])
    check(tmp_path, model, x, wide)


def test_products(tmp_path):
    last = attributes.UniformQuantizedConvolutionDimensionNumbersAttr(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=1,
        kernel_spatial_dimensions=[3, 2],
        output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
    ).SerializeToString()

    def model(x, w):
        def product(op, lhs, rhs, axis, channels, **options):
            return op(
                lhs=tf.bitcast(lhs, tf.qint8),
                rhs=tf.bitcast(rhs, tf.qint8),
                Tout=tf.qint32,
                **grid("lhs_", 0.1, 5),
                **grid("rhs_", SCALES, ZEROS, axis),
                **grid("output_", SCALES[::-1], ZEROS, channels, 32),
                **options,
            )

        conv = raw.UniformQuantizedConvolution
        same = {"padding": "SAME", "window_strides": [2, 1], "lhs_dilation": [1, 2]}
        given = {"padding": "EXPLICIT", "explicit_padding": [1, 0, 2, 1], "rhs_dilation": [1, 2]}
        return plain(
            [
                product(raw.UniformQuantizedDot, x[0, 0], w[0, :, :, 0], 1, 1),
                product(conv, x[:, :2], w, 0, 1, padding="VALID"),
                product(conv, x, w, 0, 3, dimension_numbers=last, **same),
                product(conv, x, w, 0, 3, dimension_numbers=last, **given),
            ]
        )

    x, w = (
        ints(*shape, low=-128, high=128, dtype="int8") for shape in ((1, 4, 5, 2), (3, 2, 3, 2))
    )
    check(tmp_path, model, x, w)
