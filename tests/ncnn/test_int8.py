"""int8 layers on the real ncnn, against the source framework."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import ncnn, targets
from harness.command import lathe, refused
from harness.quantized import INPUT, MODELS, Model, conv, normal, relative_error, weights


def between(activation, first=None, second=None, groups=1):
    """Two convolutions, of which the first can hand int8 to the second."""
    first = weights(3, 3, 8, 16) if first is None else first
    second = weights(1, 1, 16, 8) if second is None else second
    return lambda x: conv(activation(conv(x, first, groups=groups) + normal(16) / 4), second)


def branches(x):
    x = jax.nn.relu(conv(x, weights(3, 3, 8, 16), 2))
    return conv(x, weights(1, 1, 16, 5)) + conv(x, weights(3, 3, 16, 5))


def sequence(x):
    layout = ("NWC", "WIO", "NWC")
    return jax.lax.conv_general_dilated(x, weights(3, 8, 16), (2,), "SAME", None, None, layout)


def token_ids(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 50, shape, "int32")


IMAGE = (1, 9, 10, 8)
COLUMNS = np.logspace(0, -2, 24, dtype="float32")
# The function and its input, and the parameter that makes each of its layers int8.
CASES = {
    "relu": (between(jax.nn.relu), IMAGE, "8=101 8=1"),
    "sigmoid": (between(jax.nn.sigmoid), IMAGE, "8=101 8=1"),
    "leaky": (between(jax.nn.leaky_relu), IMAGE, "8=101 8=1"),
    "tanh": (between(jnp.tanh), IMAGE, "8=1 8=1"),
    "depthwise": (
        between(jax.nn.relu6, weights(3, 3, 1, 16), groups=16),
        (1, 9, 9, 16),
        "8=101 8=1",
    ),
    "multiplier": (between(jax.nn.relu, weights(3, 3, 1, 16), groups=8), IMAGE, "8=101 8=1"),
    "groups": (between(jax.nn.relu, weights(3, 3, 2, 16), groups=4), IMAGE, "8=101 8=1"),
    "groups_to_float": (between(jnp.tanh, weights(3, 3, 2, 16), groups=4), IMAGE, "8=1 8=1"),
    "groups_of_eight": (between(jnp.tanh, weights(3, 3, 4, 16), groups=2), IMAGE, "8=1"),
    "one_column": (lambda x: jnp.tanh(x @ weights(1, 24)) @ weights(24, 8), (1, 5, 1), "18=2"),
    "branches": (branches, IMAGE, "8=101 8=1 8=1"),
    "sequence": (sequence, (1, 20, 8), "8=1"),
    "one_row": (
        lambda x: conv(x, weights(1, 1, 8, 3)).reshape(1, -1) @ weights(270, 7),
        IMAGE,
        "8=1 8=1",
    ),
    "rows": (lambda x: (x @ (weights(33, 24) * COLUMNS) + COLUMNS) / COLUMNS, (1, 5, 33), "18=2"),
    "lookup": (lambda i: jnp.asarray(weights(50, 9))[i], (6,), "18=2"),
}


def convert(model, *flags):
    model.file, report = model.folder / "m.param", model.folder / "r.json"
    summary = model.quantize("int8", "--verify", "--report", report, *flags)
    return summary, json.loads(report.read_text())


@pytest.mark.parametrize("name", CASES)
def test_a_layer_is_int8_and_close_to_its_source(tmp_path, name):
    function, shape, marks = CASES[name]
    model = Model(tmp_path, function, shape, token_ids if name == "lookup" else normal)
    _, report = convert(model)
    assert re.findall(r" (8=(?:1|101)|18=2)\b", model.file.read_text()) == marks.split()
    read_back = targets.load(model.file, "run", tmp_path)({INPUT: model.x})["y0"]
    for packs in (True, False):
        got = ncnn.load(model.file, report, use_packing_layout=packs)({INPUT: model.x})["y0"]
        assert 0 < relative_error(got, model.want) < 0.04
        # A tie that the two round differently changes only the results next to it.
        assert np.isclose(got, read_back, rtol=1e-4, atol=1e-5).mean() > 0.8


@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_a_model_stays_close_to_float(tmp_path, name):
    model = Model(tmp_path, *MODELS[name])
    summary, report = convert(model)
    assert "with weights are int8" in summary
    assert relative_error(ncnn.load(model.file, report)({INPUT: model.x})["y0"], model.want) < 0.05


def test_a_model_whose_layers_are_all_in_a_loop_gets_a_warning(tmp_path):
    model = Model(tmp_path, *MODELS["recurrent"])
    summary, report = convert(model)
    assert "no layer is int8" in summary and "no layer is int8" in report["warnings"][0]


def test_the_weights_take_a_quarter_of_the_room(tmp_path):
    model = Model(tmp_path, lambda x: conv(x, weights(3, 3, 32, 32)), (1, 4, 4, 32))
    convert(model)
    lathe("convert", model.source, "-o", tmp_path / "float.param")
    assert (tmp_path / "m.bin").stat().st_size < 0.27 * (tmp_path / "float.bin").stat().st_size


def test_a_budget_keeps_the_layer_with_an_outlier_in_float(tmp_path):
    gains = np.float32([1000] + [1] * 15)
    first, second = weights(3, 3, 8, 16) * gains, weights(1, 1, 16, 8) / gains[:, None]
    function = between(jnp.abs, first, second)
    model = Model(tmp_path, function, IMAGE)
    summary, report = convert(model, "--max-error", 0.03)
    assert "1 of the 2 layers with weights are int8" in summary
    assert relative_error(ncnn.load(model.file, report)({INPUT: model.x})["y0"], model.want) < 0.03


def test_int8_needs_samples(tmp_path):
    model = Model(tmp_path, sequence, (1, 20, 8))
    assert "--calibration" in refused(*model.command("int8", "--to", "ncnn", samples=False))
