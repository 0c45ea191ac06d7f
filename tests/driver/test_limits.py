"""Past a limit of docs/reference/limits.md, a model is refused or left unfolded, at little cost."""

import numpy as np
import pytest
from harness import lathe_text
from harness.command import lathe, within_bounds
from harness.lathe_text import Text, tensor

BIG = 2**31 - 1


def function(body, argument="tensor<f32>", result="tensor<f32>"):
    return f"func.func @main(%x: {argument}) -> {result} {{\n{body}\nreturn %y : {result}\n}}\n"


def doubling_calls(levels):
    """Each function calls the next twice."""
    call = "call @f{0}({1}) : (tensor<f32>) -> tensor<f32>"
    bodies = [f"%a = {call.format(i, '%x')}\n%y = {call.format(i, '%a')}" for i in range(levels)]
    bodies.append("%y = stablehlo.sine %x : tensor<f32>")
    names = ["@main", *(f"private @f{i}" for i in range(levels))]
    return "".join(function(b).replace("@main", n) for b, n in zip(bodies, names, strict=True))


def sine(*shape):
    return function(f"%y = stablehlo.sine %x : {tensor(*shape)}", tensor(*shape), tensor(*shape))


def window(rank, **changes):
    plain = {"strides": 1, "dilations": 1, "low": 0, "high": 0}
    return {name: [value] * rank for name, value in plain.items()} | changes


def long_window(t):
    x = t.input(1, 1, 9000, 1, of="i32")
    return t.op("pool prod", [x], tensor(1, 1, 1, 1, of="i32"), extent=[1, 9000], **window(2))


def many_groups(t):
    x, w = t.input(1, 1, 1, 18000, of="i32"), t.input(9000, 1, 1, 2, of="i32")
    return t.op("conv", [x, w], tensor(1, 1, 1, 9000, of="i32"), groups=9000, **window(2))


def prime_transform(t):
    return t.op("fft rfft", [t.input(BIG)], tensor(2**30, of="complex<f32>"), length=BIG)


def nested_branches(t, depth=300):
    flag, x = t.input(of="i1"), t.input()
    for _ in range(depth):
        t.lines.append(f"lathe.if {flag.name} : ({flag.type}) -> () {{")
    t.lines += ["lathe.yield } else { lathe.yield }"] * depth
    return x


def nested_conditions(t, depth=40):
    """Each loop stands in the condition of the next, and the innermost assigns."""
    flag, x = t.input(of="i1"), t.input()
    t.before = "lathe.variable @v : tensor<f32> = dense<0.0> : tensor<f32>"
    t.lines += ["lathe.while() : () -> () {"] * depth
    t.lines.append(f"lathe.assign @v = {x.name} : {x.type}")
    t.lines += [f"lathe.yield {flag.name} : {flag.type} }} do {{ lathe.yield }}"] * depth
    return t.value("lathe.read @v : tensor<f32>", "tensor<f32>")


def relay(t, count=300):
    """The first value doubles in each iteration, and each other takes the one before it."""
    x, open_ = t.input(1), tensor("?")
    given, types = ", ".join([x.type] * count), ", ".join([open_] * count)
    flag, names = t.input(of="i1"), [f"%a{i}" for i in range(count)]
    start = "^bb0(" + ", ".join(f"{name}: {open_}" for name in names) + "):"
    t.lines += [
        f"%r:{count} = lathe.while({', '.join([x.name] * count)}) : ({given}) -> ({types}) {{",
        f"{start} lathe.yield {flag.name} : {flag.type} }} do {{ {start}",
    ]
    longer = t.op("concat", [lathe_text.Value(names[0], open_)] * 2, open_, axis=0)
    t.lines.append(f"lathe.yield {', '.join([longer.name, *names[:-1]])} : {types} }}")
    return lathe_text.Value("%r#0", open_)


