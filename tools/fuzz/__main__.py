"""Runs libFuzzer on each target in turn, one for each core."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .seeds import write_seeds

BUILD = Path("build")
FUZZER = BUILD / "sanitize/bin/lathe-fuzz"
WORK = BUILD / "fuzz"


def fuzz(target: str, minutes: float) -> bool:
    """Whether the time passed with no finding."""
    corpus, log = WORK / "corpus" / target, WORK / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    flags = [
        f"--target={target}",
        f"-max_total_time={max(1, round(minutes * 60))}",
        f"-artifact_prefix={WORK}/{target}-",
        "-mutate_depth=2",
        "-detect_leaks=0",
        "-malloc_limit_mb=2048",
        "-rss_limit_mb=4096",
    ]
    with log.open("w") as out:
        done = subprocess.run([FUZZER, *flags, corpus, WORK / "seeds" / target], stderr=out)
    last = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last if done.returncode == 0 else f'a finding; see {log}'}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", help="by default all")
    parser.add_argument("--minutes", type=float, default=10, help="for each target")
    options = parser.parse_args()
    if not (WORK / "seeds").exists():
        write_seeds(
            [WORK / "models", Path("tests")], (BUILD / "bin/lathe").resolve(), WORK / "seeds"
        )
    # libFuzzer fails on a target that has no folder of seeds.
    known = subprocess.run([FUZZER], capture_output=True, text=True).stderr.split(":")[-1].split()
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(known)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(lambda one: fuzz(one, options.minutes), options.targets or known))
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
