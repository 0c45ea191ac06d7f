#!/usr/bin/env python3
"""Measures the share of an ncnn model's run time that its Permute and Reshape layers take.

ncnn's Python package times no single layers. So each such layer runs alone, on its blob from
the model. Its time then includes the cost of a call, which makes the share an upper bound.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np


def load(text: str, weights: Path) -> Any:
    net = ncnn.Net()
    net.opt.num_threads = 1
    if net.load_param_mem(text) or net.load_model(str(weights)):
        raise ValueError("ncnn cannot load the model")
    return net


def caller(net: Any, inputs: dict[str, Any], outputs: list[str]) -> Callable[[], list[Any]]:
    def call() -> list[Any]:
        extractor = net.create_extractor()
        for name, blob in inputs.items():
            extractor.input(name, blob)
        return [extractor.extract(name)[1] for name in outputs]

    return call


def seconds(call: Callable[[], Any], runs: int) -> float:
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure(param: Path, report: dict[str, Any], runs: int) -> str:
    text, weights = param.read_text(), param.with_suffix(".bin")
    net = load(text, weights)
    arrays = {p["blob"]: np.ones(p["blob_shape"], p["dtype"]) for p in report["inputs"]}
    inputs = {name: ncnn.Mat(array).clone() for name, array in arrays.items()}
    total = seconds(caller(net, inputs, [port["blob"] for port in report["outputs"]]), runs)
    layers = [line.split() for line in text.splitlines()[2:]]
    moves = [words for words in layers if words[0] in ("Permute", "Reshape")]
    moving = 0.0
    for kind, _, _, _, bottom, _, *params in moves:
        alone = f"7767517\n2 2\nInput x 0 1 x\n{kind} y 1 1 x y {' '.join(params)}\n"
        (blob,) = caller(net, inputs, [bottom])()
        moving += seconds(caller(load(alone, weights), {"x": blob}, ["y"]), runs)
    permutes = sum(words[0] == "Permute" for words in moves)
    return f"{permutes} | {len(moves) - permutes} | {total * 1e3:.1f} ms | {moving / total:.2%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="models with static shapes")
    parser.add_argument("--lathe", type=Path, default=Path(__file__).parents[1] / "build/bin/lathe")
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    print("| Model | Permute | Reshape | Run time | Their share |\n|---|---|---|---|---|")
    for model in options.models:
        with tempfile.TemporaryDirectory() as folder:
            param, report = Path(folder, "m.param"), Path(folder, "m.json")
            command = [options.lathe, "convert", model, "-o", param, "--report", report]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(f"| {model} | {measure(param, json.loads(report.read_text()), options.runs)} |")


if __name__ == "__main__":
    main()
