"""The part that times one conversion through the command, Python and the C++ library."""

import statistics
import time
from pathlib import Path
from typing import Any

from . import measure
from .page import Table, rounded
from .quantizing import save_samples
from .session import Session

RUNS = 3


def _in_python(source: Path, output: Path, samples: Path | None) -> float:
    """Of the call alone, as in a program that has imported the package."""
    import tensorlathe

    options: dict[str, Any] = {"quantize": "int8", "calibration": samples} if samples else {}
    seconds = []
    for _ in range(RUNS):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        tensorlathe.convert(source, output, **options)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def interfaces(session: Session) -> Table:
    table = Table(["Model", "ms in float: command / Python / C++", "ms to int8"])
    program = session.lathe.with_name("lathe-through-library")
    for name in session.names:
        model = session.model(name)
        file, cells = model.path.with_name("interface.tflite"), []
        for samples in None, save_samples(model.x, model.path.with_name("samples.npy")):
            flags = ["--quantize", "int8", "--calibration", samples] if samples else []
            command = session.lathe, "convert", model.path, *flags, "-o"
            seconds = (
                measure.median_cost(RUNS, file, *command).seconds,
                _in_python(model.path, file, samples),
                measure.median_cost(RUNS, file, program, model.path, *flags[-1:]).seconds,
            )
            cells.append(" / ".join(rounded(one * 1e3) for one in seconds))
        table.add(name, *cells)
    return table
