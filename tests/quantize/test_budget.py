"""--max-error, and the errors and warnings of the summary."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import litert
from harness.browser import page_data
from harness.command import lathe, refused
from harness.quantized import Model, normal, relative_error, weights


def head(x, seed=0):
    boxes = x @ weights(16, 4, seed=seed) * 100 + 300
    return jnp.concatenate([boxes, jax.nn.sigmoid(x @ weights(16, 3, seed=seed))], -1)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Model(tmp_path_factory.mktemp("detector"), head, (32, 16))


def kept(summary):
    return re.findall(r"kept in float: (\w+)", summary)


def told(summary):
    return float(re.search(r"error +y0 +([\d.]+)%", summary)[1]) / 100


def test_scores_beside_pixels_are_joined_in_float(detector):
    assert told(detector.quantize("int8")) < 0.03
    assert relative_error(detector.run()[:, 4:], detector.want[:, 4:]) < 0.03


def test_scores_beside_pixels_are_mended_unasked(detector):
    summary = detector.quantize("int8", "--input-io", "int8")
    assert kept(summary) == ["concat"] and told(summary) < 0.03


@pytest.mark.parametrize("flags", ["--io=int8", "--output-io=int8", "--all-integer"])
def test_a_ruined_output_that_may_not_be_mended_is_refused(detector, flags):
    message = refused(*detector.command("int8", flags, "--verify"))
    assert "'y0'" in message and "--max-error inf" in message
    summary = detector.quantize("int8", flags, "--max-error", "inf")
    assert re.search(r"warning: '.*concat.*' has one scale", summary) and told(summary) > 0.25


def test_a_budget_bounds_a_model_that_is_all_integer(tmp_path):
    model = Model(tmp_path, lambda x: x @ weights(16, 16), (8, 16))
    model.quantize("int8", "--io", "int8", "--max-error", 0.1)
    assert "over 0.1" in refused(*model.command("int8", "--io", "int8", "--max-error", 0.001))


def test_choices_are_judged_by_their_scores(tmp_path):
    def near_ties(x):
        return jax.lax.top_k(x @ weights(16, 64), 32)[1]

    summary = Model(tmp_path, near_ties, (8, 16)).quantize("int8")
    assert "close choices" in summary and told(summary) < 0.05 and kept(summary) == []
    model = Model(tmp_path, lambda x: near_ties(jnp.abs(x + 1000) - 1000), (8, 16))
    assert "an error of" in refused(*model.command("int8", "--io", "int8"))


def crushed(x):
    """The scale of the large half leaves nothing of the other, which is the result."""
    return jax.nn.relu(jnp.concatenate([x * 1000, x], 1)) @ jnp.eye(16)[:, 8:]


def ranks(x):
    return x[:, 0] / 100 + jnp.arange(16.0)


def choice_in_a_loop(x):
    rows = crushed(x)
    return jax.lax.fori_loop(0, 40, lambda _, y: rows[jnp.argmax(ranks(x) + y[0])], rows[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: crushed(x)[jax.lax.top_k(ranks(x), 4)[1]],
        lambda x: crushed(x[jnp.argsort(-ranks(x))]),
        lambda x: crushed(x) * (jnp.argmax(ranks(x)) + 1),
        choice_in_a_loop,
    ],
    ids=["before", "after", "beside", "loop"],
)
def test_values_that_pass_a_choice_are_judged(tmp_path, function):
    model = Model(tmp_path, function, (16, 8))
    assert told(model.quantize("int8", "--verify")) < 0.2
    assert model.error() < 0.2


@pytest.mark.parametrize("offset", [np.full(16, 1000), np.arange(16) // 12 * -1e9])
def test_scores_that_lose_their_order_are_judged(tmp_path, offset):
    model = Model(tmp_path, lambda x: jnp.argmax(x + offset.astype("float32"), 1), (64, 16))
    model.quantize("int8")
    assert np.mean(model.run() == model.want) > 0.9


def test_ruinous_weights_stay_in_float(tmp_path):
    matrix = weights(64, 64)
    matrix[0] = 1e4
    model = Model(tmp_path, lambda x: x.at[:, 0].set(0) @ matrix @ weights(64, 64, seed=1), (8, 64))
    model.quantize("weights8", "--per-tensor", "all")
    assert model.error() < 0.05


def test_a_budget_keeps_only_the_concatenation_in_float(detector):
    report = detector.folder / "r.json"
    summary = detector.quantize("int8", "--input-io=int8", "--max-error", 0.03, "--report", report)
    assert kept(summary) == ["concat"] and told(summary) < 0.03
    assert len(json.loads(report.read_text())["kept_in_float"]) == 1


def test_scores_are_found_within_nested_concatenations(tmp_path):
    model = Model(tmp_path, lambda x: jnp.concatenate([head(x), head(x[:8], 1)]).T, (32, 16))
    assert set(kept(model.quantize("int8", "--input-io=int8", "--max-error", 0.03))) == {"concat"}
    model.quantize("int8", "--max-error", 0.03)
    assert relative_error(model.run()[4:], model.want[4:]) < 0.03


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    def uneven(x):
        """The third branch is nearly all of the result."""
        gains = [0.05, 0.05, 1, 0.05]
        return sum(jnp.tanh(x @ weights(64, 256, seed=i)) * gain for i, gain in enumerate(gains))

    return Model(tmp_path_factory.mktemp("branches"), uneven, (32, 64))


@pytest.mark.parametrize("budget", [("--max-error", 0.03), ("--extra-bytes", "8kB")])
def test_four_bits_become_eight_where_they_lose_most(branches, budget):
    branches.quantize("weights4")
    size, error = branches.file.stat().st_size, branches.error()
    assert kept(branches.quantize("weights4", *budget, "--verify")) == []
    assert branches.error() < 0.03 < error / 1.5
    one_layer = 64 * 256 / 2
    assert one_layer < branches.file.stat().st_size - size < 1.5 * one_layer


def test_four_bits_become_float_where_eight_are_too_few(branches):
    assert kept(branches.quantize("weights4", "--max-error", 0.001)) != []
    assert branches.error() < 0.0015


def test_extra_bytes_keep_the_worst_layer_in_float(branches):
    assert kept(branches.quantize("dynamic", "--extra-bytes", "40kB")) == []
    error = branches.error()
    assert kept(branches.quantize("dynamic", "--extra-bytes", "60kB")) == ["dense"]
    assert branches.error() < error / 4


def test_extra_bytes_that_cannot_mend_an_output_are_refused(tmp_path):
    model = Model(tmp_path, lambda x: x @ weights(8, 64) + crushed(x) @ weights(8, 64), (16, 8))
    message = refused(*model.command("int8", "--extra-bytes", 1))
    assert "the error is still" in message and "--max-error inf" in message
    model.quantize("int8", "--extra-bytes", 1, "--max-error", "inf")


@pytest.mark.parametrize(
    ("flags", "words"), [(("--max-error", 0.1), "one budget"), (("--io=int8",), "integers only")]
)
def test_extra_bytes_exclude(detector, flags, words):
    assert words in refused(*detector.command("int8", "--extra-bytes", "1MB", *flags), status=2)


def test_a_budget_of_zero_leaves_a_float_model(detector):
    detector.quantize("int8", "--max-error", 0)
    assert "QUANTIZE" not in litert.operators(detector.file)


def test_a_budget_that_is_met_keeps_nothing(tmp_path):
    model = Model(tmp_path, lambda x: x @ weights(16, 16), (8, 16))
    assert kept(model.quantize("int8", "--max-error", 0.1)) == []


def test_one_bad_place_is_found_among_more_layers_than_there_are_trials(tmp_path):
    def chain(x):
        for i in range(160):
            x = x * (1 + normal(16, seed=i) / 100)
            if i == 70:
                # Nothing of x is left beside so large an offset.
                x = jnp.abs(x + 1000) - 1000
            x = jnp.abs(x)
        return x

    model = Model(tmp_path, chain, (2, 16), count=2)
    summary = model.quantize("int16", "--max-error", 0.005, "--report", tmp_path / "r.html")
    assert 1 <= len(kept(summary)) <= 3 and told(summary) <= 0.005
    assert max(x["group"] for x in page_data(tmp_path / "r.html")["quantization"]["layers"]) > 1


@pytest.mark.parametrize("mode", ["int8", "dynamic"])
def test_the_summary_tells_the_error_that_litert_shows(tmp_path, mode):
    model = Model(tmp_path, lambda x: jnp.tanh(x @ weights(64, 64)), (64, 64))
    assert told(model.quantize(mode)) == pytest.approx(model.error(), rel=0.2)


def test_an_output_that_would_be_noise_keeps_ops_in_float(tmp_path):
    model = Model(tmp_path, lambda x: jnp.abs(x @ weights(16, 16) + 1000) - 1000, (8, 16))
    assert "warning: quantizing all layers gives an error of" in model.quantize("int8")
    assert model.error() < 0.2


def test_verify_also_checks_what_came_before_quantizing(tmp_path):
    model = Model(tmp_path, lambda x: jnp.tanh(x) - x @ weights(8, 8), (4, 8))
    words = model.command("int8", "--verify")
    assert "matches y0" in lathe(*words, "--io", "uint8")
    message = refused(*words, "--passes", "test-break-subtraction")
    assert "the pass 'test-break-subtraction'" in message


def test_extra_bytes_count_a_shared_matrix_whole(tmp_path):
    matrix = weights(128, 128)
    model = Model(tmp_path, lambda x: jnp.tanh(x @ matrix) @ matrix, (8, 128))
    model.quantize("dynamic")
    size = model.file.stat().st_size
    model.quantize("dynamic", "--extra-bytes", 50000)
    assert model.file.stat().st_size - size <= 50000
