"""Prints the functions that converting the given models runs, for tools/lathe/HotFunctions.txt.

The system maps a program's code in blocks of 64 KiB or more, so the linker keeps these functions
together. A name that is out of date does no harm. It needs valgrind.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

LATHE = "build/bin/lathe"


def functions_run(words: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace")
        tool = ["valgrind", "--tool=callgrind", "--demangle=no", f"--callgrind-out-file={trace}"]
        convert = [LATHE, "convert", *words, "-o", f"{scratch}/model.tflite"]
        subprocess.run([*tool, *convert], check=True, capture_output=True)
        return set(re.findall(r"^c?fn=\(\d+\) ([A-Za-z_][\w.$]*)", trace.read_text(), re.MULTILINE))


def main() -> None:
    """Each argument is a model, with any options after it."""
    suffixes: dict[str, set[str]] = defaultdict(set)
    for words in map(shlex.split, sys.argv[1:]):
        for name in functions_run(words):
            suffixes[name].add(Path(words[0]).suffix)
    # What all formats need comes first, and then what the same formats share.
    order = sorted((-len(users), sorted(users), name) for name, users in suffixes.items())
    print("# Written by scripts/hot_functions.py.", *(name for *_, name in order), sep="\n")


if __name__ == "__main__":
    main()
