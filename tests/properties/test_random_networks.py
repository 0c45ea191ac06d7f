"""Random networks on LiteRT, against TensorFlow."""

import pytest
from harness.random_graphs import SEEDS
from harness.random_networks import random_network
from harness.tf_models import check


@pytest.mark.parametrize("seed", SEEDS)
def test_network_matches_tensorflow_on_litert(tmp_path, seed):
    function, x = random_network(seed)
    shapes = {"a": [None, *x.shape[1:]]} if seed % 3 == 0 else None
    check(tmp_path, function, x, on=["tflite"], shapes=shapes)
