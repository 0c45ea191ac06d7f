"""The recurrent layers of Keras 3 and Keras 2, with unknown batch size and length."""

import importlib

import pytest
from harness.tf_models import check
from harness.values import floats


def padded(batch, length):
    x = floats(batch, length, 3)
    x[0, length // 2 :] = 0
    return x


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_stacked_layers(tmp_path, package, masked):
    keras = importlib.import_module(package)
    keras.utils.set_random_seed(0)
    layers = keras.layers
    x = keras.Input((None, 3))
    y = layers.Masking()(x) if masked else x
    y = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(y)
    y = layers.GRU(5, return_sequences=True)(y)
    network = keras.Model(x, [y, layers.SimpleRNN(2)(y)])
    others = [[padded(1, 2)], [padded(3, 7)]]
    check(tmp_path, network, padded(2, 5), shapes={"a": (None, None, 3)}, also=others)
