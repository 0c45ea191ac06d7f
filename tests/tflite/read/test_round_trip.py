"""A TFLite file that is written anew loses nothing, and does not grow."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe, refused
from harness.lite_cases import CASES
from harness.lite_files import (
    Graph,
    Model,
    assert_near,
    builtin_kernels,
    check,
    const,
    fed,
    kinds,
    one_op,
    options,
    packed,
    result,
    sparse,
    table,
)
from harness.values import floats, ints

LABELS = b"cat\ndog\nbird\n"
# The fields of the metadata's tables that these tests use.
SUBGRAPHS, INPUTS, OUTPUTS, CUSTOM, NAME, UNITS, STATS = 3, 2, 3, 9, 0, 4, 5


def rewritten(file, folder, *flags):
    """The summary, and the tables of the written file."""
    summary = lathe("convert", file, *flags, "-o", folder / "converted.tflite")
    return summary, litert.tables(folder / "converted.tflite")


def entries(tables):
    return {m.name.decode(): bytes(tables.buffers[m.buffer].data) for m in tables.metadata}


def port_metadata(inputs, outputs):
    """A TFLITE_METADATA with a name, a process unit and statistics for each port."""
    builder = flatbuffers.Builder()

    def made(fields):
        builder.StartObject(10)
        for field, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return builder.EndObject()

    def listed(tables):
        builder.StartVector(4, len(tables), 4)
        for offset in reversed(tables):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def named(name, more=()):
        return made({NAME: builder.CreateString(name), **dict(more)})

    def ports(names):
        more = {UNITS: listed([named("unit")]), STATS: named("statistics")}
        return listed([named(name, more) for name in names])

    subgraph = {INPUTS: ports(inputs), OUTPUTS: ports(outputs), CUSTOM: listed([named("anchors")])}
    builder.Finish(named("the model", {SUBGRAPHS: listed([made(subgraph)])}), b"M001")
    return bytes(builder.Output())


class Described:
    """A table of such an entry."""

    def __init__(self, entry, place=0):
        self.entry = entry
        self.table = flatbuffers.Table(entry, flatbuffers.Table(entry, 0).Indirect(place))

    def has(self, field):
        return self.table.Offset(4 + 2 * field)

    def __getitem__(self, field):
        start, count = self.table.Vector(self.has(field)), self.table.VectorLen(self.has(field))
        return [Described(self.entry, start + 4 * i) for i in range(count)]

    @property
    def name(self):
        return self.table.String(self.table.Pos + self.has(NAME)).decode()


def described_model():
    """The signature lists its ports in another order than the subgraph does."""
    model = Model()
    main = model.main
    right, left = (main.add(fed(floats(2, 3, seed=i), name=f"call_{i}:0")) for i in (0, 1))
    gap = main.op("SUB", left, right, to=result(name="Call:1"), options=options("Sub"))
    inner = main.op("TANH", gap, to=result(name="inner"))
    last = main.op("EXP", inner, to=result(name="Call:0"))
    main.returns(last, gap)
    main.sign("serving_default", {"a": left, "b": right}, {"gap": gap, "last": last})
    model.root.description, main.root.name = "a test model", "main"
    model.add_metadata("TFLITE_METADATA", port_metadata(["B", "A"], ["Last", "Gap"]))
    model.add_metadata("licence", b"\0any bytes\xff")
    return model


def saved_with_labels(model, folder):
    file = model.save(folder)
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", LABELS)
        archive.writestr("vocabulary.txt", LABELS * 50, zipfile.ZIP_DEFLATED)
    return file


@pytest.mark.parametrize("way", ["directly", "through text"])
def test_names_order_metadata_and_packed_files_stay(tmp_path, way):
    model = described_model()
    file = source = saved_with_labels(model, tmp_path)
    if way == "through text":
        lathe("convert", source, "--to", "mlir", "-o", source := tmp_path / "model.mlir")
    _, tables = rewritten(source, tmp_path, "--verify")

    assert entries(tables).items() >= entries(litert.tables(file)).items()
    graph = tables.subgraphs[0]
    assert (tables.description, graph.name) == (b"a test model", b"main")
    assert [graph.tensors[i].name for i in graph.inputs] == [b"call_0:0", b"call_1:0"]
    assert [graph.tensors[i].name for i in graph.outputs] == [b"Call:0", b"Call:1"]
    written, feeds = tmp_path / "converted.tflite", model.main.feeds
    assert_near(builtin_kernels(written)(feeds), builtin_kernels(file)(feeds))
    named = {"a": feeds["call_1:0"], "b": feeds["call_0:0"]}
    assert_near(litert.load(written)(named), litert.load(file)(named))

    with zipfile.ZipFile(written) as archive:
        assert [archive.read(name) for name in archive.namelist()] == [LABELS, LABELS * 50]
    # Some readers take the directory's place as it stands.
    data = written.read_bytes()
    assert data[int.from_bytes(data[-6:-2], "little") :].startswith(b"PK\1\2")


def test_zip_file_that_was_only_concatenated_stays(tmp_path):
    with zipfile.ZipFile(alone := io.BytesIO(), "w") as archive:
        archive.writestr("labels.txt", LABELS)
    (file := tmp_path / "model.tflite").write_bytes(described_model().pack() + alone.getvalue())
    rewritten(file, tmp_path)
    assert zipfile.ZipFile(tmp_path / "converted.tflite").read("labels.txt") == LABELS


def test_damaged_zip_file_is_named_in_the_summary(tmp_path):
    file = saved_with_labels(described_model(), tmp_path)
    file.write_bytes(file.read_bytes().replace(b"PK\1\2", b"PK\0\0"))
    assert "left out: the zip file behind the model" in rewritten(file, tmp_path)[0]


def test_cut_model_describes_only_the_ports_that_remain(tmp_path):
    file = saved_with_labels(described_model(), tmp_path)
    summary, tables = rewritten(file, tmp_path, "--output", "inner", "--output", "gap")
    assert "the ports have changed" in summary
    described = Described(entries(tables)["TFLITE_METADATA"])
    [subgraph] = described[SUBGRAPHS]
    assert described.name == "the model"
    assert [(p.name, p[UNITS][0].name) for p in subgraph[INPUTS]] == [("B", "unit"), ("A", "unit")]
    outputs = [(port.name, bool(port.has(UNITS))) for port in subgraph[OUTPUTS]]
    assert outputs == [("Gap", True), ("inner", False)]
    graph = tables.subgraphs[0]
    assert [graph.tensors[i].name for i in graph.outputs] == [b"Call:1", b"inner"]
    assert not subgraph.has(CUSTOM)
    assert zipfile.ZipFile(tmp_path / "converted.tflite").read("labels.txt") == LABELS


def test_ports_of_another_type_lose_only_their_statistics(tmp_path):
    np.savez(tmp_path / "samples.npz", a=floats(8, 2, 3), b=floats(8, 2, 3, seed=1))
    flags = "--quantize", "int8", "--io", "int8", "--calibration", tmp_path / "samples.npz"
    _, tables = rewritten(described_model().save(tmp_path), tmp_path, *flags)
    [subgraph] = Described(entries(tables)["TFLITE_METADATA"])[SUBGRAPHS]
    ports = subgraph[INPUTS] + subgraph[OUTPUTS]
    assert [port.name for port in ports] == ["B", "A", "Last", "Gap"]
    assert all(port.has(UNITS) and not port.has(STATS) for port in ports)
    assert subgraph[CUSTOM][0].name == "anchors"


def test_plan_for_the_old_tensors_is_left_out_aloud(tmp_path):
    model = described_model()
    model.add_metadata("OfflineMemoryAllocation", np.int32([0, 0, 1, 0]).tobytes())
    summary, tables = rewritten(model.save(tmp_path), tmp_path)
    assert "left out: the metadata 'OfflineMemoryAllocation'" in summary
    assert "OfflineMemoryAllocation" not in entries(tables)


def test_damaged_record_in_dialect_text_is_refused(tmp_path):
    text = tmp_path / "model.mlir"
    lathe("convert", described_model().save(tmp_path), "--to", "mlir", "-o", text)
    text.write_text(text.read_text().replace('tflite.origin = "', 'tflite.origin = "x', 1))
    assert "tflite.origin is damaged" in refused("convert", text, "-o", tmp_path / "a.tflite")


def test_all_signatures_stay(tmp_path):
    model = Model()
    for graph, key, kind in [(model.main, "serving_default", "TANH"), (Graph(model), "b", "NEG")]:
        y = graph.op(kind, x := graph.add(floats(3)))
        graph.returns(y).sign(key, {"x": x}, {"y": y})
    file = model.save(tmp_path)
    rewritten(file, tmp_path, "--verify")
    other = litert.load(tmp_path / "converted.tflite", signature="b")
    assert_near(other({"x": floats(3)}), {"y": -floats(3)})
    summary, _ = rewritten(file, tmp_path, "--signature", "serving_default")
    assert "left out: the signature 'b'" in summary


def test_int32_output_keeps_its_scale(tmp_path):
    model = Model()
    x = fed(ints(2, 5, low=-128, high=128), "int8", 0.05)
    wide = result("int16", 2.0**-16, -32768)
    shares = model.main.op("SOFTMAX", x, to=wide, options=options("Softmax", beta=1.0))
    model.main.returns(model.main.op("QUANTIZE", shares, to=result("int32", 2.0**-10)))
    check(model, tmp_path, steps=1)
    written = tmp_path / "converted.tflite"
    assert kinds(written) == ["SOFTMAX", "QUANTIZE"]
    assert litert.interpreter(written).get_output_details()[0]["quantization"] == (2.0**-10, 0)


def test_int32_input_is_requantized_by_its_scale(tmp_path):
    x = fed(ints(9, low=-3000, high=3000), "int32", 0.001)
    check(one_op("QUANTIZE", x, to=result("int8", 0.03, 5)), tmp_path, steps=1)


def test_file_from_vela_is_not_called_damaged(tmp_path):
    model = Model()
    scratch = model.main.op("Mine", fed(ints(4), "int8"), to=result("int8"))
    model.main.returns(model.main.op("ethos-u", scratch, to=result("int8")))
    root = litert.tables(model.save(tmp_path))
    del root.subgraphs[0].operators[0]
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    (file := tmp_path / "vela.tflite").write_bytes(builder.Output())
    message = refused("convert", file, "--allow-custom-ops", "-o", tmp_path / "out.tflite")
    assert "Vela has compiled" in message and "damaged" not in message


def test_custom_operator_keeps_the_scales_of_its_tensors(tmp_path):
    model = Model()
    first = model.main.op(
        "Mine", fed(ints(4), "int8", 0.5), const([1], "int8", 2), to=result("int8", 3)
    )
    model.main.returns(model.main.op("Mine", first, to=result("int16", 4)))
    _, tables = rewritten(model.save(tmp_path), tmp_path, "--allow-custom-ops")
    assert [t.quantization.scale[0] for t in tables.subgraphs[0].tensors] == [0.5, 2, 3, 4]


@pytest.mark.parametrize(("kind", "operands", "details"), [c for c in CASES if not c.id.isupper()])
def test_known_custom_operator_stays_one_if_allowed(tmp_path, kind, operands, details):
    model = one_op(kind, *operands, **details)
    file, feeds = model.save(tmp_path), model.main.feeds
    want = builtin_kernels(file)(feeds)
    lathe("convert", file, "--allow-custom-ops", "--to", "mlir", "-o", text := tmp_path / "a.mlir")
    for source in (file, text):
        kept = targets.load(source, "tflite", tmp_path, "--allow-custom-ops", "--verify")
        assert_near(kept(feeds), want)
        assert litert.operators(tmp_path / "converted.tflite") == [kind]
    assert_near(targets.load(file, "run", tmp_path, "--allow-custom-ops")(feeds), want)


def test_detector_takes_its_bytes_as_they_are(tmp_path):
    kind, operands, details = next(c.values for c in CASES if "Detection" in c.id)
    offsets, scores = (fed(ints(1, 12, 4, high=256, seed=s), "uint8", 0.004) for s in (0, 1))
    anchors = const(operands[2].array * 100, "uint8", 0.01)
    model = one_op(kind, offsets, scores, anchors, **details)
    file, feeds = model.save(tmp_path), model.main.feeds
    kept = targets.load(file, "tflite", tmp_path, "--allow-custom-ops")
    assert_near(kept(feeds), builtin_kernels(file)(feeds))
    assert litert.operators(tmp_path / "converted.tflite") == [kind]


def test_quantized_detector_keeps_its_last_operator(tmp_path):
    kind, (offsets, scores, anchors), details = next(c.values for c in CASES if "Detection" in c.id)
    model = Model()
    inputs = model.main.op("TANH", offsets), model.main.op("LOGISTIC", scores)
    model.main.returns(*model.main.op(kind, *inputs, anchors, **details))
    np.savez(samples := tmp_path / "samples.npz", **model.main.feeds)
    flags = "--allow-custom-ops", "--quantize", "int8", "--calibration", samples, "--verify"
    rewritten(model.save(tmp_path), tmp_path, *flags)
    assert litert.operators(tmp_path / "converted.tflite")[-1] == kind


def stored_weights(file):
    """The type, the sparse levels and the bytes of each constant of several axes."""
    tables = litert.tables(file)
    return [
        (t.type, t.sparsity and len(t.sparsity.dimMetadata), len(tables.buffers[t.buffer].data))
        for t in tables.subgraphs[0].tensors
        if t.buffer and len(t.shape) > 1
    ]


def assert_stored_alike(model, folder):
    """XNNPACK and the interpreter round otherwise than the builtin kernels."""
    file, feeds = model.save(folder), model.main.feeds
    rewritten(file, folder, "--verify")
    written = folder / "converted.tflite"
    assert (kinds(written), stored_weights(written)) == (kinds(file), stored_weights(file))
    want = builtin_kernels(file)(feeds)
    assert_near(builtin_kernels(written)(feeds), want)
    for target, source in [("tflite", file), ("run", written)]:
        assert_near(targets.load(source, target, folder)(feeds), want, 0.05, steps=1)


def layer_with(kind, weights, is_integer):
    shape = (1, 5, 5, 32) if "CONV" in kind else (2, 32)
    x = fed(ints(*shape, low=-128, high=128), "int8", 0.02) if is_integer else floats(*shape)
    channels = 32 if kind == "DEPTHWISE_CONV_2D" else 8
    bias = (
        const(ints(channels), "int32", np.full(channels, 0.002))
        if is_integer
        else const(floats(channels))
    )
    steps = {"strideH": 1, "strideW": 1}
    fields = {
        "CONV_2D": options("Conv2D", **steps),
        "DEPTHWISE_CONV_2D": options("DepthwiseConv2D", depthMultiplier=1, **steps),
        "FULLY_CONNECTED": options("FullyConnected", asymmetricQuantizeInputs=not is_integer),
    }[kind]
    return one_op(
        kind, x, weights, bias, to=result("int8", 0.2) if is_integer else None, options=fields
    )


@pytest.mark.parametrize(
    ("kind", "bits", "shape", "is_integer"),
    [
        ("FULLY_CONNECTED", 4, (8, 32), True),
        ("FULLY_CONNECTED", 2, (8, 32), True),
        ("FULLY_CONNECTED", 4, (8, 32), False),
        ("FULLY_CONNECTED", 2, (8, 32), False),
        ("CONV_2D", 4, (8, 3, 3, 32), True),
        ("CONV_2D", 4, (8, 3, 3, 32), False),
        ("DEPTHWISE_CONV_2D", 4, (1, 3, 3, 32), True),
    ],
)
def test_packed_layer_stays_packed(tmp_path, kind, bits, shape, is_integer):
    levels, axis = ints(*shape, low=-(2 ** (bits - 1)), high=2 ** (bits - 1)), 3 * (shape[0] == 1)
    scales = np.full(shape[axis], 0.1) if is_integer else floats(shape[axis], low=0.05, high=0.1)
    assert_stored_alike(
        layer_with(kind, packed(levels, bits, scale=scales, axis=axis), is_integer), tmp_path
    )


@pytest.mark.parametrize("bits", [2, 4])
def test_packed_embeddings_and_unpacked_weights_stay_packed(tmp_path, bits):
    levels = ints(6, 32, low=-(2 ** (bits - 1)), high=2 ** (bits - 1))
    weights = packed(levels, bits, scale=floats(6, low=0.1))
    assert_stored_alike(one_op("EMBEDDING_LOOKUP", np.int32([4, 0, 2]), weights), tmp_path)
    model = Model()
    real = model.main.op("DEQUANTIZE", weights, to=result(shape=(6, 32)))
    dense = options("FullyConnected")
    model.main.returns(model.main.op("FULLY_CONNECTED", floats(2, 32), real, None, options=dense))
    assert_stored_alike(model, tmp_path)


def test_embeddings_in_blocks_stay_packed(tmp_path):
    model = Model()
    scales = model.main.add(const(floats(5, 2, low=0.1, dtype="float16")))
    blocks = table("BlockwiseQuantization", scales=scales, zeroPoints=-1, blockSize=32)
    details = table("QuantizationParameters", detailsType=2, details=blocks)
    weights = packed(ints(5, 64, low=-8, high=8), 4, quantization=details)
    model.main.returns(model.main.op("EMBEDDING_LOOKUP", np.int32([4, 0, 2]), weights))
    check(model, tmp_path)
    assert sorted(stored_weights(tmp_path / "converted.tflite")) == stored_weights(
        tmp_path / "model.tflite"
    )


def test_float_layer_beside_a_hybrid_one_keeps_its_input_unrounded(tmp_path):
    model = Model()
    main, fields = model.main, options("FullyConnected")
    x, weights = main.add(floats(2, 32)), const(ints(8, 32, low=-127, high=128), "int8", 0.01)
    real = main.op("DEQUANTIZE", weights, to=result(shape=(8, 32)))
    main.returns(*[main.op("FULLY_CONNECTED", x, w, None, options=fields) for w in (real, weights)])
    file, name = model.save(tmp_path), f"t{main.root.outputs[0]}"
    got = targets.load(file, "tflite", tmp_path)(main.feeds)[name]
    np.testing.assert_allclose(got, main.feeds["t0"] @ weights.array.T * 0.01, atol=1e-5)


def thinned(values, block):
    """With most blocks of a row cleared."""
    *rows, length = values.shape
    return values * np.repeat(floats(*rows, length // block, seed=5) > 0.4, block, -1)


@pytest.mark.parametrize(("dtype", "block"), [("float32", 1), ("float32", 4), ("int8", 16)])
def test_sparse_kernel_keeps_its_weights_sparse(tmp_path, dtype, block):
    is_integer = dtype == "int8"
    values = thinned(ints(8, 32, low=1, high=9, dtype=dtype), block)
    weights = sparse(values, block, **({"scale": np.full(8, 0.1)} if is_integer else {}))
    assert_stored_alike(layer_with("FULLY_CONNECTED", weights, is_integer), tmp_path)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_densified_filter_stays_sparse_and_narrow(tmp_path, dtype):
    model = Model()
    main, shape = model.main, (16, 1, 1, 32)
    stored = sparse(thinned(floats(*shape, dtype=dtype), 1), 1)
    operands = [main.op("DENSIFY", stored, to=result(dtype, shape=shape))]
    if dtype == "float16":
        operands = [main.op("DEQUANTIZE", operands[0], to=result(shape=shape))]
        operands.append(
            main.op("DEQUANTIZE", const(floats(16, dtype=dtype)), to=result(shape=[16]))
        )
    else:
        operands.append(const(floats(16)))
    fields = options("Conv2D", strideH=1, strideW=1)
    main.returns(main.op("CONV_2D", floats(1, 4, 4, 32), *operands, options=fields))
    assert_stored_alike(model, tmp_path)


def test_activation_after_a_kept_operator_is_applied(tmp_path):
    model = Model()
    operands = floats(2, 3, 4), const(floats(5, 12)), None
    y = model.main.op("FULLY_CONNECTED", *operands, options=options("FullyConnected"))
    model.main.returns(model.main.op("RELU", y))
    check(model, tmp_path)


def test_grouped_convolution_takes_unknown_channels_from_the_file(tmp_path):
    model = Model()
    main = model.main
    shaped = result(shape=(1, 2, 2, 6), shapeSignature=[-1, -1, -1, 6])
    x = main.op("RESHAPE", floats(24), fed([1, 2, 2, 6]), to=shaped)
    fields = options("Conv2D", strideH=1, strideW=1)
    operands = x, const(floats(3, 1, 1, 2)), const(floats(3))
    main.returns(main.op("CONV_2D", *operands, options=fields))
    check(model, tmp_path)
