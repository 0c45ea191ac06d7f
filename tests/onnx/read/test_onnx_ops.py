"""The corners of operators that their standard tests leave out, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from harness import litert, targets
from harness.onnx_models import GENERAL, body, build, check, save
from harness.values import floats, ints
from onnx import TensorProto, helper

IMAGE, OTHER = floats(1, 4, 7, 8), floats(2, 4, 9, 6)
ANY_IMAGE = {"shapes": {"a": ["n", 4, "h", "w"]}, "also": [[OTHER]], "on": GENERAL}
SIZES = pytest.mark.parametrize("sizes", [{}, ANY_IMAGE], ids=["static", "unknown"])
LAST = np.iinfo("int64").max


def grid(**choices):
    return [dict(zip(choices, one, strict=True)) for one in itertools.product(*choices.values())]


@SIZES
def test_pools(tmp_path, sizes):
    windows = grid(ceil_mode=[0, 1], strides=[[2, 3], [1, 2]], pads=[[0] * 4, [1, 0, 1, 2]])
    windows += [{"auto_pad": "SAME_UPPER", "strides": [2, 2]}, {"auto_pad": "SAME_LOWER"}]

    def model(g, x):
        kinds = [(g.MaxPool, {}), (g.AveragePool, {}), (g.AveragePool, {"count_include_pad": 1})]
        return [op(x, kernel_shape=[2, 3], **own, **one) for op, own in kinds for one in windows]

    check(tmp_path, model, IMAGE, **sizes)


@SIZES
def test_convolutions(tmp_path, sizes):
    def model(g, x):
        windows = [
            {"strides": [2, 3], "pads": [1, 0, 2, 1]},
            {"dilations": [2, 1], "pads": [1, 1, 1, 1]},
            {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
        ]
        spreads = [*windows, {"strides": [2, 3], "output_padding": [1, 2], "pads": [1, 1, 0, 0]}]
        return [
            *[g.Conv(x, floats(6, 2, 3, 2), floats(6), group=2, **one) for one in windows],
            *[g.ConvTranspose(x, floats(4, 3, 3, 4), floats(6), group=2, **one) for one in spreads],
        ]

    check(tmp_path, model, IMAGE, **sizes)


@SIZES
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizes(tmp_path, mode, sizes):
    mappings = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"]
    roundings = ["floor", "round_prefer_floor", "ceil"] if mode == "nearest" else ["floor"]

    def model(g, x):
        wanted = g.Concat(g.Shape(x, end=2), [5, 11], axis=0)
        return [
            g.Resize(x, None, *amounts, mode=mode, **options)
            for options in grid(coordinate_transformation_mode=mappings, nearest_mode=roundings)
            for amounts in ([[1.0, 1, 2, 2]], [[1.0, 1, 0.6, 1.7]], [None, wanted])
        ]

    check(tmp_path, model, IMAGE, **sizes)


def test_older_opsets(tmp_path):
    def model(g, x):
        return [
            g.Upsample(x, [1.0, 1, 2, 3]),
            g.Upsample(x, [1.0, 1, 2, 2], mode="linear"),
            g.Slice(x, starts=[1, -3], ends=[LAST, -1], axes=[1, 3]),
            g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=2.0),
            g.Clip(x, min=-0.5),
            g.Softmax(x, axis=2),
            g.Split(x, split=[1, 3], axis=1, outputs=2),
            g.TopK(x, k=2, outputs=2)[0],
            g.ReduceSum(g.Squeeze(g.Unsqueeze(x, axes=[1]), axes=[0]), axes=[-1]),
        ]

    check(tmp_path, model, IMAGE, opset=9, on=GENERAL)


@SIZES
def test_slices_and_pads(tmp_path, sizes):
    def model(g, x):
        bounds = [(0, LAST, 2), (-1, -LAST, -1), (-100, -LAST, -1), (100, 1, -3), (-3, 100, 1)]
        modes = ["constant", "reflect", "edge", "wrap"]
        return [
            *[g.Slice(x, [start], [end], [-1], [step]) for start, end, step in bounds],
            *[g.Pad(x, [0, 0, 1, 3, 0, 0, 2, 1], mode=mode) for mode in modes],
            *[g.Pad(x, [0, 0, -1, 1, 0, 0, 1, -2], mode=mode) for mode in modes[:3]],
        ]

    check(tmp_path, model, IMAGE, **sizes)


def test_arithmetic_on_sizes_keeps_ranks_and_branches_known(tmp_path):
    def model(g, x):
        shape = g.Shape(x)
        half = g.Div(g.Slice(shape, [3], [4]), [2])
        wanted = g.Concat([-1, -1], g.Slice(shape, [2], [LAST]), axis=0)
        one_first = body(lambda inner: inner.ReduceSum(x, [1], keepdims=0))
        return [
            g.Reshape(x, g.Concat([0, -1], half, [2], axis=0)),
            g.Expand(g.ReduceMax(x, [2, 3]), g.Where(g.Equal(wanted, -1), [1] * 4, wanted)),
            g.Range(g.Gather(shape, 1), g.Gather(shape, -1), 2),
            g.If(
                g.Equal(g.Gather(shape, 1), 1),
                then_branch=one_first,
                else_branch=body(lambda inner: inner.Neg(x)),
            ),
        ]

    check(tmp_path, model, IMAGE, **ANY_IMAGE)


def test_bounds_and_shapes_that_are_inputs(tmp_path):
    def model(g, x, end, shape):
        return [g.Slice(x, [1], end, [3]), g.Reshape(x, shape)]

    samples = [IMAGE, [LAST], [0, 0, -1]], [IMAGE, [-2], [2, -1, 7]]
    check(tmp_path, model, *samples[0], also=samples[1:], on=GENERAL)


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(tmp_path, kind, gates):
    odd = {
        "RNN": [
            {"activations": ["Relu", "Affine"], "activation_alpha": [0.5], "activation_beta": [0.1]}
        ],
        "GRU": [{"linear_before_reset": 1}, {"activations": ["HardSigmoid", "Softsign"] * 2}],
        "LSTM": [{"input_forget": 1}, {"activations": ["HardSigmoid", "Tanh", "Softsign"] * 2}],
    }
    options = [{"direction": "reverse"}, {}, {"clip": 0.4}, *odd[kind]]

    def model(g, x, lengths):
        def layer(lengths, direction="bidirectional", **more):
            ways, states = 1 + (direction == "bidirectional"), 1 + (kind == "LSTM")
            weights = [floats(ways, gates * 3, n) / 2 for n in (4, 3)]
            start = [floats(ways, 3, 3, seed=seed) for seed in range(states)]
            peepholes = [floats(ways, 9)] * (kind == "LSTM" and lengths is not None)
            operands = x, *weights, floats(ways, gates * 6), lengths, *start, *peepholes
            op = getattr(g, kind)
            return op(*operands, direction=direction, hidden_size=3, outputs=1 + states, **more)

        return [layer(given, **one) for one in options for given in (None, lengths)]

    lengths = np.array([5, 2, 0], "int32")
    sizes = {"shapes": {"a": ["t", 3, 4]}, "also": [[floats(9, 3, 4), lengths + 4]]}
    check(tmp_path, model, floats(5, 3, 4), lengths, **sizes, on=GENERAL)


def test_loops(tmp_path):
    row = floats(3)

    def model(g, x, count):
        def halve(inner, trip, goes, y):
            y = inner.Add(inner.Div(y, 2.0), inner.Mul(x, 0.001))
            large = inner.Greater(inner.ReduceL1(y, keepdims=0), 0.2)
            return large, y, inner.Mul(y, inner.Cast(trip, to=TensorProto.FLOAT))

        def always(inner, trip, goes, y):
            return goes, inner.Sin(y), inner.Add(y, x)

        def step(inner, y, one):
            return inner.Add(y, one), inner.Mul(y, one)

        stops, counts = (body(function, 0, True, row) for function in (halve, always))
        axes = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
        return [
            g.Loop(None, True, x, body=stops, outputs=2),
            g.Loop(count, True, x, body=stops, outputs=2),
            g.Loop(count, True, x, body=counts, outputs=2),
            g.Loop(4, None, x, body=counts, outputs=2),
            g.Scan(
                x, floats(3, 5), body=body(step, row, row), num_scan_inputs=1, outputs=2, **axes
            ),
        ]

    check(tmp_path, model, row, 2, also=[[row * 9, 20]], on=GENERAL)


def test_sequences_resolve_as_the_model_is_read(tmp_path):
    def model(g, x, position):
        parts = g.SplitToSequence(x, axis=1, keepdims=0)
        grow = body(
            lambda inner, trip, goes, done: (
                goes,
                inner.SequenceInsert(done, inner.Exp(inner.SequenceAt(parts, trip)), 0),
            ),
            0,
            True,
            0.0,
        )
        grow.input[2].type.CopyFrom(
            helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
        )
        done = g.Loop(g.SequenceLength(parts), True, g.SequenceEmpty(), body=grow)
        return [
            g.ConcatFromSequence(g.SequenceErase(done, 1), axis=-1, new_axis=1),
            g.ConcatFromSequence(g.SplitToSequence(x, 3, axis=2), axis=2),
            g.SequenceAt(parts, position),
        ]

    check(tmp_path, model, IMAGE, -1, also=[[IMAGE, 1]], on=GENERAL)


@pytest.mark.parametrize("fill", [-np.inf, -1e9])
def test_pytorchs_zeros_for_rows_without_keys(tmp_path, fill):
    def model(g, x, allowed):
        def attend(mask):
            scores = g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))
            weights = g.Softmax(scores if mask is None else g.Add(scores, mask))
            return g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), x)

        fixed = [np.where(np.tri(4, k=k), 0, fill).astype("float32") for k in (0, -1)]
        return [attend(mask) for mask in (None, *fixed, g.Where(allowed, 0.0, fill))]

    check(tmp_path, model, floats(2, 4, 3), np.tri(4, k=-1, dtype=bool), on=GENERAL)
    tensors = litert.interpreter(tmp_path / "converted.tflite").get_tensor_details()
    assert max(np.prod(x["shape"]) for x in tensors if x["dtype"] == np.bool_) == 4 * 4


def test_grids_and_regions(tmp_path):
    modes = grid(
        mode=["nearest", "linear", "cubic"],
        padding_mode=["zeros", "border", "reflection"],
        align_corners=[0, 1],
    )
    mappings = ["half_pixel", "output_half_pixel"]
    bins = grid(mode=["avg", "max"], sampling_ratio=[0, 2], coordinate_transformation_mode=mappings)

    def model(g, x, places, boxes):
        numbered = g.Concat(np.ones((3, 1), "float32"), boxes, axis=1)
        return [
            *[g.GridSample(x, places, **one) for one in modes],
            *[
                g.RoiAlign(x, boxes, [1, 0, 1], output_height=2, output_width=3, **one)
                for one in bins
            ],
            g.MaxRoiPool(x, numbered, pooled_shape=[2, 3], spatial_scale=0.8),
        ]

    boxes = np.array([[0.3, 1.2, 4.4, 7.7], [-3, -2, 9, 12], [2, 2, 2.4, 5]], "float32")
    check(tmp_path, model, OTHER, floats(2, 3, 5, 2), boxes, on=GENERAL)


def test_suppression_in_several_images_and_classes(tmp_path):
    def model(g, boxes, scores):
        return [g.NonMaxSuppression(boxes, scores, [most], [0.3], [0.2]) for most in (3, LAST)]

    check(tmp_path, model, floats(2, 30, 4, low=0), floats(2, 3, 30, low=0), on=GENERAL)


def test_indices_count_from_the_back(tmp_path):
    def model(g, x, ids):
        rows = g.Reshape(ids, [2, 3, 1])
        return [
            g.Gather(x, ids, axis=2),
            g.GatherElements(x, g.Reshape(ids, [1, 2, 3, 1]), axis=2),
            g.GatherND(x, rows, batch_dims=1),
            g.ScatterND(
                g.Transpose(x, perm=[1, 0, 2, 3]), rows, floats(2, 3, 2, 9, 6), reduction="add"
            ),
        ]

    check(tmp_path, model, OTHER, ints(6, low=-4, high=4, dtype="int64"), on=GENERAL)


def test_transforms(tmp_path):
    def model(g, x, z):
        return [
            g.DFT(x, 12, 1, onesided=1),
            g.DFT(z, 6, 1, inverse=1),
            g.STFT(x, 3, floats(8)),
            g.STFT(z, 2, None, 4, onesided=0),
        ]

    check(tmp_path, model, floats(2, 20, 1), floats(2, 9, 2), on=GENERAL)


@pytest.mark.parametrize("to", ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"])
def test_rounding_to_narrow_floats(tmp_path, to):
    def model(g, x):
        return g.Cast(g.Cast(x, to=getattr(TensorProto, to)), to=TensorProto.FLOAT)

    x = floats(200) * np.exp2(ints(200, low=-20, high=18)).astype("float32")
    check(tmp_path, model, x, on=GENERAL, tolerance=0)


def test_bounds_and_amounts_that_turn_out_negative(tmp_path):
    def model(g, x, start, pads):
        to_four = g.Concat([0], g.Sub([4], g.Shape(x)), axis=0)
        padded = [g.Pad(x, pads, mode=mode) for mode in ("constant", "reflect", "wrap")]
        return g.Slice(x, start, [-LAST], [0], [-1]), g.Pad(x, to_four), *padded

    first, *also = [
        [floats(size), np.int64([start]), np.int64(pads)]
        for size, start, pads in [(6, -9, [-2, 2]), (3, -2, [1, -1]), (5, 2, [1, 2])]
    ]
    check(tmp_path, model, *first, shapes={"a": ["n"]}, also=also, on=GENERAL)


def test_sizes_may_pass_through_values_beyond_int32(tmp_path):
    def model(g, x):
        return g.Slice(x, [0], g.Div(g.Mul(g.Shape(x), [16000]), [44100]))

    check(tmp_path, model, floats(300_000), shapes={"a": ["n"]}, on=GENERAL)


def test_ranges_of_floats_have_their_last_element(tmp_path):
    pairs = np.float32([[0.3, 0.1], [1, 0.04], [0.6, 0.2], [-0.3, -0.1], [1, 0.1], [9, 3]])

    def model(g, limit, step):
        return [g.Range(0.0, *pair) for pair in [(limit, step), *pairs]]

    check(tmp_path, model, *pairs[0], also=pairs[1:], on=GENERAL)


def test_opset_10_rounds_up_where_an_image_shrinks(tmp_path):
    def model(g, x, scales):
        return g.Resize(x, [1, 1, 0.6, 1.7]), g.Resize(x, g.Concat([1.0, 1.0], scales, axis=0))

    check(tmp_path, model, IMAGE, np.float32([1.5, 0.6]), opset=10, on=GENERAL)


def test_slopes_before_opset_7_are_those_of_the_channels(tmp_path):
    x, slopes = floats(1, 3, 3, 3), floats(3)
    file = save(build(lambda g, x: g.PRelu(x, slopes), x, opset=6), tmp_path)
    got = targets.load(file, "run", tmp_path)({"a": x})["y0"]
    np.testing.assert_allclose(got, np.where(x < 0, x * slopes[:, None, None], x), 1e-6)


def test_steps_of_a_formula_may_exceed_float16(tmp_path):
    def model(g, x, heads):
        return (
            g.BatchNormalization(x, *np.float32([[1, 1], [0, 0], [0, 0], [1e6, 1e6]])),
            g.ReduceL2(x),
            g.LpNormalization(x),
            g.Gemm(x, np.float16([[300], [300]]), alpha=0.01),
            g.Attention(heads, heads, heads),
        )

    heads = np.full((1, 1, 2, 64), 40, "float16")
    check(tmp_path, model, np.float16([[300, 400]]), heads, opset=23, on=GENERAL)


@pytest.mark.parametrize("count", [9, LAST])
def test_a_loop_stops_by_the_size_of_what_it_grows(tmp_path, count):
    def step(g, trip, goes, x):
        return g.Less(g.Size(x), 4), g.Concat(x, [1.0], axis=0)

    grow = body(step, np.int64(0), True, floats(1))
    grow.input[2].type.tensor_type.shape.dim[0].dim_param = "length"
    check(tmp_path, lambda g, x: g.Loop(count, True, x, body=grow), floats(1), on=GENERAL)
