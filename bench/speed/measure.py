"""Times whole processes, and models in LiteRT."""

import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


class Failure(Exception):
    """A command failed, or a model gave wrong values."""


def cost(*words: object) -> Cost:
    """GNU time starts the command, since a child of this process would count its pages too."""
    command = [shutil.which("time") or "time", "--format=\n%M", *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise Failure(f"{' '.join(command[2:])} failed:\n{done.stderr[-2000:]}")
    return Cost(seconds, int(done.stderr.split()[-1]) / 1024)


def median_cost(runs: int, output: Path, *words: object) -> Cost:
    """Of a command whose last word is `output`. No run pays for dropping the file of the last."""
    costs = []
    for _ in range(runs):
        output.unlink(missing_ok=True)
        costs.append(cost(*words, output))
    return sorted(costs)[runs // 2]


def copy_seconds(runs: int, file: Path) -> float:
    copy = file.with_suffix(".copy")
    seconds = median_cost(runs, copy, "cp", "--reflink=never", file).seconds
    copy.unlink()
    return seconds


def in_turns(
    calls: Sequence[Callable[[], object]],
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """The median time of each. They take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    end = time.perf_counter() + seconds
    while len(times[0]) < 6 or time.perf_counter() < end:
        for call, series in zip(calls, times, strict=True):
            start = clock()
            call()
            series.append(clock() - start)
    return [statistics.median(series[1:]) for series in times]


def litert(file: Path, x: Any, threads: int = 1) -> Callable[[], Any]:
    """Runs a model of one input and one output on `x`, with XNNPACK."""
    runner = Interpreter(model_path=str(file), num_threads=threads).get_signature_runner()
    [(name, port)] = runner.get_input_details().items()
    # A peer may narrow integers.
    x = x.astype(port["dtype"])
    return lambda: next(iter(runner(**{name: x}).values()))


def count_operators(file: Path) -> int:
    return int(schema.Model.GetRootAs(file.read_bytes()).Subgraphs(0).OperatorsLength())


def require_close(got: Any, expected: Any, what: object) -> None:
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if got.shape != expected.shape or not error < 1e-3:
        raise Failure(f"{what} gives wrong values: the relative error is {error:.2g}")
