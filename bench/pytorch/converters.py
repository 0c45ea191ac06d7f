"""The command of each converter for a model's folder, and how its file is run."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from ..speed import measure

ROOT = Path(__file__).resolve().parents[2]
#: The environment that the Makefile prepares, with PyTorch, the libraries of models and the peers.
PYTHON = ROOT / "build/bench-torch/bin/python"
#: By the file that each writes: the converter and the runtime.
FILES = {
    "lathe.tflite": ("lathe", "LiteRT"),
    "litert-torch.tflite": ("litert-torch", "LiteRT"),
    "lathe.param": ("lathe", "ncnn"),
    "pnnx.param": ("pnnx", "ncnn"),
}


@dataclass
class Tools:
    lathe: Path
    python: Path

    def module(self, name: str, *words: object) -> list[str]:
        """The command for one of this package's modules that need PyTorch."""
        settings = f"PYTHONPATH={ROOT}", "HF_HUB_OFFLINE=1"
        command = "env", *settings, self.python, "-m", f"{__package__}.{name}", *words
        return [str(word) for word in command]

    @cached_property
    def versions(self) -> dict[str, str]:
        return {name: package["version"] for name, package in self._packages.items()}

    @cached_property
    def _packages(self) -> dict[str, Any]:
        listing = subprocess.check_output([self.python, "-m", "pip", "list", "-v", "--format=json"])
        names = "torch", "timm", "torchvision", "transformers", "litert-torch", "pnnx"
        found = {entry["name"].replace("_", "-"): entry for entry in json.loads(listing)}
        return {name: found[name] for name in names}

    def command(self, file: Path) -> list[str]:
        """What writes one of `FILES`."""
        folder = file.absolute().parent
        words: list[object]
        match file.stem:
            case "lathe":
                words = [self.lathe, "convert", folder / "model.pt2"]
                words += ["--report", f"{file}.json"] if file.suffix == ".param" else []
                words += ["-o", file]
            case "pnnx":
                # Its program alone starts sooner than its script, which imports PyTorch.
                x = np.load(folder / "values.npz")["x"]
                shape = f"[{','.join(map(str, x.shape))}]{x.dtype.kind}{8 * x.itemsize}"
                words = [Path(self._packages["pnnx"]["location"], "pnnx/pnnx")]
                words += [folder / "traced.pt", f"inputshape={shape}", "fp16=0"]
                words += [f"ncnn{kind}={folder}/pnnx.{kind}" for kind in ("param", "bin", "py")]
                words += [f"pnnx{kind}={os.devnull}" for kind in ("param", "bin", "py", "onnx")]
            case _:
                return self.module("with_litert_torch", folder)
        return [str(word) for word in words]


def _ncnn(file: Path, source: str, result: str, blob: Any) -> Callable[[], Any]:
    """On one thread, in float32."""
    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage":
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(file)) or net.load_model(str(file.with_suffix(".bin"))):
        raise measure.Failure(f"ncnn does not load {file}")

    def run() -> Any:
        extractor = net.create_extractor()
        extractor.input(source, blob.clone())
        status, found = extractor.extract(result)
        if status:
            raise measure.Failure(f"ncnn does not run {file}")
        return found

    return run


def _as_reported(file: Path, x: Any) -> Callable[[], Any]:
    report = json.loads(Path(f"{file}.json").read_text())
    [source], [result] = report["inputs"], report["outputs"]
    blob = x.transpose(source["perm"]).reshape(source["blob_shape"]).astype(source["dtype"], "C")
    run = _ncnn(file, source["blob"], result["blob"], ncnn.Mat(blob).clone())
    shape = [result["shape"][axis] for axis in result["perm"]]
    return lambda: np.array(run()).reshape(shape).transpose(np.argsort(result["perm"]))


def _as_pnnx_shows(file: Path, x: Any, shape: tuple[int, ...]) -> Callable[[], Any]:
    """The script that it writes says which axes of the input and the output are the batch."""
    axes = re.findall(r"batch_index=(\d+)", file.with_suffix(".py").read_text())
    blob = x.astype("int32") if x.dtype.kind == "i" else x
    run = _ncnn(file, "in0", "out0", ncnn.Mat(blob, batch_index=int(axes[0])).clone())
    return lambda: np.array(run().numpy(batch_index=int(axes[1]))).reshape(shape)


def load(file: Path) -> tuple[Callable[[], Any], Any]:
    """What runs one of `FILES` on the model's sample, and PyTorch's result for that."""
    values = np.load(file.with_name("values.npz"))
    x, y = values["x"], values["y"]
    if file.suffix == ".tflite":
        return measure.litert(file, x), y
    return _as_reported(file, x) if file.stem == "lathe" else _as_pnnx_shows(file, x, y.shape), y
