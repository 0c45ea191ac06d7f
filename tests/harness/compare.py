"""Compares named outputs with those of the source framework."""

import numpy as np

TOLERANCE = 2e-4


def assert_close(got, want, tolerance=TOLERANCE, label=""):
    """Floats may be off by `tolerance` of each value plus the median value; all else is exact."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{label} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    )
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    tolerance = max(tolerance, 10 * float(np.finfo(want.dtype).eps))
    sizes = np.abs(want[np.isfinite(want) & (want != 0)]).astype("float64")
    floor = tolerance * (np.median(sizes) if sizes.size else 1e-3)
    wide = "complex128" if want.dtype.kind == "c" else "float64"
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), tolerance, floor, err_msg=label)


def assert_outputs(got, want, tolerance=TOLERANCE, label=""):
    assert sorted(got) == sorted(want)
    for name, value in want.items():
        assert_close(got[name], value, tolerance, f"{label} {name}".strip())
