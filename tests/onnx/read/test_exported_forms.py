"""What PyTorch's exporters write for common layers becomes few and fast operators."""

import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe
from harness.compare import assert_close
from harness.onnx_models import GENERAL, build, check, expected, save
from harness.values import floats, weight
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument


def operators(folder):
    return litert.operators(folder / "converted.tflite")


def hub_text(folder):
    lathe("convert", folder / "model.onnx", "--to", "mlir", "-o", folder / "hub.mlir")
    return (folder / "hub.mlir").read_text()


def attend(g, x, *biases):
    scores = g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))
    for bias in biases:
        scores = g.Add(scores, bias)
    return g.MatMul(g.Softmax(scores), x)


def test_positions_cut_to_the_length_keep_it(tmp_path):
    def model(g, x):
        positions = g.Slice(floats(1, 8, 4), [0], g.Shape(x, start=1, end=2), [1])
        x = g.Add(x, g.Expand(positions, g.Shape(x)))
        heads = g.Reshape(x, g.Concat(g.Shape(x, end=2), [-1], axis=0))
        return attend(g, g.Add(heads, positions), g.ReduceSum(positions, [2]))

    others = [[floats(1, 1, 4)], [floats(3, 8, 4)]]
    check(tmp_path, model, floats(2, 5, 4), shapes={"a": ["n", "t", 4]}, also=others, on=GENERAL)
    assert "lathe.attention" in hub_text(tmp_path)


def test_a_cut_that_is_too_short_keeps_its_own_length(tmp_path):
    def model(g, x):
        cuts = [g.Slice(floats(size), [0], g.Shape(x)) for size in (1, 3, 9)]
        return [*cuts, *map(g.Shape, cuts), g.Add(cuts[0], x), g.Expand(x, g.Shape(cuts[0]))]

    check(tmp_path, model, floats(5), shapes={"a": ["n"]}, also=[[floats(1)]], on=GENERAL)


def test_attention_with_a_bias_and_a_mask(tmp_path):
    x, mask = floats(2, 5, 4), floats(2, 1, 5)
    check(tmp_path, lambda g, x, mask: attend(g, x, floats(5, 5), mask), x, mask)
    assert "lathe.attention" in hub_text(tmp_path)
    want = expected(tmp_path / "model.onnx", {"a": x, "b": mask})["y0"]
    got = targets.load(tmp_path / "hub.mlir", "run", tmp_path)({"a": x, "b": mask})["y0"]
    assert_close(got, want)


def halved(g, x):
    return g.Conv(x, weight(2, 2, 3), strides=[2], pads=[1, 1])


@pytest.mark.parametrize("sizes_first", [False, True])
def test_sizes_after_strides_are_those_that_the_exporter_computes(tmp_path, sizes_first):
    def model(g, x):
        def shape():
            length = g.Add(g.Div(g.Add(g.Shape(x, start=2), [-1]), [4]), [1])
            return g.Concat([1, 2], length, axis=0)

        early = shape() if sizes_first else None
        y = halved(g, halved(g, x))
        return g.Mul(g.ConstantOfShape(early or shape()), y), g.Reshape(y, early or shape())

    others = [[floats(1, 2, size)] for size in (1, 2, 8)]
    check(tmp_path, model, floats(1, 2, 9), shapes={"a": [1, 2, "t"]}, also=others, on=GENERAL)
    assert "CAST" not in operators(tmp_path)


def test_onnx_runtime_rejects_a_convolution_that_no_window_fits(tmp_path):
    """The reader relies on it to know that a size is not zero."""
    file = save(build(halved, floats(1, 2, 9), shapes={"a": [1, 2, "t"]}), tmp_path)
    with pytest.raises(InvalidArgument):
        expected(file, {"a": floats(1, 2, 0)})


@pytest.mark.parametrize("groups", [1, 2])
def test_shared_keys_are_neither_repeated_nor_turned(tmp_path, groups):
    def model(g, queries, keys):
        batch, past = g.Shape(keys, end=1), g.Shape(keys, start=2, end=3)
        if groups == 1:
            keys = g.Expand(keys, [1, 4, 1, 1])
        else:
            keys = g.Expand(g.Unsqueeze(keys, [2]), [1, 1, 2, 1, 1])
        keys = g.Transpose(g.Reshape(keys, g.Concat([-1], past, [8], axis=0)), perm=[0, 2, 1])
        keys = g.Reshape(keys, g.Concat(batch, [4, 8], past, axis=0))
        return g.MatMul(queries, g.Mul(keys, 0.5))

    shapes = {"a": ["n", 4, "t", 8], "b": ["n", groups, "past", 8]}
    check(tmp_path, model, floats(2, 4, 3, 8), floats(2, groups, 5, 8), shapes=shapes, on=GENERAL)
    assert not {"TRANSPOSE", "BROADCAST_TO"} & set(operators(tmp_path))


def test_places_that_a_detector_has_picked_need_no_guards(tmp_path):
    def model(g, scores, boxes):
        places = g.Transpose(g.NonZero(g.Greater(scores, 0.0)))
        return g.GatherND(scores, places), g.Gather(boxes, g.Div(g.Squeeze(places, [1]), [3]))

    none = [-np.abs(floats(12)), floats(4, 4)]
    check(tmp_path, model, floats(12), floats(4, 4), also=[none], on=GENERAL)
    assert not {"LESS", "ROUND"} & set(operators(tmp_path))


def test_assigning_to_a_slice_needs_no_scatter(tmp_path):
    places = np.stack(np.meshgrid([0, 1], [1, 2], [2, 3, 4], indexing="ij"), -1)

    def model(g, x, y):
        return g.ScatterND(x, places, y), g.ScatterND(x, [[1]], g.Slice(g.Neg(x), [0], [1]))

    x, y = floats(2, 4, 6), floats(2, 2, 3)
    check(tmp_path, model, x, y)
    assert "lathe.scatter" not in hub_text(tmp_path)
    shuffled = places[:, :, [1, 0, 2]], places[::-1], places - [0, 4, 0]
    check(tmp_path, lambda g, x, y: [g.ScatterND(x, p, y) for p in shuffled], x, y, on=GENERAL)
