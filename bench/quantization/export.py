"""Saves a model from one framework. Each has its own environment, so this is its own program.

Usage: python -m bench.quantization.export NAME pytorch|tensorflow FOLDER"""

import sys
from pathlib import Path
from typing import Any

from .detr import DETR
from .gpt2 import GPT2
from .minilm import MINILM
from .resnet import RESNET
from .subject import Arrays, Network, load, one_by_one, store
from .vit import VIT
from .whisper import WHISPER

SUBJECTS = {subject.name: subject for subject in (RESNET, GPT2, MINILM, VIT, DETR, WHISPER)}


def save_pytorch(network: Network, example: Arrays, folder: Path) -> Any:
    import torch

    class Root(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = network[0]

        def forward(self, **inputs: Any) -> Any:
            return network[1](self.model, **inputs)

    def tensors(inputs: Arrays) -> dict[str, Any]:
        return {name: torch.tensor(x) for name, x in inputs.items()}

    torch.set_grad_enabled(False)
    root = Root().eval()
    torch.export.save(torch.export.export(root, (), tensors(example)), folder / "model.pt2")
    return lambda **inputs: root(**tensors(inputs))


def save_tensorflow(network: Network, example: Arrays, folder: Path) -> Any:
    import tensorflow as tf

    root = tf.Module()
    # Saving a Keras model itself would trace each of its layers.
    root.weights = list(network[0].weights) if callable(network[0]) else network[0]
    serve = tf.function(lambda **inputs: network[1](network[0], **inputs), autograph=False)
    specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in example.items()}
    function = serve.get_concrete_function(**specs)
    tf.saved_model.save(root, str(folder / "model"), function)
    return function


def main(name: str, framework: str, folder: Path) -> None:
    """The first framework to save a model also writes its inputs and its reference."""
    subject = SUBJECTS[name]
    is_first = not (folder / "reference.npz").exists()
    if is_first:
        store(folder / "samples.npz", subject.samples())
        store(folder / "tests.npz", subject.tests())
    tests = load(folder / "tests.npz")
    save = save_pytorch if framework == "pytorch" else save_tensorflow
    run = save(getattr(subject, framework)(), one_by_one(tests)[0], folder)
    if is_first:
        outputs = ({key: y.numpy() for key, y in run(**x).items()} for x in one_by_one(tests))
        store(folder / "reference.npz", subject.reference(outputs, tests))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