REFUSED = {
    "rank 33": sine(*[1] * 33),
    "size 2147483648": sine(2**31),
    "1099511627776 elements": sine(BIG, BIG),
    "itself": function("%y = call @main(%x) : (tensor<f32>) -> tensor<f32>"),
    "operations": doubling_calls(40),
    "9000 places in a window": Text.of(long_window),
    "9000 groups": Text.of(many_groups),
    "table of more than": Text.of(prime_transform),
    "256 deep": Text.of(nested_branches),
    "512 deep": Text.of(lambda t: nested_branches(t, 100_000)),
    "still change": Text.of(relay),
}


@pytest.mark.parametrize("words", REFUSED)
def test_model_past_a_limit_is_refused(tmp_path, words):
    model = lathe_text.save(tmp_path, REFUSED[words])
    done = within_bounds("convert", model, "-o", tmp_path / "m.tflite", gibibytes=1)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_conditions_that_assign_are_copied_only_so_often(tmp_path):
    model = lathe_text.save(tmp_path, Text.of(nested_conditions))
    done = within_bounds("convert", model, "--to", "stablehlo", "-o", tmp_path / "out.mlir")
    assert "operations to copy" in done.stderr


def reduction(t):
    return t.op("reduce sum", [t.ones(2**20, 2**20)], tensor(), axes=[0, 1])


def product(t):
    return t.op("matmul", [t.ones(16, 2**24), t.ones(2**24, 16)], tensor(16, 16))


def sorting(t):
    first = f"lathe.top_k {t.ones(2**23).name}, {t.ints(1).name}"
    t.lines.append(
        f"%k:2 = {first} : ({tensor(2**23)}, tensor<1xi32>) -> (tensor<1xf32>, tensor<1xi32>)"
    )
    return lathe_text.Value("%k#0", tensor(1))


def pooling(t):
    wide = window(1, low=[2**30], high=[0])
    return t.op("pool max", [t.ones(1, 1, 1)], tensor(1, 1, 1), extent=[2**30 + 1], **wide)


def convolution(t):
    sparse = window(1, strides=[BIG], high=[BIG - 1])
    return t.op("conv", [t.ones(1, 1, 8), t.ones(1, 1, 8)], tensor(1, 1, 1), groups=1, **sparse)


def transposed_convolution(t):
    cut = window(1, strides=[BIG], high=[BIG])
    operands = [t.ones(1, 2, 8), t.ones(1, 1, 8)]
    return t.op("conv_transpose", operands, tensor(1, 1, 1), groups=1, **cut)


def resizing(t):
    operands = [t.ones(1, 2**20, 1, 1), t.ints(1, 2**10)]
    return t.op("resize nearest asymmetric", operands, tensor(1, 1, 2**10, 1))


def search(t):
    return t.op("nonzero", [t.ones(2**30, of="i1")], tensor("?", 1, of="i64"))


def doubling(t):
    x = t.op("iota", [t.ints(2**14)], tensor(2**14, of="i32"))
    for bits in range(15, 31):
        mirrored = t.op("reverse", [x], x.type, axes=[0])
        x = t.op("concat", [x, mirrored], tensor(2**bits, of="i32"), axis=0)
    return x


UNFOLDED = {
    "reduce": reduction,
    "matmul": product,
    "top_k": sorting,
    "pool": pooling,
    "conv ": convolution,
    "conv_transpose": transposed_convolution,
    "resize": resizing,
    "nonzero": search,
    "concat": doubling,
}


def folded(folder, build):
    model, out = lathe_text.save(folder, Text.of(build)), folder / "out.mlir"
    done = within_bounds("convert", model, "--to", "mlir", "-o", out, gibibytes=1, seconds=20)
    assert done.returncode == 0, done.stderr
    return out.read_text()


@pytest.mark.parametrize("kind", UNFOLDED)
def test_op_that_would_take_long_to_fold_stays(tmp_path, kind):
    text = folded(tmp_path, UNFOLDED[kind])
    assert f"lathe.{kind}" in text or (kind == "matmul" and "lathe.dense" in text)


