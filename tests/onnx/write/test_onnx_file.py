"""Ports, opsets, and where the weights lie."""

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tensorlathe
from harness import jax_models, onnx_runtime, quantized, targets, tf_models
from harness.command import lathe, peak_bytes_to_convert, refused
from harness.compare import assert_close
from harness.programs import Program, sample
from harness.values import floats


def saved(folder, function, *arrays, shapes=None):
    return jax_models.save(jax_models.jit(function), arrays, folder, shapes)


def opset_of(file):
    (only,) = onnx.load(file, load_external_data=False).opset_import
    assert only.domain == ""
    return only.version


def test_an_output_may_be_an_input_a_constant_or_another_output(tmp_path):
    def aliases(x):
        return x, jnp.float32(2), x + 1, x + 1, x

    jax_models.check(tmp_path, aliases, floats(3), on=["onnx"])
    graph = onnx.load(tmp_path / "converted.onnx").graph
    assert [port.name for port in (*graph.input, *graph.output)] == [
        "xs[0]",
        "y0",
        "y1",
        "y2",
        "y3",
        "y4",
    ]


def test_two_tensors_cannot_have_one_name(tmp_path):
    concrete = tf.function(lambda cache: {"cache": cache + 1}).get_concrete_function(
        tf.TensorSpec([2], name="cache")
    )
    model, _ = tf_models.save_model(concrete, tmp_path)
    assert "--state cache=cache" in refused("convert", model, "-o", tmp_path / "m.onnx")
    run = targets.load(model, "onnx", tmp_path, "--state", "cache=cache")
    assert [list(*run({}).values()) for _ in range(2)] == [[1, 1], [2, 2]]


def test_sizes_that_are_equal_have_one_name(tmp_path):
    model = saved(tmp_path, lambda x: (x.T, jnp.tile(x, 2)), floats(2, 3), shapes=["b, n"])
    graph = onnx.load(targets.convert(model, "onnx", tmp_path)[0]).graph
    (b, n), turned, tiled = (
        [size.dim_param for size in port.type.tensor_type.shape.dim]
        for port in (*graph.input, *graph.output)
    )
    assert (turned, tiled[0]) == ([n, b], b)
    assert len({b, n, tiled[1], ""}) == 4


@pytest.mark.parametrize("opset", [13, 14, 17, 18, 20, 21, 22, 24, 26, 27])
def test_each_opset_gives_the_same_results(tmp_path, opset):
    def mixture(image, tokens, rows):
        gelu = jax.nn.gelu(tokens, approximate=False) + jax.nn.hard_swish(tokens)
        scattered = tokens[0].at[rows].add(1.5).at[rows].max(0.5)
        return (
            quantized.cnn(image),
            quantized.transformer(tokens),
            gelu.max(1),
            scattered,
            rows // 3,
        )

    arrays = floats(2, 12, 12, 3), floats(2, 8, 64), np.int32([1, 7, 1, 30])
    options = {"shapes": ["b, _, _, _", "b, _, _", "_"], "flags": ["--opset", opset]}
    jax_models.check(tmp_path, mixture, *arrays, on=["onnx"], **options)
    assert opset_of(tmp_path / "converted.onnx") == opset


@pytest.mark.parametrize("opset", [18, 26])
def test_bits_are_cast_between_all_widths(tmp_path, opset):
    p = Program()
    for dtype, word in ("float16", "int16"), ("float32", "int32"), ("float64", "int64"):
        limits = np.finfo(dtype)
        edges = [
            0,
            np.inf,
            limits.max,
            limits.tiny,
            limits.smallest_subnormal,
            1,
            1 - limits.eps,
            2,
        ]
        bits = sample(word, 200).view(dtype)
        reals = np.concatenate(
            [np.array(edges, dtype), -np.array(edges, dtype), bits[bits == bits]]
        )
        x = p.input(reals)
        p.output(
            [
                p.op(f'bitcast "{word}"', x, dtype=word),
                p.op('bitcast "uint8"', x, dtype="uint8", rank=2),
            ]
        )
        p.output(p.op(f'bitcast "{dtype}"', p.input(reals.view(word)), dtype=dtype))
    p.output(p.op('bitcast "int64"', p.input(sample("int16", 5, 4)), dtype="int64", rank=1))
    exactly = {
        "compare": lambda got, want, _: np.testing.assert_array_equal(got, want, strict=True)
    }
    p.check(tmp_path, on=["onnx"], flags=["--opset", opset], **exactly)


def test_the_default_opset_is_one_in_which_the_runtime_has_the_kernels(tmp_path):
    def chosen(function, *flags):
        concrete = tf_models.trace(function, {"a": floats(3)})
        model, names = tf_models.save_graph(concrete, tmp_path)
        lathe("convert", model, *names, *flags, "-o", tmp_path / "m.onnx")
        onnx_runtime.session(tmp_path / "m.onnx")
        return opset_of(tmp_path / "m.onnx")

    assert chosen(tf.exp) == 23
    assert chosen(lambda x: tf.bitcast(x, tf.int32)) == 26
    assert chosen(lambda x: x + tf.random.normal([3])) == 21
    words = "convert", tmp_path / "model.pb", "-o", tmp_path / "m.onnx"
    assert "only up to --opset 21" in refused(*words, "--opset", 22)


