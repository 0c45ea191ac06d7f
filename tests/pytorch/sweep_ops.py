"""Runs `lathe` on the samples with which PyTorch tests its own ops, and lists what differs.

    .venv/torch/bin/python tests/pytorch/sweep_ops.py FOLDER [PATTERN]

FOLDER keeps the exported programs, which take minutes to make.
"""

import contextlib
import fnmatch
import os
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

LATHE = os.environ.get("LATHE", "build/bin/lathe")
SAMPLES = 12
# Their results are random or undefined, or they need another device.
LEFT_OUT = """*empty* rand* *dropout* bernoulli multinomial normal* uniform cauchy exponential
geometric log_normal *fractional* *rrelu jiterator* sparse* masked.* signal.* torch.* *lowrank
special.*polynomial* special.*bessel* resize*"""


def export_all(root):
    import torch
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.utils import _pytree as pytree

    def is_plain(x):
        return isinstance(x, torch.Tensor) and x.layout == torch.strided

    def results_of(op, sample, tensors):
        leaves, tree = pytree.tree_flatten((sample.input, sample.args, sample.kwargs))
        x, args, kwargs = tree.unflatten(next(tensors) if is_plain(x) else x for x in leaves)
        found = filter(is_plain, pytree.tree_leaves(op(x, *args, **kwargs)))
        return [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in found]

    def tensors_of(sample):
        leaves = pytree.tree_leaves((sample.input, sample.args, sample.kwargs))
        return [x.detach().contiguous().clone() for x in leaves if is_plain(x)]

    def is_usual(op, sample):
        with contextlib.suppress(Exception):
            given = tensors_of(sample)
            found = results_of(op, sample, iter(given))
            return found and all(0 < x.numpy().size < 20000 for x in given + found)
        return False

    def export(op, dtype, folder):
        torch.manual_seed(0)
        samples = [one for one in op.sample_inputs("cpu", dtype) if is_usual(op, one)]
        samples = samples[:: -(-len(samples) // SAMPLES)]

        class All(torch.nn.Module):
            def forward(self, *x):
                tensors = iter(x)
                return {
                    f"s{i}_{j}": y
                    for i, sample in enumerate(samples)
                    for j, y in enumerate(results_of(op, sample, tensors))
                }

        inputs = tuple(x for sample in samples for x in tensors_of(sample))
        np.savez(folder / "in.npz", **{f"x_{i}": x for i, x in enumerate(inputs)})
        np.savez(folder / "out.npz", **All()(*(x.clone() for x in inputs)))
        program = torch.export.export(All(), inputs)
        torch.export.save(program, folder / "default.pt2")
        if op.name.startswith("nn.") and dtype == torch.float32:
            torch.export.save(program.run_decompositions(), folder / "decomposed.pt2")

    for dtype in torch.float32, torch.int64:
        for op in op_db:
            folder = root / f"{op.full_name}-{str(dtype)[6:]}"
            skips = any(fnmatch.fnmatch(op.name, pattern) for pattern in LEFT_OUT.split())
            # Integers have ties, and PyTorch does not say which of them these take.
            skips |= dtype == torch.int64 and op.name in ("topk", "kthvalue")
            if not skips and not folder.exists() and op.supports_dtype(dtype, "cpu"):
                folder.mkdir(parents=True)
                # PyTorch cannot export every op.
                with contextlib.suppress(Exception):
                    export(op, dtype, folder)
    (root / "ready").touch()


def verdict_on(program, wanted, *flags):
    folder = program.parent
    inputs = ["--inputs", folder / "in.npz"] if len(np.load(folder / "in.npz")) else []
    command = [LATHE, "run", program, *inputs, "-o", folder / "got.npz", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if done.returncode:
        return "refused" if done.returncode == 1 else "broken", " ".join(done.stderr.split())[:200]
    for name, got in np.load(folder / "got.npz").items():
        want = wanted[name]
        noise = 1e-5 * np.abs(want[np.isfinite(want)].astype(float)).max(initial=0.1)
        fits = (got.dtype, got.shape) == (want.dtype, want.shape)
        if not fits or not np.allclose(got, want, 1e-3, noise, equal_nan=True):
            return "wrong", f"{name}: {got.ravel()[:4]} for {want.ravel()[:4]}"
    return "ok", ""


def verdicts_on(program):
    """A sample that is refused must not hide the others."""
    wanted = dict(np.load(program.parent / "out.npz"))
    whole = verdict_on(program, wanted)
    if whole[0] != "refused" or "it is not supported" in whole[1]:
        return {whole}
    return {whole} | {
        found
        for name in wanted
        if (found := verdict_on(program, wanted, "--output", name))[0] in ("wrong", "broken")
    }


warnings.simplefilter("ignore")
root, counts = Path(sys.argv[1]), Counter()
if not (root / "ready").exists():
    export_all(root)
for program in sorted(root.glob(f"{(sys.argv[2:] or ['*'])[0]}/*.pt2")):
    for verdict, detail in verdicts_on(program):
        counts[verdict] += 1
        if verdict != "ok":
            print(verdict, program.relative_to(root), detail)
print(dict(counts))
sys.exit(counts["wrong"] + counts["broken"] > 0)
