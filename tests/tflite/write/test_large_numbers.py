"""Sizes and attributes at and past what TFLite's fields and LiteRT's kernels hold."""

import numpy as np
import pytest
from harness import lathe_text, litert
from harness.command import refused, within_bounds
from harness.programs import Program, sample

ONE = "tensor<1xf32>"
HUGE = "tensor<65536x65536xf32>"


def function(argument, result, body):
    return (
        f"func.func @serving_default(%x: {argument}) -> {result} {{ {body} return %y : {result} }}"
    )


def custom(options):
    return function(
        ONE, ONE, f'%y = lathe.custom "Odd"(%x) {{options = {options}}} : ({ONE}) -> {ONE}'
    )


@pytest.mark.parametrize("stride", [2**30 + 1, 2**31 - 1])
def test_a_stride_may_be_longer_than_any_axis(tmp_path, stride):
    p = Program()
    x = p.input(sample("float32", 5, 3), unknown=[0, 1])
    p.output(p.op("slice", x, [1, 1], [-1, -1], strides=[stride, stride]))
    p.output(p.op("slice", x, [3, 0], [-1, 2], strides=[stride, 2]))
    p.check(tmp_path)


@pytest.mark.parametrize(
    "stride, dilation, padding", [(2**16 + 1, 1, 0), (1, 2**16 + 1, 0), (1, 20000, 40000)]
)
def test_windows_may_step_and_pad_by_more_than_16_bits(tmp_path, stride, dilation, padding):
    p, taps = Program(), 5 if padding else 2
    window = {"strides": [stride], "dilations": [dilation], "low": [padding], "high": [padding]}
    kernel = p.constant(sample("float32", 2, taps, 2))
    p.output(p.op("conv", p.input(sample("float32", 1, 70000, 2)), kernel, groups=1, **window))
    if dilation == 1:
        x = p.input(sample("float32", 1, 2, 2))
        p.output(p.op("conv_transpose", x, kernel, groups=1, **window))
    p.check(tmp_path)


@pytest.mark.parametrize("combiner", ["max", "mean"])
@pytest.mark.parametrize("length", [44100, 2**16 + 1])
def test_a_long_pooling_is_one_operator(tmp_path, combiner, length):
    p, window = Program(), {"strides": [length], "dilations": [1], "low": [0], "high": [0]}
    # Integers hold no NaN, whose guard would be another pool.
    x = p.cast(p.input(1 + sample("int32", 1, 2 * length, 2) % 5), "float32")
    p.output(p.op(f"pool {combiner}", x, extent=[length], **window))
    assert sum("POOL" in name for name in litert.operators(p.check(tmp_path))) == 1


REFUSALS = {
    "input": (
        function(
            HUGE,
            "tensor<f32>",
            f"%y = lathe.reduce sum %x {{axes = array<i64: 0, 1>}} : ({HUGE}) -> tensor<f32>",
        ),
        "the input 'arg0' is 65536x65536 float32, and LiteRT's tensors hold fewer than 2^31",
    ),
    "number for options": (custom("9 : i32"), "options of the custom op 'Odd'"),
    "wide option": (custom("{n = 1 : i128}"), "must have 1 to 64 bits"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_what_no_field_holds_is_refused(tmp_path, case):
    text, message = REFUSALS[case]
    model = lathe_text.save(tmp_path, text)
    assert message in refused("convert", model, "-o", tmp_path / "m.tflite")


def test_a_wide_convolution_stores_no_bias_of_zeros(tmp_path):
    p, file = Program(), tmp_path / "m.tflite"
    x, kernel = (p.input(np.broadcast_to(np.float32(0), (n, 1, 1, 1))) for n in (1, 2**28))
    window = {"strides": [1, 1], "dilations": [1, 1], "low": [0, 0], "high": [0, 0]}
    p.output(p.op("conv", x, kernel, groups=1, **window))
    assert within_bounds("convert", p.save(tmp_path), "-o", file).returncode == 0
    assert file.stat().st_size < 4096


def test_a_large_variable_of_one_value_is_filled_as_the_model_starts(tmp_path):
    state, file = "tensor<4097x4096xf32>", tmp_path / "m.tflite"
    body = f"""%old = lathe.read @cache : {state}
      %new = lathe.binary "add" %old, %x : ({state}, {ONE}) -> {state}
      lathe.assign @cache = %new : {state}
      %y = lathe.reduce min %new {{axes = array<i64: 0, 1>}} : ({state}) -> tensor<f32>"""
    text = f"lathe.variable @cache : {state} = dense<3.0> : {state}\n"
    model = lathe_text.save(tmp_path, text + function(ONE, "tensor<f32>", body))
    assert within_bounds("convert", model, "-o", file).returncode == 0
    assert file.stat().st_size < 4096
    run = litert.load(file)
    assert [run({"arg0": np.float32([1])})["result0"] for _ in range(2)] == [4, 5]
