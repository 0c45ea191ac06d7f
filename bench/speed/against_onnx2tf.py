"""The part that converts ONNX models to TFLite beside onnx2tf, and runs both files."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime

from . import measure, onnx_models
from .page import Table, rounded, times
from .session import RUNS, Session


def from_onnx(session: Session) -> Table:
    table = Table(
        ["Model", "Seconds, lathe / onnx2tf", "Faster", "Peak MiB, lathe / onnx2tf", "Less memory"]
        + ["ms on 1 thread, lathe / onnx2tf", "Faster"]
    )
    try:
        peer = session.environment("onnx2tf", "python3.12", ["onnx2tf"]).with_name("onnx2tf")
    except (OSError, subprocess.CalledProcessError) as failure:
        print(failure, file=sys.stderr)
        session.failures.append("onnx2tf, which needs Python 3.12, could not be installed.")
        return table
    # This reads it into the cache.
    measure.cost(peer, "--version")
    x = np.random.default_rng(0).standard_normal(onnx_models.IMAGE, "float32")
    for make in onnx_models.MAKERS[: 1 if session.is_quick else None]:
        folder = session.folder / "onnx" / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        model, files = (
            folder / "model.onnx",
            [folder / f"{n}.tflite" for n in ("lathe", "model_float32")],
        )
        # onnx2tf simplifies its input in place, so it comes last and the model is not kept.
        onnx.save(make(onnx_models.Network()), model)
        [y] = onnxruntime.InferenceSession(model).run(None, {"x": x})
        command = session.lathe, "convert", model, "--channels-last", "-o"
        ours = measure.median_cost(RUNS, files[0], *command)
        theirs = measure.cost(peer, "--non_verbose", "-i", model, "-o", folder)
        runs = [measure.litert(file, np.moveaxis(x, 1, -1).copy()) for file in files]
        for run, file in zip(runs, files, strict=True):
            measure.require_close(run(), y, file)
        own, other = measure.in_turns(runs, 0.2 if session.is_quick else 2)
        table.add(
            make.__name__,
            f"{ours.seconds:.3f} / {theirs.seconds:.1f}",
            times(theirs.seconds / ours.seconds),
            f"{ours.mebibytes:,.0f} / {theirs.mebibytes:,.0f}",
            times(theirs.mebibytes / ours.mebibytes),
            f"{rounded(own * 1e3)} / {rounded(other * 1e3)}",
            times(other / own),
        )
    return table
