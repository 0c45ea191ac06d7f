"""Run with PyTorch's interpreter: exports each case of cases.py into a folder of its own."""

import sys
import traceback
import warnings
from pathlib import Path

import cases
import numpy as np
import torch
from torch.utils import _pytree as pytree


class Holder(torch.nn.Module):
    """Makes a function, and the layers that it takes first, a module."""

    def __init__(self, function, layers):
        super().__init__()
        self.function, self.layers = function, torch.nn.ModuleList(layers)

    def forward(self, *x):
        results = self.function(*self.layers, *x)
        if isinstance(results, dict):
            return results
        return {f"y{i}": y for i, y in enumerate(pytree.tree_leaves(results))}


def named(tree, path=""):
    if isinstance(tree, torch.Tensor):
        return {path: tree.detach().numpy().copy()}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    parts = [named(one, f"{path}_{key}".lstrip("_")) for key, one in items]
    return {name: x for part in parts for name, x in part.items()}


def export(case, folder):
    module = Holder(case.function, case.layers).train(case.trains)
    inputs = tuple(x.clone() for x in case.calls[0])
    program = torch.export.export(module, inputs, dynamic_shapes=case.sizes and {"x": case.sizes})
    torch.export.save(program, folder / "default.pt2")
    if case.decomposes:
        torch.export.save(program.run_decompositions(), folder / "decomposed.pt2")
    for at, call in enumerate(case.calls):
        np.savez(folder / f"{at}.in.npz", **named({"x": call}))
        np.savez(folder / f"{at}.out.npz", **named(module(*(x.clone() for x in call))))


warnings.simplefilter("ignore")
for name in sys.argv[2:]:
    folder = Path(sys.argv[1], name)
    folder.mkdir()
    try:
        export(getattr(cases, name), folder)
    except Exception:
        (folder / "error.txt").write_text(traceback.format_exc())
