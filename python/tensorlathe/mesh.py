"""Runs what `lathe convert --mesh` wrote, through JAX's PJRT client, in one process or several."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import backend, mlir
from numpy.typing import ArrayLike, NDArray

WEIGHTS_VERSION = "1"

# For each dimension of a tensor, which of its blocks is meant.
Place = tuple[int, ...]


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


@dataclass
class _Port:
    """A tensor of the report. On the devices it is padded to a whole number of blocks."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    counts: tuple[int, ...]
    sharding: Any

    @staticmethod
    def of(entry: dict[str, Any], mesh: Any) -> "_Port":
        layout = [tuple(axes) for axes in entry["sharding"]]
        counts = tuple(math.prod(mesh.shape[axis] for axis in axes) for axes in layout)
        sharding = jax.NamedSharding(mesh, jax.P(*layout))
        dtype = jnp.dtype(entry["dtype"])
        return _Port(entry["name"], dtype, tuple(entry["shape"]), counts, sharding)

    @property
    def block(self) -> tuple[int, ...]:
        return tuple(-(-size // count) for size, count in zip(self.shape, self.counts, strict=True))

    @property
    def padded(self) -> tuple[int, ...]:
        return tuple(size * count for size, count in zip(self.block, self.counts, strict=True))

    def place(self, read: Callable[[Place], NDArray[Any]]) -> Any:
        """Puts blocks on the devices. `read` is asked only for those of this process."""
        starts = self.sharding.addressable_devices_indices_map(self.counts)
        places = [tuple(cut.start or 0 for cut in cuts) for cuts in starts.values()]
        blocks = {place: read(place) for place in set(places)}
        return self.assemble(jax.device_put([blocks[place] for place in places], list(starts)))

    def split(self, value: ArrayLike) -> Any:
        whole = np.asarray(value)
        if (whole.dtype, whole.shape) != (self.dtype, self.shape):
            raise ValueError(
                f"{self.name!r} must be {self.dtype}{list(self.shape)},"
                f" not {whole.dtype}{list(whole.shape)}"
            )

        def read(place: Place) -> NDArray[Any]:
            cuts = (slice(i * n, (i + 1) * n) for i, n in zip(place, self.block, strict=True))
            part, block = whole[tuple(cuts)], np.zeros(self.block, self.dtype)
            block[tuple(map(slice, part.shape))] = part
            return block

        return self.place(read)

    def assemble(self, blocks: list[Any]) -> Any:
        return jax.make_array_from_single_device_arrays(self.padded, self.sharding, blocks)

    def join(self, blocks: list[Any]) -> NDArray[Any]:
        array = self.assemble(blocks)
        if not array.is_fully_addressable:
            everywhere = jax.NamedSharding(self.sharding.mesh, jax.P())
            array = jax.jit(_identity, out_shardings=everywhere)(array)
        return np.asarray(np.asarray(array)[tuple(map(slice, self.shape))])


def _identity(array: Any) -> Any:
    return array


def _load_weights(path: Path, ports: list[_Port]) -> list[Any]:
    """A safetensors file is the length of a JSON header, the header, and then the data."""
    stale = f"{path} is damaged or belongs to another program; convert the model again"
    length = path.stat().st_size
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        if not 0 < header_size <= length - 8:
            raise ValueError(stale)
        header = json.loads(file.read(header_size))
    if header.get("__metadata__", {}).get("lathe.version") != WEIGHTS_VERSION:
        raise ValueError(f"{path} is not version {WEIGHTS_VERSION} of lathe's weights")

    def load(port: _Port) -> Any:
        if f"{port.name}#{math.prod(port.counts)}" in header:
            raise ValueError(stale)

        def read(place: Place) -> NDArray[Any]:
            number = np.ravel_multi_index((0, *place), (1, *port.counts))
            entry = header.get(f"{port.name}#{number}")
            if not entry or tuple(entry["shape"]) != port.block:
                raise ValueError(stale)
            begin, end = (8 + header_size + offset for offset in entry["data_offsets"])
            count = math.prod(port.block)
            if end > length or end - begin != count * port.dtype.itemsize:
                raise ValueError(stale)
            return np.fromfile(path, port.dtype, count, offset=begin).reshape(port.block)

        return port.place(read)

    return [load(port) for port in ports]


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


class Model:
    """A function from named inputs to named outputs, which keeps its state between calls.

    Each process makes the same calls with the same whole inputs, and gets the whole outputs.
    """

    def __init__(self, file: Path, report_path: Path) -> None:
        report = json.loads(report_path.read_bytes())
        mesh = _mesh_of(report)
        self._inputs, self._outputs, self._state_ports, weights = (
            [_Port.of(entry, mesh) for entry in report.get(role, [])]
            for role in ("inputs", "outputs", "state", "weights")
        )
        self._state: list[Any] = []
        self._weights: list[Any] = []
        with jax.enable_x64():
            if self._state_ports:
                with np.load(file.with_suffix(".state.npz")) as initial:
                    self._state = [port.split(initial[port.name]) for port in self._state_ports]
            if weights:
                self._weights = _load_weights(report_path.parent / report["weights_file"], weights)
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

    def __call__(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        names = [port.name for port in self._inputs]
        if set(inputs) != set(names):
            raise ValueError(f"the inputs must be {names}, not {list(inputs)}")
        with jax.enable_x64():
            arguments = [port.split(inputs[port.name]) for port in self._inputs]
            running = self._program.execute_sharded(arguments + self._state + self._weights)
            results = iter(running.disassemble_into_single_device_arrays())
            outputs = {port.name: port.join(next(results)) for port in self._outputs}
            self._state = [port.assemble(next(results)) for port in self._state_ports]
        return outputs


def load(file: str | Path, report_path: str | Path) -> Model:
    """Compiles the program, and loads this process's part of the state and the weights."""
    return Model(Path(file), Path(report_path))
