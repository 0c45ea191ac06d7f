"""A model that gives out what it is given, to see what files of samples become."""

import numpy as np

from harness.command import attempt


def identity(folder, **types):
    """Each keyword is an input with its type, as in x="1x4xf32". Its output is `x_`."""
    tensors = {name: f"tensor<{text}>" for name, text in types.items()}
    inputs = ", ".join(f'%{x}: {type} {{lathe.name = "{x}"}}' for x, type in tensors.items())
    outputs = ", ".join(f'{type} {{lathe.name = "{x}_"}}' for x, type in tensors.items())
    end = f"return {', '.join('%' + x for x in tensors)} : {', '.join(tensors.values())}"
    path = folder / "identity.mlir"
    path.write_text(f"func.func @serving_default({inputs}) -> ({outputs}) {{ {end} }}")
    return path


def running(folder, type, *words):
    """The words that run the model of one input `x`, or of the inputs that `type` maps."""
    model = identity(folder, **(type if isinstance(type, dict) else {"x": type}))
    return ["run", model, "-o", folder / "out.npz", "--inputs", *words]


def fed(folder, type, *words):
    done = attempt(*running(folder, type, *words))
    assert done.returncode == 0, done.stderr
    with np.load(folder / "out.npz") as arrays:
        return dict(arrays) if isinstance(type, dict) else arrays["x_"]
