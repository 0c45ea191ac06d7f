"""The parts that convert PyTorch's models beside litert-torch and pnnx, and run both files."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from ..pytorch import converters
from . import measure
from .page import Table, rounded, times
from .session import RUNS, Session

MODELS = "mobilenetv3_small_100 resnet18 efficientnet_b0 convnext_atto mobilevit_xxs"
MODELS += " vit_tiny_patch16_224 bert_mini"


def _latencies(own: Path, other: Path, seconds: float) -> list[float]:
    """Without the peer's, if its file does not work."""
    runs = []
    for file in own, other:
        try:
            run, expected = converters.load(file)
            measure.require_close(run(), expected, file)
            runs.append(run)
        except measure.Failure as failure:
            if file == own:
                raise
            print(failure, file=sys.stderr)
    return measure.in_turns(runs, seconds, time.thread_time)


def _beside(peer: str, suffix: str, session: Session) -> Table:
    table = Table(
        ["Model", f"Seconds, lathe / {peer}", "Faster", f"Peak MiB, lathe / {peer}", "Less memory"]
        + [f"ms on 1 thread, lathe / {peer}", "Faster"]
    )
    tools, root = converters.Tools(session.lathe, converters.PYTHON), session.folder / "pytorch"
    names = MODELS.split()[: 1 if session.is_quick else None]
    subprocess.run(tools.module("export", "whole", root, *names), check=True)
    session.versions |= {name: tools.versions[name] for name in ("torch", peer)}
    speeds: list[float] = []
    memories, leads = [], []
    for name in names:
        own, other = (root / name / f"{maker}{suffix}" for maker in ("lathe", peer))
        ours = measure.median_cost(RUNS, own, *tools.command(own)[:-1])
        # The first run reads the peer into the cache.
        theirs = min(measure.cost(*tools.command(other)) for _ in range(1 if speeds else 2))
        speeds.append(theirs.seconds / ours.seconds)
        memories.append(theirs.mebibytes / ours.mebibytes)
        seconds = _latencies(own, other, 0.2 if session.is_quick else 3)
        leads += [each / seconds[0] for each in seconds[1:]]
        table.add(
            name,
            f"{ours.seconds:.3f} / {theirs.seconds:.1f}",
            times(speeds[-1]),
            f"{ours.mebibytes:,.0f} / {theirs.mebibytes:,.0f}",
            times(memories[-1]),
            " / ".join([*(rounded(each * 1e3) for each in seconds), "does not work"][:2]),
            times(leads[-1]) if seconds[1:] else "",
        )
    means = [f"**{times(statistics.geometric_mean(each))}**" for each in (speeds, memories, leads)]
    table.add("Geometric mean", "", means[0], "", means[1], "", means[2])
    return table


def torch_to_tflite(session: Session) -> Table:
    return _beside("litert-torch", ".tflite", session)


def torch_to_ncnn(session: Session) -> Table:
    return _beside("pnnx", ".param", session)
