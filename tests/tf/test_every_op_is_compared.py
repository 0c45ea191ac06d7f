"""Runs after the tests in the folders beside it, which record the ops that they compare."""

import json
from pathlib import Path

import pytest
from harness.command import lathe
from harness.tf_models import COMPARED

# These ops exist only in MLIR, so TensorFlow cannot run them.
NOT_RUNNABLE = {"CaseRegion", "IfRegion", "LegacyCall", "WhileRegion", "DTensorLayout"}


def test_every_supported_op_is_compared_with_tensorflow(request):
    collected = {item.path for item in request.session.items}
    if request.config.option.keyword or set(Path(__file__).parent.rglob("test_*.py")) - collected:
        pytest.skip("needs all of tests/tf")
    supported = set(json.loads(lathe("ops", "--json"))["tensorflow"])
    assert len(supported) >= 300
    assert sorted(supported - COMPARED - NOT_RUNNABLE) == []
