"""Inputs of unknown size that are as small as they can be, against TensorFlow."""

import pytest
import tensorflow as tf
from harness import litert, targets
from harness.tf_models import check, save_graph, trace
from harness.values import floats, weight


def convolve(x):
    return tf.nn.conv2d(x, weight(3, 3, 4, 4), 1, "SAME")


def converted(folder, function, example, shape):
    model, flags = save_graph(trace(function, {"a": example}, {"a": shape}), folder)
    return targets.convert(model, "tflite", folder, *flags)[0]


@pytest.mark.parametrize(
    ("cut", "axis"),
    [
        (lambda x: x[1:] - x[:-1], 0),
        (lambda x: tf.slice(x, [1, 0, 0, 0], [-1] * 4), 0),
        (lambda x: x[: tf.shape(x)[0] // 2], 0),
        (lambda x: x[1::2], 0),
        (lambda x: x[:, 1:], 1),
    ],
    ids=["difference", "rest", "half", "odd", "time"],
)
def test_a_slice_leaves_nothing_to_convolve(tmp_path, cut, axis):
    def shape(length):
        return [length if i == axis else size for i, size in enumerate([2, 6, 6, 4])]

    first, *others = [(floats(*shape(length)),) for length in (1, 3, 1)]
    shapes = {"a": shape(None)}
    traced = trace(lambda x: convolve(cut(x)), {"a": first[0]}, shapes)
    options = {"also": others, "shapes": shapes, "reference": lambda x: traced(x)["y0"]}
    check(tmp_path, lambda x: convolve(cut(x)), *first, on=["run", "tflite"], **options)


def test_a_slice_that_leaves_a_row_gets_no_spare_one(tmp_path):
    def model(x):
        return convolve(x[:5]), convolve(x[::2]), convolve(x), x[1:]

    file = converted(tmp_path, model, floats(2, 6, 6, 4), [None, 6, 6, 4])
    assert "PAD" not in litert.operators(file)


def test_an_input_starts_with_the_size_that_the_model_ensures(tmp_path):
    def model(x):
        return tf.ensure_shape(x, [None, 4]) @ weight(4, 2) + tf.cast(tf.shape(x)[1], "float32")

    check(tmp_path, model, floats(3, 4), shapes={"a": [None, None]})
    file = converted(tmp_path, model, floats(3, 4), [None, None])
    assert list(litert.interpreter(file).get_input_details()[0]["shape"]) == [1, 4]
