"""lathe compare."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import lathe_text, litert, onnx_models
from harness.command import attempt, lathe, refused
from harness.values import floats

IMAGE, X = floats(1, 3, 12, 12), floats(4, 6)
FILTERS = [floats(12, 3, 3, 3) / 3, *(floats(12, 12, 3, 3, seed=i) / 8 for i in range(3))]


def save(path, function, *arrays, names=None, **options):
    """Each inner tensor is named after its op and its number among those, as in Conv2."""
    model, names = onnx_models.build(function, *arrays, **options), dict(names or {})
    for index, node in enumerate(model.graph.node):
        count = sum(other.op_type == node.op_type for other in model.graph.node[:index])
        if node.op_type != "Identity":
            names[node.output[0]] = f"{node.op_type}{count}"
        for tensors in node.input, node.output:
            tensors[:] = [names.get(name, name) for name in tensors]
    for port in *model.graph.input, *model.graph.output:
        port.name = names.get(port.name, port.name)
    onnx.save(model, path)
    return path


def network(filters=FILTERS):
    """Its inner tensors have as many channels as rows and columns."""

    def build(g, x):
        for kernel in filters:
            y = g.Conv(x, kernel, pads=[1] * 4)
            y = g.Relu(g.BatchNormalization(y, *(1 + floats(4, 12) ** 2 / 4)))
            x = g.Add(y, np.float32(0.5)) if kernel is filters[0] else g.Add(x, y)
        return x

    return build


def compare(*words):
    done = attempt("compare", *words, "--json")
    assert done.returncode in (0, 3), done.stderr
    found = json.loads(done.stdout)
    assert found["agrees"] == (done.returncode == 0)
    return found


def converted(source, name, *flags):
    lathe("convert", source, "-o", source.with_name(name), *flags)
    return source.with_name(name)


def pairs(ports):
    return [(port["a"]["name"], port["b"]["name"], port["paired_by"]) for port in ports]


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "a.onnx", network(), IMAGE)


@pytest.mark.parametrize("name", ["b.tflite", "b.param", "b.mlir", "b.hlo.pb"])
def test_a_model_agrees_with_its_conversion(model, name):
    text = lathe("compare", model, converted(model, name))
    assert "matches y0" in text and text.endswith("the models agree, with --tolerance 0.002\n")


def test_channels_first_meet_channels_last_in_either_order(model):
    other = converted(model, "b.tflite", "--channels-last")
    for models, perm in ((model, other), [0, 2, 3, 1]), ((other, model), [0, 3, 1, 2]):
        found = compare(*models)
        assert found["agrees"] and found["inputs"][0]["perm"] == found["outputs"][0]["perm"] == perm


@pytest.mark.parametrize("layer", range(4))
def test_they_part_at_the_layer_with_one_wrong_weight(tmp_path, model, layer):
    filters = [kernel.copy() for kernel in FILTERS]
    filters[layer][5, 1, 0, 0] += 0.25
    wrong = save(tmp_path / "wrong.onnx", network(filters), IMAGE)
    parting = compare(model, wrong)["parting"]
    assert parting["a"] == parting["b"]
    assert parting["a"] == {
        "kind": "Conv",
        "name": f"Conv{layer}",
        "after": f"Add{layer - 1}" if layer else "a",
    }
    # The norm is now inside the convolution, and the channels are last.
    parting = compare(model, converted(wrong, "b.tflite", "--channels-last"))["parting"]
    assert parting["a"]["name"] == f"BatchNormalization{layer}"
    assert parting["b"]["kind"] == "CONV_2D" and 0 < parting["error"] < 0.2


def test_of_two_branches_that_differ_both_models_name_the_same(tmp_path):
    def backwards(g, x):
        second = g.Exp(g.Cos(x))
        return g.Add(g.Exp(g.Sin(x)), second)

    a = save(tmp_path / "a.onnx", lambda g, x: g.Add(g.Neg(g.Sin(x)), g.Neg(g.Cos(x))), X)
    parting = compare(a, save(tmp_path / "b.onnx", backwards, X))["parting"]
    assert (parting["a"]["name"], parting["b"]["name"]) == ("Neg0", "Exp1")


def test_errors_are_those_that_onnx_runtime_shows(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Tanh(x), X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.Softsign(x), X)
    np.savez(tmp_path / "x.npz", a=X)
    want, got = (onnxruntime.InferenceSession(m).run(None, {"a": X})[0] for m in (a, b))
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    words = a, b, "--inputs", tmp_path / "x.npz"
    assert compare(*words)["outputs"][0]["error"] == pytest.approx(error, rel=1e-4)
    assert compare(*words, "--max-error", error * 1.01)["agrees"]
    assert not compare(*words, "--max-error", error * 0.99)["agrees"]
    assert "A  Tanh 'Tanh0', after 'a'" in attempt("compare", *words).stdout


def test_the_worst_of_several_samples_counts(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Exp(g.Abs(x)), floats(1, 2))
    b = save(tmp_path / "b.onnx", lambda g, x: g.Exp(g.Relu(x)), floats(1, 2))
    (table := tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    assert compare(a, b, "--inputs", table)["agrees"]
    table.write_text("1,2\n-2,-2\n3,4\n")
    found = compare(a, b, "--inputs", table)
    assert found["outputs"][0]["error"] == pytest.approx(1 - np.exp(-2))
    assert found["parting"]["b"]["kind"] == "Relu"


def test_an_open_batch_takes_a_table_as_the_other_model_does(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Sin(x), floats(1, 2), shapes={"a": ["n", 2]})
    b = save(tmp_path / "b.onnx", lambda g, x: g.Sin(x), floats(1, 2))
    (table := tmp_path / "rows.csv").write_text("1,2\n3,4\n")
    assert compare(a, b, "--inputs", table)["agrees"]
    words = "compare", a, b, "--inputs", table, "--normalize", "0,255"
    assert "--inputs gives none" in refused(*words, status=2)


def test_outputs_that_are_all_nan_show_no_agreement(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.ReduceSum(g.Sqrt(x)), X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.ReduceSum(g.Log(x)), X)
    assert "all NaN on seeded inputs" in refused("compare", a, b)


def test_int8_ports_are_compared_as_reals(tmp_path, model):
    np.save(tmp_path / "x.npy", IMAGE)
    flags = "--quantize", "int8", "--io", "int8", "--calibration", tmp_path / "x.npy"
    small = converted(model, "b.tflite", *flags)
    found = compare(model, small, "--inputs", tmp_path / "x.npy")
    assert found["agrees"] and found["max_error"] == 0.1
    x, y = found["inputs"][0]["b"], found["outputs"][0]["b"]
    levels = np.clip(np.round(IMAGE / x["scale"]) + x["zero_point"], -128, 127).astype(np.int8)
    got = (litert.load(small)({"a": levels})["y0"] - np.float32(y["zero_point"])) * y["scale"]
    (want,) = onnxruntime.InferenceSession(model).run(None, {"a": IMAGE})
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    assert found["outputs"][0]["error"] == pytest.approx(error, rel=0.1)
    assert compare(small, model, "--inputs", tmp_path / "x.npy")["agrees"]
    assert not compare(model, small, "--tolerance", 1e-4)["agrees"]


def test_channels_that_a_quantizer_has_rescaled_are_no_difference(tmp_path):
    gains = np.logspace(-1, 1, 12, dtype="float32")

    def layers(last):
        def build(g, x):
            x = g.Relu(g.Conv(x, FILTERS[0] * gains[:, None, None, None]))
            return g.Conv(g.Relu(g.Conv(x, FILTERS[1] / gains[:, None, None])), last)

        return build

    np.save(tmp_path / "x.npy", IMAGE)
    wrong = save(tmp_path / "wrong.onnx", layers(FILTERS[3]), IMAGE)
    small = converted(wrong, "b.tflite", "--quantize", "int8", "--calibration", tmp_path / "x.npy")
    right = save(tmp_path / "a.onnx", layers(FILTERS[2]), IMAGE)
    assert compare(right, small, "--inputs", tmp_path / "x.npy")["parting"]["a"]["name"] == "Conv2"


def test_the_floats_of_an_ncnn_port_may_be_levels(tmp_path, model):
    np.save(tmp_path / "x.npy", floats(4, *IMAGE.shape, low=-1))
    flags = "--quantize", "int8", "--io", "uint8", "--calibration", tmp_path / "x.npy"
    small = converted(model, "a.tflite", *flags)
    other = converted(small, "b.param")
    assert "the floats are levels" in lathe("compare", small, other)
    assert compare(other, small)["agrees"]


def test_ports_of_other_names_and_order_find_each_other(tmp_path):
    row = floats(6)
    a = save(tmp_path / "a.onnx", lambda g, x, r: [g.Sub(x, r), g.Mul(x, r), g.Neg(r)], X, row)
    names = {"a": "row", "b": "table", "y0": "p", "y1": "q", "y2": "r"}
    b = save(
        tmp_path / "b.onnx",
        lambda g, r, x: [g.Neg(r), g.Mul(x, r), g.Sub(x, r)],
        row,
        X,
        names=names,
    )
    found = compare(a, b)
    assert found["agrees"]
    assert pairs(found["inputs"]) == [("a", "table", "shape"), ("b", "row", "shape")]
    assert pairs(found["outputs"]) == [
        ("y0", "r", "values"),
        ("y1", "q", "values"),
        ("y2", "p", "shape"),
    ]


def test_inputs_that_look_alike_go_by_order_unless_they_are_paired(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x, y: g.Sub(x, y), X, X)
    b = save(tmp_path / "b.onnx", lambda g, y, x: g.Sub(x, y), X, X, names={"a": "y", "b": "x"})
    found = compare(a, b)
    assert not found["agrees"] and pairs(found["inputs"])[0] == ("a", "y", "order")
    assert compare(a, b, "--pair", "a=x")["agrees"]
    assert "no input or output of B 'z'" in refused("compare", a, b, "--pair", "a=z")


def test_outputs_that_are_swapped_under_their_names_differ(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: [g.Sin(x), g.Cos(x)], X)
    b = save(tmp_path / "b.onnx", lambda g, x: [g.Cos(x), g.Sin(x)], X)
    assert [output["agrees"] for output in compare(a, b)["outputs"]] == [False, False]


def test_an_output_without_a_partner_is_a_difference(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: [g.Sin(x), g.Cos(x)], X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.Sin(x), X)
    found = compare(a, b)
    assert not found["agrees"] and [port["name"] for port in found["only_in_a"]] == ["y1"]
    assert compare(a, b, "--output", "A/y0")["agrees"]


@pytest.mark.parametrize(
    ("shape", "agrees"), [((24,), True), ((2, 2, 6), True), ((6, 4), False), ((2, 3, 4), False)]
)
def test_axes_may_be_merged_but_not_cut_anew(tmp_path, shape, agrees):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Sin(x), X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.Reshape(g.Sin(x), np.int64(shape)), X)
    assert compare(a, b)["agrees"] == compare(b, a)["agrees"] == agrees
    c = save(
        tmp_path / "c.onnx", lambda g, x: g.Reshape(g.Sin(x), np.int64([4, 6])), floats(*shape)
    )
    assert attempt("compare", a, c).returncode == (0 if agrees else 1)


def test_an_op_more_and_an_output_of_zeros_are_told_in_words(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Relu(g.Neg(g.Abs(x))), X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.Cos(g.Relu(g.Neg(g.Abs(x)))), X)
    text = attempt("compare", a, b).stdout
    assert "A's is all zeros, and B's is not" in text
    assert "A  no tensor that the other lacks, after 'Relu0'" in text


def test_an_output_that_is_random_in_one_model_differs(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: [g.Sin(x), g.Cos(x)], X)
    b = save(
        tmp_path / "b.onnx", lambda g, x: [g.Sin(x), g.Add(g.Cos(x), g.RandomNormalLike(x))], X
    )
    assert [output["agrees"] for output in compare(a, b)["outputs"]] == [True, False]


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_error_of_float64_holds_at_any_size(tmp_path, size):
    a, b = (
        save(
            tmp_path / f"{k}.onnx", lambda g, x, k=k: g.Mul(x, np.float64(k * size)), np.float64(X)
        )
        for k in (2, 3)
    )
    assert compare(a, b, "--max-error", 0.1)["outputs"][0]["error"] == pytest.approx(0.5)


def test_classes_are_right_or_wrong_however_near_their_numbers_are(tmp_path):
    def classes(shifts):
        return lambda g, x: g.Add(g.ArgMax(x, axis=1, keepdims=0), np.int64(shifts))

    a = save(tmp_path / "a.onnx", classes([100, 300, 500, 700]), X)
    b = save(tmp_path / "b.onnx", classes([100, 300, 501, 700]), X)
    found = compare(a, b, "--max-error", 0.1)
    assert (found["agrees"], found["outputs"][0]["error"]) == (False, 0.25)
    lathe("convert", b, "-o", tmp_path / "b.param")
    assert compare(a, tmp_path / "b.param", "--max-error", 0.1)["outputs"][0]["error"] == 0.25


@pytest.mark.parametrize("is_sum", [False, True])
def test_counts_and_rounded_reals_are_as_wrong_as_they_are_far(tmp_path, is_sum):
    def amounts(offset):
        def model(g, x):
            if not is_sum:
                return g.Cast(g.Add(g.Abs(x), np.float32(offset)), to=onnx.TensorProto.INT64)
            flags = g.Cast(g.Greater(x, np.float32(2)), to=onnx.TensorProto.INT64)
            return g.Add(g.ReduceSum(flags, np.int64([1])), np.int64(offset))

        return model

    a, b = (save(tmp_path / f"{offset}.onnx", amounts(offset), X) for offset in (100, 101))
    found = compare(a, b, "--max-error", 0.1)
    assert found["agrees"] and found["outputs"][0]["error"] == pytest.approx(0.01)
    assert not compare(a, b)["agrees"]


def test_a_nan_is_traced_to_its_op(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Exp(g.Sqrt(g.Abs(g.Sin(x)))), X)
    b = save(tmp_path / "b.onnx", lambda g, x: g.Exp(g.Sqrt(g.Sin(x))), X)
    found = compare(a, b)
    assert found["outputs"][0] | {"error": None, "agrees": False} == found["outputs"][0]
    assert found["parting"]["b"] == {"kind": "Sqrt", "name": "Sqrt0", "after": "Sin0"}


def test_an_open_size_takes_the_other_models_and_the_seed_draws_other_values(tmp_path):
    a = save(tmp_path / "a.onnx", lambda g, x: g.Sin(x), X, shapes={"a": ["n", "m"]})
    b = save(tmp_path / "b.onnx", lambda g, x: g.Tanh(x), X)
    first, again, other = (compare(a, b, "--seed", seed)["outputs"][0] for seed in (0, 0, 1))
    assert first["a"]["shape"] == [4, 6] and first["error"] == again["error"] != other["error"]


def test_state_is_compared_over_two_calls(tmp_path):
    source, shapes = lathe_text.save(tmp_path), ("--input", "x=2x3", "--input", "h=2x3")
    kept = converted(source, "kept.tflite", "--state", "h=gap", *shapes)
    assert compare(source, kept, "--state", "A/h=gap", "--input", "A/h=2x3")["agrees"]
    zeros = "--constant", "A/h=0,0,0,0,0,0", "--input", "A/h=2x3", "--output", "y"
    assert not compare(source, kept, *zeros)["agrees"]
    assert "A  'h'  ?x3 float32" in refused("compare", source, kept)


def test_models_that_cannot_be_compared_are_refused(tmp_path, model):
    other = save(tmp_path / "b.onnx", lambda g, x: g.Sin(x), X)
    assert "no partner" in refused("compare", model, other)
    assert "in B, " in refused("compare", model, tmp_path / "absent.onnx")
    noise = save(tmp_path / "noise.onnx", lambda g, x: g.RandomNormalLike(x), X)
    assert "random" in refused("compare", noise, noise)
    np.save(tmp_path / "x.npy", floats(5))
    assert "fit neither" in refused("compare", other, other, "--inputs", tmp_path / "x.npy")
    assert "not below 0" in refused("compare", other, other, "--max-error=-1", status=2)
