"""Converts each architecture with each converter, and checks the files against PyTorch.

What is done is kept in the folder, so a run that was stopped goes on where it was."""

import argparse
import fnmatch
import functools
import os
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..speed import measure, page
from ..speed.page import Table
from . import forks
from .converters import FILES, PYTHON, ROOT, Tools, load

VERDICTS = "right", "refused", "does not run", "wrong", "out of time"
CONVERTERS = "lathe", "pnnx", "litert-torch"
#: The files that are timed against each other.
RIVALS = {"lathe.tflite": "litert-torch.tflite", "lathe.param": "pnnx.param"}


def _verdict_file(file: Path) -> Path:
    return Path(f"{file}.verdict")


def _verdict(file: Path) -> str:
    return _verdict_file(file).read_text() if _verdict_file(file).exists() else "not tried"


def _lead_file(file: Path) -> Path:
    return Path(f"{file}.lead")


def _convert(tools: Tools, files: list[Path], seconds: int) -> Iterator[str]:
    """How each conversion ended. The files are all of one converter."""
    if files and files[0].stem == "litert-torch":
        command = tools.module("with_litert_torch", "--limit", seconds, *(f.parent for f in files))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
            yield from map(str.strip, worker.stdout or ())
        return
    for file in files:
        command = tools.command(file)
        job = functools.partial(os.execvp, command[0], command)
        yield forks.run(job, Path(f"{file}.log"), seconds)


def _judge(file: Path) -> None:
    run, expected = load(file)
    got = run()
    _verdict_file(file).write_text("wrong")
    measure.require_close(got, expected, file)
    _verdict_file(file).write_text("right")


def _check(file: Path, ending: str, seconds: int) -> None:
    verdicts = {"done": "does not run", "failed": "refused"}
    _lead_file(file).unlink(missing_ok=True)
    _verdict_file(file).write_text(verdicts.get(ending, ending))
    if ending == "done":
        forks.run(functools.partial(_judge, file), Path(f"{file}.run.log"), seconds)
    print(f"{file.parent.name}, {file.name}: {_verdict(file)}", flush=True)


def _time(own: Path, other: Path) -> None:
    ours, theirs = measure.in_turns([load(own)[0], load(other)[0]], 0.3, time.thread_time)
    _lead_file(own).write_text(str(theirs / ours))


def _speeds(root: Path) -> Table:
    table = Table(["Runtime", "Peer", "Models", "Geometric mean", "Median", "Least", "Most"])
    for own, other in RIVALS.items():
        if leads := [float(file.read_text()) for file in root.glob(f"*/*/{own}.lead")]:
            figures = statistics.geometric_mean, statistics.median, min, max
            cells = [page.times(figure(leads)) for figure in figures]
            table.rows.append([*FILES[other][::-1], str(len(leads)), *cells])
    return table


def _tables(root: Path) -> dict[str, str]:
    titles = [" on ".join(pair) for pair in FILES.values()]
    models, summary = Table(["Model", *titles]), Table(["", *titles])
    for folder in sorted(file.parent for file in root.glob("*/*/values.npz")):
        verdicts = [_verdict(folder / name) for name in FILES]
        models.rows.append([str(folder.relative_to(root)), *verdicts])
    counts = [Counter(column) for column in zip(*models.rows, strict=True)][1:]
    for verdict in *VERDICTS, "not tried":
        if verdict in VERDICTS or any(count[verdict] for count in counts):
            cells = [f"{c[verdict]} ({c[verdict] / c.total():.1%})" for c in counts]
            summary.rows.append([verdict.capitalize(), *(c.removesuffix(" (0.0%)") for c in cells)])
    return {"summary": str(summary), "speeds": str(_speeds(root)), "models": str(models)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make sweep", description=__doc__)
    parser.add_argument("models", nargs="*", default=["*"], help="patterns, as in 'timm/res*'")
    parser.add_argument("--converters", nargs="*", choices=CONVERTERS, default=CONVERTERS)
    parser.add_argument("--again", action="store_true", help="redo lathe's columns and no more")
    parser.add_argument("--time", action="store_true", help="time the files beside the peers'")
    parser.add_argument("--seconds", type=int, default=60, help="processor time for a conversion")
    parser.add_argument("--publish", action="store_true", help="put the tables in the manual")
    parser.add_argument("--lathe", type=Path, default=ROOT / "build/bin/lathe")
    parser.add_argument("--python", type=Path, default=PYTHON, help="has PyTorch and the peers")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench/sweep")
    args = parser.parse_args()
    if args.publish and not args.time:
        parser.error("--publish needs --time")

    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    tools, root = Tools(args.lathe, args.python), args.folder
    if not args.again:
        subprocess.run(tools.module("export", "sweep", root, *args.models), check=True)
    folders = [
        file.parent
        for file in sorted(root.glob("*/*/values.npz"))
        if any(fnmatch.fnmatch(str(file.parent.relative_to(root)), p) for p in args.models)
    ]
    for converter in ["lathe"] if args.again else args.converters:
        files = [f / name for f in folders for name in FILES if FILES[name][0] == converter]
        files = [file for file in files if args.again or not _verdict_file(file).exists()]
        for file, ending in zip(files, _convert(tools, files, args.seconds), strict=True):
            _check(file, ending, args.seconds)
    for own, other in ((f / a, f / b) for f in folders for a, b in RIVALS.items()):
        if (
            args.time
            and _verdict(own) == _verdict(other) == "right"
            and not _lead_file(own).exists()
        ):
            forks.run(functools.partial(_time, own, other), Path(f"{own}.run.log"), args.seconds)
    sections = _tables(root)
    print(f"\n{sections['summary']}\n\n{sections['speeds']}")
    if args.publish:
        setting = page.setting(tools.versions, [])
        page.fill(ROOT / "docs/measurements/pytorch-sweep.md", sections | {"setting": setting})


if __name__ == "__main__":
    main()
