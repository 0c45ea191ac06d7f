"""The parts that measure very many ops, and very large weights."""

import multiprocessing
import tempfile
from pathlib import Path
from typing import Any

from . import graphs, measure, tensorflow_models
from .measure import Cost
from .page import Table, times
from .session import Session


def _route_costs(session: Session, program: graphs.Program) -> dict[str, Cost]:
    """Of converting from each format to TFLite, and from StableHLO text to each other.

    Readers inline calls, so only they see the difference between calls and a chain."""
    costs = {}
    with tempfile.TemporaryDirectory(dir=session.folder) as scratch:
        folder = Path(scratch)

        def convert(source: Path, output: Path) -> Cost:
            return measure.median_cost(1, output, session.lathe, "convert", source, "-o")

        sources = {name: save(program, folder) for name, save in graphs.SOURCES.items()}
        targets = graphs.WRITTEN if len(program.functions) == 1 else {}
        for name, suffix in targets.items():
            written = folder / f"written{suffix}"
            costs[f"StableHLO text to {name}"] = convert(sources["StableHLO text"], written)
            sources.setdefault(name, written)
        if targets:
            del sources["StableHLO text"]
        for name, source in sources.items():
            costs[f"{name} to TFLite"] = convert(source, folder / "model.tflite")
        got = measure.litert(folder / "model.tflite", graphs.INPUT)()
        measure.require_close(got, program.result, "a generated graph")
    return costs


def _growth(small: Cost, large: Cost) -> str:
    return (
        f"{large.seconds / small.seconds:.1f}× to {large.seconds:.1f} s, "
        f"{large.mebibytes / small.mebibytes:.1f}× to {large.mebibytes:.0f} MiB"
    )


def many_ops(session: Session) -> Table:
    few, many = (300, 3_000) if session.is_quick else (10_000, 100_000)
    table = Table([f"From {few:,} to {many:,} ops", *(name.capitalize() for name in graphs.SHAPES)])
    columns = [
        (_route_costs(session, shape(few)), _route_costs(session, shape(many)))
        for shape in graphs.SHAPES.values()
    ]
    for route in columns[0][0]:
        cells = [_growth(small[route], large[route]) for small, large in columns if route in small]
        table.add(route, *cells)
    return table


def _make_heavy(name: str, path: Path, size: int) -> Any:
    return tensorflow_models.HEAVY_MAKERS[name](path, size)


def large_weights(session: Session) -> Table:
    size = 100_000_000 if session.is_quick else 3_300_000_000
    table = Table(["Weights", "GB", "Seconds", "Time over `cp`'s", "Peak MiB"])
    for name in tensorflow_models.HEAVY_MAKERS:
        with tempfile.TemporaryDirectory(dir=session.folder) as scratch:
            source, file = Path(scratch, "saved_model"), Path(scratch, "model.tflite")
            # TensorFlow keeps its memory until its process ends.
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                x, y = pool.apply(_make_heavy, (name, source, size))
            cost = measure.median_cost(1, file, session.lathe, "convert", source, "-o")
            over_copy = cost.seconds / measure.copy_seconds(1, file)
            measure.require_close(measure.litert(file, x)(), y, f"the model of {name}")
            gigabytes = f"{file.stat().st_size / 1e9:.1f}"
        seconds, peak = f"{cost.seconds:.1f}", f"{cost.mebibytes:.0f}"
        table.add(name.capitalize(), gigabytes, seconds, times(over_copy), peak)
    return table
