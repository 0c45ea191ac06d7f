"""HLO text, against what XLA's own parser makes of it."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
from harness import targets
from harness.command import lathe, refused, within_bounds
from harness.compare import assert_close
from harness.hlo_encodings import decoding, run_on_xla, saved, transcode
from harness.values import normal
from jaxlib import _jax


def printed(module, **chosen):
    options = _jax.HloPrintOptions()
    for name, value in {"print_large_constants": True, **chosen}.items():
        setattr(options, name, value)
    return module.to_string(options)


def assert_read_as_xla_reads_it(folder, text):
    proto = _jax.hlo_module_from_text(text).as_serialized_hlo_module_proto()

    def lines(content):
        """XLA puts the instructions in another order, and spells out some defaults."""
        form = lathe(*decoding(saved(folder / "m", content)))
        usual = r'compare_type = "(?!TOTAL)\w+", |, precision_config = \["DEFAULT", "DEFAULT"\]'
        return sorted(re.sub(rf"%\d+|{usual}", "", form).splitlines())

    assert lines(text) == lines(proto)


def results(folder, text, *arrays):
    run = targets.load(saved(folder / "m.hlo", text), "run", folder)
    return list(run({f"arg{index}": x for index, x in enumerate(arrays)}).values())


@pytest.mark.parametrize(
    "options", [{}, {"print_percent": False, "print_program_shape": False, "print_metadata": False}]
)
@pytest.mark.parametrize("has_shapes", [False, True])
def test_every_op_and_attribute_is_read(program, tmp_path, options, has_shapes):
    module = program.lowered.compiler_ir("hlo").as_hlo_module()
    text = printed(module, print_operand_shape=has_shapes, **options)
    # XLA's parser drops the sign of a zero.
    assert_read_as_xla_reads_it(tmp_path, text.replace(" -0,", " 0,"))


def test_text_computes_the_same(program, tmp_path):
    text = printed(program.lowered.compiler_ir("hlo").as_hlo_module())
    written = transcode(saved(tmp_path / "in.hlo", text), tmp_path / "out.mlir")
    for got, want in zip(run_on_xla(written, program.arguments), program.results, strict=True):
        assert_close(got.astype("complex64"), want.astype("complex64"))


RARE = """HloModule rare, is_scheduled=true

sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
same { ROOT a = f32[4,4] parameter(0) }

