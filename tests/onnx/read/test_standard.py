"""The tests of each operator that come with the onnx package."""

import json
import warnings
import zlib

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import onnx_models, targets
from harness.command import attempt
from harness.compare import assert_close

LEFT_OUT = (
    # Their results are random.
    "bernoulli",
    "training_dropout",
    # ONNX Runtime and PyTorch align the corners of the rounded size, and these of a fractional one.
    "downsample_scales_linear_align_corners",
    "downsample_scales_cubic_align_corners",
    # They count the indices in the given shape too, and this in the default one.
    "maxunpool_export_with_output_shape",
)
# What the interpreter refuses, by the words that say why.
REFUSED = (
    "ai.onnx.preview",
    "ai.onnx.ml",
    "ImageDecoder",
    "a cast to float8e8m0",
)
# The inputs that set a rank, a number of parts or a length, and so must be constants.
FIXED = {
    "Col2Im": [2],
    "CumProd": [1],
    "CumSum": [1],
    "DFT": [1, 2],
    "MelWeightMatrix": [0, 1],
    "Pad": [3],
    "STFT": [1, 3],
    "Slice": [3],
    "Squeeze": [1],
    "Unsqueeze": [1],
}
PARTS = 8


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        found = collect_testcases(None)
    return [case for case in found if is_plain(case)]


def is_plain(case):
    """Whether its ports are tensors of types that the hub has."""
    values = [x for part in case.data_sets[0] for x in part]
    if any(word in case.name for word in ("_expanded", *LEFT_OUT)):
        return False
    arrays = all(isinstance(x, np.ndarray | np.generic) for x in values)
    return arrays and all(
        x.dtype.kind in "biuf" and x.dtype != ml_dtypes.float8_e5m2 for x in values
    )


def prepared(case, folder):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    values, results = case.data_sets[0]
    inputs = {x.name: np.asarray(value) for x, value in zip(model.graph.input, values, strict=True)}
    node = model.graph.node[0]
    for at in [1] if node.op_type.startswith("Reduce") else FIXED.get(node.op_type, []):
        for name in set(node.input[at : at + 1]) & set(inputs):
            model.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(name), name))
    outputs = {
        y.name: np.asarray(value) for y, value in zip(model.graph.output, results, strict=True)
    }
    return onnx_models.save(model, folder), inputs, outputs


def outcomes(file, inputs, target, folder):
    """Each way's name, outputs and comparison. A refusal gives none."""
    if target == "run":
        np.savez(folder / "inputs.npz", **inputs)
        done = attempt("run", file, "--inputs", folder / "inputs.npz", "-o", folder / "outputs.npz")
        assert done.returncode == 0 or any(words in done.stderr for words in REFUSED), done.stderr
        return (
            [] if done.returncode else [("", dict(np.load(folder / "outputs.npz")), assert_close)]
        )
    written, report = targets.paths(target, folder)
    if attempt("convert", file, "-o", written, "--report", report).returncode:
        return []
    ways = targets.runtime(target).ways(written, json.loads(report.read_text()))
    return [(way, run(inputs), compare) for way, run, compare in ways]


@pytest.mark.parametrize("part", range(PARTS))
def test_each_case_is_right_or_refused(tmp_path, cases, part):
    faults, passed = [], dict.fromkeys(targets.every(False), 0)
    for case in cases[part::PARTS]:
        folder = tmp_path / case.name
        folder.mkdir()
        file, inputs, wanted = prepared(case, folder)
        # The other runtimes take longer to load a model.
        is_sampled = zlib.crc32(case.name.encode()) % 8 == 0
        for target in passed if is_sampled else onnx_models.GENERAL:
            try:
                for _, got, compare in (ways := outcomes(file, inputs, target, folder)):
                    for name, want in wanted.items():
                        compare(got[name], want, 2e-3)
                passed[target] += bool(ways)
            except Exception as error:
                faults.append(f"{case.name} on {target}: {' '.join(str(error).split())[:300]}")
    assert not faults, "\n".join(faults)
    assert min(passed[target] for target in onnx_models.GENERAL) > 0.85 * len(cases) / PARTS
