"""Text on which MLIR's parser would crash, hang or read out of bounds never reaches it."""

import pytest
from harness.command import lathe, within_bounds


def with_attribute(attribute, before="", after=""):
    return f"{before}\nfunc.func @main() attributes {{a = {attribute}}} {{ return }}\n{after}"


def with_op(op):
    return f"func.func @main(%x: tensor<f32>) {{\n{op}\nreturn }}"


def aliases(count, parts, name="!t{}"):
    """Each is a tuple of `parts` of the one before, and `!last` is the last."""
    names = [name.format(n) for n in range(count)] + ["!last"]
    lines = [f"{names[n + 1]} = tuple<{', '.join([names[n]] * parts)}>" for n in range(count)]
    return "\n".join([f"{names[0]} = tensor<f32>", *lines])


RESOURCE = '{-# dialect_resources: {builtin: {blob: "0x0000008000"}} #-}'
UNDEFINED = ", ".join(f"%v{n}#60000" for n in range(5000))

HOSTILE = {
    "brackets": (with_attribute("[" * 100_000), "nested more than 512"),
    "brackets between arrows": (with_attribute("() -> (" * 100_000), "nested more than 512"),
    "brackets after a carriage return": (with_attribute("//\r" + "[" * 100_000), "nested more"),
    "brackets in a seeming comment": (
        with_attribute("#stablehlo<a //>, b = " + "[" * 100_000),
        "a comment stands inside",
    ),
    "aliases that double": (with_attribute("!last", aliases(100, 2)), "too complex"),
    "aliases with dashes": (with_attribute("!last", aliases(100, 2, "!t-{}")), "too complex"),
    "a chain of aliases": (with_attribute("!last", aliases(5000, 1)), "too complex"),
    "a large alias used often": (
        with_attribute(f"[{', '.join(['!last'] * 1000)}]", aliases(16, 2)),
        "too complex",
    ),
    "pairs of reals": (with_attribute("dense<(1, 2)> : tensor<99999999xi32>"), "not complex"),
    "pairs behind an alias": (
        with_attribute("dense<(1, 2)> : !t", "!t = tensor<99999999xi32, complex<f32>>"),
        "not complex",
    ),
    "complex flags": (with_attribute("dense<(1, 0)> : tensor<9xcomplex<i1>>"), "must hold floats"),
    "an array of indices": (with_attribute("array<index: 1>"), "an array must name"),
    "no bits": (with_attribute("dense<0> : tensor<4xi0>"), "1 to 64 bits"),
    "many bits": (with_attribute("1 : ui16000000"), "1 to 64 bits"),
    "a long integer": (with_attribute("9" * 100_000), "too long"),
    "many sizes": (with_attribute(f"tensor<{'1x' * 1_000_000}f32>"), "too long"),
    "an affine map": (with_attribute(f"affine_map<(i) -> ({'-' * 1_000_000}i)>"), "'affine_map'"),
    "a sparse constant": (with_attribute("sparse<[[9]], [1]> : tensor<1xi8>"), "'sparse'"),
    "an alignment": (
        with_attribute("dense_resource<blob> : tensor<i8>", "", RESOURCE),
        "alignment",
    ),
    "a far result": (with_op("stablehlo.return %x#4000000000 : i1"), "at most 65536 results"),
    "far results": (with_op(f'"stablehlo.a"({UNDEFINED}) : () -> ()'), "cannot exist"),
    "results that wrap": (
        with_op('%a:18446744073709551615, %b:2 = "stablehlo.a"() : () -> i1'),
        "at most 65536 results",
    ),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_hostile_text_is_refused(tmp_path, case):
    text, words = HOSTILE[case]
    (tmp_path / "model.mlir").write_text(text)
    done = within_bounds("convert", tmp_path / "model.mlir", "-o", tmp_path / "out.mlir", seconds=5)
    assert done.returncode == 1
    assert words in done.stderr


def test_what_only_looks_hostile_is_read(tmp_path):
    frames = "\n".join(f"#f{n + 1} = loc(callsite(#f0 at #f{n}))" for n in range(500))
    (tmp_path / "model.mlir").write_text(f"""
        #f0 = loc("vector<[[[ // i0"("a.py":1:1))
        {frames}
        !pair = complex<f32>
        // sparse<[[[
        func.func @main() -> tensor<2x!pair> attributes {{i0 = 1, sparse = [{"1" * 90}.5]}} {{
          %vector = stablehlo.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2x!pair> loc(#f500)
          return %vector#0 : tensor<2x!pair>
        }}""")
    assert "2 complex64" in lathe("inspect", tmp_path / "model.mlir")
