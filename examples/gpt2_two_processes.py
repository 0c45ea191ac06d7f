#!/usr/bin/env python3
"""Runs a model of GPT-2's shape, with seeded weights, over two processes that each hold half of it.

PYTHONPATH=python python examples/gpt2_two_processes.py build/gpt2
"""

import argparse
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from tensorlathe import mesh

# Layers, heads, width, vocabulary and context.
SIZES = {"gpt2": (12, 12, 768, 50257, 1024), "tiny": (2, 4, 128, 1001, 32)}
TOKENS = 16
# Half of the weights, and room for activations.
MEMORY_SHARE = 0.55


def make_model(size: str) -> tuple[Callable[[Any], Any], int]:
    """A function from tokens to the next one's logits, and the bytes of its weights."""
    layers, heads, width, vocabulary, context = SIZES[size]
    rng = np.random.default_rng(0)

    def draw(*shape: int) -> Any:
        return 0.02 * rng.standard_normal(shape, "float32")

    def dense(inputs: int, outputs: int) -> Any:
        return draw(inputs, outputs), draw(outputs)

    def norm() -> Any:
        return 1 + draw(width), draw(width)

    words, places, last_norm = draw(vocabulary, width), draw(context, width), norm()
    blocks = [
        {name: dense(width, width) for name in ("query", "key", "value", "mix")}
        | {"up": dense(width, 4 * width), "down": dense(4 * width, width)}
        | {"norm1": norm(), "norm2": norm()}
        for _ in range(layers)
    ]

    def project(x: Any, weights: Any) -> Any:
        return x @ weights[0] + weights[1]

    def normalize(x: Any, weights: Any) -> Any:
        return jax.nn.standardize(x) * weights[0] + weights[1]

    def attend(x: Any, block: Any) -> Any:
        q, k, v = (
            project(x, block[name]).reshape(len(x), heads, -1) for name in ("query", "key", "value")
        )
        mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        return project(mixed.reshape(x.shape), block["mix"])

    def model(tokens: Any) -> Any:
        table = jnp.asarray(words)
        x = table[tokens] + places[: len(tokens)]
        for block in blocks:
            x += attend(normalize(x, block["norm1"]), block)
            hidden = jax.nn.gelu(project(normalize(x, block["norm2"]), block["up"]))
            x += project(hidden, block["down"])
        return {"logits": jnp.einsum("td,vd->tv", normalize(x[-1:], last_norm), table)}

    return model, sum(w.nbytes for w in jax.tree.leaves([words, places, last_norm, blocks]))


def prepare(folder: Path, size: str, lathe: Path) -> None:
    """Exports the model, notes what JAX computes on one device, and partitions it."""
    model, weight_bytes = make_model(size)
    print(f"the model has {weight_bytes / 1e6:.1f} MB of weights", flush=True)
    tokens = np.random.default_rng(1).integers(0, SIZES[size][3], TOKENS, "int32")
    np.savez(folder / "sample.npz", tokens=tokens, **model(tokens))
    (folder / "gpt2.jax").write_bytes(export.export(jax.jit(model))(tokens).serialize())
    flags = f"--mesh x=2 --shard auto --memory {int(MEMORY_SHARE * weight_bytes)} --weights weights"
    command = f"convert gpt2.jax -o gpt2.mlir --report report.json {flags}"
    subprocess.run([lathe.resolve(), *command.split()], cwd=folder, check=True)


def work(folder: Path, coordinator: str, index: int) -> None:
    jax.config.update("jax_num_cpu_devices", 1)
    mesh.connect(coordinator, processes=2, index=index)
    model = mesh.load(folder / "gpt2.mlir", folder / "report.json")
    sample = np.load(folder / "sample.npz")
    logits = model({"tokens": sample["tokens"]})["logits"]
    np.testing.assert_allclose(logits, sample["logits"], atol=1e-4)
    print(
        f"process {index} holds {model.weight_bytes / 1e6:.1f} MB of weights, and its logits are"
        f" within {np.abs(logits - sample['logits']).max():.0e} of one device's"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=SIZES, default="gpt2")
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    parser.add_argument("--worker", nargs=2, metavar=("HOST:PORT", "INDEX"), help="be one process")
    args = parser.parse_args()
    if args.worker:
        return work(args.folder, args.worker[0], int(args.worker[1]))
    args.folder.mkdir(parents=True, exist_ok=True)
    prepare(args.folder, args.size, args.lathe)
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, __file__, args.folder, "--worker", coordinator]
    workers = [subprocess.Popen([*command, index]) for index in "01"]
    statuses = [worker.wait() for worker in workers]
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
