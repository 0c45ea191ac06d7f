"""Models from ONNX Runtime's quantizers reach LiteRT's integer kernels."""

import numpy as np
import onnx
import pytest
from ai_edge_litert.schema_py_generated import TensorType
from harness import litert, onnx_models, targets
from harness.quantized import relative_error
from harness.values import floats, ints, weight
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

IMAGE, IDS = floats(1, 3, 16, 16), ints(2, 6, high=50, dtype="int64")


def network(g, x):
    def conv(x, *shape, **options):
        return g.Conv(
            x, floats(*shape) / np.float32(np.prod(shape[1:]) ** 0.5), floats(shape[0]), **options
        )

    x = g.MaxPool(g.Relu(conv(x, 8, 3, 3, 3, pads=[1] * 4)), kernel_shape=[2, 2], strides=[2, 2])
    x = g.Add(x, conv(x, 8, 1, 3, 3, group=8, pads=[1] * 4))
    x = g.Concat(g.Mul(x, g.Sigmoid(x)), conv(x, 8, 8, 1, 1), axis=1)
    return g.Gemm(g.Flatten(g.GlobalAveragePool(x)), weight(10, 16), floats(10), transB=1)


def text_model(g, ids):
    x = g.Gather(floats(50, 64), ids)
    return g.MatMul(g.Tanh(g.Add(g.MatMul(x, weight(64, 128)), floats(128))), weight(128, 64))


def saved(function, x, folder):
    model = onnx_models.build(function, x)
    del model.opset_import[1:]
    return onnx_models.save(onnx.shape_inference.infer_shapes(model), folder)


def layers_in(file, x, folder, most):
    """The input and the weights of each layer, once the results are near ONNX Runtime's."""
    wanted = onnx_models.expected(file, {"a": x})["y0"]
    for target in onnx_models.GENERAL:
        assert relative_error(targets.load(file, target, folder)({"a": x})["y0"], wanted) < most, (
            target
        )
    written = targets.paths("tflite", folder)[0]
    graph = litert.tables(written).subgraphs[0]
    return [
        [graph.tensors[index] for index in op.inputs[:2]]
        for op, kind in zip(graph.operators, litert.operators(written), strict=False)
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ]


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([{"a": IMAGE}] + [{"a": floats(*IMAGE.shape, seed=n)} for n in (1, 2)])

    def get_next(self):
        return next(self.left, None)


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    "types", [("QInt8", "QInt8"), ("QUInt8", "QInt8"), ("QUInt8", "QUInt8")], ids=str
)
def test_integer_layers_keep_their_scales(tmp_path, form, types):
    file, (activations, weights) = (
        tmp_path / "levels.onnx",
        [getattr(QuantType, name) for name in types],
    )
    is_signed = weights == QuantType.QInt8
    quantization.quantize_static(
        saved(network, IMAGE, tmp_path),
        file,
        Samples(),
        form,
        per_channel=is_signed,
        reduce_range=True,
        activation_type=activations,
        weight_type=weights,
    )
    layers = layers_in(file, IMAGE, tmp_path, 0.03)
    kind = TensorType.INT8 if is_signed else TensorType.UINT8
    assert [(x.type, w.type) for x, w in layers] == [(kind, kind)] * 4
    tensors = [onnx.numpy_helper.to_array(x) for x in onnx.load(file).graph.initializer]
    scales = {value for x in tensors if x.dtype == "float32" for value in x.flat}
    assert {value for layer in layers for x in layer for value in x.quantization.scale} <= scales
    kinds = litert.operators(targets.paths("tflite", tmp_path)[0])
    # The sigmoid is in float, since the integer kernel would impose a scale of its own.
    assert (kinds.count("DEQUANTIZE"), kinds.count("TRANSPOSE")) == (2, 1)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantization_gives_hybrid_kernels(tmp_path, per_channel):
    file = tmp_path / "dynamic.onnx"
    quantization.quantize_dynamic(
        saved(text_model, IDS, tmp_path), file, per_channel=per_channel, reduce_range=True
    )
    layers = layers_in(file, IDS, tmp_path, 0.03)
    assert [(x.type, w.type) for x, w in layers] == [(TensorType.FLOAT32, TensorType.INT8)] * 2