def test_all_folds_of_a_model_share_a_budget(tmp_path):
    def build(t):
        row = t.op("iota", [t.ints(4000)], tensor(4000, of="i32"))
        column = t.op("reshape", [row, t.ints(4000, 1)], tensor(4000, 1, of="i32"))
        table = t.op('binary "add"', [row, column], tensor(4000, 4000, of="i32"))
        part = tensor(1, 2, of="i32")
        parts = [
            t.op("slice", [table, t.ints(i, i), t.ints(1, 2)], part, strides=[1, 1])
            for i in range(30)
        ]
        return t.op("concat", parts, tensor(30, 2, of="i32"), axis=0)

    assert 0 < folded(tmp_path, build).count("lathe.slice") < 30


def counting_loop(t, x, trips, body):
    """Gives `x` after `trips` times `body`."""
    zero, one, end = (t.ones(of="i32", value=value) for value in (0, 1, trips))
    name, types = t.name(), f"{zero.type}, {x.type}"
    i, now = lathe_text.Value(t.name(), zero.type), lathe_text.Value(t.name(), x.type)
    start = f"^bb0({i.name}: {i.type}, {now.name}: {now.type}):"
    t.lines += [f"{name}:2 = lathe.while({zero.name}, {x.name}) : ({types}) -> ({types}) {{", start]
    flag = t.op('binary "less"', [i, end], tensor(of="i1"))
    t.lines += [f"lathe.yield {flag.name} : {flag.type}", "} do {", start]
    following, y = t.op('binary "add"', [i, one], i.type), body(now)
    t.lines += [f"lathe.yield {following.name}, {y.name} : {types}", "}"]
    return lathe_text.Value(f"{name}#1", x.type)


def test_loop_over_constants_is_run_only_so_long(tmp_path):
    def build(t):
        return counting_loop(t, t.ones(), BIG, lambda x: t.op('unary "cos"', [x], x.type))

    assert "lathe.while" in folded(tmp_path, build)


def test_nested_loops_are_not_unrolled_into_their_product(tmp_path):
    def nest(t, x, depth):
        if depth == 0:
            return t.op('unary "cos"', [x], x.type)
        return counting_loop(t, x, 2, lambda inner: nest(t, inner, depth - 1))

    text = folded(tmp_path, lambda t: nest(t, t.input(), 40))
    assert "lathe.while" in text and text.count("cos") < 1000


def test_slice_of_a_long_chain_of_joins_needs_no_deep_stack(tmp_path):
    def build(t):
        first = x = t.input(1)
        last = t.input(1)
        for size in range(2, 10_000):
            x = t.op("concat", [x, last], tensor(size), axis=0)
        return t.op("slice", [x, t.ints(0), t.ints(1)], first.type, strides=[1])

    text = folded(tmp_path, build)
    assert "lathe.concat" not in text and "return %arg0" in text


def test_splat_in_text_is_never_spelled_out(tmp_path):
    def build(t):
        huge = t.ones(2**20, 2**20, value=3)
        return t.op("slice", [huge, t.ints(5, 5), t.ints(1, 2)], tensor(1, 2), strides=[1, 1])

    folded(tmp_path, build)
    np.savez(tmp_path / "in.npz")
    lathe("run", tmp_path / "out.mlir", "--inputs", tmp_path / "in.npz", "-o", tmp_path / "y.npz")
    assert np.load(tmp_path / "y.npz")["y"].tolist() == [[3, 3]]


def test_large_state_of_zeros_is_never_spelled_out(tmp_path):
    def build(t):
        cache = t.input(64, 4096, 1024)
        return t.op('binary "add"', [cache, t.input()], cache.type)

    model, out = lathe_text.save(tmp_path, Text.of(build)), tmp_path / "m.tflite"
    done = within_bounds("convert", model, "--state", "arg0=y", "-o", out, gibibytes=1)
    assert done.returncode == 0 and out.stat().st_size < 10_000, done.stderr
    assert "64x4096x1024 float32" in within_bounds("inspect", out, gibibytes=1).stdout