ENTRY e {
  x = f32[4,4]{0,1} parameter(0), sharding={devices=[2,1]<=[2]}, metadata={op_name="a\\"\\303\\251"}
  pair = (f32[] /*index=0*/, (s32[2], pred[])) constant((-inf, ({-7, 2147483647}, true)))
  wide = u64[2] constant({0, 18446744073709551615})
  turns = c128[1] constant({(1e-300, -2.5)})
  v = f32[4] constant({1e-45, nan, -nan, 3.40282347e+38})
  low = f32[] get-tuple-element(pair), index=0
  flag = pred[] constant(false)
  top = (f32[4,2], s32[4,2]) topk(x), k=2, largest=true
  noise = f32[4] rng(low, low), distribution=rng_normal
  root = f32[4,4] cholesky(x), lower=true
  solved = f32[4,4] triangular-solve(x, x), left_side=true, unit_diagonal=true, transpose_a=ADJOINT
  normed = f32[4,4] batch-norm-inference(x, v, v, v, v), epsilon=1e-05, feature_index=1
  order = pred[4] compare(v, v), direction=LT, type=TOTALORDER
  total = f32[4] all-reduce(v), channel_id=1, replica_groups={{0,1},{2,3}}, to_apply=sum
  moved = f32[4] collective-permute(v), source_target_pairs={{0,1},{1,0}}
  either = f32[4,4] conditional(flag, x, root), false_computation=same, true_computation=same
  ROOT call = f32[4] custom-call(v), custom_call_target="f", backend_config={"a":[1, "}"]},
      custom_call_has_side_effect=true, api_version=API_VERSION_STATUS_RETURNING
}
"""


def test_rare_forms_are_read(tmp_path):
    assert_read_as_xla_reads_it(tmp_path, RARE)


def network(x, filters):
    y = jax.nn.relu(jax.lax.conv(x, filters, (1, 1), "SAME"))
    return jax.nn.softmax(y.reshape(2, -1).T @ y.reshape(2, -1)).argmax(0), y.swapaxes(1, 3) + 1


@pytest.mark.parametrize("is_compiled", [False, True])
def test_what_jax_prints_computes_the_same(tmp_path, is_compiled):
    arrays = normal(2, 3, 5, 4), normal(6, 3, 3, 3)
    lowered = jax.jit(network).lower(*arrays)
    module = lowered.compile().runtime_executable().hlo_modules()[0]
    text = printed(module, print_metadata=False) if is_compiled else lowered.as_text("hlo")
    assert ("bitcast(" in text) == is_compiled
    for got, want in zip(results(tmp_path, text, *arrays), network(*arrays), strict=True):
        assert_close(got, np.asarray(want))


def test_a_compiled_top_k_is_read(tmp_path):
    x = np.round(normal(4, 6))
    compiled = jax.jit(lambda x: jax.lax.top_k(x, 2)).lower(x).compile()
    text = printed(compiled.runtime_executable().hlo_modules()[0], print_metadata=False)
    assert '"TopK"' in text
    for got, want in zip(results(tmp_path, text, x), jax.lax.top_k(x, 2), strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("is_text", [False, True])
def test_the_options_of_lapacks_calls_are_read(tmp_path, is_text):
    def model(x):
        return jnp.linalg.cholesky(x @ x.T + jnp.eye(4)), jnp.linalg.solve(x, x.T)

    x = normal(4, 4)
    module = jax.jit(model).lower(x).compiler_ir("hlo").as_hlo_module()
    text = printed(module, print_metadata=False)
    proto = _jax.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    for got, want in zip(results(tmp_path, text if is_text else proto, x), model(x), strict=True):
        assert_close(got, np.asarray(want))


@pytest.mark.parametrize("stage", ["hlo", "optimized_hlo"])
def test_what_tensorflow_prints_computes_the_same(tmp_path, stage):
    @tf.function(jit_compile=True)
    def model(x):
        return tf.nn.max_pool2d(tf.cumsum(tf.transpose(x, [0, 2, 3, 1]), 1), 2, 2, "SAME")

    x = normal(1, 3, 5, 4)
    source = saved(tmp_path / "m.hlo", model.experimental_get_compiler_ir(x)(stage=stage))
    file, report = targets.convert(source, "tflite", tmp_path)
    (got,) = targets.runtime("tflite").load(file, report)({report["inputs"][0]["name"]: x}).values()
    assert_close(got, model(x).numpy())


def test_text_as_windows_saves_it_is_the_same(tmp_path):
    windows = "\ufeff// Dumped.\r\n" + RARE.replace("\n", "\r\n")
    plain, other = (lathe(*decoding(saved(tmp_path / "m", text))) for text in (RARE, windows))
    assert other == plain


def test_constants_that_the_printer_left_out_are_refused(tmp_path):
    lowered = jax.jit(lambda x: x + jnp.asarray(normal(100))).lower(normal(100))
    text = printed(lowered.compiler_ir("hlo").as_hlo_module(), print_large_constants=False)
    message = refused("inspect", saved(tmp_path / "m.hlo", text))
    assert "were left out" in message
    assert "--xla_dump_large_constants" in message


FAULTS = {
    "line 2 of the HLO text: 'y' is used before": "ROOT x = f32[] negate(y) }",
    "cut short": "ROOT x = f32[2] constant({1,",
    "has 2 elements along an axis of 1000000000": "ROOT x = f32[1000000000] constant({1, 2}) }",
    "outside int8": "ROOT x = s8[] constant(128) }",
    "'1.5' is no number": "ROOT x = s32[] constant(1.5) }",
    "'f8e5m2' is not supported": "ROOT x = f8e5m2[] parameter(0) }",
    "defined twice": "x = f32[] parameter(0) x = f32[] negate(x) }",
    "nest more than 128": "ROOT x = " + "(" * 100_000,
    "more than 32 axes": "ROOT x = f32[" + "1," * 100_000,
    "does not label": "ROOT x = f32[] convolution(), dim_labels=bb0_io0->bf0 }",
    "bitcast": "x = f32[8,128]{1,0:T(8,128)} parameter(0) ROOT y = f32[1024]{0} bitcast(x) }",
}


@pytest.mark.parametrize("message", FAULTS)
def test_faulty_text_is_refused_by_its_cause(tmp_path, message):
    source = saved(tmp_path / "m.hlo", "HloModule m\nENTRY e { " + FAULTS[message])
    done = within_bounds("convert", source, "-o", tmp_path / "m.tflite")
    assert done.returncode == 1
    assert message in done.stderr
