"""Tensor lists, tensor arrays and stacks, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, targets
from harness.tf_models import check, check_sizes, save_graph, trace
from harness.values import floats

raw = tf.raw_ops
F32 = {"element_dtype": tf.float32}


def stack(handle):
    return raw.TensorListStack(input_handle=handle, element_shape=-1, **F32)


def test_each_list_op(tmp_path):
    def model(x):
        rows = raw.TensorListFromTensor(tensor=x, element_shape=[-1, 2])
        blank = raw.TensorListReserve(element_shape=-1, num_elements=3, **F32)
        empty = raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, **F32)
        rest, last = raw.TensorListPopBack(input_handle=rows, element_shape=-1, **F32)
        two = {"tensor": x[:2], "indices": [2, 0]}
        lists = [
            rest,
            raw.TensorListSetItem(input_handle=blank, index=1, item=last),
            raw.TensorListPushBack(input_handle=empty, tensor=last),
            raw.TensorListPushBack(input_handle=rows, tensor=-last),
            raw.TensorListResize(input_handle=rows, size=2),
            raw.TensorListResize(input_handle=rows, size=7),
            raw.TensorListConcatLists(input_a=rows, input_b=rest, **F32),
            raw.TensorListScatter(element_shape=-1, **two),
            raw.TensorListScatterV2(element_shape=-1, num_elements=5, **two),
            raw.TensorListScatterIntoExistingList(input_handle=rows, **two),
        ]
        return (
            [stack(handle) for handle in lists],
            raw.TensorListLength(input_handle=rest),
            raw.TensorListElementShape(input_handle=rows, shape_type=tf.int32),
            raw.TensorListGetItem(input_handle=rows, index=1, element_shape=-1, **F32),
            raw.TensorListGetItem(input_handle=blank, index=1, element_shape=[3], **F32),
            raw.TensorListGather(input_handle=rows, indices=[2, 2, 0], element_shape=-1, **F32),
            raw.TensorListConcat(input_handle=rows, **F32),
        )

    check_sizes(tmp_path, model, [floats(3, 4, 2)], [floats(5, 1, 2)])


def test_elements_may_differ_in_length(tmp_path):
    def model(x, lengths):
        pieces = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=lengths)
        longer = raw.TensorListPushBack(input_handle=pieces, tensor=x)
        none = tf.zeros([0], tf.int64)
        return (
            raw.TensorListGetItem(input_handle=longer, index=2, element_shape=-1, **F32),
            raw.TensorListConcatV2(input_handle=longer, element_shape=-1, leading_dims=none, **F32),
        )

    x = floats(6, 2)
    check(tmp_path, model, x, np.int64([1, 2, 3]), also=[[x, np.int64([5, 0, 1])]])


@pytest.mark.parametrize("trips", [None, 4, 200])
def test_a_growing_array_learns_its_shape_in_the_loop(tmp_path, trips):
    def model(x, n):
        def body(i, x, seen):
            return i + 1, tf.cos(x), seen.write(i, x)

        seen = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        limit = n if trips is None else trips
        return tf.while_loop(lambda i, *_: i < limit, body, (0, x, seen))[2].stack()

    check_sizes(tmp_path, model, [floats(2, 3), np.int32(3)], [floats(4, 3), np.int32(1)])


def test_a_list_is_written_in_one_branch_only(tmp_path):
    def model(x):
        def body(i, kept):
            keep = lambda: kept.write(kept.size(), x[i])  # noqa: E731
            return i + 1, tf.cond(x[i, 0] > 0, keep, lambda: kept)

        kept = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], body, (0, kept))[1].stack()

    check_sizes(tmp_path, model, [floats(9, 3)], [floats(14, 3)])


def test_a_loop_collects_results_whose_size_depends_on_the_data(tmp_path):
    def model(x):
        def body(i, found):
            return i + 1, found.write(i, tf.boolean_mask(x[i], x[i, :, 0] > 0))

        found = tf.TensorArray(tf.float32, size=tf.shape(x)[0], infer_shape=False)
        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], body, (0, found))[1].concat()

    check_sizes(tmp_path, model, [floats(3, 5, 2)], [floats(6, 2, 2)])


def test_each_array_op(tmp_path):
    def model(x):
        of = {"dtype": tf.float32}
        handle, flow = raw.TensorArrayV3(size=2, dynamic_size=True, clear_after_read=False, **of)
        flow = raw.TensorArrayScatterV3(handle=handle, indices=[1, 0], value=x[:2], flow_in=flow)
        flow = raw.TensorArrayWriteV3(handle=handle, index=2, value=-x[2], flow_in=flow)
        array = {"handle": handle, "flow_in": flow}
        other, start = raw.TensorArrayV3(size=2, **of)
        lengths = tf.cast([1, tf.shape(x)[0] - 1], tf.int64)
        split = raw.TensorArraySplitV3(handle=other, value=x, lengths=lengths, flow_in=start)
        results = [
            raw.TensorArrayReadV3(index=1, **array, **of),
            raw.TensorArrayGatherV3(indices=[2, 0], **array, **of),
            *raw.TensorArrayConcatV3(**array, **of),
            raw.TensorArraySizeV3(**array),
            raw.TensorArrayReadV3(handle=other, index=1, flow_in=split, **of),
        ]
        with tf.control_dependencies(results):
            closed = raw.TensorArrayCloseV3(handle=handle)
        with tf.control_dependencies([closed]):
            return tf.identity_n(results)

    check_sizes(tmp_path, model, [floats(3, 4, 2)], [floats(5, 1, 2)], reference=tf.function(model))


def test_a_stack_gives_back_the_last_push(tmp_path):
    def model(x):
        handle = raw.StackV2(max_size=-1, elem_type=tf.float32)
        raw.StackPushV2(handle=handle, elem=x)
        raw.StackPushV2(handle=handle, elem=x[1:] * 2)
        results = [raw.StackPopV2(handle=handle, elem_type=tf.float32) for _ in range(2)]
        with tf.control_dependencies([raw.StackCloseV2(handle=handle)]):
            return tf.identity_n(results)

    check(tmp_path, model, floats(3, 2), reference=tf.function(model))


def test_a_long_loop_of_known_length_gives_a_growing_array_a_static_shape(tmp_path):
    def model(x):
        seen = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        body = lambda i, x, seen: (i + 1, tf.cos(x), seen.write(i, x))  # noqa: E731
        return tf.while_loop(lambda i, *_: i < 1000, body, (0, x, seen))[2].stack()

    check(tmp_path, model, floats(2))
    graph, flags = save_graph(trace(model, {"a": floats(2)}), tmp_path)
    file, report = targets.convert(graph, "tflite", tmp_path, *flags)
    assert report["outputs"][0]["shape"] == [1000, 2]
    assert "WHILE" in litert.operators(file)
