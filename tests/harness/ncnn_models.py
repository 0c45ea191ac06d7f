"""Checks a TensorFlow function on ncnn in float32 and with 16-bit blobs, and as it is read back."""

import numpy as np

from harness import ncnn, targets
from harness.compare import assert_close
from harness.tf_models import expected, name_inputs, save_graph, trace


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def assert_near(got, want, label=""):
    """Rounding to bfloat16's 8 bits spreads, so this bounds the error of the tensor as a whole."""
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite], label)
    error = np.linalg.norm(got[finite].astype("float64") - want[finite])
    assert error <= 0.1 * max(np.linalg.norm(want[finite].astype("float64")), 1e-3), label


def check(folder, function, *arrays, shapes=None, flags=(), tolerance=1e-3):
    """Gives the written file."""
    inputs = name_inputs(arrays)
    model, names = save_graph(trace(function, inputs, shapes), folder)
    file, report = targets.convert(model, "ncnn", folder, *names, *flags)
    fed = {port["name"]: inputs[port["name"]].astype(port["dtype"]) for port in report["inputs"]}
    wanted = {name: want.astype("float32") for name, want in expected(function, inputs).items()}
    for run in (ncnn.load(file, report), targets.load(file, "run", folder)):
        got = run(fed)
        for name, want in wanted.items():
            assert_close(got[name], want, tolerance, name)
    got = ncnn.load(file, report, **ncnn.PHONE)(fed)
    for name, want in wanted.items():
        assert_near(got[name], want, name)
    return file
