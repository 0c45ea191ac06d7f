"""Runs written files on the runtimes that are installed. It is the child of _verifying.py."""

import json
import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Report = dict[str, Any]
# Takes a signature's key, and gives a function from its inputs to its outputs.
Loader = Callable[[str], Callable[[Arrays], Mapping[str, Any]]]

PROBE = """func.func @serving_default(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = lathe.unary "abs" %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}"""


def version(module: str) -> str:
    return str(import_module(module).__version__)


def litert(file: Path, report: Report) -> tuple[str, Loader]:
    from ai_edge_litert.interpreter import Interpreter

    def load(key: str) -> Callable[[Arrays], Arrays]:
        runner = Interpreter(str(file)).get_signature_runner(key)
        return lambda inputs: dict(runner(**inputs))

    return f"LiteRT {version('ai_edge_litert')}", load


def litert_on_gpu(file: Path, report: Report) -> tuple[str, Loader]:
    """The CPU stands in if the accelerator cannot run even one operator."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import HardwareAccelerator, Options

    def compiled(path: Path) -> Any:
        options = Options(hardware_accelerators=HardwareAccelerator.GPU)
        options.gpu_options.enforce_f32 = True
        return CompiledModel.from_file(str(path), options=options)

    def load(key: str) -> Callable[[Arrays], Arrays]:
        model = compiled(file)
        ports = model.get_output_tensor_details(key)

        def run(inputs: Arrays) -> Arrays:
            takes = {name: model.create_input_buffer_by_name(key, name) for name in inputs}
            gives = {name: model.create_output_buffer_by_name(key, name) for name in ports}
            for name, buffer in takes.items():
                buffer.write(np.ascontiguousarray(inputs[name]))
            model.run_by_name(key, takes, gives)
            return {
                name: gives[name]
                .read(math.prod(port["shape"]), np.dtype(port["dtype"]).type)
                .reshape(port["shape"])
                for name, port in ports.items()
            }

        return run

    probe = file.with_name(f"{file.name}.probe.mlir")
    probe.write_text(PROBE)
    command = ["convert", str(probe), "-o", f"{probe}.tflite"]
    subprocess.run([sys.executable, "-m", "tensorlathe", *command], check=True)
    try:
        compiled(Path(command[-1]))
    except RuntimeError:
        name, on_cpu = litert(file, report)
        return f"{name} on the CPU, for want of a GPU", on_cpu
    return f"LiteRT {version('ai_edge_litert')} on the GPU, in float32", load


def micro(file: Path, report: Report) -> tuple[str, Loader]:
    """It knows no signatures, so the file's tables tell where each name goes."""
    from ai_edge_litert.schema_py_generated import ModelT
    from tflite_micro.python.tflite_micro import runtime

    tables = ModelT.InitFromPackedBuf(file.read_bytes(), 0)
    graph, signature = tables.subgraphs[0], tables.signatureDefs[0]
    takes, gives = (
        {port.name.decode(): list(order).index(port.tensorIndex) for port in ports or ()}
        for ports, order in ((signature.inputs, graph.inputs), (signature.outputs, graph.outputs))
    )

    def load(key: str) -> Callable[[Arrays], Arrays]:
        interpreter = runtime.Interpreter.from_file(str(file), arena_size=report["arena_bytes"])

        def run(inputs: Arrays) -> Arrays:
            for name, place in takes.items():
                interpreter.set_input(inputs[name], place)
            interpreter.invoke()
            return {name: np.array(interpreter.get_output(at)) for name, at in gives.items()}

        return run

    return "TFLite Micro", load


def with_state(file: Path, report: Report, step: Callable[[Arrays], list[Any]]) -> Loader:
    """`step` takes the inputs and the state, and gives the outputs and then the next state."""
    names = [port["name"] for port in report["outputs"]]
    ports = report["inputs"] + report.get("state", [])

    def load(key: str) -> Callable[[Arrays], Arrays]:
        initial = np.load(file.with_suffix(".state.npz")) if report.get("state") else {}
        state = {port["name"]: initial[port["name"]] for port in report.get("state", [])}

        def run(inputs: Arrays) -> Arrays:
            given = inputs | state
            results = step({x["name"]: given[x["name"]].astype(x["dtype"]) for x in ports})
            state.update(zip(list(state), results[len(names) :], strict=True))
            return dict(zip(names, results, strict=False))

        return run

    return load


