"""A damaged file gets an error, and never a crash. LATHE_ROUNDS=10 tries ten times as many."""

import copy
import os
import random

import numpy as np
import pytest
from harness.command import attempt, refused
from harness.lite_cases import CASES
from harness.lite_files import (
    const,
    fed,
    one_op,
    options,
    quantization,
    result,
    sparse_model,
)
from harness.values import floats

ROUNDS = int(os.environ.get("LATHE_ROUNDS", 1))


def message_for(model, folder):
    return refused("convert", model.save(folder), "-o", folder / "out.tflite")


def read(file):
    return attempt(
        "convert", file, "--to", "mlir", "--no-optimize", "-o", file.with_suffix(".mlir")
    )


DAMAGE = {
    "tensor 99": lambda root: root.subgraphs[0].operators[0].inputs.append(99),
    "tensor -2": lambda root: root.subgraphs[0].outputs.append(-2),
    "buffer 9": lambda root: setattr(root.subgraphs[0].tensors[1], "buffer", 9),
    "operator code 5": lambda root: setattr(root.subgraphs[0].operators[0], "opcodeIndex", 5),
    "subgraph 0": lambda root: root.subgraphs.clear(),
    "in 3 bytes": lambda root: setattr(root.buffers[1], "data", [1, 2, 3]),
    "cut short": lambda root: vars(root.buffers[1]).update(offset=64, size=2**64 - 8),
    "before it has a value": lambda root: root.subgraphs[0].operators[0].inputs.append(2),
    "operand 1 is missing": lambda root: root.subgraphs[0].operators[0].inputs.pop(),
    "version 4": lambda root: setattr(root, "version", 4),
    "another file": lambda root: setattr(root.subgraphs[0].tensors[1], "externalBuffer", 1),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_each_index_is_checked(tmp_path, message):
    model = one_op("ADD", floats(3), const(floats(3)), options=options("Add"))
    DAMAGE[message](model.root)
    assert message in message_for(model, tmp_path)


def test_scales_must_fit_their_axis(tmp_path):
    weights = const(np.zeros((2, 3), "int8"), quantization=quantization([1, 2, 3]))
    assert "scales and zero points" in message_for(one_op("DEQUANTIZE", weights), tmp_path)


@pytest.mark.parametrize(
    "damage", [{"indices": (0, 3, 1)}, {"segments": (0, 3, 2)}, {"order": (0, 1, 2, 2)}]
)
def test_sparse_indices_must_fit(tmp_path, damage):
    assert "sparse tensor" in message_for(sparse_model(**damage), tmp_path)


def test_other_file_under_the_suffix_is_named(tmp_path):
    (tmp_path / "m.tflite").write_text("some other kind of file")
    assert "not a TFLite file" in refused("inspect", tmp_path / "m.tflite")


def test_changed_and_missing_bytes_never_crash(tmp_path):
    x, weights = fed([[1, 2]], "int8", 0.5), const([[1, 2], [3, 4]], "int8", [0.1, 0.2])
    layer = one_op(
        "FULLY_CONNECTED", x, weights, const([5, 6], None, [0.05, 0.1]), to=result("int8", 0.3)
    )
    rng, file = random.Random(0), tmp_path / "m.tflite"
    for whole in (sparse_model().pack(), layer.pack()):
        file.write_bytes(whole[: len(whole) // 2])
        assert "damaged or cut short" in read(file).stderr
        for _ in range(60 * ROUNDS):
            data = bytearray(whole)
            data[rng.randrange(8, len(data))] = rng.choice([0, 1, 127, 128, 255])
            file.write_bytes(data)
            read(file)


def spoil(model, rng):
    """Changes one shape, type, constant, option or list of operands."""
    op, tensor = model.main.root.operators[0], rng.choice(model.main.root.tensors)
    odd = rng.choice([0, -1, -7, 1, 5, 2**31 - 1, -(2**31)])
    fields = op.builtinOptions or op.builtinOptions2
    names = [name for name, value in vars(fields or op).items() if type(value) in (int, list)]
    choice = rng.randrange(5)
    if choice == 0:
        tensor.shape = rng.choice(
            [[], [0], tensor.shape[1:], [1, *tensor.shape], [0, *tensor.shape[1:]]]
        )
    elif choice == 1:
        tensor.type = rng.randrange(20)
    elif choice == 2 and tensor.buffer and tensor.type == 2:
        words = model.root.buffers[tensor.buffer].data.view("int32").copy()
        words[rng.randrange(len(words))] = odd
        model.root.buffers[tensor.buffer].data = words.view("uint8")
    elif choice == 3 and fields and names:
        name = rng.choice(names)
        small = int(np.clip(odd, -128, 127))
        setattr(fields, name, [odd] if isinstance(getattr(fields, name), list) else small)
    else:
        rng.choice([op.inputs, op.outputs]).pop()


@pytest.mark.parametrize(("kind", "operands", "details"), CASES)
def test_malformed_operator_never_crashes(tmp_path, request, kind, operands, details):
    rng = random.Random(request.node.name)
    for _ in range(ROUNDS):
        model = one_op(kind, *operands, **copy.deepcopy(details))
        spoil(model, rng)
        read(model.save(tmp_path))
