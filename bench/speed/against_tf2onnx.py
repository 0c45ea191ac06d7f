"""The part that converts TensorFlow models to ONNX beside tf2onnx, and runs both files."""

import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import onnxruntime

from . import measure, tensorflow_models
from .page import Table, rounded, times
from .session import RUNS, Session


def _peer(session: Session) -> list[object]:
    """The command of the newest tf2onnx. It runs on the TensorFlow that saved the models."""
    folder = session.folder / "tf2onnx"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
    subprocess.run([*pip, "--upgrade", "--no-deps", "--target", str(folder), "tf2onnx"], check=True)
    [found] = metadata.distributions(name="tf2onnx", path=[str(folder)])
    session.versions |= {"tf2onnx": found.version, "onnxruntime": onnxruntime.__version__}
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-m", "tf2onnx.convert", "--opset", 18]


def _runner(file: Path, x: Any) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    loaded = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    fed = {loaded.get_inputs()[0].name: x}
    return lambda: loaded.run(None, fed)[0]


def to_onnx(session: Session) -> Table:
    table = Table(
        ["Model", "Seconds, lathe / tf2onnx", "Faster", "Peak MiB, lathe / tf2onnx"]
        + ["ms on 1 thread, lathe / tf2onnx", "Faster"]
    )
    peer = _peer(session)
    for name in filter(tensorflow_models.MAKERS.__contains__, session.names):
        model = session.model(name)
        files = [model.path.with_name(f"{maker}.onnx") for maker in ("lathe", "tf2onnx")]
        ours = measure.median_cost(RUNS, files[0], session.lathe, "convert", model.path, "-o")
        theirs = measure.median_cost(1, files[1], *peer, "--saved-model", model.path, "--output")
        runs = [_runner(file, model.x) for file in files]
        for run, file in zip(runs, files, strict=True):
            measure.require_close(run(), model.y, file)
        own, other = measure.in_turns(runs, 0.2 if session.is_quick else 2)
        table.add(
            name,
            f"{ours.seconds:.3f} / {theirs.seconds:.1f}",
            times(theirs.seconds / ours.seconds),
            f"{ours.mebibytes:,.0f} / {theirs.mebibytes:,.0f}",
            f"{rounded(own * 1e3)} / {rounded(other * 1e3)}",
            times(other / own),
        )
    return table
