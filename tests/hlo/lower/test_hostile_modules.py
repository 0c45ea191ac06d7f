"""Modules past a limit, or with ops that fit no specification, are refused at once."""

import numpy as np
import pytest
from harness.command import lathe, within_bounds


def module(body, functions="", result="!s"):
    return f"""!s = tensor<f32>
        !v = tensor<4xf32>
        {functions}
        func.func @main(%x: !s, %v: !v) -> {result} {{
          {body}
          return %r : {result}
        }}"""


def doubling_calls(levels, first="f0"):
    """`first` makes 2 ** levels calls."""
    names = [first] + [f"f{n + 1}" for n in range(levels)]
    functions = [f"func.func private @{names[-1]}(%x: !s) -> !s {{ return %x : !s }}"]
    for name, inner in zip(names, names[1:], strict=False):
        functions.append(f"""func.func private @{name}(%x: !s) -> !s {{
            %0 = call @{inner}(%x) : (!s) -> !s
            %1 = call @{inner}(%0) : (!s) -> !s
            return %1 : !s }}""")
    return module(f"%r = call @{first}(%x) : (!s) -> !s", "\n".join(functions))


def nested(levels, wrap, innermost):
    """`wrap` gives the text of level n around that of the next."""
    for level in reversed(range(levels)):
        innermost = wrap(level, innermost)
    return innermost


def nested_branches(levels):
    def wrap(n, inner):
        return f"""%r{n} = "stablehlo.case"(%i) ({{ {inner}
            stablehlo.return %r{n + 1} : !s }}) : (tensor<i32>) -> !s"""

    inner = nested(levels, wrap, f"%r{levels} = stablehlo.abs %x : !s")
    zero = "%i = stablehlo.constant dense<0> : tensor<i32>"
    return module(f"{zero}\n{inner}\n%r = stablehlo.abs %r0 : !s")


def nested_windows(levels):
    def wrap(n, inner):
        return f"""%w{n} = "stablehlo.reduce_window"(%v, %x) ({{
            ^bb0(%a{n}: !s, %b{n}: !s): {inner}
            stablehlo.return %r{n + 1} : !s
            }}) {{window_dimensions = array<i64: 4>}} : (!v, !s) -> tensor<1xf32>
            %r{n} = stablehlo.reshape %w{n} : (tensor<1xf32>) -> !s"""

    inner = nested(levels, wrap, f"%r{levels} = stablehlo.abs %x : !s")
    return module(f"{inner}\n%r = stablehlo.abs %r0 : !s")


def nested_loops_that_grow(levels):
    def wrap(n, inner):
        return f"""%r{n} = stablehlo.while(%g{n} = %start) : tensor<?xf32>
            cond {{ stablehlo.return %p : tensor<i1> }} do {{ {inner}
              %n{n} = stablehlo.concatenate %g{n}, %r{n + 1}, dim = 0
                : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
              stablehlo.return %n{n} : tensor<?xf32> }}"""

    inner = nested(levels, wrap, f"%r{levels} = stablehlo.abs %start : tensor<?xf32>")
    return module(
        f"""%p = stablehlo.compare LT, %x, %x : (!s, !s) -> tensor<i1>
        %start = stablehlo.convert %v : (!v) -> tensor<?xf32>
        {inner}
        %r = stablehlo.abs %r0 : tensor<?xf32>""",
        result="tensor<?xf32>",
    )


def taking(type_, before=""):
    return f"{before}\nfunc.func @main(%x: {type_}) {{ return }}"


def padding(amount):
    return f"""%r = "stablehlo.pad"(%v, %x) {{edge_padding_low = {amount}}} : (!v, !s) -> !s"""


TUPLES = "!t0 = tuple<>\n" + "".join(f"!t{n + 1} = tuple<!t{n}, !t{n}>\n" for n in range(17))
WRAPPED_CALL = """%r = stablehlo.custom_call @mhlo.composite(%x, %v)
    {mhlo.attributes = {decomposition = @main}} : (!s, !v) -> !s"""
NEGATIVE_AXIS = """%i = stablehlo.iota dim = -1 : tensor<4xi32>
    %z = stablehlo.constant dense<0> : tensor<i32>
    %r, %k = "stablehlo.reduce"(%v, %i, %x, %z) ({
    ^bb0(%a: !s, %b: tensor<i32>, %c: !s, %d: tensor<i32>):
      stablehlo.return %a, %b : !s, tensor<i32>
    }) {dimensions = array<i64: -1>} : (!v, tensor<4xi32>, !s, tensor<i32>) -> (!s, tensor<i32>)"""
LONG_SHAPE = """%n = stablehlo.constant dense<1> : tensor<2000000000xi64>
    %r = stablehlo.dynamic_reshape %x, %n : (!s, tensor<2000000000xi64>) -> !s"""

