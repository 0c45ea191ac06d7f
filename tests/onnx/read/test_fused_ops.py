"""The operators that ONNX Runtime's tools put into models, against its kernels."""

import numpy as np
import pytest
from harness.onnx_models import GENERAL, check
from harness.values import floats, ints, weight

X = floats(2, 5, 32)
PADDING = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], "int32")


def test_activations_and_products(tmp_path):
    def model(g, x, image):
        bias, matrix = floats(32), g.Reshape(x, [10, 32])
        return [
            g.ms_Gelu(x),
            g.ms_BiasGelu(x, bias),
            g.ms_FastGelu(x, bias),
            g.ms_QuickGelu(x),
            g.ms_FusedMatMul(x, x, transB=1, alpha=0.5),
            g.ms_FusedMatMul(x, x, transA=1, transBatchA=1, transBatchB=1),
            g.ms_FusedGemm(
                matrix, weight(32, 4), floats(4), activation="LeakyRelu", activation_alpha=0.3
            ),
            g.ms_FusedConv(
                image,
                floats(3, 2, 3, 3),
                floats(3),
                activation="Clip",
                activation_params=[-1.0, 2.0],
            ),
        ]

    check(tmp_path, model, X, floats(1, 2, 5, 5))


def test_norms(tmp_path):
    def model(g, x, ids, mask):
        scale, shift, bias = (floats(32, seed=seed) for seed in range(3))
        tables = floats(10, 32), floats(8, 32), floats(2, 32)
        skips = [
            g.ms_SkipLayerNormalization(x, g.Sin(x), scale, shift, bias, epsilon=0.1, outputs=4),
            g.ms_SkipSimplifiedLayerNormalization(x, g.Cos(x), scale, bias, outputs=4),
        ]
        for node in g.nodes:
            node.output[1:3] = [""] * len(node.output[1:3])
        return [
            [results[::3] for results in skips],
            g.SimplifiedLayerNormalization(x, scale, epsilon=0.01),
            g.ms_EmbedLayerNormalization(ids, mask, *tables, scale, shift, mask, outputs=3),
        ]

    check(tmp_path, model, X, ints(2, 5), PADDING, opset=15, on=GENERAL)


def test_attention_with_its_projections(tmp_path):
    def model(g, x, mask, past):
        def attend(*more, width=96, **options):
            return g.ms_Attention(
                x, weight(32, width), floats(width), *more, num_heads=4, **options
            )

        return [
            attend(),
            attend(mask, unidirectional=1),
            attend(g.ReduceSum(mask, [1], keepdims=0), None, floats(1, 4, 5, 5), scale=0.2),
            attend(np.array([5, 4, 1, 0], "int32"), width=80, qkv_hidden_sizes=[32, 32, 16]),
            attend(None, past, unidirectional=1, outputs=2),
        ]

    check(tmp_path, model, X, PADDING, floats(2, 2, 4, 3, 8), on=GENERAL)


def test_attention_in_heads(tmp_path):
    def model(g, x, mask, past):
        key, value = g.Sin(x), g.Cos(x)
        return [
            g.ms_MultiHeadAttention(x, key, value, floats(96), mask, num_heads=4),
            g.ms_MultiHeadAttention(x, past, g.Neg(past), num_heads=4),
            g.ms_MultiHeadAttention(
                x,
                key,
                value,
                None,
                None,
                floats(2, 1, 5, 8),
                past,
                past,
                num_heads=4,
                unidirectional=1,
                outputs=3,
            ),
        ]

    check(tmp_path, model, X, PADDING, floats(2, 4, 3, 8), on=GENERAL)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 2},
        {"softcap": 2.0, "smooth_softmax": 1},
    ],
    ids=str,
)
def test_grouped_attention_over_a_prompt_and_then_a_step(tmp_path, options):
    angles = floats(9, 8)

    def model(g, packed, past, last, total):
        tables = [np.cos(angles), np.sin(angles)] * ("do_rotary" in options)
        operands = packed, None, None, past, g.Neg(past), last, total, *tables
        return g.ms_GroupQueryAttention(
            *operands, num_heads=4, kv_num_heads=2, outputs=3, **options
        )

    def sample(fed, held):
        total = np.int32(fed + held)
        return [floats(1, fed, 128), floats(1, 2, held, 16), np.array([total - 1]), total]

    shapes = {"a": [1, "fed", 128], "b": [1, 2, "held", 16]}
    check(
        tmp_path, model, *sample(5, 0), also=[sample(1, 5), sample(3, 2)], shapes=shapes, on=GENERAL
    )


def test_rotary_positions(tmp_path):
    def model(g, x, places):
        def turn(x, places, pairs, **options):
            angles = floats(12, pairs)
            return g.ms_RotaryEmbedding(x, places, np.cos(angles), np.sin(angles), **options)

        return [
            turn(x, places, 4),
            turn(x, [3], 4, interleaved=1),
            turn(g.Reshape(x, [2, 2, 5, 16]), places, 2, num_heads=2, rotary_embedding_dim=4),
        ]

    check(tmp_path, model, X, ints(2, 5, dtype="int64"), on=GENERAL)
