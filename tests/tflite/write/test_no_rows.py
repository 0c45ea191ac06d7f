"""Models that may find nothing, or are fed nothing, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, targets
from harness.tf_models import check, name_inputs, save_graph, trace
from harness.values import floats, weight

CROPS = floats(4, 6, 6, 8)
# One interpreter sees all of them in turn.
SCORES = [np.array(x, "float32") for x in ([0] * 4, [1, 0, 1, 0], [0] * 4, [0, 0, 0, 1], [1] * 4)]


def check_all(folder, function, samples, shapes=None):
    """Eager TensorFlow loses the shapes of empty tensors, so the graph is the reference."""
    traced = trace(function, name_inputs(samples[0]), shapes)

    def reference(*xs):
        outputs = traced(*xs)
        return [outputs[f"y{i}"] for i in range(len(outputs))]

    options = {"also": samples[1:], "shapes": shapes, "reference": reference}
    check(folder, function, *samples[0], on=["run", "tflite"], **options)


def check_picked(folder, function):
    samples = [(CROPS, scores) for scores in SCORES]
    check_all(folder, lambda x, scores: function(tf.boolean_mask(x, scores > 0.5)), samples)


def second_stage(x):
    x = tf.nn.relu(tf.nn.conv2d(x, weight(3, 3, 8, 8), 1, "SAME") + floats(8))
    x += tf.nn.depthwise_conv2d(x, weight(3, 3, 8, 1), [1] * 4, "SAME")
    return tf.nn.softmax(tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 72]) @ weight(72, 3))


def test_a_condition_guards_what_needs_a_row(tmp_path):
    def model(x):
        count, flat = tf.shape(x)[0], tf.reshape(x, [-1, 288])
        return [
            tf.cond(count > 0, lambda: x[0], lambda: tf.zeros([6, 6, 8])),
            tf.cond(
                count < 2, lambda: flat, lambda: tf.math.top_k(flat[:, 0], 2)[0][:, None] * flat[:2]
            ),
            tf.cond(count == 2, lambda: flat + floats(2, 288), lambda: -flat),
            tf.cond(count > 0, lambda: tf.argmax(flat[:, 0]), lambda: tf.constant(-1, "int64")),
        ]

    check_picked(tmp_path, model)


def test_layers_take_no_crops(tmp_path):
    def model(x):
        sizes = [tf.shape(x)[0], 12, 12, 4]
        return [
            second_stage(x),
            tf.nn.avg_pool2d(tf.nn.conv2d(x, weight(3, 3, 8, 4), 2, "VALID"), 2, 1, "VALID"),
            tf.nn.conv2d_transpose(x, weight(2, 2, 4, 8), sizes, 2),
            tf.nn.depth_to_space(tf.tanh(tf.nn.space_to_depth(x, 2)), 2),
            tf.reverse(tf.transpose(x, [1, 2, 3, 0]), [3]),
        ]

    check_picked(tmp_path, model)


def test_no_rows_are_combined(tmp_path):
    def model(x):
        rows = x[:, 0, 0]
        reductions = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
        attention = tf.nn.softmax(tf.matmul(rows, rows, transpose_b=True)) @ rows
        products = (
            tf.matmul(rows, rows, transpose_a=True),
            tf.matmul(floats(3, 8), rows, False, True),
        )
        return [function(rows, 0) for function in reductions], attention, products

    check_picked(tmp_path, model)


def test_an_input_lists_no_boxes(tmp_path):
    def model(image, boxes):
        crops = tf.image.crop_and_resize(
            image, boxes, tf.zeros(tf.shape(boxes)[:1], "int32"), [6, 6]
        )
        return second_stage(crops), tf.nn.conv2d(crops, weight(3, 3, 8, 4), 1, "SAME")

    samples = [(floats(1, 9, 9, 8), floats(count, 4, low=0)) for count in (0, 2, 0)]
    check_all(tmp_path, model, samples, shapes={"b": [None, 4]})


def test_an_int8_second_stage_stays_in_integers(tmp_path):
    inputs = {"a": CROPS, "b": SCORES[-1]}
    function = trace(lambda x, s: second_stage(tf.boolean_mask(x, s > 0.5)), inputs)
    model, flags = save_graph(function, tmp_path)
    np.savez(tmp_path / "samples.npz", **inputs)
    flags += ["--quantize", "int8", "--calibration", tmp_path / "samples.npz"]
    file, _ = targets.convert(model, "tflite", tmp_path, *flags)
    run = litert.load(file)
    for scores in SCORES:
        want = function(tf.constant(CROPS), tf.constant(scores))["y0"].numpy()
        np.testing.assert_allclose(
            run({"a": CROPS, "b": scores})["y0"], want, atol=0.06, strict=True
        )
    lite = litert.interpreter(file, xnnpack=False)
    types = {tensor["index"]: tensor["dtype"] for tensor in lite.get_tensor_details()}
    layers = [op for op in lite._get_ops_details() if "CONV" in op["op_name"]]
    assert [types[op["outputs"][0]] for op in layers] == [np.int8] * 2


def test_a_batch_of_unknown_size_gets_no_spare_row(tmp_path):
    model, flags = save_graph(trace(second_stage, {"a": CROPS}, {"a": [None, 6, 6, 8]}), tmp_path)
    file, _ = targets.convert(model, "tflite", tmp_path, *flags)
    assert not {"SHAPE", "PAD", "SLICE"} & set(litert.operators(file))


@pytest.mark.parametrize(
    "loop",
    [
        lambda x: tf.map_fn(lambda row: tf.cumsum(row) * tf.reduce_max(row), x),
        lambda x: tf.map_fn(lambda row: tf.nn.conv2d(row[None], weight(3, 3, 8, 4), 1, "SAME"), x),
        lambda x: tf.scan(
            lambda h, row: tf.tanh(h + row @ weight(8, 8)), x, CROPS[0], reverse=True
        ),
        lambda x: tf.foldl(lambda h, row: tf.sin(h) + row[0], x, CROPS[0, 0]),
        lambda x: tf.while_loop(
            lambda rest, _: tf.shape(rest)[0] > 0,
            lambda rest, total: (rest[1:], tf.sin(total) + rest[0]),
            (x, CROPS[0]),
        ),
    ],
    ids=["map", "convolve", "scan", "fold", "shrink"],
)
def test_a_loop_runs_over_no_rows(tmp_path, loop):
    samples = [(floats(count, 6, 6, 8),) for count in (0, 3, 0, 1, 20)]
    check_all(tmp_path, loop, samples, shapes={"a": [None, 6, 6, 8]})


def test_a_loop_with_a_random_condition_runs_over_no_rows(tmp_path):
    def model(x):
        return tf.while_loop(
            lambda i, _: (i < tf.shape(x)[0]) & (tf.random.uniform([]) < tf.cast(i + 2, "float32")),
            lambda i, total: (i + 1, total * 2 + x[0]),
            (0, tf.zeros(4)),
        )

    check_all(tmp_path, model, [(floats(count, 4),) for count in (0, 3)], shapes={"a": [None, 4]})
