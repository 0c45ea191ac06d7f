"""The ops of tensorflow.compiler.tf2xla, against TensorFlow's own XLA."""

import numpy as np
import pytest
import tensorflow as tf
from harness import tf_models
from harness.tf_models import node, refusal
from harness.values import floats, ints
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as ops
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla import xla_data_pb2 as numbers

raw = tf.raw_ops


def check(folder, model, *arrays, reference=None, **options):
    reference = reference or tf.function(model, jit_compile=True)
    tf_models.check(folder, model, *arrays, reference=reference, **options)


def on_scalars(function, *dtypes):
    specs = [tf.TensorSpec([], dtype) for dtype in dtypes or ["float32"] * 2]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def test_products(tmp_path):
    dot = numbers.DotDimensionNumbers(
        lhs_batch_dimensions=[1],
        rhs_batch_dimensions=[2],
        lhs_contracting_dimensions=[3],
        rhs_contracting_dimensions=[0],
    )
    conv = numbers.ConvolutionDimensionNumbers(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_output_feature_dimension=3,
        kernel_input_feature_dimension=1,
        kernel_spatial_dimensions=[2, 0],
        output_feature_dimension=1,
        output_spatial_dimensions=[2, 3],
    )

    def model(x, w):
        small = [tf.cast(each * 20, tf.int8) for each in (x, w[:, :, :1] + tf.zeros([5, 1]))]
        return (
            xla.dot_general(x, w[:, :, :1] + x[0, :, :1, 0], dot),
            xla.dot_general(*small, dot, preferred_element_type=np.int32),
            xla.conv(x, w, [2, 1], [[1, 0], [-1, 2]], [1, 1], [2, 1], conv, feature_group_count=2),
            xla.conv(x[..., :2], w, [1, 1], [[1, 1], [0, 3]], [2, 3], [1, 1], conv, use_v2=True),
            xla.conv(
                x[..., :2], w, [1, 1], [[0, 0]] * 2, [1, 1], [1, 1], conv, batch_group_count=2
            ),
        )

    check(tmp_path, model, floats(2, 5, 6, 4), floats(4, 2, 2, 6))


def test_moving_elements(tmp_path):
    picked = numbers.GatherDimensionNumbers(
        offset_dims=[1], collapsed_slice_dims=[0], start_index_map=[0, 1], index_vector_dim=1
    )
    placed = numbers.ScatterDimensionNumbers(
        update_window_dims=[1],
        inserted_window_dims=[0],
        scatter_dims_to_operand_dims=[0, 1],
        index_vector_dim=1,
    )
    merges = [on_scalars(f) for f in (tf.add, lambda _, b: b, lambda a, b: a + b + a * b)]

    def model(x, at):
        blocks = raw.XlaSplitND(input=x, N=6, num_splits=[2, 3], paddings=[0, 1])
        return (
            xla.gather(x, at, picked, [1, 2]),
            [xla.scatter(x, at, x[:, :2], merge, placed) for merge in merges],
            xla.pad(x, 7.0, [1, -1], [-2, 2], [2, 0]),
            list(ops.xla_broadcast_helper(x[:, 0], x, [0])),
            (blocks[2], blocks[4]),
            raw.XlaConcatND(inputs=blocks[::-1], num_concats=[3, 2], paddings=[1, 0]),
            xla.optimization_barrier(x, at),
        )

    check(tmp_path, model, floats(4, 5), np.int32([[0, 1], [3, 3], [-1, 0], [9, 7]]))


def test_reductions(tmp_path):
    add, most = on_scalars(tf.add), on_scalars(tf.maximum)
    hypot = on_scalars(lambda a, b: tf.sqrt(a * a + b * b))
    not_less = on_scalars(tf.greater_equal)
    arg_max = on_scalars(
        lambda a, i, b, j: (tf.maximum(a, b), tf.where(a > b, i, j)), *["float32", "int32"] * 2
    )
    ends = on_scalars(lambda a, b, c, d: (tf.minimum(a, c), tf.maximum(b, d)), *["float32"] * 4)

    def model(x, i):
        return (
            (xla.reduce(x, 0.0, [0, 1], add), xla.reduce(x, 0.0, [1], hypot)),
            xla.variadic_reduce([x, i], [-np.inf, 0], [0], arg_max),
            ops.xla_variadic_reduce([x, x], [np.inf, -np.inf], [1], ends),
            xla.reduce_window(x, -np.inf, most, [2, 3], [2, 1], padding=[[0, 1], [1, 1]]),
            xla.reduce_window(x, 0.0, hypot, [2, 2], [1, 1], [2, 1], [1, 2]),
            xla.select_and_scatter(
                x, [2, 3], [2, 2], [[0, 0], [1, 0]], x[:2, :2], 0.0, not_less, add
            ),
        )

    check(tmp_path, model, floats(4, 5), ints(4, 5))


