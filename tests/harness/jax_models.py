"""Exports JAX functions as models, and checks what lathe makes of them."""

import jax
import numpy as np
from jax import export

from harness import targets
from harness.compare import TOLERANCE, assert_outputs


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


def check(folder, function, *arrays, on=("run", "tflite"), shapes=None, also=(), **options):
    """Compares each target in `on` with JAX, on `arrays` and on each list in `also`."""
    jitted = jit(function)
    model = save(jitted, arrays, folder, shapes)
    for target in on:
        run = targets.load(model, target, folder, *options.get("flags", ()))
        for sample in (arrays, *also):
            got = run(name_inputs(sample))
            assert_outputs(got, jitted(*sample), options.get("tolerance", TOLERANCE), target)