def onnx(file: Path, report: Report) -> tuple[str, Loader]:
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    load = with_state(file, report, lambda feeds: session.run(None, feeds))
    return f"ONNX Runtime {version('onnxruntime')}", load


def filled(shape: list[Any], declared: list[Any], actual: tuple[int, ...]) -> list[int]:
    """`shape` with its unknown sizes, which are in the order of those of `declared`."""
    if shape.count(None) == 1:
        return [-1 if size is None else size for size in shape]
    sizes = (size for size, known in zip(actual, declared, strict=True) if known is None)
    return [next(sizes) if size is None else size for size in shape]


def ncnn(file: Path, report: Report) -> tuple[str, Loader]:
    import ncnn as library

    net, state = library.Net(), report.get("state", [])
    for option in "use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage":
        setattr(net.opt, option, False)
    if net.load_param(str(file)) or net.load_model(str(next(file.parent.glob("*.bin")))):
        raise RuntimeError("it cannot load the model")

    def moved_shape(port: Report) -> list[Any]:
        return [port["shape"][axis] for axis in port["perm"]]

    def step(feeds: Arrays) -> list[Any]:
        extractor, results = net.create_extractor(), []
        for port in report["inputs"] + state:
            moved = feeds[port["name"]].transpose(port["perm"])
            shape = filled(port["blob_shape"], moved_shape(port), moved.shape)
            blob = np.ascontiguousarray(moved.reshape(shape))
            extractor.input(port["blob"], library.Mat(blob).clone())
        for port in report["outputs"] + state:
            status, found = extractor.extract(port.get("next_blob", port["blob"]))
            if status:
                raise RuntimeError(f"it cannot compute {port['name']!r}")
            blob = np.array(found)
            moved = blob.reshape(filled(moved_shape(port), port["blob_shape"], blob.shape))
            results.append(moved.transpose(np.argsort(port["perm"])))
        return results

    return f"ncnn {version('ncnn')}, in float32", with_state(file, report, step)


def xla(file: Path, report: Report) -> tuple[str, Loader]:
    """A whole program is that of a mesh of one device."""
    if "mesh" not in report:
        report["mesh"] = [{"name": "only", "size": 1}]
        for port in report["inputs"] + report["outputs"] + report.get("state", []):
            port["sharding"] = [[] for _ in port["shape"]]
    if "weights_file" in report:
        report["weights_file"] = Path(report["weights_file"]).name
    devices = math.prod(axis["size"] for axis in report["mesh"])
    os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=str(devices), XLA_FLAGS="")
    from tensorlathe import mesh

    described = file.with_name(f"{file.name}.report")
    described.write_text(json.dumps(report))
    where = f" on {devices} CPU devices" if devices > 1 else ""
    return f"XLA {version('jaxlib')}{where}", lambda key: mesh.load(file, described).run


def find(format: str, device: str, report: Report) -> Callable[..., tuple[str, Loader]] | None:
    """The runtime for a file, if it is installed. NumPy could not give it a bfloat16."""
    ports = report["inputs"] + report["outputs"] + report.get("state", [])
    if any(port["dtype"] == "bfloat16" for port in ports):
        return None
    is_static = all(None not in port["shape"] for port in ports)
    is_lite = format == "TFLite"
    for fits, opener, needs in [
        (is_lite and device in ("cpu", "ethos-u"), litert, ["ai_edge_litert"]),
        (is_lite and device == "gpu", litert_on_gpu, ["ai_edge_litert"]),
        (is_lite and device == "micro", micro, ["ai_edge_litert", "tflite_micro"]),
        (format == "ONNX", onnx, ["onnxruntime"]),
        (format == "ncnn", ncnn, ["ncnn"]),
        ("HLO" in format and is_static and "signatures" not in report, xla, ["jax"]),
    ]:
        if fits and all(map(find_spec, needs)):
            return opener
    return None


def serve() -> None:
    """Answers each request on the standard input. Runtimes print, so answers go out apart."""
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while requests.peek(1):
        verb, argument = pickle.load(requests)
        answer: Any = None
        if verb == "open":
            opener, file, report = argument
            answer, load = globals()[opener](file, report)
        elif verb == "load":
            run = load(argument)
        else:
            answer = {name: np.asarray(value) for name, value in run(argument).items()}
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
