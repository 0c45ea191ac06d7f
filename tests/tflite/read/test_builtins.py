import pytest
from harness.lite_cases import CASES
from harness.lite_files import check, kinds, one_op

# These are written anew, and may be spelled with others.
RESPELLED = {"SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "GATHER"}


@pytest.mark.parametrize(("kind", "operands", "details"), CASES)
def test_operator_matches_its_kernel(tmp_path, kind, operands, details):
    check(one_op(kind, *operands, **details), tmp_path)
    # An output of unknown size may be copied.
    written = [k for k in kinds(tmp_path / "converted.tflite") if k not in ("SHAPE", "RESHAPE")]
    assert len(written) <= (2 if kind in RESPELLED else 1) or not kind.isupper()
