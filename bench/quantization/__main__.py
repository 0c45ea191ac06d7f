"""Prints a table for each model. The peers' rows are kept in the folder, and ours are made anew."""

import argparse
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path

from .detr import DETR
from .gpt2 import GPT2
from .minilm import MINILM
from .resnet import RESNET
from .runtimes import open_model
from .subject import Arrays, Subject, load, one_by_one
from .tools import Sources, Writer, edge_quantizer, lathe, onnx_runtime, tensorflow
from .vit import VIT
from .whisper import WHISPER

EDGE, HADAMARD = "ai-edge-quantizer", "DECOMPOSED_HADAMARD_ROTATION"
ONNX = "ONNX Runtime"
Row = tuple[str, str, Writer]


def ours(mode: str) -> list[Row]:
    return [(mode, "lathe", lathe(mode)), (mode, "lathe, samples", lathe(mode, calibrated=True))]


def transformer_rows(subject: Subject) -> list[Row]:
    rows = [
        ("float", "lathe", lathe()),
        ("dynamic", "lathe, samples", lathe("dynamic", calibrated=True)),
        ("dynamic", "TensorFlow", tensorflow("dynamic")),
        ("dynamic", EDGE, edge_quantizer("dynamic")),
        ("dynamic", f"{EDGE}, Hadamard", edge_quantizer("dynamic", HADAMARD)),
        ("dynamic", ONNX, onnx_runtime("dynamic")),
        ("dynamic", f"{ONNX}, signed", onnx_runtime("dynamic", weights="QInt8")),
        ("int8", "lathe, samples", lathe("int8", calibrated=True)),
        ("int8", "TensorFlow, samples", tensorflow("int8")),
        ("int8", f"{EDGE}, samples", edge_quantizer("int8")),
        ("int8", f"{ONNX}, samples", onnx_runtime("int8")),
        ("int8", f"{ONNX}, layers, samples", onnx_runtime("int8", only_layers=True)),
    ]
    return [row for row in rows if subject.tensorflow or not row[1].startswith("TensorFlow")]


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
        ("dynamic", ONNX, onnx_runtime("dynamic")),
        ("int8", "lathe, samples", lathe("int8", calibrated=True)),
        ("int8", "TensorFlow, samples", tensorflow("int8")),
        ("int8", f"{EDGE}, samples", edge_quantizer("int8")),
        ("int8", f"{ONNX}, samples", onnx_runtime("int8")),
    ],
    **{subject: transformer_rows(subject) for subject in (MINILM, VIT, DETR, WHISPER)},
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


def measure(file: Path, sources: Sources) -> dict[str, str]:
    tests, reference = (load(sources.folder / name) for name in ("tests.npz", "reference.npz"))
    run, seconds = open_model(file), []

    def outputs() -> Iterator[Arrays]:
        for inputs in one_by_one(tests):
            start = time.thread_time()
            results = run(inputs)
            seconds.append(time.thread_time() - start)
            yield results

    scores = sources.subject.score(outputs(), tests, reference)
    # Other programs on the machine can only add to a time.
    return {
        "MiB": f"{file.stat().st_size / 2**20:.1f}",
        "ms": f"{1000 * min(seconds):.1f}",
        **scores,
    }


def print_table(sources: Sources, rows: list[Row]) -> None:
    sources.model()
    print(f"\n{sources.subject.name}\n")
    for index, (mode, tool, write) in enumerate(rows):
        stem = sources.folder / re.sub(r"\W+", "-", f"{mode} {tool}")
        file = stem.with_suffix(".onnx" if tool.startswith(ONNX) else ".tflite")
        figures = stem.with_suffix(".json")
        if tool.startswith("lathe") or not figures.exists():
            write(sources, file)
            figures.write_text(json.dumps(measure(file, sources)))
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
            print_table(Sources(subject, args.lathe, args.folder / subject.name), rows)


main()
