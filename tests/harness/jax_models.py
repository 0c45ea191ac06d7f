"""Exports JAX functions as models, and checks what lathe makes of them."""

import jax
import numpy as np
from jax import export

from harness import suite


def name_inputs(arrays):
    return {f"xs[{i}]": np.asarray(array) for i, array in enumerate(arrays)}


def jit(function):
    """`function` with the inputs xs[0], xs[1], ... and the outputs y0, y1, ..."""
    return jax.jit(lambda *xs: {f"y{i}": y for i, y in enumerate(jax.tree.leaves(function(*xs)))})


def save(jitted, arrays, folder, shapes=None):
    """A serialized export. `shapes` holds a symbolic shape, such as "b, _", for each array."""
    specs = export.symbolic_args_specs(tuple(arrays), shapes) if shapes else arrays
    (folder / "model.jax").write_bytes(export.export(jitted)(*specs).serialize())
    return folder / "model.jax"


def check(folder, function, *arrays, shapes=None, also=(), flags=(), **options):
    """Compares the targets with JAX, on `arrays` and then on each list in `also`."""
    jitted = jit(function)
    calls = []
    for sample in (arrays, *also):
        results = jitted(*sample)
        wanted = {f"y{i}": np.asarray(results[f"y{i}"]) for i in range(len(results))}
        calls.append((name_inputs(sample), wanted))
    model = save(jitted, arrays, folder, shapes)
    suite.check(model, flags, calls, folder, has_unknown_sizes=bool(shapes), **options)
