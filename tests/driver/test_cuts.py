"""Every reader cuts at inner tensors, and lists the ops that it cannot read, in the same way.

Each model is y = -second(first(x)) over 3 floats, whose inner tensors are named a and b.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, lathe_text, targets
from harness.command import refused
from harness.compare import assert_outputs
from harness.lite_files import Model, fed, result
from harness.values import floats

X = floats(3)
TYPE = "tensor<3xf32>"


def mlir(folder, *ops):
    lines = [
        f'%{name} = {op.format(operand)} : ({TYPE}) -> {TYPE} loc("{name}")'
        for name, operand, op in zip("aby", ("%x", "%a", "%b"), ops, strict=True)
    ]
    entry = 'attributes {tf.entry_function = {inputs = "x", outputs = "y"}}'
    named = {
        "lathe": ('{lathe.name = "x"}', '{lathe.name = "y"}', ""),
        '"tf': ("", "", entry),
        '"stablehlo': ('loc("x")', "{jax.result_info = \"['y']\"}", ""),
    }
    x, y, attributes = named[ops[-1].split(".")[0]]
    start = f"func.func @main(%x: {TYPE} {x}) -> ({TYPE} {y}) {attributes} {{"
    return lathe_text.save(folder, "\n".join([start, *lines, f"return %y : {TYPE}", "}"]))


def tensorflow(folder, known):
    kinds = ("Sin", "Exp") if known else ("Odd", "Rare")
    return mlir(folder, *(f'"tf.{kind}"({{}})' for kind in (*kinds, "Neg")))


def stablehlo(folder, known):
    call = '"stablehlo.custom_call"({{}}) {{{{call_target_name = "{}"}}}}'
    ops = [f'"stablehlo.{kind}"({{}})' for kind in ("sine", "exponential", "negate")]
    return mlir(folder, *(ops[:2] if known else map(call.format, ("Odd", "Rare"))), ops[2])


def hub(folder, known):
    return mlir(folder, *(f'lathe.unary "{kind}" {{}}' for kind in ("sin", "exp", "neg")))


def tflite(folder, known):
    model, tensor = Model(), fed(X, name="x")
    kinds = ("SIN", "EXP") if known else ("Odd", "Rare")
    for name, kind in zip("aby", (*kinds, "NEG"), strict=True):
        tensor = model.main.op(kind, tensor, to=result(shape=X.shape, name=name))
    model.main.returns(tensor)
    return model.save(folder)


def ncnn_pair(folder, layers, weights=b""):
    lines = ["7767517", f"{len(layers) + 1} 0", "Input x 0 1 x 0=3", *layers]
    (folder / "m.param").write_text("\n".join(lines))
    (folder / "m.bin").write_bytes(weights)
    return folder / "m.param"


def ncnn(folder, known):
    first, second = ("UnaryOp", "UnaryOp") if known else ("Odd", "Rare")
    layers = [f"{first} a 1 1 x a 0=9", f"{second} b 1 1 a b 0=7", "UnaryOp y 1 1 b y 0=1"]
    return ncnn_pair(folder, layers)


FOREIGN = [tensorflow, stablehlo, tflite, ncnn]


def run(model, flags, **feeds):
    return targets.load(model, "run", model.parent, *flags.split())(feeds)


@pytest.mark.parametrize("save", [*FOREIGN, hub])
def test_inner_tensors_become_ports(tmp_path, save):
    model = save(tmp_path, known=True)
    assert_outputs(run(model, "--input a=3", a=X), {"y": -np.exp(X)})
    assert_outputs(run(model, "--output a", x=X), {"a": np.sin(X)})
    got = run(model, "--input a=3 --output b --output a", a=X)
    assert_outputs(got, {"b": np.exp(X), "a": X})
    assert "there is no output 'c'" in refused("inspect", model, "--output", "c")


@pytest.mark.parametrize("save", FOREIGN)
def test_unsupported_ops_are_listed_with_a_cut_that_works(tmp_path, save):
    model = save(tmp_path, known=False)
    message = refused("convert", model, "-o", tmp_path / "out.tflite")
    for words in ("2 operations have no conversion", "Odd", "Rare", "after 'b', pass --input b="):
        assert words in message
    assert_outputs(run(model, "--input b=3", b=X), {"y": -X})


@pytest.mark.parametrize("first", ["PReLU a 1 1 x a 0=3", "Odd a 1 1 x a"])
def test_ncnn_finds_the_weights_after_those_that_are_cut_off(tmp_path, first):
    skipped, slopes = floats(3, seed=1), floats(3, seed=2)
    layers = [first, "PReLU y 1 1 a y 0=3"]
    weights = (b"" if "Odd" in first else skipped.tobytes()) + slopes.tobytes()
    got = run(ncnn_pair(tmp_path, layers, weights), "--input a=3", a=-abs(X))
    assert_outputs(got, {"y": -abs(X) * slopes})


def test_ncnn_does_not_guess_the_weights_of_an_unknown_layer(tmp_path):
    model = ncnn_pair(tmp_path, ["Odd a 1 1 x a", "PReLU y 1 1 a y 0=3"], floats(6).tobytes())
    assert "size is unclear" in refused("inspect", model, "--input", "a=3")


@pytest.mark.parametrize("shapes", [(), (("b",),)])
def test_jax_tensors_go_by_their_scopes(tmp_path, shapes):
    def model(x):
        with jax.named_scope("body"):
            hidden = jnp.sin(x)
            hidden = jnp.sin(hidden)
        return {"y": jnp.exp(hidden)}

    file = jax_models.save(jax.jit(model), [X], tmp_path, *shapes)
    name = "jit(model)/body/sin"
    assert f"'{name}#2'" in refused("inspect", file, "--output", name)
    assert_outputs(run(file, f"--output {name}#1", x=X), {f"{name}#1": np.sin(X)})
    assert_outputs(run(file, f"--input {name}#2", **{f"{name}#2": X}), {"y": np.exp(X)})
