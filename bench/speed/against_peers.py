"""The parts that set lathe beside the official converters, and beside LiteRT."""

import os
import time

import numpy as np

from . import measure
from .page import Table, rounded, times
from .session import RUNS, Session


def _peers(session: Session) -> list[str]:
    """Those that converted a model."""
    return list({peer: None for name in session.names for peer in session.theirs(name)})


def conversion(session: Session) -> Table:
    speed, memory = (
        "Time to convert: the peer's over lathe's",
        "Peak memory: the peer's over lathe's",
    )
    table = Table(
        ["Model", "MB", "Peer", "Seconds, lathe / peer", "Faster"]
        + ["Peak MiB, lathe / peer", "Less memory", "Time over `cp`'s"]
    )
    for name in session.names:
        peers, ours = session.theirs(name), session.ours(name)
        over_copy = ours.cost.seconds / measure.copy_seconds(RUNS, ours.file)
        for peer, theirs in peers.items():
            table.add(
                name,
                f"{ours.file.stat().st_size / 1e6:.0f}",
                peer,
                f"{ours.cost.seconds:.3f} / {theirs.cost.seconds:.1f}",
                table.bar(speed, f"{name}, {peer}", theirs.cost.seconds / ours.cost.seconds),
                f"{ours.cost.mebibytes:,.0f} / {theirs.cost.mebibytes:,.0f}",
                table.bar(memory, f"{name}, {peer}", theirs.cost.mebibytes / ours.cost.mebibytes),
                times(over_copy),
            )
    for peer in _peers(session):
        means = table.mean(speed, peer), "", table.mean(memory, peer)
        table.add("Geometric mean", "", peer, "", *means)
    return table


def latency(session: Session) -> Table:
    panels = {1: "Latency on 1 thread", 2: "Latency on 2 threads"}
    panels = {n: f"{title}: the peer's file over lathe's" for n, title in panels.items()}
    table = Table(
        ["Model", "Peer", "ms on 1 thread, lathe / peer", "Faster", "ms on 2 threads", "Faster"]
    )
    for name in session.names:
        x = session.model(name).x
        for peer, theirs in session.theirs(name).items():
            cells = []
            for threads, panel in panels.items():
                runs = [measure.litert(c.file, x, threads) for c in (session.ours(name), theirs)]
                own, other = measure.in_turns(runs, 0.2 if session.is_quick else 2)
                cells.append(f"{rounded(own * 1e3)} / {rounded(other * 1e3)}")
                cells.append(table.bar(panel, f"{name}, {peer}", other / own))
            table.add(name, peer, *cells)
    for peer in _peers(session):
        means = table.mean(panels[1], peer), "", table.mean(panels[2], peer)
        table.add("Geometric mean", peer, "", *means)
    return table


def _run_seconds(session: Session, name: str, samples: int, cores: list[int]) -> float:
    model, file = session.model(name), session.ours(name).file
    inputs, outputs = file.with_name(f"inputs-{samples}"), file.with_name("outputs.npz")
    inputs.mkdir(exist_ok=True)
    for index in range(samples):
        np.save(inputs / f"{index}.npy", model.x)
    pinned = "taskset", "--cpu-list", ",".join(map(str, cores)), session.lathe
    cost = measure.median_cost(RUNS, outputs, *pinned, "run", file, "--inputs", inputs, "-o")
    measure.require_close(next(iter(np.load(outputs).values()))[-1:], model.y, "lathe run")
    return cost.seconds


def interpreter(session: Session) -> Table:
    """Both run the file that lathe wrote. `lathe run` uses all the cores that it is given."""
    table = Table(
        ["Model", "Threads", "First call, ms: lathe / LiteRT", "Ratio", "Later calls, ms", "Ratio"]
    )
    cores = sorted(os.sched_getaffinity(0))
    for name in [n for n in ("resnet50", "bert_base") if n in session.names] or session.names:
        model, file = session.model(name), session.ours(name).file
        for threads in (1, 2)[: len(cores)]:
            one, two, many = (_run_seconds(session, name, n, cores[:threads]) for n in (1, 2, 12))
            firsts = []
            for _ in range(3):
                start = time.perf_counter()
                run = measure.litert(file, model.x, threads)
                run()
                firsts.append(time.perf_counter() - start)
            [later], cells = measure.in_turns([run], 1), []
            for ours, theirs in (one, sorted(firsts)[1]), ((many - two) / 10, later):
                cells += [f"{rounded(ours * 1e3)} / {rounded(theirs * 1e3)}", times(ours / theirs)]
            table.add(name, str(threads), *cells)
    return table
