"""Runs an ncnn model on the real runtime, as its report says to."""

import platform

import numpy as np

import ncnn

HALF = ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic", "use_bf16_storage")
# ncnn's defaults, which are float16 on ARM. On x86 only bfloat16 gives 16-bit blobs.
PHONE = dict.fromkeys(HALF[:3], True) | {"use_bf16_storage": platform.machine() == "x86_64"}


def open_net(file, **options):
    net = ncnn.Net()
    for name, value in {"num_threads": 1, **dict.fromkeys(HALF, False), **options}.items():
        setattr(net.opt, name, value)
    assert net.load_param(str(file)) == 0
    assert net.load_model(str(file.with_suffix(".bin"))) == 0
    return net


def filled(shape, source):
    """`shape`, with the sizes in `source` that are not 1 where it has unknown ones."""
    sizes = [size for size in source if size != 1]
    if len(sizes) != sum(size != 1 for size in shape):
        return [-1 if size is None else size for size in shape]
    return [1 if size == 1 else sizes.pop(0) for size in shape]


def to_blob(port, value):
    permuted = np.asarray(value, port["dtype"]).transpose(port["perm"])
    shape = port["blob_shape"]
    blob = permuted.reshape(filled(shape, permuted.shape) if None in shape else shape)
    blob = np.ascontiguousarray(blob)
    return ncnn.Mat(blob).clone()


def from_blob(port, blob):
    shape = [port["shape"][axis] for axis in port["perm"]]
    assert None in shape or list(blob.shape) == port["blob_shape"]
    permuted = blob.reshape(filled(shape, blob.shape) if None in shape else shape)
    return permuted.transpose(np.argsort(port["perm"]))


def load(file, report, **options):
    """A function from named inputs to named outputs, which keeps the state between calls."""
    net, ports = open_net(file, **options), report.get("state", [])
    state = dict(np.load(file.with_suffix(".state.npz"))) if ports else {}

    def run(inputs):
        extractor = net.create_extractor()
        for port in report["inputs"] + ports:
            extractor.input(port["blob"], to_blob(port, {**inputs, **state}[port["name"]]))

        def extract(port, key):
            status, blob = extractor.extract(port[key])
            assert status == 0
            return from_blob(port, np.array(blob))

        outputs = {port["name"]: extract(port, "blob") for port in report["outputs"]}
        state.update({port["name"]: extract(port, "next_blob") for port in ports})
        return outputs

    return run


def layers(file):
    """The types of the layers that compute or move something, in order."""
    return [words[0] for words in computing_lines(file)]


def half_layers(file):
    """Those that may run in float16."""
    return [words[0] for words in computing_lines(file) if "31=7" not in words]


def computing_lines(file):
    """A Tile without parameters only widens its blob to float32."""
    lines = [line.split() for line in file.read_text().splitlines()[2:]]
    lines = [words for words in lines if words[0] != "Tile" or len(words) > 6]
    return [words for words in lines if words[0] not in ("Input", "Noop", "Split", "MemoryData")]
