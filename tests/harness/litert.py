"""Stock LiteRT."""

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType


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
