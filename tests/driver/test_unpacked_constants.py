"""A constant that a few bytes stand for, and that every target would have to store."""

import pytest
from harness.command import within_bounds

GRAPH = """node { name: "y" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor {
    dtype: DT_FLOAT tensor_shape { dim { size: 1073741824 } } float_val: 1 float_val: 2 } } } }"""


@pytest.mark.parametrize("suffix", [".tflite", ".param", ".mlir"])
def test_gigabytes_are_not_unpacked_from_two_numbers(tmp_path, suffix):
    (tmp_path / "graph.pbtxt").write_text(GRAPH)
    words = "convert", tmp_path / "graph.pbtxt", "--output", "y", "-o", tmp_path / f"m{suffix}"
    assert "over the limit of 2^28 elements" in within_bounds(*words, gibibytes=1).stderr
