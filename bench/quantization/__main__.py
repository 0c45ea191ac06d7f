"""Prints a table for each model. The peers' rows are kept in the folder, and ours are made anew."""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from .gpt2 import GPT2
from .resnet import RESNET
from .subject import INPUT, Array, Subject
from .tools import Sources, Writer, edge_quantizer, lathe, tensorflow

EDGE, HADAMARD = "ai-edge-quantizer", "DECOMPOSED_HADAMARD_ROTATION"
Row = tuple[str, str, Writer]


def ours(mode: str) -> list[Row]:
    return [(mode, "lathe", lathe(mode)), (mode, "lathe, samples", lathe(mode, calibrated=True))]


ROWS: dict[Subject, list[Row]] = {
    RESNET: [
        ("float", "lathe", lathe()),
        *ours("weights8"),
        ("weights8", EDGE, edge_quantizer("weights8")),
        ("weights8", f"{EDGE}, OCTAV", edge_quantizer("weights8", "OCTAV")),
        *ours("dynamic"),
        ("dynamic", "TensorFlow", tensorflow("dynamic")),
        ("dynamic", EDGE, edge_quantizer("dynamic")),
        ("dynamic", f"{EDGE}, OCTAV", edge_quantizer("dynamic", "OCTAV")),
        ("int8", "lathe, samples", lathe("int8", calibrated=True)),
        ("int8", "TensorFlow, samples", tensorflow("int8")),
        ("int8", f"{EDGE}, samples", edge_quantizer("int8")),
    ],
    GPT2: [
        ("float", "lathe", lathe()),
        *ours("weights8"),
        ("weights8", EDGE, edge_quantizer("weights8")),
        *ours("dynamic"),
        ("dynamic", "TensorFlow", tensorflow("dynamic")),
        ("dynamic", EDGE, edge_quantizer("dynamic")),
        ("dynamic", f"{EDGE}, Hadamard", edge_quantizer("dynamic", HADAMARD)),
        ("dynamic", f"{EDGE}, OSCAR, samples", edge_quantizer("dynamic", "OSCAR", "blocks")),
        *ours("weights4"),
        ("weights4", EDGE, edge_quantizer("weights4")),
        ("weights4", f"{EDGE}, OCTAV", edge_quantizer("weights4", "OCTAV")),
        ("weights4", f"{EDGE}, Hadamard", edge_quantizer("weights4", HADAMARD)),
        # On the head, OSCAR raises an error, and GPTQ records 10 GB of products of logits.
        ("weights4", f"{EDGE}, OSCAR, samples", edge_quantizer("weights4", "OSCAR", "blocks")),
        ("weights4", f"{EDGE}, GPTQ, samples", edge_quantizer("weights4", "GPTQ", "blocks")),
    ],
}


def outputs(file: Path, tests: Array) -> Iterator[Array]:
    run = Interpreter(model_path=str(file), num_threads=1).get_signature_runner()
    # ai-edge-quantizer's int8 files have int8 ports. The scale of a float port is zero.
    scale, zero = run.get_input_details()[INPUT]["quantization"]
    if scale:
        tests = (np.round(tests / scale) + zero).clip(-128, 127).astype("int8")
    scale, zero = run.get_output_details()["logits"]["quantization"]
    for x in tests:
        logits = run(**{INPUT: x})["logits"]
        yield (logits.astype("float32") - zero) * scale if scale else logits


def print_table(subject: Subject, rows: list[Row], program: Path, folder: Path) -> None:
    sources = Sources(program, folder / "model", folder / "float.tflite", folder / "samples.npz")
    tests, reference = subject.tests(), folder / "reference.npz"
    if not reference.exists():
        subject.save(sources.saved_model)
        tensorflow()(sources, sources.float_file)
        np.savez(sources.samples_file, x=subject.samples())
        kept = subject.reference(outputs(sources.float_file, tests), tests)
        np.savez(reference, allow_pickle=False, **kept)
    print(f"\n{subject.name}\n")
    for index, (mode, tool, write) in enumerate(rows):
        stem = folder / re.sub(r"\W+", "-", f"{mode} {tool}")
        file, figures = stem.with_suffix(".tflite"), stem.with_suffix(".json")
        if tool.startswith("lathe") or not figures.exists():
            write(sources, file)
            scores = subject.score(outputs(file, tests), tests, dict(np.load(reference)))
            figures.write_text(json.dumps({"MiB": f"{file.stat().st_size / 2**20:.1f}", **scores}))
        cells = {"Mode": f"`{mode}`", "Tool": tool, **json.loads(figures.read_text())}
        if index == 0:
            print(f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|")
        print(f"| {' | '.join(cells.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", help="a regex for 'MODEL MODE TOOL'")
    parser.add_argument("--lathe", type=Path, default=Path("build/bin/lathe"))
    parser.add_argument("--folder", type=Path, default=Path("build/bench-quantization"))
    args = parser.parse_args()
    for subject, rows in ROWS.items():
        rows = [row for row in rows if re.search(args.rows, f"{subject.name} {row[0]} {row[1]}")]
        if rows:
            print_table(subject, rows, args.lathe, args.folder / subject.name)


main()
