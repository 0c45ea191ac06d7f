"""Compares `--shard auto` with hand-written layouts, and times it on GPT-2 XL's training step.

The rivals of a case are its own layouts, and every other way to lay out its inputs, or a seeded
sample of those. A limit on memory is the peak of one of them, so that at least that one fits.

PYTHONPATH=python python -m bench.layouts
"""

import argparse
import itertools
import json
import math
import random
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.collectives import CASES, Case, shard_flags
from examples.train_two_processes import Transformer

MOST_RIVALS = 400
# Of the rivals by their peak, the one at each of these shares sets a limit.
LIMITS = (0, 0.05, 0.25)
XL = Transformer(layers=48, heads=25, width=1600, vocabulary=50257, length=1024)


def plan(lathe: Path, model: Path, grid: str, *flags: object) -> dict[str, Any] | None:
    """Nothing where it does not fit."""
    command = [str(lathe), "inspect", str(model), "--json", "--mesh", grid, *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode and "--memory allows" not in done.stderr:
        raise RuntimeError(done.stderr)
    return None if done.returncode else json.loads(done.stdout)


def rivals_of(case: Case) -> list[list[str]]:
    axes = [axis.partition("=")[0] for axis in case.mesh.split(",")]

    def layouts(rank: int) -> list[str]:
        return [
            ",".join(
                "+".join(axis for axis, at in zip(axes, places, strict=True) if at == dimension)
                or "_"
                for dimension in range(rank)
            )
            for places in itertools.product(range(rank + 1), repeat=len(axes))
        ]

    options = [layouts(x.ndim) for x in case.arrays]
    if math.prod(map(len, options)) <= MOST_RIVALS:
        return [case.layouts.split(), *map(list, itertools.product(*options))]
    choose = random.Random(0).choice
    return [case.layouts.split()] + [
        [choose([*x, "-"]) for x in options] for _ in range(MOST_RIVALS)
    ]


def compare(lathe: Path, model: Path) -> None:
    print(
        f"{'cost over the best rival':26}{'rivals':>7}{'no limit':>9}",
        *(f"{x:8.0%}" for x in LIMITS),
    )
    for case in CASES:
        model.write_bytes(case.export())
        plans = [plan(lathe, model, case.mesh, *shard_flags(one)) for one in rivals_of(case)]
        rivals = sorted((one["peak_bytes"], one["cost"]) for one in plans if one)
        ratios = []
        for limit in [math.inf, *(rivals[int(share * len(rivals))][0] for share in LIMITS)]:
            flags = ["--memory", limit] if limit < math.inf else []
            found = plan(lathe, model, case.mesh, "--shard", "auto", *flags)
            best = min(cost for peak, cost in rivals if peak <= limit)
            ratios.append(found["cost"] / best if found else math.inf)
        print(f"{case.name:26}{len(rivals):7}", *(f"{ratio:8.3f}" for ratio in ratios), flush=True)


def plan_gpt2(lathe: Path, model: Path, memory: str) -> None:
    """With one sequence for each device."""
    for grid, devices in ("x=8,y=8", 64), ("x=64,y=8", 512):
        model.write_bytes(replace(XL, batch=devices).export())
        for name, *flags in [
            ("by batch", "--shard", "tokens=x+y,_"),
            ("auto", "--shard", "auto"),
            (f"auto in {memory}", "--shard", "auto", "--memory", memory),
        ]:
            start = time.perf_counter()
            found = plan(lathe, model, grid, "--state", "state=state", *flags)
            print(f"GPT-2 XL on {grid}, {name}: {time.perf_counter() - start:.1f} s", end="")
            if found:
                sent = sum(one["bytes"] for one in found["collectives"])
                print(
                    f", cost {found['cost']:.5g}, gap {found.get('gap', math.nan):.2g},"
                    f" {found['flops'] / 1e12:.2f} TFLOP, peak {found['peak_bytes'] / 1e9:.1f} GB,"
                    f" {sent / 1e9:.1f} GB in {len(found['collectives'])} collectives",
                    end="",
                )
            print("" if found else ", does not fit", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    parser.add_argument("--parts", nargs="+", choices=["cases", "gpt2"], default=["cases", "gpt2"])
    parser.add_argument("--memory", default="26G", help="the limit for GPT-2 XL")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "cases" in args.parts:
            compare(args.lathe, Path(folder, "case.jax"))
        if "gpt2" in args.parts:
            plan_gpt2(args.lathe, Path(folder, "step.mlirbc"), args.memory)


if __name__ == "__main__":
    main()