def test_a_body_that_is_not_elementwise_is_refused(tmp_path):
    body = on_scalars(lambda a, b: tf.sort(tf.stack([a, b]))[0])
    message = refusal(tmp_path, lambda x: xla.reduce(x, 0.0, [0], body), floats(4))
    assert "'reducer' must be elementwise" in message


def test_sorting(tmp_path):
    types = ["int32", "int32", "float32", "float32"]
    by_first = on_scalars(lambda i, j, a, b: i > j, *types)
    by_both = on_scalars(lambda i, j, a, b: (i < j) | ((i == j) & (a > b)), *types)

    def model(x, i, odd):
        return (
            (1 / xla.sort(odd), xla.sort(i), list(xla.key_value_sort(x, i))),
            [xla.variadic_sort([i, x], 0, each, True) for each in (by_first, by_both)],
            list(raw.ApproxTopK(input=x, k=2)),
            list(raw.ApproxTopK(input=x, k=3, reduction_dimension=0, is_max_k=False)),
        )

    odd = np.float32([0.0, np.nan, -np.inf, -0.0, 2, np.inf, -np.nan])
    check(tmp_path, model, floats(5, 4), ints(5, 4, high=3), odd)


def test_approximate_top_k_without_aggregation(tmp_path):
    def model(x):
        settings = [(1, 0.95, -1), (4, 0.9, -1), (30, 0.95, -1), (20, 0.95, 6000), (2, 1.0, -1)]
        return [
            raw.ApproxTopK(
                input=x,
                k=k,
                recall_target=recall,
                reduction_input_size_override=size,
                aggregate_to_topk=False,
            ).values
            for k, recall, size in settings
        ]

    check(tmp_path, model, floats(2, 1500), on=["run"])


def test_bits(tmp_path):
    def model(x, words):
        state = tf.bitcast(tf.reshape(words, [3, 2]), tf.uint64)
        results = [
            *xla.rng_bit_generator(tf.random.Algorithm.PHILOX, state, [2, 3], tf.uint32),
            *xla.rng_bit_generator(tf.random.Algorithm.THREEFRY, state[:2], [3], tf.uint64),
        ]
        levels = [xla.dequantize(words, -1.5, 3.0, "MIN_COMBINED", turn) for turn in (False, True)]
        return (
            [tf.bitcast(each, tf.int32) for each in results],
            [tf.cast(each, tf.float32) for each in levels],
            xla.reduce_precision(x, 5, 3),
        )

    x = np.float32([1.0625, 1.1875, 1e5, -1e-6, np.nan, -3.3])
    check(tmp_path, model, x, ints(2, 3, high=2**32, dtype="uint32"))


def test_control_flow(tmp_path):
    double, negate = on_scalars(lambda x: x * 2, "float32"), on_scalars(tf.negative, "float32")
    is_small = on_scalars(lambda x: x < 100, "float32")

    def model(x):
        chosen = ops.xla_if(x > 2, [x], double, negate, [tf.float32])
        with tf.control_dependencies([raw.ControlTrigger()]):
            return chosen, xla.while_loop([x], is_small, double), raw.ToBool(input=x - 1)

    def reference(x):
        return 2 * x if x > 2 else -x, np.float32({3: 192, 1: 128}[int(x)]), x != 1

    check(tmp_path, model, np.float32(3), also=[[np.float32(1)]], reference=reference)


