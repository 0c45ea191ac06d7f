"""The ways out that a refusal names, and what a summary says is lost."""

import numpy as np
import onnx
from harness import onnx_models
from harness.command import lathe, refused
from harness.samples import identity
from harness.values import floats


def saved(folder, function):
    onnx.save(onnx_models.build(function, floats(4, 6)), folder / "m.onnx")
    return folder / "m.onnx"


def test_the_outputs_that_need_no_missing_op_are_offered(tmp_path):
    model = saved(tmp_path, lambda g, x: [g.Sin(x), g.Neg(g.RandomNormalLike(x)), g.Cos(x)])
    words = "convert", model, "-o", tmp_path / "m.param"
    flags = refused(*words).split("note: to do without 'y1', pass ")[1].split()
    assert flags == ["--output", "y0", "--output", "y2"]
    lathe(*words, *flags, "--verify")
    assert "--output" not in refused(*words, "--output", "y1")


def test_a_device_does_not_take_a_height_for_a_batch(tmp_path):
    model = identity(tmp_path, x="?x?x3xf32")
    said = refused("convert", model, "-o", tmp_path / "m.tflite", "--device", "micro")
    assert "'x' is ?x?x3 float32" in said and "--input x=NxNx3" in said


def test_a_plan_that_is_made_anew_is_not_left_out(tmp_path):
    model = saved(tmp_path, lambda g, x: g.Mul(x, np.float32(2)))
    first, second = tmp_path / "a.tflite", tmp_path / "b.tflite"
    lathe("convert", model, "-o", first, "--device", "micro")
    for flags in [], ["--no-optimize"]:
        assert "left out" not in lathe("convert", first, "-o", second, "--device", "micro", *flags)
        assert b"OfflineMemoryAllocation" in second.read_bytes()
