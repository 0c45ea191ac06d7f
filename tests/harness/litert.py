"""Stock LiteRT."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from harness.compare import assert_close


def operators(file):
    """The names of the operators in the first subgraph."""
    return [op["op_name"] for op in Interpreter(model_path=str(file))._get_ops_details()]


def tables(file):
    """The whole flatbuffer as Python objects."""
    return schema.ModelT.InitFromPackedBuf(file.read_bytes(), 0)


def interpreter(file, xnnpack=True):
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_path=str(file), num_threads=1, experimental_op_resolver_type=resolver)


def load(file, report=None, signature=None, xnnpack=True):
    runner = interpreter(file, xnnpack).get_signature_runner(signature)
    return lambda inputs: runner(**inputs)


def assert_close_but_finite(got, want, tolerance):
    """The plain kernels of arithmetic give the greatest finite float32 for an infinity."""
    if want.dtype.kind == "f":
        greatest = np.finfo("float32").max
        is_clamped = (np.abs(got.astype("float64")) == greatest) & np.isinf(want)
        got = np.where(is_clamped, np.copysign(np.inf, got), got)
    assert_close(got, want, tolerance)


def ways(file, report):
    yield "", load(file), assert_close
    yield "without XNNPACK", load(file, xnnpack=False), assert_close_but_finite
