"""The parts that measure --quantize int8: beside TensorFlow, with a budget, and of many ops."""

from pathlib import Path
from typing import Any

import numpy as np

from . import jax_models, measure
from .measure import Cost, Failure
from .page import Table, rounded, times
from .session import HERE, Model, Session

SAMPLES = 16


def save_samples(x: Any, path: Path, count: int = SAMPLES) -> Path:
    """Copies of `x` that are shifted along its second axis, so that none is the input scored."""
    np.save(path, [np.roll(x, 1 + 3 * index % (x.shape[1] - 1), 1) for index in range(count)])
    return path


def _quantize(session: Session, source: Path, samples: Path, *flags: object) -> tuple[Path, Cost]:
    file = samples.with_name("int8.tflite")
    options = "--quantize", "int8", "--calibration", samples, *flags
    return file, measure.median_cost(3, file, session.lathe, "convert", source, *options, "-o")


def _decibels(file: Path, model: Model) -> float:
    error = measure.litert(file, model.x)() - model.y
    return float(10 * np.log10(np.sum(model.y**2) / np.sum(error**2)))


def int8(session: Session) -> Table:
    speed, memory = "Time to int8: TensorFlow's over lathe's", "Its memory"
    table = Table(
        ["Model", "Seconds, lathe / TensorFlow", "Faster", "Peak MiB", "Less memory", "dB"]
        + ["ms on 1 thread", "Faster", "Our float file, ms"]
    )
    for name in session.names:
        model = session.model(name)
        samples = save_samples(model.x, model.path.with_name("samples.npy"))
        theirs, signature = map(samples.with_name, ("TensorFlow-int8.tflite", "signature.json"))
        command = session.peer_python, HERE / "peer_convert.py", "tensorflow-cpu", model.path
        try:
            other = measure.median_cost(1, theirs, *command, signature, samples)
            peer_decibels = _decibels(theirs, model)
        except (Failure, RuntimeError, ValueError):
            table.add(name, "TensorFlow gives no working file")
            continue
        ours, own = _quantize(session, model.path, samples)
        runs = [measure.litert(file, model.x) for file in (ours, theirs, session.ours(name).file)]
        fast, slow, in_float = measure.in_turns(runs, 0.2 if session.is_quick else 2)
        table.add(
            name,
            f"{own.seconds:.2f} / {other.seconds:.1f}",
            table.bar(speed, name, other.seconds / own.seconds),
            f"{own.mebibytes:,.0f} / {other.mebibytes:,.0f}",
            table.bar(memory, name, other.mebibytes / own.mebibytes),
            f"{_decibels(ours, model):.1f} / {peer_decibels:.1f}",
            f"{rounded(fast * 1e3)} / {rounded(slow * 1e3)}",
            times(slow / fast),
            rounded(in_float * 1e3),
        )
    return table


def budget(session: Session) -> Table:
    """The budget is two thirds of the error that there is without one."""
    table = Table(["Layers", "Plain int8, seconds", "With `--max-error`", "Ratio", "kB, each"])
    for depth in (2,) if session.is_quick else (12, 48, 192):
        source = session.folder / "narrow.mlirbc"
        model = Model("narrow", source, *jax_models.narrow_transformer(depth)(source))
        samples = save_samples(model.x, session.folder / "samples.npy", 32)
        file, plain = _quantize(session, source, samples)
        size, error = file.stat().st_size, 10 ** (-_decibels(file, model) / 20)
        file, bounded = _quantize(session, source, samples, "--max-error", error * 2 / 3)
        table.add(
            str(depth),
            f"{plain.seconds:.2f}",
            f"{bounded.seconds:.2f}",
            times(bounded.seconds / plain.seconds),
            f"{size / 1e3:,.0f} / {file.stat().st_size / 1e3:,.0f}",
        )
    return table


def unrolled(session: Session) -> Table:
    """What an op adds, from the difference between two lengths."""
    few, many = (20, 60) if session.is_quick else (200, 2000)
    table = Table(["Flags", f"Seconds for {many:,} steps", "Peak MiB", "kB for each operator"])
    for flags in (), ("--all-integer",):
        costs, operators = [], []
        for steps in few, many:
            source = session.folder / "unrolled.mlirbc"
            x, _ = jax_models.unrolled_rnn(steps)(source)
            samples = save_samples(x, session.folder / "samples.npy")
            file, cost = _quantize(session, source, samples, *flags)
            costs.append(cost)
            operators.append(measure.count_operators(file))
        each = (costs[1].mebibytes - costs[0].mebibytes) * 2**20 / (operators[1] - operators[0])
        table.add(
            " ".join(f"`{flag}`" for flag in flags) or "None",
            f"{costs[1].seconds:.1f}",
            f"{costs[1].mebibytes:.0f}",
            f"{each / 1e3:.1f}",
        )
    return table
