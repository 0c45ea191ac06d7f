"""Tensors that are stored by block: a mesh's weights, and its saved state."""

import itertools
import json
import math
import os
import secrets
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

from tensorlathe._ports import Cuts, Place, Port, Shape, block_of, cuts_of

VERSION = "1"
INDEX = "state.json"


def key_of(name: str, place: Place, counts: Shape) -> str:
    return f"{name}#{np.ravel_multi_index((0, *place), (1, *counts))}"


class BlockFile:
    """A safetensors file is the length of a JSON header, the header, and then the data."""

    def __init__(self, path: Path, advice: str) -> None:
        self.path, self.length = path, path.stat().st_size
        self.stale = ValueError(f"{path} is damaged or belongs to another program; {advice}")
        with path.open("rb") as file:
            self.start = 8 + int.from_bytes(file.read(8), "little")
            if not 8 < self.start <= self.length:
                raise self.stale
            try:
                self.header = dict(json.loads(file.read(self.start - 8)))
            except (ValueError, TypeError):
                raise self.stale from None
        self.metadata = self.header.get("__metadata__", {})
        if self.metadata.get("lathe.version") != VERSION:
            raise ValueError(f"{path} is not version {VERSION} of lathe's weights")

    def read(self, key: str, dtype: np.dtype[Any], shape: Shape) -> NDArray[Any]:
        entry = self.header.get(key)
        if not entry or tuple(entry["shape"]) != shape:
            raise self.stale
        begin, end = (self.start + offset for offset in entry["data_offsets"])
        if end > self.length or end - begin != math.prod(shape) * dtype.itemsize:
            raise self.stale
        data = np.fromfile(self.path, np.uint8, end - begin, offset=begin)
        if (checksum := self.metadata.get(f"crc32 {key}")) and checksum != str(
            zlib.crc32(data.data)
        ):
            raise self.stale
        return data.view(dtype).reshape(shape)


def load_weights(path: Path, ports: list[Port]) -> list[Any]:
    file = BlockFile(path, "convert the model again")

    def load(port: Port) -> Any:
        if f"{port.name}#{math.prod(port.counts)}" in file.header:
            raise file.stale
        return port.place(
            lambda place: file.read(key_of(port.name, place, port.counts), port.dtype, port.block)
        )

    return [load(port) for port in ports]


def type_code(dtype: np.dtype[Any]) -> str:
    named = {"bool": "BOOL", "bfloat16": "BF16"}
    return named.get(dtype.name, f"{dtype.kind.upper()}{8 * dtype.itemsize}")


def write_blocks(path: Path, blocks: Mapping[str, Any]) -> None:
    sums = {f"crc32 {key}": str(zlib.crc32(np.asarray(x).tobytes())) for key, x in blocks.items()}
    header: dict[str, Any] = {"__metadata__": {"lathe.version": VERSION, **sums}}
    ends = itertools.accumulate((block.nbytes for block in blocks.values()), initial=0)
    for (key, block), span in zip(blocks.items(), itertools.pairwise(ends), strict=True):
        header[key] = {"dtype": type_code(block.dtype), "shape": block.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for block in blocks.values():
            file.write(np.asarray(block).tobytes())
        file.flush()
        os.fsync(file.fileno())


def save_state(folder: Path, ports: list[Port], arrays: list[Any]) -> None:
    """The index changes last, so a save that is cut short leaves the one before it whole."""
    token = int(multihost_utils.broadcast_one_to_all(np.uint32(secrets.randbits(32))))
    files = [f"state-{token:08x}-{index}.safetensors" for index in range(jax.process_count())]
    blocks = {}
    for port, array in zip(ports, arrays, strict=True):
        places = port.sharding.addressable_devices_indices_map(port.counts)
        for shard in array.addressable_shards:
            place = tuple(cut.start or 0 for cut in places[shard.device])
            if shard.replica_id == 0:
                blocks[key_of(port.name, place, port.counts)] = shard.data
    folder.mkdir(parents=True, exist_ok=True)
    older = list(folder.glob("state-????????-*.safetensors"))
    own = folder / files[jax.process_index()]
    write_blocks(own, blocks)
    multihost_utils.sync_global_devices("blocks are written")
    tensors = {x.name: {"dtype": x.dtype.name, "shape": x.shape, "blocks": x.counts} for x in ports}
    draft = own.with_suffix(".json")
    draft.write_text(json.dumps({"version": VERSION, "files": files, "tensors": tensors}))
    draft.replace(folder / INDEX)
    for file in older:
        if file.name not in files:
            file.unlink(missing_ok=True)
    multihost_utils.sync_global_devices("the index is written")


class SavedState:
    """Reads any part of a saved tensor from the blocks that it overlaps."""

    def __init__(self, folder: Path) -> None:
        try:
            index = json.loads((folder / INDEX).read_bytes())
            version, names = index["version"], list(index["files"])
            self.tensors: dict[str, Any] = dict(index["tensors"])
            for name, entry in self.tensors.items():
                block_of(self.type_of(name)[1], entry["blocks"])
        except (ValueError, LookupError, TypeError, ZeroDivisionError):
            raise ValueError(f"{folder / INDEX} is damaged") from None
        if version != VERSION:
            raise ValueError(f"{folder} is not version {VERSION} of lathe's saved state")
        files = [BlockFile(folder / name, "copy the whole folder") for name in names]
        self.files = {key: file for file in files for key in file.header}

    def type_of(self, name: str) -> tuple[np.dtype[Any], Shape]:
        return jnp.dtype(self.tensors[name]["dtype"]), tuple(self.tensors[name]["shape"])

    def read(self, name: str, cuts: Cuts) -> NDArray[Any]:
        (dtype, shape), counts = self.type_of(name), tuple(self.tensors[name]["blocks"])
        block = block_of(shape, counts)
        part = np.empty([cut.stop - cut.start for cut in cuts], dtype)
        if part.size == 0:
            return part
        spans = [range(c.start // n, -(-c.stop // n)) for c, n in zip(cuts, block, strict=True)]
        for place in itertools.product(*spans):
            key, held = key_of(name, place, counts), cuts_of(place, block, shape)
            if key not in self.files:
                raise ValueError(f"the saved state lacks the block {key!r}")
            values = self.files[key].read(key, dtype, block)
            part[overlap(cuts, held)] = values[overlap(held, cuts)]
        return part


def overlap(own: Cuts, other: Cuts) -> Cuts:
    """What two parts of a tensor share, counted from the start of the first."""
    return tuple(
        slice(max(a.start, b.start) - a.start, min(a.stop, b.stop) - a.start)
        for a, b in zip(own, other, strict=True)
    )