def test_ops_of_the_runtime(tmp_path):
    def model(x):
        listed = node("_ArrayToList", [x], N=1, T=tf.float32, out_types=[tf.float32])
        y = node("_ListToArray", [listed], N=1, T=tf.float32, Tin=[tf.float32])
        y = node("_EagerConst", [y], T=tf.float32)
        return (
            node("_UnaryOpsComposition", [y], T=tf.float32, op_names=["Square", "Tanh", "Neg"]),
            raw.FakeParam(dtype=tf.int32, shape=[2, 3]) * 0,
            raw.DeviceIndex(device_names=["GPU", "CPU"]),
        )

    check(tmp_path, model, floats(3), reference=tf.function(model))


def test_collectives_of_one_device(tmp_path):
    def model(x):
        size, key = raw.CollectiveAssignGroupV2(
            group_assignment=[[1], [0]], device_index=0, base_key=5
        )
        shard = xla.spmd_full_to_shard_shape(x, manual_sharding="")
        return (
            (size, key, xla.replica_id()),
            ops.xla_all_reduce(x, [[0]], "Add", "CrossReplica"),
            ops.xla_reduce_scatter(x, [[0]], 0, "Mean"),
            raw.CollectiveReduceV2(
                input=x,
                group_size=size,
                group_key=key,
                instance_key=1,
                ordering_token=[],
                merge_op="Add",
                final_op="Div",
            ),
            xla.spmd_shard_to_full_shape(shard, manual_sharding="", full_shape=x.shape),
        )

    def reference(x):
        return np.int32(1), np.int32(6), np.int32(0), x, x, x, x

    check(tmp_path, model, floats(2, 3), reference=reference)


def test_collectives_of_several_devices_are_refused(tmp_path):
    halves = numbers.OpSharding(
        type="OTHER", tile_assignment_dimensions=[2, 1], tile_assignment_devices=[0, 1]
    ).SerializeToString()

    def model(x):
        return (
            ops.xla_all_reduce(x, [[0, 1]], "Add", "CrossReplica"),
            xla.spmd_full_to_shard_shape(x, manual_sharding=halves),
        )

    assert refusal(tmp_path, model, floats(2, 3)).count("between devices") == 2


def test_blocks_of_a_variable(tmp_path):
    def model_on(variable):
        def model(x):
            handle = variable.handle
            blocks = raw.ReadVariableXlaSplitND(
                resource=handle, T=tf.float32, N=2, num_splits=[1, 2], paddings=[0, 1]
            )
            raw.AssignVariableXlaConcatND(
                resource=handle,
                inputs=[blocks[1] + x, blocks[0]],
                num_concats=[1, 2],
                paddings=[0, 1],
            )
            return blocks[0], variable.read_value()

        return model

    ours, theirs = (model_on(tf.Variable(floats(2, 3))) for _ in range(2))
    reference, x = tf.function(theirs, jit_compile=True), floats(2, 2)
    check(tmp_path, ours, x, also=[[-x]], reference=reference, has_state=True)


@pytest.mark.parametrize("text", [b"\xff\xff", b"\x08\x07\x10\x00"])
def test_bad_dimension_numbers_are_refused(tmp_path, text):
    def model(x):
        return ops.xla_dot(x, x, b"\x08\x00\x10\x00", "")

    graph = tf_models.trace(model, {"a": floats(2, 2)})
    product = next(op for op in graph.graph.get_operations() if op.type == "XlaDot")
    product._set_attr("dimension_numbers", tf.compat.v1.AttrValue(s=text))
    model, flags = tf_models.save_graph(graph, tmp_path)
    assert "dimension" in tf_models.refused("convert", model, *flags, "-o", tmp_path / "m.tflite")


def test_nan_without_a_mantissa_is_infinity(tmp_path):
    x = np.float32([np.nan, -np.nan, -np.inf, 1.5, 0.7])
    on = ["run", "tflite", "onnx", "stablehlo"]
    check(tmp_path, lambda x: [xla.reduce_precision(x, bits, 0) for bits in (8, 5)], x, on=on)


def test_a_reduction_by_maximum_keeps_nan(tmp_path):
    """As XLA defines it, and as TensorFlow does with --xla_cpu_enable_fast_min_max=false."""
    most, x = on_scalars(tf.maximum), np.float32([[np.nan, 1], [1, np.nan], [1, 2]])
    check(
        tmp_path, lambda x: xla.reduce(x, -np.inf, [1], most), x, reference=lambda x: np.max(x, 1)
    )
