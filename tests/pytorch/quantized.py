"""Run with PyTorch's interpreter: quantizes networks with torchao, and exports them."""

import torch
import torchao.quantization as ao
from torch import nn
from torchao.quantization.pt2e import quantize_pt2e as pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from torchao.testing.pt2e import _xnnpack_quantizer as xnnpack


def dense():
    return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 8)), torch.randn(2, 3, 64)


def convolutional():
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, groups=8), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(72, 5)), torch.randn(1, 3, 10, 10)


def by_pt2e(network, quantizer, config):
    module, x = network()
    graph = torch.export.export(module.eval(), (x,)).module()
    observed = pt2e.prepare_pt2e(graph, quantizer.set_global(config))
    observed(x)
    return pt2e.convert_pt2e(observed), x


def by_xnnpack(network, **options):
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, **options)
    return by_pt2e(network, xnnpack.XNNPACKQuantizer(), config)


def by_torchao(*configs):
    module, x = dense()
    for layer, config in zip(module[::2], configs * 2, strict=False):
        ao.quantize_(layer, config)
    return module.eval(), x


BLOCKS = torch.int4, ao.PerGroup(32)
MODELS = {
    "static": lambda: by_xnnpack(convolutional),
    "unsigned": lambda: by_pt2e(
        convolutional,
        x86.X86InductorQuantizer(),
        x86.get_default_x86_inductor_quantization_config(),
    ),
    "dynamic": lambda: by_xnnpack(dense, is_dynamic=True),
    "weights8": lambda: by_torchao(ao.Int8WeightOnlyConfig()),
    "dynamic8": lambda: by_torchao(ao.Int8DynamicActivationInt8WeightConfig()),
    "weights4": lambda: by_torchao(ao.IntxWeightOnlyConfig(*BLOCKS)),
    "dynamic4": lambda: by_torchao(ao.Int8DynamicActivationIntxWeightConfig(*BLOCKS)),
    "mixed": lambda: by_torchao(
        ao.Int8WeightOnlyConfig(), ao.Int8DynamicActivationInt8WeightConfig()
    ),
}

if __name__ == "__main__":
    import sys
    from pathlib import Path

    import numpy as np

    for name, make in MODELS.items():
        torch.manual_seed(0)
        module, x = make()
        program = torch.export.export(module, (x,))
        if not name.startswith(("static", "unsigned")):
            program = program.run_decompositions({})
        torch.export.save(program, Path(sys.argv[1], f"{name}.pt2"))
        np.savez(Path(sys.argv[1], name), x=x, y=module(x).detach())
