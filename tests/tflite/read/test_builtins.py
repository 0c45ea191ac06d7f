import pytest
from harness.lite_cases import CASES
from harness.lite_files import check, one_op


@pytest.mark.parametrize(("kind", "operands", "details"), CASES)
def test_operator_matches_its_kernel(tmp_path, kind, operands, details):
    check(one_op(kind, *operands, **details), tmp_path)
