"""Files that ask for too much are refused quickly, and large ones take linear time."""

import flatbuffers
import numpy as np
import pytest
from flatbuffers import flexbuffers
from harness import targets
from harness.command import lathe, within_bounds
from harness.lite_files import (
    HANDLE,
    Graph,
    Model,
    const,
    one_op,
    options,
    sparse_level,
    table,
)
from harness.values import floats

X = floats(3)


def calls(depth, width):
    """Each of `depth` subgraphs calls the next `width` times."""
    model = Model()
    graphs = [model.main] + [Graph(model) for _ in range(depth - 1)]
    for graph in graphs[:-1]:
        x = graph.add(X)
        fields = options("StableHLOComposite", decompositionSubgraphIndex=graph.index + 1)
        for _ in range(width):
            x = graph.op("STABLEHLO_COMPOSITE", x, options=fields)
        graph.returns(x)
    graphs[-1].returns(graphs[-1].add(X))
    return model


def recursion():
    model = Model()
    condition = model.main.add(np.array(True))
    model.main.returns(model.main.op("IF", condition, condition, to="bool"))
    return model


class Shared:
    """A table that is stored once, however often it is listed."""

    def __init__(self, inner):
        self.inner, self.offset = inner, None

    def Pack(self, builder: flatbuffers.Builder):  # noqa: N802
        self.offset = self.offset or self.inner.Pack(builder)
        return self.offset


def shared_name():
    model = one_op("SIN", X)
    model.main.root.tensors += [Shared(table("Tensor", name="n" * 100_000))] * 20_000
    return model


def shared_operands():
    model = one_op("ADD_N", X)
    (operator,) = model.main.root.operators
    operator.inputs = np.zeros(20_000, "int32")
    model.main.root.operators = [Shared(operator)] * 20_000
    return model


def signatures(keys):
    model = one_op("SIN", X)
    for key in keys:
        model.main.sign(key, {"x": 0}, {"y": 1})
    return model


def one_tensor_twice():
    model = one_op("SIN", X)
    model.main.sign("f", {"a": 0, "b": 0}, {"y": 1})
    return model


def sparse(size):
    levels = [sparse_level([0, 1], [0])] * 2
    layout = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=levels)
    return one_op("DENSIFY", const(floats(1), shape=[size, size], sparsity=layout))


def computed_axes():
    model = Model()
    axes = model.main.op("FILL", [2**31 - 1], const(0), to="int32")
    return model.main.returns(model.main.op("SUM", X, axes)).model


def spectrogram(fields):
    return one_op("AudioSpectrogram", floats(64, 1), options=fields)


def padded(low):
    edges = {"edgePaddingLow": low, "edgePaddingHigh": [0], "interiorPadding": [0]}
    return one_op("STABLEHLO_PAD", X, const(0.0), options=options("StablehloPad", **edges))


def key_without_end():
    """A map whose one key runs into the last bytes, none of which is zero."""
    data = bytearray(flexbuffers.Dumps({"stride": 1}))
    data[data.index(0)] = 1
    return spectrogram(bytes(data))


REFUSED = {
    "depth": (lambda: calls(129, 1), "more than 128 deep"),
    "recursion": (recursion, "calls itself"),
    "exponential_inlining": (lambda: calls(60, 2), "uses its parts too often"),
    "shared_name": (shared_name, "uses its parts too often"),
    "shared_operands": (shared_operands, "uses its parts too often"),
    "signatures": (lambda: signatures(map(str, range(1001))), "more than 1000 signatures"),
    "equal_keys": (lambda: signatures("ff"), "two signatures are named 'f'"),
    "one_tensor_twice": (one_tensor_twice, "are one tensor"),
    "rank": (lambda: one_op("SIN", const(floats(1), shape=[1] * 33)), "rank 33"),
    "elements": (lambda: one_op("SIN", const(X, shape=[2**30] * 3)), "over the limit"),
    "declared_size": (lambda: one_op("SIN", const(X, shape=[2**19] * 2)), "in 12 bytes"),
    "sparse_expansion": (lambda: sparse(2**19), "expand to more than 200 times"),
    "computed_axes": (computed_axes, "list of 2147483647 axes"),
    "long_option": (lambda: padded([0] * 65), "list of 65 axes"),
    "wide_option": (lambda: padded([-(2**63)]), "32 bits"),
    "custom_nan": (lambda: spectrogram({"window_size": np.nan, "stride": 1}), "32 bits"),
    "custom_size": (lambda: spectrogram({"n" * 5000: 1}), "more than 4096 bytes"),
    "custom_key": (key_without_end, "'window_size' is missing"),
    "dilation": (lambda: one_op("DILATE", floats(1), [0], const(0.0)), "must be positive"),
    "split": (lambda: one_op("SPLIT_V", X, [1, 1], [0], to=["float32"] * 2), "do not add up"),
    "crop": (lambda: one_op("BATCH_TO_SPACE_ND", floats(1, 2, 1), [1], [[0, 3]]), "crops more"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_model_is_refused(tmp_path, name):
    make, message = REFUSED[name]
    done = within_bounds("inspect", make().save(tmp_path), seconds=10)
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(("depth", "width"), [(128, 1), (4, 10)])
def test_calls_within_the_limits_are_inlined(tmp_path, depth, width):
    (y,) = targets.load(calls(depth, width).save(tmp_path), "run", tmp_path)({"t0": X}).values()
    np.testing.assert_array_equal(y, X)


def test_variable_may_have_the_name_of_a_signature(tmp_path):
    model = Model()
    fields = options("VarHandle", sharedName="serving_default")
    handle = model.main.op("VAR_HANDLE", to=HANDLE, options=fields)
    model.main.op("ASSIGN_VARIABLE", handle, X, to=[])
    model.main.returns(model.main.op("READ_VARIABLE", handle))
    lathe("convert", model.save(tmp_path), "--to", "mlir", "-o", tmp_path / "m.mlir")
    (y,) = targets.load(tmp_path / "m.mlir", "run", tmp_path)({"t1": X}).values()
    np.testing.assert_array_equal(y, X)


def test_names_may_end_in_colon_zero(tmp_path):
    flags = "--input", "t0:0=3", "--output", "t1:0"
    got = targets.load(one_op("NEG", X).save(tmp_path), "run", tmp_path, *flags)({"t0": X})
    np.testing.assert_array_equal(got["t1"], -X)
