#!/usr/bin/env python3
"""Compares the bytes in lathe's collectives with those of XLA's own partitioner.

jax.jit gets the layouts that lathe's report gives each input and output. XLA compiles both programs
for the CPU, and the count is the size of each collective's result on one device, times the trips of
the loops around it.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jax.extend import backend

COLLECTIVE = re.compile(
    r" = (.*?) (?:all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)(?:-done)?\("
)


@dataclass
class Case:
    name: str
    function: Callable[..., Any]
    # Of each input: a shape of floats, or an array.
    inputs: list[Any]
    mesh: str
    # Of each input, or "-" to leave it to the partitioner.
    layouts: str

    @property
    def arrays(self) -> list[Any]:
        return [np.zeros(x, "float32") if isinstance(x, tuple) else x for x in self.inputs]

    def flat(self, *xs: Any) -> Any:
        return jax.tree.leaves(self.function(*xs))

    def export(self) -> bytes:
        return bytes(export.export(jax.jit(self.flat))(*self.arrays).serialize())


def shard_flags(layouts: Iterable[str]) -> list[str]:
    given = [f"xs[{index}]={layout}" for index, layout in enumerate(layouts) if layout != "-"]
    return [word for one in given for word in ("--shard", one)]


def type_bytes(text: str) -> int:
    """Of an HLO type such as (f32[8,4]{1,0}, pred[])."""
    return sum(
        math.prod(map(int, re.findall(r"\d+", sizes))) * int(bits or 8) // 8
        for bits, sizes in re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", text)
    )


def collective_bytes(hlo: str) -> int:
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", hlo, re.M | re.S))

    def in_line(line: str) -> int:
        if collective := COLLECTIVE.search(line):
            return type_bytes(collective[1])
        names = re.findall(r"%([\w.-]+)", line.partition(" = ")[2])
        inside = sum(in_body(name) for name in names if name in bodies)
        if inside == 0 or " while(" not in line:
            return inside
        (trips,) = re.findall(r'"known_trip_count":\{"n":"(\d+)"', line)
        return inside * int(trips)

    def in_body(name: str) -> int:
        return sum(map(in_line, bodies[name].splitlines()))

    (entry,) = re.findall(r"^ENTRY %(\S+)", hlo, re.M)
    return in_body(entry)


def measure(lathe: Path, case: Case) -> tuple[int, int]:
    """The bytes of lathe's program, and of XLA's."""
    with tempfile.TemporaryDirectory() as folder:
        model, out, report_path = (Path(folder, name) for name in ("m.jax", "m.mlir", "m.json"))
        model.write_bytes(case.export())
        flags = ["--mesh", case.mesh, "-o", str(out), "--report", str(report_path)]
        flags += shard_flags(case.layouts.split())
        subprocess.run([lathe, "convert", model, *flags], check=True, stdout=subprocess.DEVNULL)
        text, report = out.read_text(), json.loads(report_path.read_text())

    sizes = {axis["name"]: axis["size"] for axis in report["mesh"]}
    devices = jax.devices()[: math.prod(sizes.values())]
    options = backend.get_compile_options(num_replicas=len(devices), num_partitions=1)
    ours = backend.get_backend().compile_and_load(text, devices, options)

    mesh = jax.sharding.Mesh(np.reshape(devices, tuple(sizes.values())), tuple(sizes))
    inputs, outputs = (
        [jax.NamedSharding(mesh, jax.P(*map(tuple, port["sharding"]))) for port in report[role]]
        for role in ("inputs", "outputs")
    )
    jitted = jax.jit(case.flat, in_shardings=inputs, out_shardings=outputs)
    theirs = jitted.lower(*case.arrays).compile()
    return collective_bytes(ours.hlo_modules()[0].to_string()), collective_bytes(theirs.as_text())


def feed_forward(x: Any, gate: Any, up: Any, down: Any) -> Any:
    return (jax.nn.silu(x @ gate) * (x @ up)) @ down


def self_attention(x: Any, *weights: Any) -> Any:
    q, k, v = (jnp.einsum("btd,dhk->bthk", x, w) for w in weights[:3])
    mixed = jnp.einsum("bhts,bshk->bthk", jax.nn.softmax(jnp.einsum("bthk,bshk->bhts", q, k)), v)
    return jax.nn.standardize(x + jnp.einsum("bthk,hkd->btd", mixed, weights[3]))


def gradients(x: Any, wanted: Any, *weights: Any) -> Any:
    return jax.grad(lambda ws: jnp.mean((feed_forward(x, *ws) - wanted) ** 2))(weights)


def recurrence(steps: Any, w: Any) -> Any:
    return jax.lax.scan(lambda h, x: (jnp.tanh(h @ w + x), None), steps[0], steps)[0]


def convolution(image: Any, kernel: Any) -> Any:
    axes = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(image, kernel, (1, 1), "SAME", dimension_numbers=axes)


def classify(x: Any, w: Any) -> Any:
    return jax.nn.log_softmax(x @ w), jnp.argmax(x @ w, 1)


LAYER = [(32, 96), (96, 384), (96, 384), (384, 96)]
HEADS = [(4, 64, 96), (96, 8, 12), (96, 8, 12), (96, 8, 12), (8, 12, 96)]
IDS = np.zeros((8, 16), "int32")
CASES = [
    Case("layer, by batch", feed_forward, LAYER, "x=8", "x,_"),
    Case("layer, by features", feed_forward, LAYER, "x=4", "- _,x _,x x,_"),
    Case("layer, by both", feed_forward, LAYER, "x=2,y=4", "x,_ _,y _,y y,_"),
    Case("layer, weights spread", feed_forward, LAYER, "x=4", "x,_ x,_ x,_ _,x"),
    Case("attention, by heads", self_attention, HEADS, "x=2,y=4", "x,_,_ _,y,_ _,y,_ _,y,_ y,_,_"),
    Case("attention, by position", self_attention, HEADS, "x=4", "_,x,_"),
    Case("gradients, by batch", gradients, [LAYER[0], *LAYER], "x=4", "x,_ x,_ _,_ _,_ _,_"),
    Case("gradients, by both", gradients, [LAYER[0], *LAYER], "x=2,y=2", "x,_ x,_ _,y _,y y,_"),
    Case("recurrence", recurrence, [(6, 16, 64), (64, 64)], "x=2,y=2", "_,x,_ _,y"),
    Case(
        "convolution, by pixels", convolution, [(2, 32, 32, 8), (3, 3, 8, 8)], "x=2,y=2", "_,x,y,_"
    ),
    Case("embedding, by rows", lambda table, ids: table[ids], [(512, 32), IDS], "x=4", "x,_"),
    Case("softmax, by classes", classify, [(16, 64), (64, 1024)], "x=4", "_,_ _,x"),
    Case("sum with transpose", lambda a: a + a.T, [(64, 64)], "x=4", "x,_"),
    Case("running sum", lambda a: jnp.cumsum(a, 0), [(64, 32)], "x=4", "x,_"),
]


def compare(lathe: Path, cases: list[Case]) -> None:
    print(f"{'bytes':24}{'lathe':>10}{'XLA':>10}{'ratio':>8}")
    ratios = []
    for case in cases:
        ours, theirs = measure(lathe, case)
        ratios.append(max(ours, 1) / max(theirs, 1))
        print(f"{case.name:24}{ours:10}{theirs:10}{ratios[-1]:8.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    jax.config.update("jax_num_cpu_devices", 8)
    compare(parser.parse_args().lathe, CASES)


if __name__ == "__main__":
    main()
