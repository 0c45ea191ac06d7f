# ruff: noqa: F821
"""Runs each .mlir file under tests/. lit supplies `config`."""

import os
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parents[1]
config.name = "lathe"
config.suffixes = [".mlir"]
config.excludes = ["inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(root / "tests")
config.test_exec_root = str(root / "build/lit")
binary = Path(os.environ.get("LATHE", root / "build/bin/lathe"))
tools = [str(binary.parent), "/usr/lib/llvm-22/bin", os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(tools)
