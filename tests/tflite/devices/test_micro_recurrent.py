"""LSTMs are one operator that starts anew at each call, and other cells stay loops."""

import keras
import numpy as np
import pytest
from harness import litert, micro
from harness.command import lathe
from harness.device_models import Model
from harness.quantized import normal, relative_error

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
LAYERS = {
    "last": (lambda: keras.layers.LSTM(16), 1, 1),
    "both_ways": (
        lambda: keras.layers.Bidirectional(keras.layers.LSTM(16, return_sequences=True)),
        2,
        2,
    ),
}


def built(make, x):
    keras.utils.set_random_seed(0)
    layer = make()
    layer.build(x.shape)
    return layer


@pytest.mark.parametrize("mode", [None, "int8"])
@pytest.mark.parametrize("name", LAYERS)
def test_an_lstm_is_fused_and_forgets_the_last_call(tmp_path, name, mode):
    make, batch, count = LAYERS[name]
    x = normal(batch, 12, 6)
    model = Model(tmp_path, built(make, x), x, quantize=mode).convert()
    assert litert.operators(model.file).count(LSTM) == count
    for run in (micro.load(model.file, model.report), litert.load(model.file)):
        first = model.call(run)["y0"]
        assert relative_error(first, model.wanted()["y0"]) < (0.05 if mode else 1e-4)
        assert np.array_equal(model.call(run)["y0"], first)
    assert model.has_true_arena()
    assert "matches" in lathe(*model.words, "-o", model.file, "--verify")


def test_a_stateful_lstm_remembers_the_last_call(tmp_path):
    x = normal(1, 4, 6)
    model = Model(tmp_path, built(lambda: keras.layers.LSTM(8, stateful=True), x), x).convert()
    run = micro.load(model.file, model.report)
    for _ in range(3):
        assert relative_error(model.call(run)["y0"], model.wanted()["y0"]) < 1e-4


@pytest.mark.parametrize("mode", [None, "int8"])
def test_the_arena_of_a_gru_grows_only_by_its_input(tmp_path, mode):
    spare = []
    for steps in (10, 100):
        x = normal(1, steps, 4)
        model = Model(tmp_path, built(lambda: keras.layers.GRU(32), x), x, quantize=mode).convert()
        assert relative_error(model.on_micro()["y0"], model.wanted()["y0"]) < (
            0.1 if mode else 1e-4
        )
        spare.append(model.report["arena_bytes"] - x.nbytes // (4 if mode else 1))
    assert spare[1] <= spare[0] + 64