def test_an_opset_that_is_too_old_or_none_is_named(tmp_path):
    words = "convert", saved(tmp_path, lambda x: x ^ 5, np.int32([3])), "-o"
    assert "needs --opset 18" in refused(*words, tmp_path / "m.onnx", "--opset", 17)
    assert "13 to 27" in refused(*words, tmp_path / "m.onnx", "--opset", 12, status=2)
    assert "whole number" in refused(*words, tmp_path / "m.onnx", "--opset", "new", status=2)
    assert "for ONNX" in refused(*words, tmp_path / "m.tflite", "--opset", 18, status=2)


def test_python_chooses_the_opset(tmp_path):
    tensorlathe.convert(saved(tmp_path, jnp.sin, floats(3)), tmp_path / "m.onnx", opset=15)
    assert opset_of(tmp_path / "m.onnx") == 15


def test_sorting_keeps_nan_on_top_and_zeros_in_order(tmp_path):
    p = Program()
    x = p.input(np.tile(np.float32([np.inf, -np.nan, -0.0, 0, -np.inf, 2, np.nan, 0, 2]), 30))
    for count in (1, 3, 200):
        p.output(p.op("top_k", x, [count], dtypes=["float32", "int32"]))
    p.output(p.op("sort", x, axis=0, dtypes=["float32", "int32"]))
    p.check(tmp_path, on=["onnx"])


def test_a_divisor_that_rounds_to_zero_is_guarded(tmp_path):
    p = Program()
    x, four = p.input(np.int32([0, 1, 9])), p.constant(4, "int32")
    quarter = p.binary("div", p.binary("max", x, p.constant(1, "int32")), four)
    p.output(p.binary("div", x, p.binary("min", quarter, four)))
    p.check(tmp_path, on=["onnx"])


def test_a_reciprocal_keeps_its_type_and_shape(tmp_path):
    p = Program()
    for dtype in "int32", "uint32", "float32":
        x = p.input(np.array([1, 2, 3, 0, -1]).astype(dtype))
        for one in p.constant(1, dtype), p.constant([[1]], dtype):
            p.output(p.binary("mul", p.binary("div", one, x), p.binary("add", x, x)))
    p.check(tmp_path, on=["onnx"])


def test_branches_nest_as_deep_as_protobuf_reads(tmp_path):
    def nested(x, depth):
        if depth == 0:
            return x
        return jax.lax.cond(x[0] > 0, lambda: nested(x - 1, depth - 1) * 2, lambda: x)

    jax_models.check(tmp_path, lambda x: nested(x, 30), np.float32([40, 1]), on=["onnx"])
    model = saved(tmp_path, lambda x: nested(x, 31), floats(2))
    assert "only 30 deep" in refused("convert", model, "-o", tmp_path / "m.onnx")


def test_weights_go_beside_a_model_that_would_be_too_large(tmp_path):
    x = floats(1, 8, 64)
    model = saved(tmp_path, quantized.transformer, x)
    file, report = targets.convert(model, "onnx", tmp_path, "--max-file-size", "1MB")
    assert not list(tmp_path.glob("*.data"))
    targets.convert(model, "onnx", tmp_path, "--max-file-size", "20kB", "--verify")
    assert file.stat().st_size < 20_000 < (tmp_path / "converted.onnx.data").stat().st_size
    got = onnx_runtime.load(file, report)({"xs[0]": x})
    assert_close(got["y0"], quantized.transformer(x))
    lathe("convert", model, "-o", tmp_path / "a..b.onnx", "--max-file-size", "20kB")
    onnx_runtime.session(tmp_path / "a..b.onnx")


def test_a_table_that_is_tied_to_a_layer_is_stored_once(tmp_path):
    table = floats(500, 64)
    jax_models.check(
        tmp_path,
        lambda ids: jnp.tanh(jnp.asarray(table)[ids]) @ table.T,
        np.int32([[3, 499]]),
        on=["onnx"],
    )
    assert (tmp_path / "converted.onnx").stat().st_size < 1.1 * table.nbytes


@pytest.mark.release
def test_weights_are_never_in_memory_together(tmp_path):
    variables = [tf.Variable(floats(1024, 2048, seed=seed)) for seed in range(12)]
    concrete = tf_models.trace(lambda x: [x @ w for w in variables], {"a": floats(1, 1024)})
    model, _ = tf_models.save_model(concrete, tmp_path)
    peak = peak_bytes_to_convert(model, tmp_path / "m.onnx")
    assert peak < (tmp_path / "m.onnx").stat().st_size / 2
