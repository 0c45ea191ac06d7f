"""Files of other writers: damaged ones are refused, and large ones take linear time."""

import numpy as np
import pytest
from harness import targets
from harness.command import within_bounds
from harness.values import floats

IMAGE = "Input x 0 1 x 0=4 1=4 2=1"


def save(folder, layers, weights=b""):
    (folder / "m.param").write_text("\n".join(["7767517", f"{len(layers)} 0", *layers]))
    (folder / "m.bin").write_bytes(weights)
    return folder / "m.param"


REFUSED = {
    "two blobs are named 'x'": "ReLU y 1 1 x x",
    "is not a number": "ReLU y 1 1 x y 0=0." + "0" * 50_000 + "1",
    "is no integer": "Softmax y 1 1 x y 0=0.5",
    "more axes than a tensor can have": "Input y 0 1 y 20=" + ",".join("1" * 50_000),
    "rank 33": "Input y 0 1 y 20=" + ",".join("1" * 33),
    "over the limit": "Input y 0 1 y 0=2000000000 1=2000000000 2=2000000000",
    "cut short": "MemoryData y 0 1 y 0=1000000 1=1000000",
    "lacks blobs": "Split y 1 2000000000 x y",
    "ends before it starts": "Crop y 1 1 x y -23309=1,2 -23310=1,1 -23311=1,1",
    "negative padding": "Padding y 1 1 x y 0=-1",
    "padding is not read": "Pooling y 1 1 x y 1=2 3=-1 5=1",
}


@pytest.mark.parametrize("message", REFUSED)
def test_layer_is_refused(tmp_path, message):
    done = within_bounds("inspect", save(tmp_path, [IMAGE, REFUSED[message]]), seconds=10)
    assert done.returncode == 1
    assert message in done.stderr


def test_many_inputs_take_little_memory(tmp_path):
    layers = [f"Input x{i} 0 1 x{i} 0=1" for i in range(20_000)] + ["Unknown y 1 1 x0 y"]
    done = within_bounds("inspect", save(tmp_path, layers), gibibytes=1)
    assert "Unknown  'y'" in done.stderr


def test_size_of_zero_is_an_axis_that_stored_data_lacks(tmp_path):
    layers = ["Input x 0 1 x 0=3", "MemoryData w 0 1 w 0=3 1=0 2=0", "BinaryOp y 2 1 x w y"]
    x, w = floats(3), floats(3, seed=1)
    flags = "--input", "x:0=3", "--output", "y:0"
    got = targets.load(save(tmp_path, layers, w.tobytes()), "run", tmp_path, *flags)({"x": x})
    np.testing.assert_array_equal(got["y"], x + w)
