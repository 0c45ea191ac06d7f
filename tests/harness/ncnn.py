"""Runs an ncnn model on the real runtime, as its report says to."""

import platform

import ncnn
import numpy as np

from harness import targets
from harness.compare import assert_close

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


def filled(shape, declared, actual):
    """`shape` with its unknown sizes, which are in the order of those of `declared`."""
    sizes = [size for size, known in zip(actual, declared, strict=True) if known is None]
    if shape.count(None) == 1:
        return [-1 if size is None else size for size in shape]
    return [sizes.pop(0) if size is None else size for size in shape]


def permuted_shape(port):
    return [port["shape"][axis] for axis in port["perm"]]


def to_blob(port, value):
    permuted = np.asarray(value, port["dtype"]).transpose(port["perm"])
    blob = permuted.reshape(filled(port["blob_shape"], permuted_shape(port), permuted.shape))
    blob = np.ascontiguousarray(blob)
    return ncnn.Mat(blob).clone()


def from_blob(port, blob):
    pairs = zip(port["blob_shape"], blob.shape, strict=True)
    assert all(known in (None, size) for known, size in pairs)
    permuted = blob.reshape(filled(permuted_shape(port), port["blob_shape"], blob.shape))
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


def assert_near(got, want, label=""):
    """Rounding to bfloat16's 8 bits spreads, so this bounds the error of the tensor as a whole."""
    want = np.asarray(want, "float32")
    assert got.shape == want.shape, label
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite], label)
    error = np.linalg.norm(got[finite].astype("float64") - want[finite])
    assert error <= 0.1 * max(np.linalg.norm(want[finite].astype("float64")), 1e-3), label


def assert_close_as_floats(got, want, tolerance):
    if want.dtype.kind == "f":
        assert_close(got.astype(want.dtype), want, tolerance)
    else:
        assert_close(got, want.astype("float32"), 0)


def ways(file, report):
    def read_back(inputs):
        fed = {x["name"]: inputs[x["name"]].astype(x["dtype"]) for x in report["inputs"]}
        return targets.load(file, "run", file.parent)(fed)

    yield "", load(file, report), assert_close_as_floats
    yield "in 16 bits", load(file, report, **PHONE), lambda got, want, _: assert_near(got, want)
    if not report.get("state"):
        yield "read back", read_back, assert_close_as_floats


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
