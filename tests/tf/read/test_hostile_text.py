"""Small modules of tf MLIR that ask for too much, or that MLIR's verifier lets through."""

import numpy as np
import pytest
from harness.command import lathe
from harness.tf_text import F32, function, refusal, write

BOOL, I32, VARIANT = "tensor<i1>", "tensor<i32>", "tensor<!tf_type.variant>"
CONTROL = "!tf_executor.control"
UNARY = f"({F32}) -> {F32}"
NEGATED = f'%y = "tf.Neg"(%x) : {UNARY}'


def chain(length, body):
    """Functions of which each has `body(next)`, where that names the next one."""
    names = ["main", *(f"f{i}" for i in range(length))]
    callers = (function(name, body(f"@f{i}")) for i, name in enumerate(names[:-1]))
    return "".join(callers) + function(names[-1], NEGATED)


def call_twice(callee):
    return f"%a = func.call {callee}(%x) : {UNARY}\n%y = func.call {callee}(%a) : {UNARY}"


def branch(first, second):
    return f"""%c = "tf.IsNan"(%x) : ({F32}) -> {BOOL}
      %y = "tf.If"(%c, %x) {{then_branch = {first}, else_branch = {second}}}
        : ({BOOL}, {F32}) -> {F32}"""


def counting_down(start):
    """A function that calls itself twice with one less, until it gets zero."""
    unary = f"({I32}) -> {I32}"
    again = f"""%one = "tf.Const"() {{value = dense<1> : {I32}}} : () -> {I32}
      %less = "tf.Sub"(%x, %one) : ({I32}, {I32}) -> {I32}
      %a = func.call @count(%less) : {unary}
      %y = func.call @count(%less) : {unary}"""
    count = f"""%y = "tf.If"(%x, %x) {{then_branch = @again, else_branch = @stop}}
      : ({I32}, {I32}) -> {I32}"""
    main = f"""%n = "tf.Const"() {{value = dense<{start}> : {I32}}} : () -> {I32}
      %y = func.call @count(%n) : {unary}"""
    stop = f'%y = "tf.Neg"(%x) : {unary}'
    bodies = {"main": main, "count": count, "again": again, "stop": stop}
    return "".join(function(name, body, f"%x: {I32}", I32) for name, body in bodies.items())


def loops_around(depth, innermost):
    def loop(callee):
        return f'%y = "tf.While"(%x) {{cond = @test, body = {callee}}} : {UNARY}'

    test = function("test", f'%y = "tf.IsNan"(%x) : ({F32}) -> {BOOL}', result=BOOL)
    return chain(depth, loop).replace(NEGATED, innermost) + test


def optionals(depth):
    lines = [f'%o0 = "tf.OptionalNone"() : () -> {VARIANT}']
    lines += [
        f'%o{i + 1} = "tf.OptionalFromValue"(%o{i}) : ({VARIANT}) -> {VARIANT}'
        for i in range(depth)
    ]
    return function("main", "\n".join([*lines, NEGATED]))


CASES = {
    "doubling calls": (chain(60, call_twice), "more than 5000000 operations"),
    "doubling branches": (chain(60, lambda f: branch(f, f)), "more than 5000000 operations"),
    "doubling recursion": (counting_down(60), "more than 2000 times its size"),
    "endless branches": (function("main", branch("@main", "@main")), "more than 128 deep"),
    "deep loops": (loops_around(130, NEGATED), "more than 128 deep"),
    "an unknown op in deep loops": (loops_around(20, f'%y = "tf.Odd"(%x) : {UNARY}'), "Odd"),
    "deep optionals": (optionals(200), "optionals nest more than 128 deep"),
    "no return": (
        f'func.func @main(%x: {F32}) {{ "tf.Odd"(%x, %x) : ({F32}, {F32}) -> () }}',
        "ends in a return",
    ),
    "another type than declared": (
        function("main", f'%y = "tf.PartitionedCall"(%x) {{f = @f}} : ({F32}) -> {I32}', result=I32)
        + function("f", NEGATED),
        "declares it as int32",
    ),
    "a control edge as a value": (
        function(
            "main",
            f"""%y = tf_executor.graph {{
              %c = tf_executor.island wraps "tf.NoOp"() : () -> ()
              %v, %d = tf_executor.island wraps "tf.Odd"(%c) : ({CONTROL}) -> {F32}
              tf_executor.fetch %v : {F32} }}""",
        ),
        "takes a control edge as a value",
    ),
    "a graph of its own result": (
        function("main", NEGATED) + f"%g = tf_executor.graph {{ tf_executor.fetch %g : {F32} }}",
        "uses its own result",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_hostile_text_is_refused(tmp_path, case):
    text, words = CASES[case]
    assert words in refusal(write(tmp_path, text))


def test_doubling_calls_are_refused_before_a_search_for_an_inner_tensor(tmp_path):
    model = write(tmp_path, chain(60, call_twice))
    assert "more than 5000000 operations" in refusal(model, "--output", "inner")


@pytest.mark.parametrize(
    ("text", "inputs", "want"),
    [
        (counting_down(5), [np.int32(1)], 0),
        (chain(1000, lambda f: f"%y = func.call {f}(%x) : {UNARY}"), [np.float32(2)], -2),
        (
            function(
                "main",
                f'%y = "tf.Case"(%i, %x) {{branches = [@f]}} : ({I32}, {F32}) -> {F32}',
                f"%i: {I32}, %x: {F32}",
            )
            + function("f", NEGATED),
            [np.int32(7), np.float32(2)],
            -2,
        ),
    ],
    ids=["recursion", "a long chain of calls", "a case of one branch"],
)
def test_unusual_control_flow_runs(tmp_path, text, inputs, want):
    np.savez(tmp_path / "in.npz", **{f"arg{i}": value for i, value in enumerate(inputs)})
    lathe("run", write(tmp_path, text), "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz")
    assert np.load(tmp_path / "out.npz")["result0"] == want
