"""Run with PyTorch's interpreter: hands modules to the Python package."""

import sys
from pathlib import Path

import numpy as np
import tensorlathe
import torch
from torch import nn


class Pair(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 3)

    def forward(self, batch, factor):
        return {"score": self.layer(batch["a"] - batch["b"]) * factor}


def message_of(call, *args, **options):
    try:
        call(*args, **options)
    except (tensorlathe.Refusal, tensorlathe.UsageError) as error:
        return str(error)
    return ""


torch.manual_seed(0)
file, pair, a, b = Path(sys.argv[1], "m.tflite"), Pair(), torch.randn(2, 8), torch.randn(2, 8)
args = ({"a": a, "b": b}, 2)
assert "eval()" in message_of(tensorlathe.convert, pair, file, args=args)
assert "args=(x,)" in message_of(tensorlathe.convert, pair.eval(), file)

report = tensorlathe.convert(pair, file, args=args, verify_inputs=args).report
assert [port["name"] for port in report["inputs"]] == ["batch_a", "batch_b"]
wanted = pair(*args)["score"].detach()
program = torch.export.export(pair, args)
for inputs in ({"b": b, "a": a.numpy()}, 2), {"batch_b": b, "batch_a": a}:
    np.testing.assert_allclose(tensorlathe.run(program, inputs)["score"], wanted, atol=1e-5)
assert "fixed 'factor'" in message_of(tensorlathe.run, program, (args[0], 3))

rows = torch.utils.data.TensorDataset(torch.randn(32, 8), torch.zeros(32))
loader = torch.utils.data.DataLoader(rows, batch_size=2)
done = tensorlathe.convert(pair.layer, file, args=a, quantize="int8", calibration=loader)
assert "error   result0" in done.summary

free = torch.export.export(pair.layer, (a,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
np.testing.assert_allclose(
    tensorlathe.run(free, rows.tensors[0])["result0"],
    pair.layer(rows.tensors[0]).detach(),
    atol=1e-5,
)
