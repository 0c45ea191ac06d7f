"""Runs clang-tidy on the given files, but not on one that has passed before as it is now.

A pass is remembered by a hash of clang-tidy's version, its configuration, the compile command and
the contents of all that the file includes. Ninja knows the last, so `build/` must be up to date.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")
TIDY = ["clang-tidy-22", "--quiet", "-p", str(BUILD)]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorlathe/tidy"


@functools.cache
def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256((BUILD / path).read_bytes()).hexdigest()


def inclusions() -> dict[str, list[str]]:
    """For each object file, all that was read to compile it, through a precompiled header too."""
    records = (
        text.splitlines()
        for text in output_of("ninja", "-C", str(BUILD), "-t", "deps").split("\n\n")
    )
    return {
        lines[0].partition(": #deps")[0]: [line.strip() for line in lines[1:]]
        for lines in records
        if lines and lines[0].endswith("(VALID)")
    }


def receipt(source: Path, command: str, included: dict[str, list[str]]) -> Path | None:
    """The file that stands for a pass, or None if the build has not compiled `source`."""
    words = shlex.split(command)
    if not (paths := "-o" in words and included.get(words[words.index("-o") + 1])):
        return None
    settings = [str(path) for folder in source.parents for path in folder.glob(".clang-tidy")]
    contents = [(path, digest(path)) for path in sorted([*settings, *paths])]
    version = output_of(TIDY[0], "--version").partition("Host CPU")[0]
    return CACHE / hashlib.sha256(repr((TIDY, version, command, contents)).encode()).hexdigest()


def passes(source: Path, receipt: Path | None) -> bool:
    done = subprocess.run([*TIDY, source], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, end="", flush=True)
    elif receipt:
        receipt.touch()
    return not done.returncode


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    sources, included = [Path(word).resolve() for word in sys.argv[1:]], inclusions()
    receipts = {source: receipt(source, commands.get(source, ""), included) for source in sources}
    changed = {source: path for source, path in receipts.items() if not (path and path.exists())}
    print(f"clang-tidy: {len(changed)} of {len(sources)} files are new to it", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(passes, changed, changed.values())).count(False) > 0


if __name__ == "__main__":
    sys.exit(main())
