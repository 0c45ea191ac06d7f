"""Models as they lie on disk, their ports, and cuts."""

import shutil

import numpy as np
import onnx
import pytest
from harness import litert, onnx_models, targets
from harness.command import lathe, peak_bytes_to_convert, within_bounds
from harness.compare import assert_close, assert_outputs
from harness.onnx_models import body, build, refusal, save
from harness.values import floats, weight
from onnx import TensorProto, helper

X, W = floats(2, 40), weight(40, 30)


def layer(g, x):
    return g.Tanh(g.MatMul(x, W))


def interpreted(file, *flags, **inputs):
    return targets.load(file, "run", file.parent, *flags)(inputs or {"a": X})


def with_external_data(folder, location="weights.bin"):
    folder.mkdir(exist_ok=True)
    file = folder / "model.onnx"
    onnx.save(build(layer, X), file, save_as_external_data=True, location="weights.bin")
    model = onnx.load(file, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    file.write_bytes(model.SerializeToString())
    return file


@pytest.mark.parametrize("location", ["weights.bin", "./weights.bin", "data/w", "data\\w"])
def test_external_weights(tmp_path, location):
    file = with_external_data(tmp_path, location)
    (tmp_path / "data").mkdir()
    shutil.copy(tmp_path / "weights.bin", tmp_path / "data/w")
    assert_close(interpreted(file)["y0"], np.tanh(X @ W))


def test_links_of_a_download_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main"
    with_external_data(blobs)
    snapshot.mkdir(parents=True)
    for name, digest in (("model.onnx", "1a"), ("weights.bin", "2b")):
        (blobs / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../blobs/{digest}")
    assert_close(interpreted(snapshot / "model.onnx")["y0"], np.tanh(X @ W))


@pytest.mark.parametrize("location", ["../private", "{}/private", "link", "up/private"])
def test_external_weights_stay_in_the_models_folder(tmp_path, location):
    (tmp_path / "private").write_bytes(W.tobytes())
    file = with_external_data(tmp_path / "model", location.format(tmp_path))
    (file.parent / "link").symlink_to(tmp_path / "private")
    (file.parent / "up").symlink_to(tmp_path)
    assert "outside the model's folder" in refusal(tmp_path, file)


def test_missing_and_short_external_weights(tmp_path):
    file = with_external_data(tmp_path)
    (tmp_path / "weights.bin").write_bytes(W.tobytes()[:-1])
    assert "past the end of" in refusal(tmp_path, file)
    (tmp_path / "weights.bin").unlink()
    assert "weights.bin', which is missing" in refusal(tmp_path, file)


@pytest.mark.release
def test_weights_are_never_all_in_memory(tmp_path):
    def model(g, x):
        for seed in range(32):
            x = g.Tanh(g.MatMul(x, floats(1024, 1024, seed=seed)))
        return x

    file = save(build(model, floats(1, 1024)), tmp_path)
    assert peak_bytes_to_convert(file, tmp_path / "model.tflite") < file.stat().st_size / 2


def test_each_way_to_store_values(tmp_path):
    names = (
        "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 UINT16 INT64 UINT32 UINT64 INT4 UINT4 FLOAT8E5M2"
    )
    values = np.arange(99) % 2 * (np.arange(99) % 5 + 1)

    def model(g, x):
        listed = [
            helper.make_tensor("", getattr(TensorProto, name), [99], values)
            for name in names.split()
        ]
        parts = (
            helper.make_tensor("", 1, [2], [5, 6]),
            helper.make_tensor("", 7, [2, 2], [0, 1, 1, 2]),
        )
        sparse = g.Constant(sparse_value=helper.make_sparse_tensor(*parts, [2, 3]))
        return [*[g.Cast(tensor, to=TensorProto.FLOAT) for tensor in listed], sparse]

    wanted = [values > 0 if name == "BOOL" else values for name in names.split()]
    wanted.append([[0, 5, 0], [0, 0, 6]])
    got = interpreted(save(build(model, X), tmp_path))
    assert_outputs(got, {f"y{i}": np.asarray(y, "float32") for i, y in enumerate(wanted)})


def test_unsorted_nodes_an_initializer_among_the_inputs_and_no_suffix(tmp_path):
    model = build(layer, X)
    model.graph.node.reverse()
    model.graph.input.append(onnx_models.port(model.graph.initializer[0].name, W))
    file = save(model, tmp_path).rename(tmp_path / "download")
    assert_close(interpreted(file)["y0"], np.tanh(X @ W))


def test_functions_take_attributes_from_their_callers(tmp_path):
    leaky = helper.make_node("LeakyRelu", ["x"], ["y"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    model = build(lambda g, x: [g.Bend(x, domain="own", slope=0.5), g.Bend(x, domain="own")], X)
    default = [helper.make_attribute("slope", 3.0)]
    model.functions.append(
        helper.make_function(
            "own", "Bend", ["x"], ["y"], [leaky], model.opset_import, attribute_protos=default
        )
    )
    wanted = {"y0": np.where(X < 0, X / 2, X), "y1": np.where(X < 0, X * 3, X)}
    assert_outputs(interpreted(save(model, tmp_path)), wanted)
    model.functions[0].node[0].CopyFrom(helper.make_node("Bend", ["x"], ["y"], domain="own"))
    assert "calls itself" in refusal(tmp_path, model)


def test_sizes_of_one_name_are_fixed_together(tmp_path):
    file = save(
        build(lambda g, a, b: g.Add(a, b), X, X, shapes=dict.fromkeys("ab", ("n", 40))), tmp_path
    )
    _, report = targets.convert(file, "stablehlo", tmp_path, "--input", "b=3x40")
    assert [port["shape"] for port in report["inputs"]] == [[3, 40]] * 2


def test_cuts_at_inner_tensors_whose_types_are_not_given(tmp_path):
    model = build(lambda g, x: g.Neg(g.Abs(g.Cast(layer(g, x), to=TensorProto.INT32))), X)
    start, end = (node.output[0] for node in model.graph.node[2:4])
    fed = -np.arange(60, dtype="int32").reshape(2, 30)
    got = interpreted(save(model, tmp_path), "--input", start, "--output", end, **{start: fed})
    assert_outputs(got, {end: -fed})


def test_all_unsupported_ops_are_listed(tmp_path):
    model = build(lambda g, x: [g.StringSplit(g.Relu(x)), g.Neg(g.Sharpen(x, domain="own"))], X)
    message = refusal(tmp_path, model)
    assert "2 operations" in message
    assert "StringSplit" in message
    assert "own.Sharpen" in message


def test_a_flag_is_zero_or_one(tmp_path):
    model = build(lambda g, x: g.ReduceSum(x, keepdims=2), X)
    assert "'keepdims' should be 0 or 1" in refusal(tmp_path, model)


DAMAGES = {
    "depends on itself": lambda m: m.graph.node[0].input.__setitem__(0, m.graph.node[1].output[0]),
    "is defined twice": lambda m: m.graph.node.append(m.graph.node[0]),
    "before it has a value": lambda m: m.graph.node[0].input.__setitem__(0, "nothing"),
    "its input 1 is missing": lambda m: m.graph.node[0].input.pop(),
    "bytes": lambda m: m.graph.initializer[0].dims.append(2),
    "limit": lambda m: m.graph.initializer[0].dims.extend([1 << 30] * 2),
    "the newest that is read": lambda m: setattr(m.opset_import[0], "version", 99),
}


@pytest.mark.parametrize("words", DAMAGES)
def test_damage_is_named(tmp_path, words):
    model = build(layer, X)
    DAMAGES[words](model)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    assert words in refusal(tmp_path, tmp_path / "model.onnx")


def test_a_file_cut_short_anywhere_is_refused(tmp_path):
    whole = build(layer, X).SerializeToString()
    for length in (1, 2, 9, 100, len(whole) // 2, len(whole) - 1):
        (tmp_path / "model.onnx").write_bytes(whole[:length])
        assert "truncated" in refusal(tmp_path, tmp_path / "model.onnx")


def test_a_loop_over_a_sequence_cannot_unroll_for_ever(tmp_path):
    def model(g, x):
        keep = onnx_models.body(lambda inner, trip, goes, done: (goes, done), 0, True, 0.0)
        return g.SequenceAt(g.Loop(None, True, g.SequenceConstruct(x), body=keep), 0)

    done = within_bounds("convert", save(build(model, X), tmp_path), "-o", tmp_path / "m.tflite")
    assert done.returncode == 1
    assert "trips" in done.stderr


def restorer(g, x):
    y = g.Conv(g.Pad(g.Sub(x, floats(3, 1, 1)), [0, 0, 2, 2] * 2, mode="edge"), floats(8, 3, 3, 3))
    grouped = g.InstanceNormalization(g.Reshape(y, [0, 2, -1]), [1.0, 1], [0.0, 0])
    y = g.PRelu(g.Reshape(grouped, g.Shape(y)), floats(8, 1, 1))
    y = g.Add(y, g.GridSample(y, g.Transpose(g.Conv(y, floats(2, 8, 1, 1) / 9), perm=[0, 2, 3, 1])))
    y = g.DepthToSpace(
        g.ConvTranspose(y, floats(8, 12, 2, 2), strides=[2, 2]), blocksize=2, mode="CRD"
    )
    y = g.Resize(g.Softmax(y, axis=1), None, [1.0, 1, 0.5, 0.5], mode="cubic")
    return [y, g.Flatten(g.GlobalMaxPool(y))]


def test_an_image_port_costs_one_transpose_or_none(tmp_path):
    image = floats(1, 3, 9, 11)
    file = save(build(restorer, image), tmp_path)
    wanted = onnx_models.expected(file, {"a": image})
    written, _ = targets.convert(file, "tflite", tmp_path)
    assert litert.operators(written).count("TRANSPOSE") == 2
    assert_outputs(litert.load(written)({"a": image}), wanted, 2e-3)

    written, report = targets.convert(file, "tflite", tmp_path, "--channels-last", "--verify")
    assert "TRANSPOSE" not in litert.operators(written)
    perms = [port.get("perm") for port in report["inputs"] + report["outputs"]]
    assert perms == [[0, 2, 3, 1], [0, 2, 3, 1], None]
    wanted["y0"] = wanted["y0"].transpose(perms[1])
    assert_outputs(litert.load(written)({"a": image.transpose(perms[0]).copy()}), wanted, 2e-3)


def nested_loops(depth, stops):
    def step(g, trip, goes, x):
        inner = nested_loops(depth - 1, stops) if depth else lambda g, x: g.Sin(x)
        return g.Less(trip, 1) if stops else goes, inner(g, x)

    return lambda g, x: g.Loop(2, True, x, body=body(step, np.int64(0), True, floats(2)))


def test_deeply_nested_loops_are_read_or_refused_in_time(tmp_path):
    counted = save(build(nested_loops(20, stops=False), floats(2)), tmp_path)
    assert within_bounds("convert", counted, "-o", tmp_path / "m.tflite").returncode == 0
    assert "loops nest so deeply" in refusal(tmp_path, build(nested_loops(20, True), floats(2)))


def test_a_model_in_an_archive(tmp_path):
    (tmp_path / "tree").mkdir()
    save(build(lambda g, x: g.Relu(x), floats(2)), tmp_path / "tree")
    assert "ONNX" in lathe("inspect", shutil.make_archive(tmp_path / "m", "zip", tmp_path / "tree"))
