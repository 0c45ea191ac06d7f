#!/usr/bin/env python3
"""Trains a small transformer with Adam over two processes, and checks each loss against one's.

It then saves the state by block, and goes on training from it on another mesh.

PYTHONPATH=python python examples/train_two_processes.py build/training
"""

import argparse
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from tensorlathe import mesh

OPTIMIZER = optax.adam(3e-3)
STEPS = 20


@dataclass(frozen=True)
class Transformer:
    """A decoder in the shape of GPT-2."""

    layers: int = 2
    heads: int = 4
    width: int = 64
    vocabulary: int = 50
    batch: int = 8
    length: int = 16

    def first_state(self) -> dict[str, Any]:
        keys = iter(jax.random.split(jax.random.key(0), 2 + 6 * self.layers))

        def draw(*shape: int) -> Any:
            return 0.02 * jax.random.normal(next(keys), shape)

        def dense(inputs: int, outputs: int) -> Any:
            return {"w": draw(inputs, outputs), "b": jnp.zeros(outputs)}

        width = self.width
        norm = {"w": jnp.ones(width), "b": jnp.zeros(width)}
        blocks = [
            {name: dense(width, width) for name in ("query", "key", "value", "mix")}
            | {"up": dense(width, 4 * width), "down": dense(4 * width, width)}
            | {"norm1": norm, "norm2": norm}
            for _ in range(self.layers)
        ]
        tables = {"words": draw(self.vocabulary, width), "places": draw(self.length, width)}
        params = tables | {"blocks": blocks, "norm": norm}
        return {"params": params, "moments": OPTIMIZER.init(params)}

    def loss(self, params: Any, tokens: Any) -> Any:
        def project(x: Any, layer: Any) -> Any:
            return x @ layer["w"] + layer["b"]

        def normalize(x: Any, layer: Any) -> Any:
            return jax.nn.standardize(x) * layer["w"] + layer["b"]

        x = params["words"][tokens[:, :-1]] + params["places"]
        for block in params["blocks"]:
            y = normalize(x, block["norm1"])
            q, k, v = (
                project(y, block[name]).reshape(*x.shape[:2], self.heads, -1)
                for name in ("query", "key", "value")
            )
            mixed = jax.nn.dot_product_attention(q, k, v, is_causal=True)
            x += project(mixed.reshape(x.shape), block["mix"])
            hidden = jax.nn.gelu(project(normalize(x, block["norm2"]), block["up"]))
            x += project(hidden, block["down"])
        logits = normalize(x, params["norm"]) @ params["words"].T
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    def step(self, state: Any, tokens: Any) -> dict[str, Any]:
        loss, gradients = jax.value_and_grad(self.loss)(state["params"], tokens)
        updates, moments = OPTIMIZER.update(gradients, state["moments"])
        params = optax.apply_updates(state["params"], updates)
        return {"loss": loss, "state": {"params": params, "moments": moments}}

    def tokens(self, step: int) -> Any:
        """Rows that count up from where they start, each by its own amount."""
        start, stride = np.random.default_rng(step).integers(1, 4, (2, self.batch, 1))
        return ((start + stride * np.arange(self.length + 1)) % self.vocabulary).astype("int32")

    def export(self) -> bytes:
        """The module alone, as JAX does not serialize the named tuples of an optimizer."""
        state = jax.eval_shape(self.first_state)
        exported = jax.export.export(jax.jit(self.step))(state, self.tokens(0))
        return bytes(exported.mlir_module_serialized)


MODEL = Transformer()


def convert(folder: Path, lathe: Path, name: str, grid: str) -> None:
    flags = f"--state state=state --mesh {grid} --shard auto --report {name}.json"
    command = f"convert step.mlirbc -o {name}.mlir {flags}"
    subprocess.run(
        [lathe.resolve(), *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )


def train(folder: Path, name: str, state: Any, steps: range) -> mesh.Model:
    model = mesh.load(folder / f"{name}.mlir", folder / f"{name}.json", state)
    losses = [model({"tokens": MODEL.tokens(step)})["loss"] for step in steps]
    wanted = np.load(folder / "losses.npy")[steps]
    np.testing.assert_allclose(losses, wanted, rtol=1e-3)
    print(
        f"{name}: the loss goes from {losses[0]:.3f} to {losses[-1]:.3f},"
        f" within {np.abs(losses - wanted).max():.0e} of one device's"
    )
    return model


def work(folder: Path, coordinator: str, index: int) -> None:
    jax.config.update("jax_num_cpu_devices", 1)
    mesh.connect(coordinator, processes=2, index=index)
    train(folder, "two", {"state": MODEL.first_state()}, range(STEPS)).save(folder / "trained")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    parser.add_argument("--worker", nargs=2, metavar=("HOST:PORT", "INDEX"), help="be one process")
    args = parser.parse_args()
    if args.worker:
        return work(args.folder, args.worker[0], int(args.worker[1]))
    jax.config.update("jax_num_cpu_devices", 4)
    args.folder.mkdir(parents=True, exist_ok=True)
    (args.folder / "step.mlirbc").write_bytes(MODEL.export())
    convert(args.folder, args.lathe, "two", "x=2")
    convert(args.folder, args.lathe, "four", "x=2,y=2")
    results, step = [{"state": MODEL.first_state()}], jax.jit(MODEL.step)
    for index in range(2 * STEPS):
        results.append(step(results[-1]["state"], MODEL.tokens(index)))
    np.save(args.folder / "losses.npy", [result["loss"] for result in results[1:]])

    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, __file__, args.folder, "--worker", coordinator]
    workers = [subprocess.Popen([*command, index]) for index in "01"]
    statuses = [worker.wait() for worker in workers]
    if any(statuses):
        sys.exit(1)
    train(args.folder, "four", args.folder / "trained", range(STEPS, 2 * STEPS))


if __name__ == "__main__":
    main()
