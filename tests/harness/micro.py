"""TFLite Micro's interpreter, with its reference kernels, and Vela."""

import faulthandler
import os
import re
import subprocess
import sys

import numpy as np
from tflite_micro.python.tflite_micro.runtime import Interpreter

from harness import litert


def load(file, report):
    """In the arena that the report asks for. Each call starts from the state of the last."""
    interpreter = Interpreter.from_file(str(file), arena_size=report["arena_bytes"])
    model = litert.tables(file)
    graph, signature = model.subgraphs[0], model.signatureDefs[0]

    def places(ports, tensors):
        return {port.name.decode(): list(tensors).index(port.tensorIndex) for port in ports or ()}

    def run(inputs):
        for name, place in places(signature.inputs, graph.inputs).items():
            interpreter.set_input(np.asarray(inputs[name]), place)
        interpreter.invoke()
        outputs = places(signature.outputs, graph.outputs)
        return {name: np.array(interpreter.get_output(place)) for name, place in outputs.items()}

    return run


def fits(file, arena):
    """Tries in a child process, since the interpreter may abort."""
    if not (child := os.fork()):
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        try:
            Interpreter.from_file(str(file), arena_size=arena)
            os._exit(0)
        finally:
            os._exit(1)
    return not os.waitpid(child, 0)[1]


def vela_counts(file):
    """How many operators Vela leaves on the CPU, and how many it gives to an Ethos-U55."""
    command = [sys.executable, "-m", "ethosu.vela", file, "--output-dir", file.parent / "vela"]
    command += ["--accelerator-config", "ethos-u55-128"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [int(re.search(rf"{unit} operators = (\d+)", text)[1]) for unit in ("CPU", "NPU")]
