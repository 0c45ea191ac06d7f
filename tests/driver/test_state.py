"""--state, which feeds an output back to an input."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import lathe_text, litert, targets
from harness.command import attempt, lathe, refused

SPECS = {name: tf.TensorSpec([2], name=name) for name in ("x", "k")}
X = np.float32([1, 2])


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    functions = {
        "start": (lambda x: {"y": x, "k_first": x * 100}, "x"),
        "prefill": (lambda x, k: {"y": x, "k_out": k + 10 * x}, "xk"),
        "decode": (lambda x, k: {"y": k + x, "k_out": k + x}, "xk"),
        "peek": (lambda k: {"y": k * 1, "short": k[:1]}, "k"),
    }
    signatures = {
        key: tf.function(function).get_concrete_function(*map(SPECS.get, names))
        for key, (function, names) in functions.items()
    }
    folder = tmp_path_factory.mktemp("decoder")
    tf.saved_model.save(tf.Module(), folder, signatures)
    return folder, *(f"--signature={key}" for key in functions)


def test_all_signatures_share_the_state(tmp_path, decoder):
    flags = *decoder[1:], "--state=k=k_out", "--state=k=k_first", "--verify"
    file, _ = targets.convert(decoder[0], "tflite", tmp_path, *flags)
    runner = litert.interpreter(file).get_signature_runner
    assert list(runner("prefill")(x=X)) == ["y"]
    np.testing.assert_array_equal(runner("decode")(x=X)["y"], 11 * X)
    np.testing.assert_array_equal(runner("peek")()["y"], 11 * X)
    runner("start")(x=X)
    np.testing.assert_array_equal(runner("decode")(x=X)["y"], 101 * X)


@pytest.mark.parametrize(
    ("outputs", "message"), [(["short"], "in 'peek'"), (["k_out", "y"], "two next values")]
)
def test_state_that_is_unclear_is_refused(tmp_path, decoder, outputs, message):
    flags = (f"--state=k={output}" for output in outputs)
    assert message in refused("convert", *decoder, *flags, "-o", tmp_path / "m.tflite")


def test_inspect_refuses_state_as_convert_does(tmp_path):
    kind = "tensor<2xi8>"
    body = f"%y = stablehlo.reverse %k, dims = [0] : {kind}\nreturn %y : {kind}"
    model = lathe_text.save(tmp_path, f"func.func @main(%k: {kind}) -> {kind} {{\n{body}\n}}")
    words = model, "--state", "arg0=result0"
    [signature] = json.loads(lathe("inspect", *words, "--json"))["signatures"]
    for target, refusal in signature["refusals"].items():
        done = attempt("convert", *words, "--to", target, "-o", tmp_path / "out")
        assert done.stderr == (f"error: {refusal}\n" if refusal else "")
