"""What the package has from the library: errors as data, callbacks, and arrays in memory."""

import ast
import graphlib
import tempfile

import ml_dtypes
import numpy as np
import pytest
import tensorlathe
from harness import lathe_text, litert
from harness.command import ROOT
from harness.compare import assert_close
from harness.values import floats
from tensorlathe import _native, _options

X, H = floats(2, 3), floats(2, 3, seed=1)
SHAPES = {"x": X.shape, "h": H.shape}


def on_litert(path, signature):
    return litert.interpreter(path, True).get_signature_runner(signature)


def test_no_modules_import_each_other():
    needs = {}
    for path in (ROOT / "python/tensorlathe").glob("*.py"):
        names = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
        needs[path.stem] = {name.split(".")[1] for name in names if name.startswith("tensorlathe.")}
    assert "_from_jax" in needs["_export"]
    graphlib.TopologicalSorter(needs).prepare()


def test_each_flag_has_a_keyword():
    keywords = [*_options.ConvertOptions.__annotations__, "calibration", "report", "inputs"]
    assert sorted(map(_options.flag_of, keywords)) == sorted(_native.flags())


@pytest.mark.parametrize(
    "options",
    [
        {"shapes": {"x": (2.5, 3)}},
        {"shapes": {"x": (-2, 3)}},
        {"shapes": 3},
        {"state": ["h"]},
        {"max_error": "little"},
        {"to": ["tflite", "ncnn"]},
        {"memory": "much", "mesh": "x=2"},
        {"tolerance": 0.1},
    ],
    ids=str,
)
def test_value_of_the_wrong_kind_is_a_usage_error(tmp_path, options):
    with pytest.raises(tensorlathe.UsageError):
        tensorlathe.convert(lathe_text.save(tmp_path), tmp_path / "m.tflite", **options)


def test_unsupported_ops_are_data(tmp_path):
    model = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("f32", "f64"))
    with pytest.raises(tensorlathe.UnsupportedOps) as raised:
        tensorlathe.convert(model, tmp_path / "m.tflite")
    assert ("sin", "sine") in [(op.kind, op.name) for op in raised.value.ops]
    assert "--allow-narrowing" in raised.value.notes[0]


def test_a_path_needs_no_temporary_folder(tmp_path, monkeypatch):
    model = lathe_text.save(tmp_path, lathe_text.DIFFERENCE.replace("f32", "bf16"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    gap = tensorlathe.run(model, (X.astype(ml_dtypes.bfloat16), H))["gap"]
    assert gap.dtype == np.float32
    assert_close(gap, np.sin(X) - H, 0.03)
    done = tensorlathe.convert(model, tmp_path / "m.mlir", shapes=SHAPES, verify_inputs=(X, H))
    assert done.report["inputs"][0]["shape"] == [2, 3]


def test_progress_is_followed_and_may_raise(tmp_path):
    model, seen = lathe_text.save(tmp_path), []
    options = {"quantize": "int8", "calibration": [(X, H)] * 3}
    with pytest.raises(ZeroDivisionError):
        tensorlathe.convert(model, tmp_path / "m.tflite", progress=lambda *_: 1 / 0, **options)
    assert list(tmp_path.iterdir()) == [model]
    tensorlathe.convert(model, tmp_path / "m.tflite", progress=lambda *x: seen.append(x), **options)
    assert {("calibrating", 0, 3), ("calibrating", 3, 3)} <= set(seen)


@pytest.mark.parametrize("state", [{}, {"h": "gap"}], ids=["plain", "stateful"])
def test_real_runtime_verifies(tmp_path, state):
    model, output = lathe_text.save(tmp_path), tmp_path / "m.tflite"
    done = tensorlathe.convert(model, output, shapes=SHAPES, state=state, runtime=on_litert)
    assert "matches y" in done.summary


def test_runtime_that_differs_is_refused_and_nothing_is_written(tmp_path):
    def swapped(path, signature):
        return lambda x, h: on_litert(path, signature)(x=h, h=x)

    model = lathe_text.save(tmp_path)
    with pytest.raises(tensorlathe.Refusal, match="(?s)differs y.*or running it"):
        tensorlathe.convert(model, tmp_path / "m.tflite", runtime=swapped)
    with pytest.raises(tensorlathe.Refusal, match="gives no output 'y'"):
        tensorlathe.convert(model, tmp_path / "m.tflite", runtime=lambda *_: dict)
    with pytest.raises(tensorlathe.UsageError, match="one file"):
        tensorlathe.convert(model, tmp_path / "m.param", runtime=on_litert)
    assert list(tmp_path.iterdir()) == [model]
