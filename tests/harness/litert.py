"""Stock LiteRT."""

from ai_edge_litert.interpreter import Interpreter


def operators(file):
    return [op["op_name"] for op in Interpreter(model_path=str(file))._get_ops_details()]


def load(file, report=None, signature=None):
    runner = Interpreter(model_path=str(file), num_threads=1).get_signature_runner(signature)
    return lambda inputs: runner(**inputs)
