"""If, Case, While and calls, against TensorFlow."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, suite, targets
from harness.tf_models import check, check_sizes, save_graph, trace
from harness.values import floats, weight
from tensorflow.compiler.mlir.stablehlo import stablehlo
from tensorflow.compiler.tf2xla.python import xla

raw = tf.raw_ops


def numbers(*values):
    return [[floats(4), np.int32(value)] for value in values]


def check_each(folder, function, samples, **options):
    check(folder, function, *samples[0], also=samples[1:], **options)


def reporting(x):
    """Makes the op around it stateful."""
    with tf.control_dependencies([raw.Assert(condition=True, data=[x])]):
        return tf.identity(x)


@pytest.mark.parametrize("effect", [tf.identity, reporting])
def test_branches_follow_their_selector(tmp_path, effect):
    def model(x, n):
        inner = lambda: tf.cond(n > 1, lambda: x * 2, lambda: tf.sin(x))  # noqa: E731
        branches = [lambda: effect(x) + 1, lambda: -x, lambda: x * x]
        return tf.cond(n > 0, inner, lambda: effect(x)[:2]), tf.switch_case(n, branches)

    check_each(tmp_path, model, numbers(-1, 0, 1, 2, 3))


def test_a_constant_condition_drops_the_other_branch(tmp_path):
    def model(x):
        decode = lambda: tf.strings.to_number(tf.as_string(x))  # noqa: E731
        return tf.cond(tf.size(x) > 2, lambda: x + 1, decode)

    check(tmp_path, model, floats(4))


@pytest.mark.parametrize("effect", [tf.identity, reporting])
def test_nested_loops_run_as_often_as_the_input_says(tmp_path, effect):
    def model(x, n):
        def outer(i, x):
            inner = tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, tf.cos(y) + x), (0, x))
            return i + 1, effect(inner[1])

        return tf.while_loop(lambda i, _: i < n, outer, (0, x))

    check_each(tmp_path, model, numbers(0, 1, 4))


@pytest.mark.parametrize("trips", [None, 3, 300])
def test_a_value_may_grow_in_a_loop(tmp_path, trips):
    def model(x, n):
        def body(i, y):
            return i + 1, tf.concat([y, x + tf.cast(i, tf.float32)], 0)

        shapes = (tf.TensorShape([]), tf.TensorShape([None]))
        limit = n if trips is None else trips
        return tf.while_loop(lambda i, _: i < limit, body, (0, x), shape_invariants=shapes)[1]

    check_each(tmp_path, model, numbers(0, 3))


def test_a_loop_is_unrolled_where_its_counter_must_be_constant(tmp_path):
    def model(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.cumsum(y, i)), (0, x))[1]

    check(tmp_path, model, floats(2, 3, 4))


def test_values_that_pass_through_a_loop_stay_constant(tmp_path):
    def model(x, n):
        def body(i, y, axis):
            return i + 1, tf.cumsum(y, axis), axis

        return tf.while_loop(lambda i, *_: i < n, body, (0, tf.stack([x, x]), 1))[1]

    check_each(tmp_path, model, numbers(0, 2))


def test_a_string_that_a_loop_carries_in_vain_does_no_harm(tmp_path):
    def model(x, n):
        def body(i, y, text):
            return i + 1, y * 2, text + "."

        return tf.while_loop(lambda i, *_: i < n, body, (0, x, tf.constant("")))[1]

    check_each(tmp_path, model, numbers(0, 2))


def test_scan_and_map_keep_unknown_sizes(tmp_path):
    def model(x):
        signs = tf.map_fn(lambda row: tf.cond(row[0, 0] > 0, lambda: row, lambda: -row), x)
        return tf.scan(lambda h, row: tf.tanh(h @ weight(4, 4) + row), x), signs

    check_sizes(tmp_path, model, [floats(5, 2, 4)], [floats(1, 3, 4)], [floats(7, 1, 4)])


def test_a_loop_over_constants_leaves_no_operator(tmp_path):
    def model(x):
        body = lambda i, y: (i + 1, tf.cos(y))  # noqa: E731
        return x + tf.while_loop(lambda i, _: i < 500, body, (0, floats(4)))[1]

    check(tmp_path, model, floats(4))
    graph, flags = save_graph(trace(model, {"a": floats(4)}), tmp_path)
    assert litert.operators(targets.convert(graph, "tflite", tmp_path, *flags)[0])[0] == "SUB"


def test_identities_and_calls_hand_on_their_operands(tmp_path):
    double = tf.function(lambda x: x * 2)
    stateful = tf.function(reporting)
    compiled = tf.function(lambda x: x - 1, jit_compile=True)

    def model(x):
        ys = [
            raw.StopGradient(input=x),
            raw.PreventGradient(input=x + 1),
            raw.Snapshot(input=x + 2),
            raw.PlaceholderWithDefault(input=x + 3, shape=[4]),
            raw.CheckNumerics(tensor=x + 4, message=""),
            raw.CheckNumericsV2(tensor=x + 5, message=""),
            raw.DeepCopy(x=x + 6),
            raw.GuaranteeConst(input=x + 7),
            raw.Print(input=x + 8, data=[x], first_n=0),
        ]
        with tf.control_dependencies([raw.NoOp(), raw.PrintV2(input="", end="")]):
            return tf.identity_n(ys), double(x), stateful(x), compiled(x)

    check(tmp_path, model, floats(4))


def test_optionals_hold_their_values(tmp_path):
    def model(x):
        some, none = raw.OptionalFromValue(components=[x + 1]), raw.OptionalNone()
        value = raw.OptionalGetValue(optional=some, output_types=[x.dtype], output_shapes=[[4]])
        return value, raw.OptionalHasValue(optional=some), raw.OptionalHasValue(optional=none)

    check(tmp_path, model, floats(4))


def test_batched_and_exported_functions_are_inlined(tmp_path):
    text = """func.func @main(%x: tensor<4x3xf32>) -> tensor<4x3xf32> {
                %y = stablehlo.sine %x : tensor<4x3xf32>
                return %y : tensor<4x3xf32>
              }"""
    module = stablehlo.serialize_portable_artifact_str(text, "1.0.0")

    def model(x):
        double = tf.function(lambda x: x * 2).get_concrete_function(x)
        sizes = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 1}
        batched = raw.BatchFunction(
            in_tensors=[x], captured_tensors=[], f=double, Tout=[x.dtype], **sizes
        )
        results = {"Tout": [x.dtype], "Sout": [x.shape]}
        return batched, xla.call_module([x], version=9, module=module, platforms=["CPU"], **results)

    check(tmp_path, model, floats(4, 3), reference=tf.function(model))


def test_a_case_may_have_regions(tmp_path):
    branch = """{{ %y = "tf.{}"(%a) : (tensor<4xf32>) -> tensor<4xf32>
                   "tf.Yield"(%y) : (tensor<4xf32>) -> () }}"""
    (tmp_path / "model.mlir").write_text(f"""
      func.func @main(%a: tensor<4xf32>, %n: tensor<i32>) -> tensor<4xf32>
          attributes {{tf.entry_function = {{inputs = "a,n", outputs = "y"}}}} {{
        %0 = "tf.CaseRegion"(%n) ({branch.format("Sin")}, {branch.format("Neg")})
            : (tensor<i32>) -> tensor<4xf32>
        return %0 : tensor<4xf32>
      }}""")
    calls = []
    for a, n in numbers(-1, 0, 1, 2):
        want = tf.switch_case(tf.constant(n), [partial(tf.sin, a), partial(tf.negative, a)])
        calls.append(({"a": a, "n": np.asarray(n)}, {"y": want.numpy()}))
    suite.check(tmp_path / "model.mlir", [], calls, tmp_path)
