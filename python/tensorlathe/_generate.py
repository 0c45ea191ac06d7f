"""Runs a streamed language model, so that it can be tried at once."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorlathe._errors import UsageError
from tensorlathe._options import PathLike

# Takes the next tokens, and gives the logits for the one after them.
Feed = Callable[[Sequence[int]], NDArray[Any]]


def on_litert(path: Path) -> tuple[Feed, int]:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(str(path))
    if not {"step_1", "reset"} <= model.get_signature_list().keys():
        raise UsageError(f"{str(path)!r} takes no single tokens\nnote: convert it with --stream")
    runners = {key: model.get_signature_runner(key) for key in model.get_signature_list()}
    sizes = {int(key.partition("_")[2]): key for key in sorted(runners)[::-1] if key != "reset"}
    [(name, port)] = runners["step_1"].get_input_details().items()

    def call(key: str, tokens: Sequence[int]) -> Any:
        return next(iter(runners[key](**{name: np.array([tokens], port["dtype"])}).values()))

    def feed(tokens: Sequence[int]) -> NDArray[Any]:
        while len(tokens) > 1:
            count = max(size for size in sizes if size < len(tokens))
            call(sizes[count], tokens[:count])
            tokens = tokens[count:]
        return np.ravel(call("step_1", tokens))

    return feed, int(runners["reset"]()["room"])


def on_ncnn(path: Path) -> tuple[Feed, int]:
    import ncnn

    if not path.with_suffix(".json").exists():
        raise UsageError(f"ncnn's blobs need a report\nnote: write {path.stem}.json with --report")
    report, net = json.loads(path.with_suffix(".json").read_bytes()), ncnn.Net()
    net.load_param(str(path))
    net.load_model(str(path.with_suffix(".bin")))

    def blob(port: dict[str, Any], value: Any) -> Any:
        laid = np.transpose(value, port["perm"]).reshape(port["blob_shape"])
        # A Mat does not keep its array alive.
        held = np.ascontiguousarray(laid, port["dtype"])
        return ncnn.Mat(held).clone()

    first = np.load(path.with_suffix(".state.npz"))
    state = [blob(port, first[port["name"]]) for port in report["state"]]

    def feed(tokens: Sequence[int]) -> NDArray[Any]:
        for token in tokens:
            step, [given] = net.create_extractor(), report["inputs"]
            step.input(given["blob"], blob(given, [[token]]))
            for port, value in zip(report["state"], state, strict=True):
                step.input(port["blob"], value)
            logits = np.array(step.extract(report["outputs"][0]["blob"])[1])
            state[:] = [step.extract(port["next_blob"])[1].clone() for port in report["state"]]
        return np.ravel(logits)

    return feed, report.get("room", np.iinfo(np.int32).max)


def generate(
    model: PathLike,
    prompt: Sequence[int],
    *,
    most: int = 128,
    stop: Collection[int] = (),
    temperature: float = 0,
    seed: int | None = None,
) -> Iterator[int]:
    """The tokens that follow `prompt`, from a streamed .tflite or .param file.

    It ends before a token of `stop`, after `most` tokens, or when the model has no more room.
    """
    path = Path(model)
    feed, room = on_ncnn(path) if path.suffix == ".param" else on_litert(path)
    if not 0 < len(prompt) <= room:
        raise UsageError(f"the prompt has {len(prompt)} tokens, and may have 1 to {room}")
    chance, tokens = np.random.default_rng(seed), list(prompt)
    for _ in range(min(most, room - len(prompt) + 1)):
        logits = feed(tokens)
        tokens = [int(np.argmax(logits + temperature * chance.gumbel(size=logits.shape)))]
        if tokens[0] in stop:
            return
        yield tokens[0]