def in_four_bits(folder, form, **options):
    kinds = ("MatMul",) if form == QuantFormat.QDQ else ("MatMul", "Gather")
    quantizer = MatMulNBitsQuantizer(
        onnx.load(saved(text_model, IDS, folder)),
        block_size=32,
        quant_format=form,
        op_types_to_quantize=kinds,
        **options,
    )
    quantizer.process()
    return onnx_models.save(quantizer.model.model, folder)


@pytest.mark.parametrize("is_symmetric", [False, True])
def test_weights_of_four_bits_stay_so_if_inputs_may_be_rounded(tmp_path, is_symmetric):
    file = in_four_bits(
        tmp_path, QuantFormat.QOperator, is_symmetric=is_symmetric, accuracy_level=4
    )
    layers = layers_in(file, IDS, tmp_path, 0.03)
    assert [w.shape.tolist() for _, w in layers if w.type == TensorType.INT4] == [
        [128, 64],
        [64, 128],
    ]


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_weights_of_four_bits_alone_round_no_input(tmp_path, is_symmetric, form):
    layers_in(in_four_bits(tmp_path, form, is_symmetric=is_symmetric), IDS, tmp_path, 1e-3)


def test_large_weights_of_four_bits_stay_small_beside_exact_inputs(tmp_path):
    levels, scales = ints(256, 8, 16, high=256, dtype="uint8"), floats(256 * 8) / 9

    def model(g, x):
        return g.ms_MatMulNBits(x, levels, scales, K=256, N=256, bits=4, block_size=32)

    onnx_models.check(tmp_path, model, floats(3, 256), on=["tflite"])
    file, _ = targets.convert(tmp_path / "model.onnx", "tflite", tmp_path, "--verify")
    assert file.stat().st_size < 1.1 * (levels.nbytes + scales.nbytes)


def test_a_layer_keeps_its_exact_input_beside_one_that_rounds(tmp_path):
    levels, x = ints(16, 8, high=100, dtype="int8"), floats(4, 16)

    def model(g, x):
        exact = g.MatMul(x, g.DequantizeLinear(levels, 0.125))
        return g.Concat(exact, g.ms_DynamicQuantizeMatMul(x, levels, 0.25), axis=1)

    source = onnx_models.save(onnx_models.build(model, x), tmp_path)
    for target in "tflite", "onnx":
        _, report = targets.convert(source, target, tmp_path)
        [got] = targets.load(source, target, tmp_path)({report["inputs"][0]["name"]: x}).values()
        np.testing.assert_allclose(got[:, :8], x @ levels / 8, atol=1e-4)


def test_halves_round_to_even(tmp_path):
    x = np.arange(-8, 8, dtype="float32")
    onnx_models.check(tmp_path, lambda g, x: g.QuantizeLinear(x, 2.0, np.int8(1)), x)


def test_halves_round_to_even_in_a_network_of_powers_of_two(tmp_path):
    def model(g, x):
        def rounded(x, scale):
            return g.DequantizeLinear(g.QuantizeLinear(x, scale, np.int8(1)), scale, np.int8(1))

        weights = g.DequantizeLinear(ints(8, 16, low=-3, high=4, dtype="int8"), 0.25)
        return rounded(g.MatMul(rounded(x, 0.5), weights), 0.25)

    onnx_models.check(tmp_path, model, np.float32(ints(5, 8, low=-9, high=9)) / 4)


def test_layers_with_equal_levels_keep_their_own_scales(tmp_path):
    levels = ints(2, 1, 16, high=256, dtype="uint8")

    def model(g, x):
        sizes = {"K": 32, "N": 2, "bits": 4, "block_size": 32, "accuracy_level": 4}
        return g.Concat(
            *[g.ms_MatMulNBits(x, levels, [scale] * 2, **sizes) for scale in (0.125, 0.5)], axis=1
        )

    x = floats(4, 32)
    layers_in(onnx_models.save(onnx_models.build(model, x), tmp_path), x, tmp_path, 0.03)


def test_a_pool_takes_the_largest_level_of_a_negative_scale(tmp_path):
    def model(g, x):
        zero = np.int8(0)
        real = g.DequantizeLinear(x, np.float32(0.1), zero)
        return g.MaxPool(g.QuantizeLinear(real, np.float32(-0.1), zero), kernel_shape=[2])

    onnx_models.check(tmp_path, model, np.int8([[[1, 5, -3]]]))
