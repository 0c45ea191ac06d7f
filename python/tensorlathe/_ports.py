"""A tensor of a mesh's report, and its blocks on the devices."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, NDArray

Shape = tuple[int, ...]
# For each dimension of a tensor, which of its blocks is meant.
Place = tuple[int, ...]
Cuts = tuple[slice, ...]


def block_of(shape: Shape, counts: Shape) -> Shape:
    return tuple(-(-size // count) for size, count in zip(shape, counts, strict=True))


def cuts_of(place: Place, block: Shape, shape: Shape) -> Cuts:
    """The part of the whole tensor that a block holds."""
    return tuple(
        slice(min(index * size, end), min((index + 1) * size, end))
        for index, size, end in zip(place, block, shape, strict=True)
    )


@dataclass
class Port:
    """A tensor of the report. On the devices it is padded to a whole number of blocks."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    counts: tuple[int, ...]
    sharding: Any

    @staticmethod
    def of(entry: dict[str, Any], mesh: Any) -> "Port":
        layout = [tuple(axes) for axes in entry["sharding"]]
        counts = tuple(math.prod(mesh.shape[axis] for axis in axes) for axes in layout)
        sharding = jax.NamedSharding(mesh, jax.P(*layout))
        dtype = jnp.dtype(entry["dtype"])
        return Port(entry["name"], dtype, tuple(entry["shape"]), counts, sharding)

    @property
    def block(self) -> tuple[int, ...]:
        return block_of(self.shape, self.counts)

    @property
    def padded(self) -> tuple[int, ...]:
        return tuple(size * count for size, count in zip(self.block, self.counts, strict=True))

    def place(self, read: Callable[[Place], NDArray[Any]]) -> Any:
        """Puts blocks on the devices. `read` is asked only for those of this process."""
        starts = self.sharding.addressable_devices_indices_map(self.counts)
        places = [tuple(cut.start or 0 for cut in cuts) for cuts in starts.values()]
        blocks = {place: read(place) for place in set(places)}
        return self.assemble(jax.device_put([blocks[place] for place in places], list(starts)))

    def require(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        if (dtype, shape) != (self.dtype, self.shape):
            raise ValueError(
                f"{self.name!r} must be {self.dtype}{list(self.shape)}, not {dtype}{list(shape)}"
            )

    def fill(self, read: Callable[[Cuts], NDArray[Any]]) -> Any:
        """Puts blocks on the devices, from the parts of the whole tensor that `read` gives."""

        def padded(place: Place) -> NDArray[Any]:
            part, block = (
                read(cuts_of(place, self.block, self.shape)),
                np.zeros(self.block, self.dtype),
            )
            block[tuple(map(slice, part.shape))] = part
            return block

        return self.place(padded)

    def split(self, value: ArrayLike) -> Any:
        whole = np.asarray(value)
        self.require(whole.dtype, whole.shape)
        return self.fill(lambda cuts: np.asarray(whole[cuts]))

    def assemble(self, blocks: list[Any]) -> Any:
        return jax.make_array_from_single_device_arrays(self.padded, self.sharding, blocks)

    def join(self, array: Any) -> NDArray[Any]:
        if not array.is_fully_addressable:
            everywhere = jax.NamedSharding(self.sharding.mesh, jax.P())
            array = jax.jit(_identity, out_shardings=everywhere)(array)
        return np.asarray(np.asarray(array)[tuple(map(slice, self.shape))])


def _identity(array: Any) -> Any:
    return array
