"""--verify runs the written file against the model as it was read."""

import numpy as np
import pytest
from harness import lathe_text
from harness.command import lathe, refused
from harness.lite_files import Model, const, one_op, options
from harness.values import floats

WRONG = ("--passes", "cse,test-break-subtraction,canonicalize")
SIZES, STATE = ("--input", "x=2x3", "--input", "h=2x3"), ("--state", "h=gap")
OUTPUTS = [("m.tflite",), ("m.mlir",), ("m.mlirbc",), ("m.hlo.pb",), ("m.txt", "--to", "mlir")]


def verifying(model, folder, name="m.tflite", *flags):
    return ("convert", model, "--verify", "-o", folder / name, *flags)


@pytest.mark.parametrize("state", [SIZES, SIZES + STATE], ids=["plain", "stateful"])
@pytest.mark.parametrize("output", OUTPUTS, ids=lambda output: output[0])
def test_right_conversion_matches(tmp_path, output, state):
    assert "matches y  error" in lathe(
        *verifying(lathe_text.save(tmp_path), tmp_path, *output), *state
    )


def test_weights_beside_the_output_are_read_back(tmp_path):
    model = one_op("MUL", floats(100), const(floats(100)), options=options("Mul")).save(tmp_path)
    assert "matches" in lathe(*verifying(model, tmp_path, *OUTPUTS[-1]))


def test_wrong_pass_and_first_tensor_are_named(tmp_path):
    model = lathe_text.save(tmp_path)
    message = refused(*verifying(model, tmp_path), *WRONG)
    assert "differs y" in message
    assert "the pass 'test-break-subtraction'" in message
    assert "the first tensor that differs is 'difference'" in message
    assert list(tmp_path.iterdir()) == [model]


def test_given_inputs_and_tolerance_are_used(tmp_path):
    # Near x - y = 0, the wrong pass changes exp(x - y) by only 2 percent.
    np.savez(tmp_path / "in.npz", x=np.zeros((1, 3), "float32"), h=np.full((1, 3), 0.01, "float32"))
    words = (*verifying(lathe_text.save(tmp_path), tmp_path), *WRONG, "--output", "y")
    words += ("--inputs", tmp_path / "in.npz")
    assert "differs y" in refused(*words)
    assert "matches y" in lathe(*words, "--tolerance", "0.02")


def test_only_random_outputs_are_skipped(tmp_path):
    model = Model()
    main = model.main
    main.returns(main.op("NEG", main.op("RANDOM_UNIFORM", [3])), main.op("SIN", floats(3)))
    summary = lathe(*verifying(model.save(tmp_path), tmp_path))
    assert "skipped t2" in summary
    assert "matches t4" in summary
