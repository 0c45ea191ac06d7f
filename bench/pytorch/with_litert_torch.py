"""Converts with litert-torch and its default options. This runs in PyTorch's environment.

Usage: python -m bench.pytorch.with_litert_torch FOLDER
       python -m bench.pytorch.with_litert_torch --limit SECONDS FOLDER...
The second form imports it once, and prints how each conversion ended."""

import functools
import gc
import sys
from pathlib import Path

import litert_torch
import torch

from . import forks


def convert(folder: Path) -> None:
    program = torch.export.load(folder / "model.pt2")
    converted = litert_torch.convert(program.module(), *program.example_inputs)
    converted.export(str(folder / "litert-torch.tflite"))


if __name__ == "__main__":
    if sys.argv[1] != "--limit":
        convert(Path(sys.argv[1]))
        sys.exit()
    gc.freeze()
    for folder in map(Path, sys.argv[3:]):
        job = functools.partial(convert, folder)
        print(forks.run(job, folder / "litert-torch.log", int(sys.argv[2])), flush=True)
