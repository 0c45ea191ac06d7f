"""The part that converts TensorFlow models to ONNX beside tf2onnx, and runs both files."""

import functools
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph

from . import measure, tensorflow_models
from .page import Table, rounded, times
from .session import RUNS, Model, Session


def _peer(session: Session) -> list[object]:
    """The command of the newest tf2onnx. It runs on the TensorFlow that saved the models."""
    folder = session.folder / "tf2onnx"
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", "--quiet"]
    subprocess.run([*pip, "--upgrade", "--no-deps", "--target", str(folder), "tf2onnx"], check=True)
    [found] = metadata.distributions(name="tf2onnx", path=[str(folder)])
    session.versions |= {"tf2onnx": found.version, "onnxruntime": onnxruntime.__version__}
    return ["env", f"PYTHONPATH={folder}", sys.executable, "-m", "tf2onnx.convert", "--opset", 18]


def _checked(file: Path, model: Model) -> Callable[[], Any]:
    """Runs the file on the model's input, for which it must give the model's output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    loaded = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    run = functools.partial(loaded.run, None, {loaded.get_inputs()[0].name: model.x})
    measure.require_close(run()[0], model.y, file)
    return run


def to_onnx(session: Session) -> Table:
    table = Table(
        ["Model", "Seconds, lathe / tf2onnx", "Faster", "Peak MiB, lathe / tf2onnx"]
        + ["ms on 1 thread, lathe / tf2onnx", "Faster"]
    )
    peer = _peer(session)
    for name in filter(tensorflow_models.MAKERS.__contains__, session.names):
        model = session.model(name)
        own, other = (model.path.with_name(f"{maker}.onnx") for maker in ("lathe", "tf2onnx"))
        ours = measure.median_cost(RUNS, own, session.lathe, "convert", model.path, "-o")
        theirs = measure.median_cost(1, other, *peer, "--saved-model", model.path, "--output")
        runs = [_checked(own, model)]
        try:
            runs.append(_checked(other, model))
        except (InvalidGraph, measure.Failure) as failure:
            print(failure, file=sys.stderr)
        seconds = measure.in_turns(runs, 0.2 if session.is_quick else 4)
        table.add(
            name,
            f"{ours.seconds:.3f} / {theirs.seconds:.1f}",
            times(theirs.seconds / ours.seconds),
            f"{ours.mebibytes:,.0f} / {theirs.mebibytes:,.0f}",
            " / ".join([*(rounded(each * 1e3) for each in seconds), "does not work"][:2]),
            times(seconds[1] / seconds[0]) if len(runs) > 1 else "",
        )
    return table
