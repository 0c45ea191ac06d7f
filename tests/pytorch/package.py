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

report = tensorlathe.convert(pair.layer, file, args=a[:1], shapes={"input": [None, 8]}).report
assert report["inputs"][0]["shape"] == [None, 8]
np.testing.assert_allclose(tensorlathe.run(file, b)["result0"], pair.layer(b).detach(), atol=1e-5)

few = torch.export.Dim("few", min=3, max=9)
ranged = torch.export.export(pair.layer, (torch.randn(4, 8),), dynamic_shapes=({0: few},))
assert "from 3 to 9" in message_of(tensorlathe.convert, ranged, file, shapes={"input": [12, 8]})


class Coder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.randn(256, 256))
        self.register_buffer("calls", torch.zeros(()))

    def encode(self, x, mask=None, gain=None):
        return x @ self.table.T * gain

    def decode(self, code):
        return (code @ self.table.T).tanh()

    def count(self, x):
        return x + self.calls.add_(1)


coder, x, gain = Coder().eval(), torch.randn(1, 256), torch.tensor(3.0)
models = {"encode": coder.encode, "decode": coder.decode}
examples = {"encode": {"x": x, "gain": gain}, "decode": x}
tensorlathe.convert(models, file, args=examples, verify=True)
assert file.stat().st_size < 1.1 * coder.table.nbytes
got = tensorlathe.run(file, {"x": x, "gain": gain}, signature="encode")["result0"]
np.testing.assert_allclose(got, coder.encode(x, gain=gain).detach(), atol=1e-3)
models = {"count": coder.count, "decode": coder.decode}
assert "may share" in message_of(tensorlathe.convert, models, file, args=dict.fromkeys(models, x))


class Padded(nn.Module):
    def forward(self, x, z):
        spare = -x.shape[1] % 4
        return nn.functional.pad(x - 2 * z, (0, spare)).mean(1) if spare else (x - 2 * z).mean(1)


padded, wide = Padded().eval(), torch.randn(2, 2, 12)
tensorlathe.convert(padded, file, args=(a, a), shapes=dict.fromkeys("xz", (2, None)))
got = tensorlathe.run(file, dict(zip("xz", wide, strict=True)))["result0"]
np.testing.assert_allclose(got, padded(*wide), atol=1e-5)
assert np.isnan(tensorlathe.run(file, dict.fromkeys("xz", a[:, :6]))["result0"]).all()
opened = torch.export.export(padded, (a, b), dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}] * 2)
narrow = dict.fromkeys("xz", (2, 6))
assert "traced for sizes" in message_of(tensorlathe.convert, opened, file, shapes=narrow)


class Branching(nn.Module):
    def __init__(self, test):
        super().__init__()
        self.test = test

    def forward(self, x):
        return -x if self.test(*x.shape) else x * 2


for test, size in [
    (lambda rows, columns: columns == 3, 3),
    (lambda rows, columns: columns == 1000, 1000),
    (lambda rows, columns: rows * columns > 5000, 3000),
    (lambda rows, columns: columns // 100 == 1, 150),
    (lambda rows, columns: columns % 128 == 0, 256),
    (lambda rows, columns: columns > 700, 701),
]:
    tensorlathe.convert(Branching(test).eval(), file, args=(a,), shapes={"x": (None, None)})
    assert (tensorlathe.run(file, np.ones((2, 9), "float32"))["result0"] == 2).all()
    assert np.isnan(tensorlathe.run(file, np.ones((2, size), "float32"))["result0"]).all(), size

# Tracing guards against each inner size being 1, in the words of a module that asks.
for test, size in [
    (lambda rows, columns: (columns + 1) // 2 == 1, 2),
    (lambda rows, columns: columns - 1000 == 1, 1001),
]:
    asking = Branching(test).eval()
    asking.register_forward_pre_hook(lambda _, x: x[0] + x[0][:, ::2].sum() * 0)
    tensorlathe.convert(asking, file, args=(a,), shapes={"x": (None, None)})
    assert (tensorlathe.run(file, np.ones((1, 9), "float32"))["result0"] == 2).all()
    assert np.isnan(tensorlathe.run(file, np.ones((2, size), "float32"))["result0"]).all(), size

halving = nn.Sequential(*(nn.Conv2d(2, 2, 3, 2, 1) for _ in range(3)), nn.Flatten()).eval()
large, small = torch.randn(2, 2, 32, 32), torch.randn(1, 2, 9, 10)
tensorlathe.convert(halving, file, args=(large,), shapes={"input": (None, 2, None, None)})
got = tensorlathe.run(file, small.numpy())["result0"]
np.testing.assert_allclose(got, halving(small).detach(), atol=1e-5)
