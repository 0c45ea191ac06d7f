"""Seeds each model's weights, and saves it with a sample. This runs in PyTorch's environment.

Usage: python -m bench.pytorch.export SET FOLDER PATTERN..."""

import contextlib
import fnmatch
import functools
import gc
import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.layers import CondConv2d
from torch import nn

from . import forks
from .architectures import SETS, VOCABULARY, Architecture

LINEAR = nn.Linear, nn.modules.conv._ConvNd, CondConv2d


def _samples(architecture: Architecture, count: int) -> torch.Tensor:
    """Each channel has its own level and contrast, so that samples differ after pooling too."""
    shape = count, *architecture.shape
    if architecture.is_text:
        return torch.randint(3, VOCABULARY, shape)
    channels = shape[:2] + (1,) * (len(shape) - 2)
    return torch.randn(shape) * (0.5 + torch.rand(channels)) + 0.5 * torch.randn(channels)


def _standardize(layer: Any, arguments: Any, y: torch.Tensor) -> Any:
    """Scales a layer's weights so that its output has a mean square of 1."""
    for parameter in layer.parameters(recurse=False):
        parameter /= y.square().mean().sqrt().clamp(min=1e-3)
    return layer.forward(*arguments)


@torch.no_grad()
def _seed(model: nn.Module, batch: torch.Tensor) -> None:
    """Libraries start gains, biases and whole branches at or near 0, where faults would hide."""
    for name, parameter in model.named_parameters():
        if parameter.squeeze().ndim > 1 or name.endswith("weight") and parameter.ndim > 1:
            parameter.normal_(0, max(parameter[0].numel() ** -0.5, 0.1))
        elif "bias" in name:
            parameter.normal_(0, 0.1)
        elif parameter.min() == parameter.max():
            parameter.uniform_(0.4, 0.9)
    model.eval()
    norms = [m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.train().momentum = 1.0
    with contextlib.ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, LINEAR):
                hooks.enter_context(layer.register_forward_hook(_standardize))
        model(batch)
    for norm in norms:
        norm.eval().running_var += 0.1


def _is_telling(model: nn.Module, x: torch.Tensor, other: torch.Tensor) -> bool:
    """The output must depend on the input and on each layer, and must not magnify roundings."""
    y = model(x)
    with torch.no_grad():
        change = (model(other) - y).norm() / y.norm()
        noise = (model(x * (1 + 1e-6)) - y).norm() / y.norm() if x.is_floating_point() else 0
    (y * torch.randn_like(y)).sum().backward()
    effects = {
        name: (layer.weight.grad * layer.weight).norm() / y.norm()
        for name, layer in model.named_modules()
        if isinstance(layer, LINEAR) and layer.weight.grad is not None
    }
    idle = [name for name, effect in effects.items() if not effect > 1e-4]
    print(f"size {y.std():.2g}, change {change:.2g}, noise {noise:.2g}, idle layers {idle}")
    return bool(change > 0.02 and noise < 1e-4) and not idle


def _seeded(architecture: Architecture) -> tuple[nn.Module, torch.Tensor]:
    for seed in range(5):
        torch.manual_seed(seed)
        model, batch = architecture.create(), _samples(architecture, 6)
        _seed(model, batch)
        if _is_telling(model, batch[:1], batch[1:2]):
            return model, batch[:1].clone()
    raise ValueError("no seeded weights tell a right conversion from a wrong one")


def _export(architecture: Architecture, folder: Path) -> None:
    model, x = _seeded(architecture)
    with torch.no_grad():
        y = model(x)
        torch.export.save(torch.export.export(model, (x,)), folder / "model.pt2")
        np.savez(folder / "values.npz", x=x.numpy(), y=y.numpy())
        # This is the form that pnnx reads.
        torch.jit.trace(model, x, check_trace=False).save(folder / "traced.pt")


def main(which: str, root: str, *patterns: str) -> None:
    torch.set_num_threads(1)
    # The copies then share what these import and cache.
    for kind in "bert", "llama":
        SETS["sweep"]()[f"transformers/{kind}"].create()
    torch.export.save(torch.export.export(nn.Conv1d(1, 1, 1), (torch.ones(1, 1),)), io.BytesIO())
    gc.disable()
    for name, architecture in SETS[which]().items():
        folder = Path(root, name)
        if any(fnmatch.fnmatch(name, p) for p in patterns) and not (folder / "values.npz").exists():
            folder.mkdir(parents=True, exist_ok=True)
            job = functools.partial(_export, architecture, folder)
            print(f"exporting {name}: {forks.run(job, folder / 'export.log', 300)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
