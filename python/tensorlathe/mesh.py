"""Runs what `lathe convert --mesh` wrote, through JAX's PJRT client, in one process or several."""

import json
import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import backend, mlir

from tensorlathe._block_files import SavedState, load_weights, save_state
from tensorlathe._ports import Port
from tensorlathe._trees import flatten, nest

# Values by name, an .npz file of them, or the folder of `Model.save`.
State = Mapping[str, Any] | str | Path


def connect(coordinator: str, processes: int, index: int, timeout: int = 60) -> None:
    """Joins the other processes; call it before any other use of JAX.

    Process 0 listens at `coordinator`, a "host:port". A process ends with an error if another has
    not come, or has been silent, for `timeout` seconds.
    """
    jax.distributed.initialize(
        coordinator,
        processes,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        initialization_timeout=timeout,
        heartbeat_timeout_seconds=timeout,
        shutdown_timeout_seconds=timeout,
    )


def _mesh_of(report: dict[str, Any]) -> Any:
    if "mesh" not in report:
        raise ValueError("the report has no mesh; convert the model with --mesh")
    sizes = {axis["name"]: axis["size"] for axis in report["mesh"]}
    wanted, devices = math.prod(sizes.values()), jax.devices()
    if len(devices) < wanted or (len(devices) > wanted and jax.process_count() > 1):
        raise ValueError(
            f"the mesh has {wanted} devices, but JAX has {len(devices)};"
            " on a CPU, JAX_NUM_CPU_DEVICES sets how many each process has"
        )
    return jax.sharding.Mesh(np.reshape(devices[:wanted], tuple(sizes.values())), tuple(sizes))


def _from_npz(array: Any, port: Port | None) -> Any:
    """NumPy has no bfloat16. It saves one as raw bytes, and lathe as float32."""
    if not port or port.dtype.name != "bfloat16" or array.dtype not in ("V2", "float32"):
        return array
    return array.view(port.dtype) if array.dtype == "V2" else array.astype(port.dtype)


class Model:
    """A function from named inputs to named outputs, which keeps its state between calls.

    Each process makes the same calls with the same whole inputs, and gets the whole outputs.
    """

    def __init__(self, file: Path, report_path: Path, state: State | None) -> None:
        report = json.loads(report_path.read_bytes())
        mesh = _mesh_of(report)
        self._inputs, self._outputs, self._state_ports, weights = (
            [Port.of(entry, mesh) for entry in report.get(role, [])]
            for role in ("inputs", "outputs", "state", "weights")
        )
        self._state: list[Any] = []
        if state is not None or self._state_ports:
            self.restore(file.with_suffix(".state.npz") if state is None else state)
        self._weights: list[Any] = []
        if weights:
            with jax.enable_x64():
                self._weights = load_weights(report_path.parent / report["weights_file"], weights)
        devices = list(mesh.devices.flat)
        options = backend.get_compile_options(
            num_replicas=len(devices),
            num_partitions=1,
            device_assignment=np.array([[device.id] for device in devices]),
        )
        code = file.read_bytes()
        if file.suffix.lower() == ".pb":
            code = mlir.hlo_to_stablehlo(code)
        self._program = backend.get_backend().compile_and_load(code, devices, options)

    @property
    def weight_bytes(self) -> int:
        """What the devices of this process hold of the weights file."""
        return sum(part.data.nbytes for array in self._weights for part in array.addressable_shards)

    @property
    def state(self) -> dict[str, Any]:
        """The whole state, as a tree of NumPy arrays."""
        with jax.enable_x64():
            pairs = zip(self._state_ports, self._state, strict=True)
            return nest({port.name: port.join(array) for port, array in pairs})

    def save(self, folder: str | Path) -> None:
        """Has each process write its own blocks of the state, for any mesh to load."""
        save_state(Path(folder), self._state_ports, self._state)

    def restore(self, state: State) -> None:
        """Replaces all of the state."""
        ports = {port.name: port for port in self._state_ports}
        with jax.enable_x64():
            if isinstance(state, Mapping):
                values = flatten(state, ports, "the state")
                self._state = [port.split(values[name]) for name, port in ports.items()]
            elif Path(state).is_dir():
                saved = SavedState(Path(state))
                flatten(dict.fromkeys(saved.tensors, 0), ports, "the state")
                for name, port in ports.items():
                    port.require(*saved.type_of(name))
                self._state = [port.fill(partial(saved.read, name)) for name, port in ports.items()]
            else:
                with np.load(state) as values:
                    self.restore(
                        {name: _from_npz(x, ports.get(name)) for name, x in values.items()}
                    )

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return nest(self.run(inputs))

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """A call that gives the outputs flat, under the names of the report."""
        inputs = flatten(inputs, [port.name for port in self._inputs], "the inputs")
        with jax.enable_x64():
            arguments = [port.split(inputs[port.name]) for port in self._inputs]
            running = self._program.execute_sharded(arguments + self._state + self._weights)
            results = iter(running.disassemble_into_single_device_arrays())
            outputs = {port.name: port.join(port.assemble(next(results))) for port in self._outputs}
            self._state = [port.assemble(next(results)) for port in self._state_ports]
        return outputs


def load(file: str | Path, report_path: str | Path, state: State | None = None) -> Model:
    """Compiles the program, and loads this process's part of the state and the weights."""
    return Model(Path(file), Path(report_path), state)


def read_state(folder: str | Path) -> dict[str, Any]:
    """What `Model.save` wrote, as a tree of whole NumPy arrays. It needs no mesh."""
    saved = SavedState(Path(folder))
    whole = {name: tuple(slice(0, n) for n in saved.type_of(name)[1]) for name in saved.tensors}
    return nest({name: saved.read(name, cuts) for name, cuts in whole.items()})
