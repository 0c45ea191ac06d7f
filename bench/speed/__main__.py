"""Runs the benchmark that docs/measurements/benchmarks.md describes."""

import argparse
import shutil
import sys
import time
from pathlib import Path

from . import (
    against_onnx2tf,
    against_peers,
    against_tf2onnx,
    against_torch_peers,
    chart,
    interfaces,
    page,
    quantizing,
    scale,
)
from .measure import Failure
from .session import MAKERS, Session

ROOT = Path(__file__).resolve().parents[2]
PARTS = {
    "conversion": against_peers.conversion,
    "latency": against_peers.latency,
    "interpreter": against_peers.interpreter,
    "int8": quantizing.int8,
    "budget": quantizing.budget,
    "unrolled": quantizing.unrolled,
    "interfaces": interfaces.interfaces,
    "from_onnx": against_onnx2tf.from_onnx,
    "to_onnx": against_tf2onnx.to_onnx,
    "torch_to_tflite": against_torch_peers.torch_to_tflite,
    "torch_to_ncnn": against_torch_peers.torch_to_ncnn,
    "ops": scale.many_ops,
    "weights": scale.large_weights,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--models", nargs="+", choices=MAKERS, default=list(MAKERS))
    parser.add_argument("--quick", action="store_true", help="cut sizes and times down")
    parser.add_argument("--publish", action="store_true", help="put the results in the manual")
    parser.add_argument("--lathe", type=Path, default=ROOT / "build/bin/lathe")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/bench")
    args = parser.parse_args()
    if args.publish and (args.quick or args.models != list(MAKERS)):
        parser.error("--publish needs all models at their full size")

    session = Session(args.lathe, args.folder, args.models, args.quick)
    sections: dict[str, str] = {}
    panels: dict[str, dict[str, float]] = {}
    for name in args.parts:
        start = time.perf_counter()
        table = PARTS[name](session)
        sections[name] = str(table)
        panels |= table.bars
        sections["setting"] = page.setting(session.versions, session.failures)
        # A later part may fail.
        (args.folder / "results.md").write_text("\n\n".join(sections.values()) + "\n")
        (args.folder / "benchmarks.svg").write_text(chart.svg(panels))
        print(f"\n{table}\n\n{name} took {time.perf_counter() - start:.0f} s\n", flush=True)
    if args.publish:
        # The setting and the chart speak for the whole benchmark.
        is_whole = args.parts == list(PARTS)
        names = [*args.parts, "setting"] if is_whole else args.parts
        page.fill(
            ROOT / "docs/measurements/benchmarks.md", {name: sections[name] for name in names}
        )
        if is_whole:
            shutil.copy(args.folder / "benchmarks.svg", ROOT / "docs/measurements")
    print(f"wrote results.md and benchmarks.svg in {args.folder}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"error: {failure}")
