"""Small GraphDefs that ask for too much, or that break TensorFlow's rules."""

import numpy as np
import pytest
from harness.command import within_bounds
from harness.tf_text import constant, node, placeholder, refusal, write

FLOAT = "type: DT_FLOAT"
X = placeholder("x", 4)


def unpacked(name, count):
    return node(name, "Unpack", "x", T=FLOAT, num=f"i: {count}")


def loop(name, start, inner=lambda value: ("", value)):
    """A frame whose condition and body both need what `inner` makes of its value."""
    nodes, value = inner(f"{name}/merge")
    return "".join(
        [
            node(f"{name}/enter", "Enter", start, T=FLOAT, frame_name=f's: "{name}"'),
            node(f"{name}/merge", "Merge", f"{name}/enter", f"{name}/next", T=FLOAT, N="i: 2"),
            nodes,
            node(f"{name}/test", "IsNan", value, T=FLOAT),
            node(f"{name}/cond", "LoopCond", f"{name}/test"),
            node(f"{name}/switch", "Switch", f"{name}/merge", f"{name}/cond", T=FLOAT),
            node(f"{name}/step", "Add", f"{name}/switch:1", value, T=FLOAT),
            node(f"{name}/next", "NextIteration", f"{name}/step", T=FLOAT),
            node(name, "Exit", f"{name}/switch", T=FLOAT),
        ]
    )


def nested_loops(depth, start):
    def inner(value):
        return (nested_loops(depth - 1, value), f"l{depth - 1}") if depth else ("", value)

    return loop(f"l{depth}", start, inner)


def summed(axes):
    return X + axes + node("y", "Sum", "x", "axes", T=FLOAT)


def split(*lengths):
    listed = " ".join(f"int64_val: {length}" for length in lengths)
    return (
        X
        + constant("lengths", "DT_INT64", listed, len(lengths))
        + constant("axis", "DT_INT32", "")
        + node("y", "SplitV", "x", "lengths", "axis", T=FLOAT, num_split=f"i: {len(lengths)}")
    )


CASES = {
    "results": (X + unpacked("y", 2**31), "more than 65536 results"),
    "results of all nodes": (
        X
        + "".join(unpacked(f"u{i}", 2**16) for i in range(80))
        + node("y", "Neg", "x", *(f"^u{i}" for i in range(80)), T=FLOAT),
        "more than 5000000 results",
    ),
    "port": (X + node("y", "Neg", "x:99999999999", T=FLOAT), "more than 65536 results"),
    "attributes": (
        X + node("y", "Neg", "x", **{f"a{i}": "i: 1" for i in range(1025)}),
        "more than 1024 attributes",
    ),
    "nested messages": ("node { " + "a { " * 50_000, "too deep"),
    "nested lists": ("node { a: " + "[" * 50_000, "too deep"),
    "filled constant": (
        constant("y", "DT_FLOAT", "float_val: 1 float_val: 2", 2**20, 2**20),
        "lists only 2 elements",
    ),
    "splat axes": (
        summed(constant("axes", "DT_INT32", "", 2**20, 2**20)),
        "at most 64 elements",
    ),
    "wide attribute": (
        X + node("y", "Pack", "x", T=FLOAT, N="i: 1", axis=f"i: {-(2**63)}"),
        "'axis' does not fit in 32 bits",
    ),
    "two open lengths": (split(-1, -1), "only one may be negative"),
    "lengths past the end": (split(5, -1), "longer than the axis"),
    "escape in an attribute": (
        X + node("y", "Einsum", "x", T=FLOAT, N="i: 1", equation=r's: "\033[2J"'),
        r"'\x1b[2J' is malformed",
    ),
    "copies of loops": (
        placeholder("x") + nested_loops(40, "x") + node("y", "Neg", "l40", T=FLOAT),
        "more than 64 times as large",
    ),
    "depth of loops": (
        placeholder("x") + nested_loops(130, "x") + node("y", "Neg", "l130", T=FLOAT),
        "nested too deeply",
    ),
    "exit from a deeper frame": (
        placeholder("x")
        + loop("l", "x")
        + node("deep", "Enter", "l/merge", T=FLOAT, frame_name='s: "deep"')
        + node("out", "Exit", "l/switch", "^deep", T=FLOAT)
        + node("y", "Exit", "l/switch", "^out", T=FLOAT),
        "does not nest",
    ),
    "forged places of functions": (
        X + "library { left_offset: [0, 0] left_size: [9, 9] }" + node("y", "Neg", "x", T=FLOAT),
        "are damaged",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_hostile_graph_is_refused(tmp_path, case):
    text, words = CASES[case]
    assert words in refusal(write(tmp_path, text), "--output", "y")


def test_only_the_used_results_are_lowered(tmp_path):
    x = np.arange(2**16, dtype=np.float32)
    np.savez(tmp_path / "in.npz", x=x)
    text = placeholder("x", x.size) + unpacked("u", x.size) + node("y", "Neg", "u:65535", T=FLOAT)
    files = "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    assert within_bounds("run", write(tmp_path, text), *files, seconds=10).returncode == 0
    assert np.load(tmp_path / "out.npz")["y"] == -65535
