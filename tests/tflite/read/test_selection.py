"""Shapes, cuts, and operators that lathe does not know."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import litert, targets
from harness.command import refused
from harness.compare import assert_outputs
from harness.lite_files import Graph, Model, check, const, fed, one_op, options, result
from harness.values import floats

X = floats(2, 3)


def chain(middle="EXP", **details):
    model = Model()
    main = model.main
    sine = main.op("SIN", fed(X, name="x"), to=result(shape=X.shape, name="sine"))
    inner = main.op(middle, sine, to=result(shape=X.shape, name="inner"), **details)
    main.returns(main.op("NEG", inner, to=result(shape=X.shape, name="y")))
    return model


def test_input_cuts_off_what_comes_before(tmp_path):
    run = targets.load(chain("Mystery").save(tmp_path), "run", tmp_path, "--input", "inner=2x3")
    assert_outputs(run({"inner": X}), {"y": -X})


def test_output_cuts_off_what_comes_after(tmp_path):
    run = targets.load(chain("Mystery").save(tmp_path), "run", tmp_path, "--output", "sine")
    assert_outputs(run({"x": X}), {"sine": np.sin(X)})


def test_state_edge_feeds_an_output_back(tmp_path):
    model = one_op("ADD", X, floats(2, 3, seed=1), options=options("Add"))
    model.main.root.outputs.append(model.main.op("NEG", 2))
    run = targets.load(model.save(tmp_path), "tflite", tmp_path, "--state", "t1=t2")
    for calls in (1, 2, 3):
        np.testing.assert_allclose(run({"t0": X})["t3"], -calls * X, 1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("--output", "iner"), "'inner'"), (("--input", "x=2x4"), "does not fit")],
)
def test_wrong_choice_is_explained(tmp_path, flags, message):
    assert message in refused(
        "convert", chain().save(tmp_path), *flags, "-o", tmp_path / "o.tflite"
    )


@pytest.mark.parametrize("size", [(1, 4, 4), (3, 5, 8)])
def test_open_sizes_stay_open(tmp_path, size):
    model = Model()
    main, steps = model.main, {"strideH": 2, "strideW": 2}
    image = main.add(fed(floats(1, 1, 1, 2), name="image", shapeSignature=[-1, -1, -1, 2]))
    filters = const(floats(3, 3, 3, 2))
    small = main.op("CONV_2D", image, filters, const(floats(3)), options=options("Conv2D", **steps))
    shape = main.op("SHAPE", image, to="int32", options=options("Shape", outType=2))
    back = options("TransposeConv", **steps)
    main.returns(main.op("TRANSPOSE_CONV", shape, const(floats(2, 3, 3, 3)), small, options=back))
    # LiteRT's kernel reads the rank that the file gives its result.
    main.root.tensors[-1].shape = [1, 1, 1, 2]
    check(model, tmp_path, feeds={"image": floats(*size, 2)})


def test_unknown_operators_are_listed_at_once(tmp_path):
    model = chain("Mystery")
    model.main.root.outputs.append(model.main.op("STABLEHLO_SORT", 0, to=result(name="sorted")))
    message = refused("convert", model.save(tmp_path), "-o", tmp_path / "out.tflite")
    for word in ("2 operations", "Mystery", "'inner'", "STABLEHLO_SORT", "--allow-custom-ops"):
        assert word in message


def test_unknown_operators_of_all_signatures_are_listed(tmp_path):
    model = Model()
    for graph, kind in ((model.main, "Mystery"), (Graph(model), "Riddle")):
        x = graph.add(fed(X))
        y = graph.op(kind, x)
        graph.returns(y)
        graph.sign(kind.lower(), {"x": x}, {"y": y})
    message = refused("convert", model.save(tmp_path), "-o", tmp_path / "out.tflite")
    assert "Mystery" in message and "Riddle" in message


def test_custom_operator_keeps_its_options(tmp_path):
    raw = b"\x00\xff raw\x00"
    file = chain("Mystery", options=raw).save(tmp_path)
    written, _ = targets.convert(file, "tflite", tmp_path, "--allow-custom-ops")
    root = schema.ModelT.InitFromPackedBuf(written.read_bytes(), 0)
    middle = root.subgraphs[0].operators[1]
    assert root.operatorCodes[middle.opcodeIndex].customCode == b"Mystery"
    assert bytes(middle.customOptions) == raw


@pytest.mark.parametrize(
    "kind", ["RandomUniform", "RANDOM_UNIFORM", "RandomStandardNormal", "RANDOM_STANDARD_NORMAL"]
)
def test_random_operators_have_their_distribution(tmp_path, kind):
    file = one_op(kind, [4000]).save(tmp_path)
    mean, deviation = (0.5, 12**-0.5) if "uniform" in kind.lower() else (0, 1)
    for target in ("run", "tflite"):
        values = targets.load(file, target, tmp_path)({})["t1"]
        np.testing.assert_allclose([values.mean(), values.std()], [mean, deviation], atol=0.1)
    assert all(
        name.startswith("RANDOM_") for name in litert.operators(tmp_path / "converted.tflite")
    )


def test_multinomial_draws_by_the_logits(tmp_path):
    logits = np.log(np.float32([[0.2, 0.8]]))
    file = one_op("MULTINOMIAL", logits, const(4000), to="int64").save(tmp_path)
    draws = targets.load(file, "run", tmp_path)({"t0": logits})["t2"]
    assert (draws.shape, draws.dtype) == ((1, 4000), np.int64)
    assert abs(draws.mean() - 0.8) < 0.05


def test_buffers_may_follow_the_flatbuffer(tmp_path):
    model = one_op("ADD", X, const(X), options=options("Add"))
    buffer = model.root.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 4099, X.nbytes
    (tmp_path / "m.tflite").write_bytes(model.pack().ljust(buffer.offset, b"\0") + X.tobytes())
    assert_outputs(targets.load(tmp_path / "m.tflite", "run", tmp_path)({"t0": X}), {"t2": 2 * X})
