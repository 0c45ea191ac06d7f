"""What the parts of one run share: the models, the peers, and the files that they write."""

import functools
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import jax_models, measure, tensorflow_models
from .measure import Cost, Failure

HERE = Path(__file__).parent
MAKERS = tensorflow_models.MAKERS | jax_models.MAKERS
#: The peers' packages, and their names in tables.
PEERS = {"tensorflow-cpu": "TensorFlow", "litert-converter": "litert-converter"}
RUNS = 5


@dataclass
class Model:
    name: str
    path: Path
    x: Any
    y: Any


@dataclass
class Conversion:
    file: Path
    cost: Cost


@dataclass
class Session:
    lathe: Path
    folder: Path
    names: list[str]
    #: Whether sizes are cut down, to try the benchmark out.
    is_quick: bool

    def __post_init__(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.versions: dict[str, str] = {}
        self.failures: list[str] = []
        self.ours = functools.cache(self._ours)
        self.theirs = functools.cache(self._theirs)

    def model(self, name: str) -> Model:
        """It is generated once, and kept for later runs."""
        folder = self.folder / "models" / name
        path = folder / ("model.mlirbc" if name in jax_models.MAKERS else "saved_model")
        if not (folder / "values.npz").exists():
            print(f"generating {name}", flush=True)
            folder.mkdir(parents=True, exist_ok=True)
            x, y = MAKERS[name](path)
            signature = {"shape": x.shape, "dtype": x.dtype.name, "result": y.shape}
            (folder / "signature.json").write_text(json.dumps(signature))
            np.savez(folder / "values.npz", x=x, y=y)
        return Model(name, path, **np.load(folder / "values.npz"))

    def _ours(self, name: str) -> Conversion:
        model = self.model(name)
        file = model.path.with_name("lathe.tflite")
        cost = measure.median_cost(RUNS, file, self.lathe, "convert", model.path, "-o")
        measure.require_close(measure.litert(file, model.x)(), model.y, file)
        return Conversion(file, cost)

    def _theirs(self, name: str) -> dict[str, Conversion]:
        """By the peer. One that fails, or whose file gives wrong values, is left out."""
        model, conversions = self.model(name), {}
        for package, peer in PEERS.items():
            if package == "litert-converter" and model.path.is_dir():
                continue
            file, signature = (
                model.path.with_name(f) for f in (f"{peer}.tflite", "signature.json")
            )
            command = self.peer_python, HERE / "peer_convert.py", package, model.path, signature
            print(f"converting {name} with {peer}", flush=True)
            try:
                cost = measure.median_cost(1, file, *command)
                measure.require_close(measure.litert(file, model.x)(), model.y, file)
                conversions[peer] = Conversion(file, cost)
            except (Failure, RuntimeError, ValueError) as failure:
                print(failure, file=sys.stderr)
                self.failures.append(f"{peer} gives no working file for {name}.")
        return conversions

    def environment(self, name: str, base: str, packages: list[str]) -> Path:
        """The Python of an environment for peers, which gets their newest versions."""
        python = self.folder / name / "bin/python"
        if not python.exists():
            subprocess.run([base, "-m", "venv", self.folder / name], check=True)
        pip = [str(python), "-m", "pip", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--quiet", "--upgrade", *packages], check=True)
        for entry in json.loads(subprocess.check_output([*pip, "list", "--format=json"])):
            if entry["name"].replace("_", "-") in packages:
                self.versions[entry["name"]] = entry["version"]
        return python

    @functools.cached_property
    def peer_python(self) -> Path:
        """That of the official converters, which are read into the cache."""
        python = self.environment("peers", sys.executable, list(PEERS))
        for module in "tensorflow", "litert_converter.converter_api_ext":
            subprocess.run([python, "-c", f"import {module}"], capture_output=True)
        return python
