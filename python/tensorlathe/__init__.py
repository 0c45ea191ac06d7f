"""Compiles trained models for LiteRT, ncnn, ONNX Runtime and XLA."""

from tensorlathe import lite
from tensorlathe._api import Conversion, Difference, compare, convert, inspect, run
from tensorlathe._errors import Refusal, UnsupportedOp, UnsupportedOps, UsageError
from tensorlathe._generate import generate

__all__ = [
    "Conversion",
    "Difference",
    "Refusal",
    "UnsupportedOp",
    "UnsupportedOps",
    "UsageError",
    "compare",
    "convert",
    "generate",
    "inspect",
    "lite",
    "run",
]
