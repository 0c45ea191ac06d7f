"""A language model for LiteRT-LM, beside `litert-torch export_hf`.

docs/measurements/language-models.md says how to run it.
"""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Python's own manual. The first half calibrates, and the second is scored in runs of 256 tokens.
TEXT = "\n".join(dict.fromkeys(text for _, text in sorted(topics.items())))
LENGTH, RUNS = 256, 80
PEER_BLOCKS = "--quantization_recipe", "dynamic_wi4b32_afp32"
Words = Sequence[str | int | Path]


def cost(label: str, command: Words) -> None:
    timed = ["time", "-f", "COST %e s, %U s user, %S s system, %M kB", *map(str, command)]
    errors = subprocess.run(timed, check=True, capture_output=True, text=True).stderr
    print(f"{label}: {errors.rpartition('COST ')[2].strip()}", flush=True)


def ours(output: Path, *flags: str | Path) -> Words:
    return [sys.executable, "-m", "tensorlathe", "convert", NAME, "-o", output, *flags]


def peers(peer: str, folder: Path, *flags: str) -> Words:
    return [*shlex.split(peer), "--model", NAME, "--output_dir", folder, *flags]


def convert(peer: str, folder: Path) -> None:
    from tensorlathe import _language

    cost("peer, 8 bits", peers(peer, folder / "peer8"))
    cost("lathe, 8 bits", ours(folder / "8.litertlm", "--quantize", "dynamic"))
    cost("lathe, 4 bits", ours(folder / "4.litertlm", "--quantize", "weights4"))
    program = _language.export(NAME, None, False, folder).program
    flags = "--stream", "tokens:1", "--prompt-steps", "128", "--litert-lm", "--quantize", "dynamic"
    cost("from .pt2", ["build/bin/lathe", "convert", program, "-o", folder / "8.tflite", *flags])


def decode(_: str, folder: Path) -> None:
    import litert_lm

    files = ["peer8/model.litertlm", "8.litertlm", "4.litertlm"]
    for file in (folder / name for name in files * 2):
        sizes = {"prefill_tokens": 128, "decode_tokens": 256, "max_num_tokens": 4096}
        found = litert_lm.Benchmark(str(file), backend=litert_lm.Backend.CPU(), **sizes).run()
        speeds = found.last_prefill_tokens_per_second, found.last_decode_tokens_per_second
        print(f"{file}: {file.stat().st_size} bytes, prompt and decoding {np.round(speeds, 1)}")


def perplexity_of(logits_for: Callable[[Any], Any], runs: Any) -> float:
    losses = []
    for tokens in runs:
        logits = logits_for(tokens[None])[0, :-1]
        logits = logits - logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(LENGTH - 1), tokens[1:]])
    return float(np.exp(np.mean(losses)))


def by_steps(file: Path) -> Callable[[Any], Any]:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(file))
    reset, step = map(model.get_signature_runner, ("reset", f"step_{LENGTH}"))
    return lambda tokens: reset() and step(tokens=tokens)["logits"]


def by_decoding(file: Path) -> Callable[[Any], Any]:
    """The peer's signature for prompts gives no logits."""
    from ai_edge_litert.interpreter import Interpreter

    step = Interpreter(str(file)).get_signature_runner("decode")
    ports = step.get_input_details()

    def logits_for(tokens: Any) -> Any:
        fed, rows = {name: np.zeros(x["shape"], x["dtype"]) for name, x in ports.items()}, []
        fed["mask"][:] = -1e30
        for at, token in enumerate(tokens[0]):
            fed["tokens"][:], fed["input_pos"][:], fed["mask"][..., at] = token, at, 0
            fed |= step(**fed)
            rows.append(fed.pop("logits"))
        return np.hstack(rows)

    return logits_for


def perplexity(peer: str, folder: Path) -> None:
    import litert_lm_builder
    import tensorlathe
    import torch
    import transformers

    prose = re.sub(r"(?<=\S)\n(?=\S)", " ", TEXT)
    (folder / "seen.txt").write_text(prose[: len(prose) // 2], "utf-8")
    tokens = transformers.AutoTokenizer.from_pretrained(NAME).encode(prose[len(prose) // 2 :])
    runs = np.reshape(tokens[: RUNS * LENGTH], (RUNS, LENGTH))
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    with torch.no_grad():
        print("float", perplexity_of(lambda x: model(torch.tensor(x)).logits.numpy(), runs))
    options: Any = {"stream": {"tokens": 1}, "steps": LENGTH, "room": LENGTH}
    for text in None, folder / "seen.txt":
        file = folder / "scored.tflite"
        tensorlathe.convert(NAME, file, quantize="weights4", calibration=text, **options)
        print("lathe", text, file.stat().st_size, perplexity_of(by_steps(file), runs), flush=True)
    cost("peer, 4 bits", peers(peer, folder / "peer4", *PEER_BLOCKS, "--cache_length", str(LENGTH)))
    litert_lm_builder.unpack(str(folder / "peer4/model.litertlm"), str(folder / "peer4"))
    [file] = (folder / "peer4").glob("*.tflite")
    print("peer", file.stat().st_size, perplexity_of(by_decoding(file), runs))


PARTS = {part.__name__: part for part in (convert, decode, perplexity)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", default="litert-torch export_hf", help="The peer's command")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--folder", type=Path, default=Path("build/bench-language"))
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for name in given.parts:
        PARTS[name](given.peer, given.folder)