HOSTILE = {
    "rank": (taking(f"tensor<{'1x' * 33}f32>"), "rank 33 is over the limit"),
    "size": (taking("tensor<2147483648xf32>"), "size 2147483648 does not fit in 32 bits"),
    "elements": (taking("tensor<2000000x?x2000000xf32>"), "over the limit of 1099511627776"),
    "large tuple": (taking("!t17", TUPLES), "more than 100000 parts"),
    "deep tuple": (taking("tuple<" * 200 + ">" * 200), "more than 128 deep"),
    "regions": (nested_branches(130), "nested more than 128 deep"),
    "calls": (doubling_calls(60), "more than 5000000 operations"),
    "marked calls": (doubling_calls(200, "tfl_wrapped_jax_random_normal"), "more than 128 deep"),
    "reductions": (nested_windows(20), "more than 3 deep"),
    "splat list": (module(padding("dense<1> : tensor<1000000xi64>")), "too long"),
    "long list": (module(padding(str([1] * 33))), "more than 32 axes"),
    "wide number": (module(padding("array<i64: 9223372036854775807>")), "over 32 bits"),
    "long shape": (module(LONG_SHAPE), "must be a short list"),
    "negative axis": (module(NEGATIVE_AXIS), "the reduced axes must be"),
    "wrapped call": (module(WRAPPED_CALL), "custom call is unknown"),
    "wrapped op without operands": (
        module("%r = stablehlo.custom_call @mhlo.bitcast_convert() : () -> !s"),
        "custom call is unknown",
    ),
    "no tuple": (module("%r = stablehlo.get_tuple_element %x[0] : (!s) -> !s"), "no element 0"),
    "inner function": (module("func.func @f() { return }\n%r = stablehlo.abs %x : !s"), "no place"),
    "no body": ('"builtin.module"() : () -> ()', "must have one block"),
}


def convert(tmp_path, text, *flags):
    (tmp_path / "model.mlir").write_text(text)
    words = ["convert", tmp_path / "model.mlir", "-o", tmp_path / "out.tflite", *flags]
    return within_bounds(*words, seconds=5)


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_module_is_refused(tmp_path, case):
    text, words = HOSTILE[case]
    done = convert(tmp_path, text)
    assert done.returncode == 1
    assert words in done.stderr


def test_custom_call_cannot_pass_for_an_op_that_failed(tmp_path):
    body = """%r = stablehlo.custom_call @hlo.unsupported(%x) {backend_config = "a"} : (!s) -> !s
        %0 = "stablehlo.unknown"() : () -> !s"""
    assert "@hlo.unsupported" in convert(tmp_path, module(body), "--allow-custom-ops").stderr


def test_loops_within_loops_are_not_each_lowered_twice(tmp_path):
    (tmp_path / "model.mlir").write_text(nested_loops_that_grow(30))
    done = within_bounds("opt", tmp_path / "model.mlir", "--hlo-to-lathe", seconds=5)
    assert done.stdout.count("lathe.while") == 30


def run(tmp_path, text, **inputs):
    (tmp_path / "model.mlir").write_text(text)
    np.savez(tmp_path / "in.npz", **inputs)
    lathe("run", tmp_path / "model.mlir", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "y.npz")
    return np.load(tmp_path / "y.npz")["result0"].tolist()


@pytest.mark.parametrize(
    ("op", "type_", "given", "want"),
    [
        ("popcnt %0", "i4", [-1, -8, 3], [4, 1, 2]),
        ("count_leading_zeros %0", "i4", [-1, 0, 1], [0, 4, 3]),
        ("shift_right_logical %0, %one", "i4", [-1, -8, 6], [7, 4, 3]),
        ("shift_right_arithmetic %0, %one", "ui4", [15, 8, 6], [15, 12, 3]),
    ],
)
def test_bit_ops_see_only_the_bits_of_a_narrow_integer(tmp_path, op, type_, given, want):
    text = f"""!n = tensor<3x{type_}>
        func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {{
          %0 = stablehlo.convert %x : (tensor<3xi32>) -> !n
          %one = stablehlo.constant dense<1> : !n
          %1 = stablehlo.{op} : !n
          %2 = stablehlo.convert %1 : (!n) -> tensor<3xi32>
          return %2 : tensor<3xi32> }}"""
    assert run(tmp_path, text, arg0=np.int32(given)) == want


def test_body_that_uses_a_value_from_outside_is_not_taken_for_argmax(tmp_path):
    text = """!s = tensor<f32>
        !i = tensor<i32>
        func.func @main(%v: tensor<2xf32>) -> !i {
          %places = stablehlo.iota dim = 0 : tensor<2xi32>
          %least = stablehlo.constant dense<0xFF800000> : !s
          %zero = stablehlo.constant dense<0> : !i
          %cap = stablehlo.constant dense<5.0> : !s
          %r:2 = "stablehlo.reduce"(%v, %places, %least, %zero) ({
          ^bb0(%a: !s, %i: !i, %b: !s, %j: !i):
            %p = stablehlo.minimum %a, %cap : !s
            %q = stablehlo.minimum %b, %cap : !s
            %keep = stablehlo.compare GE, %p, %q : (!s, !s) -> tensor<i1>
            %value = stablehlo.select %keep, %p, %q : tensor<i1>, !s
            %place = stablehlo.select %keep, %i, %j : tensor<i1>, !i
            stablehlo.return %value, %place : !s, !i
          }) {dimensions = array<i64: 0>} : (tensor<2xf32>, tensor<2xi32>, !s, !i) -> (!s, !i)
          return %r#1 : !i }"""
    assert run(tmp_path, text, arg0=np.float32([6, 7])) == 0
