"""Compiles TensorFlow, JAX and TFLite models for LiteRT, ncnn and XLA."""

from tensorlathe import lite
from tensorlathe._api import Conversion, convert, inspect, run
from tensorlathe._errors import Refusal, UnsupportedOp, UnsupportedOps, UsageError

__all__ = [
    "Conversion",
    "Refusal",
    "UnsupportedOp",
    "UnsupportedOps",
    "UsageError",
    "convert",
    "inspect",
    "lite",
    "run",
]
