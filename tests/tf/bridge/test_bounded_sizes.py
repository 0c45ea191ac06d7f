"""Sizes that depend on the data, on XLA. Where it can, a test puts NaN in the padding."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import targets, tf_models
from harness.command import lathe
from harness.tf_models import name_inputs, refusal, save_graph, trace
from harness.values import floats, weight
from tensorflow.compiler.tf2xla.python import xla

X = floats(6, 4)
MASKS = np.bool_([[0, 1, 1, 0, 1, 1], [0, 0, 0, 1, 0, 0], [1] * 6, [1, 0, 0, 0, 0, 1], [0] * 6])


def check(folder, model, first, *others, **options):
    tf_models.check(folder, model, *first, also=others, on=["stablehlo"], **options)


def check_rows(folder, function, least=0):
    """`function` takes the rows that a mask picks, if those are at least so many."""
    masks = [mask for mask in MASKS if mask.sum() >= least]
    samples = [[np.where(mask[:, None], X, np.float32("nan")), mask] for mask in masks]
    check(folder, lambda x, mask: function(tf.boolean_mask(x, mask)), *samples)


def test_reductions_see_only_real_rows(tmp_path):
    def model(x):
        reductions = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
        whole = tf.cast(x * 9, tf.int32)
        return (
            [reduce(x, axis) for reduce in reductions for axis in (0, 1)],
            (tf.reduce_all(x > -1), tf.reduce_any(x > 1, 0, keepdims=True), tf.size(x)),
            (tf.cumsum(x, reverse=True), tf.math.cumprod(x, exclusive=True)),
            (tf.matmul(x, x, transpose_a=True), tf.matmul(x, x, transpose_b=True)),
            (tf.einsum("ij,ik->kj", x, x), tf.nn.relu(x @ weight(4, 3) + 1), tf.reduce_sum(whole)),
        )

    check_rows(tmp_path, model)


def test_searching(tmp_path):
    def model(x):
        odd = tf.where(x[:, 0] > 0, -np.inf, x[:, 1])
        return (
            (tf.argmax(x), tf.argmin(x), tf.argmax(odd), tf.nn.softmax(x, 0), tf.nn.log_softmax(x)),
            (tf.sort(x, 0), tf.argsort(odd, direction="DESCENDING", stable=True)),
            (list(tf.math.top_k(odd, 1)), list(tf.math.top_k(odd, (tf.size(odd) + 1) // 2))),
            (
                tf.where(x > 0),
                tf.where(tf.transpose(x) > 0),
                tf.reduce_mean(tf.cast(x * 9, "int32")),
            ),
            list(tf.unique_with_counts(tf.reshape(tf.round(x), [-1]))),
        )

    check_rows(tmp_path, model, 1)


def test_moving_rows(tmp_path):
    def model(x):
        n, across = tf.shape(x)[0], tf.transpose(x)
        return (
            (x[::-1], x[1:], x[:-1:2, 1:], x[n // 2 :], x[-2:], x[:: n - 7], tf.roll(x, 1, 0)),
            (tf.concat([x, X[:1], x[1:]], 0), tf.concat([x, x], 1), tf.stack([x, -x])),
            (tf.reshape(x, [-1, 2]), tf.reshape(across, [-1]), tf.reshape(across, [2, n, 2])),
            (tf.reshape(x, [4, n]), tf.reshape(x[:, None] * x, [n * n, 4]), across[:, None]),
            (tf.tile(x, [2, 1]), tf.tile(x[:, :1], [1, n]), tf.broadcast_to(x[:1], [n, 4])),
            (tf.pad(x, [[1, 2], [0, 1]]), tf.pad(x, [[n, 1], [0, 0]], constant_values=3)),
            (tf.range(n), tf.fill([n, 2], 7), tf.eye(n), tf.one_hot(tf.range(n)[::-1], n)),
        )

    check_rows(tmp_path, model)


def test_rows_that_must_be_there(tmp_path):
    def model(x):
        return (
            (x[0], x[-1], tf.gather(x, [1, 0]), x[:1] + x, x[1:2] * x[:, :1]),
            [tf.pad(x, [[1, 1], [0, 0]], mode) for mode in ("REFLECT", "SYMMETRIC")],
            xla.dynamic_update_slice(x, X[:2, :2], [9, 1]),
            xla.dynamic_update_slice(tf.zeros([7, 4]), x, [3, 0]),
        )

    def compiled(x, mask):
        return tf.function(model, jit_compile=True)(tf.boolean_mask(x, mask))

    samples = [[X, mask] for mask in MASKS if mask.sum() > 1]
    check(tmp_path, lambda x, mask: model(tf.boolean_mask(x, mask)), *samples, reference=compiled)


def test_a_result_of_fixed_size_is_not_padded(tmp_path):
    def model(x, mask):
        at = tf.where(mask)
        rows = tf.gather_nd(x, at)
        return (
            tf.pad(rows, [[0, 8 - tf.shape(rows)[0]], [0, 0]]),
            tf.tensor_scatter_nd_update(x, at, rows * 2),
            tf.math.unsorted_segment_max(rows, at[:, 0] // 2, 3),
        )

    check(tmp_path, model, *([X, mask] for mask in MASKS))
    report = targets.paths("stablehlo", tmp_path)[1].read_text()
    assert ".shape" not in report


def test_groups_of_ids(tmp_path):
    def model(ids, x):
        values, places = tf.unique(ids)
        return (
            (values, places, tf.math.unsorted_segment_sum(x, places, tf.size(values))),
            tf.math.segment_mean(x, tf.sort(places)),
            tf.dynamic_partition(x, places % 2, 2),
            tf.repeat(x, tf.clip_by_value(places, 0, 2), axis=0),
        )

    most = np.iinfo("int32").max
    ids = np.int32([[5, most, 5, -3, most, 0], [4] * 6, [9, 8, 7, 6, 5, 4]])
    check(tmp_path, model, *([row, X] for row in ids))


def test_unique_floats(tmp_path):
    x = np.float32([np.nan, 0.0, np.inf, -0.0, np.nan, np.inf, -1, 0.0])
    check(tmp_path, lambda x: [*tf.unique(x), *tf.unique(x[x != 0])], [x])


def test_layers_over_a_length(tmp_path):
    def model(x):
        x = x[None]
        lengths = [1, tf.shape(x)[1] * 2, 3]
        return (
            [tf.nn.conv1d(x, weight(3, 4, 2), stride, "SAME") for stride in (1, 2, 3)],
            tf.nn.conv1d(x, weight(2, 4, 2), 1, "VALID"),
            (tf.nn.max_pool1d(x, 3, 2, "SAME"), tf.nn.avg_pool1d(x, 3, 1, "SAME")),
            tf.nn.conv1d_transpose(x, weight(3, 3, 4), lengths, 2),
            (x - tf.reduce_mean(x, 1)) * tf.math.rsqrt(tf.math.reduce_variance(x, 1) + 0.01),
        )

    check_rows(tmp_path, model, 2)


def test_control_flow(tmp_path):
    def model(x):
        def halve(i, rows):
            return i + 1, rows[::2] + tf.reduce_sum(rows)

        def total(i, sofar):
            return i + 1, sofar + tf.reduce_sum(x[: i + 1]) * tf.reduce_sum(
                tf.range(tf.cast(i, "float32") * 2)
            )

        n, open_rows = tf.shape(x)[0], (tf.TensorShape([]), tf.TensorShape([None, 4]))
        return (
            tf.cond(n > 2, lambda: x[1:], lambda: tf.concat([x, X], 0)),
            tf.while_loop(lambda _, rows: tf.shape(rows)[0] > 1, halve, (0, x), open_rows),
            tf.while_loop(lambda i, _: i < n, total, (0, 0.0)),
            tf.reshape(tf.map_fn(lambda row: row * tf.reduce_sum(row), x), [n, 4]),
        )

    check_rows(tmp_path, model)


def test_a_loop_that_stops_early_keeps_what_it_has_made(tmp_path):
    def model(x):
        def step(i, value, tokens, found, seen):
            row = tf.gather(X, i)
            tokens = tf.concat([tokens, [value]], 0)
            return i + 1, value * 2, tokens, tf.concat([found, row[row > 0]], 0), seen.write(i, row)

        seen = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[4])
        *_, tokens, found, seen = tf.while_loop(
            lambda i, value, *_: (i < 6) & (value < 10),
            step,
            (0, x, x[None], tf.zeros([0]), seen),
            (*[tf.TensorShape(shape) for shape in ([], [], [None], [None])], tf.TensorShape(None)),
        )
        return tokens, found, seen.stack()

    check(tmp_path, model, *([np.float32(x)] for x in (3, 0, 11)))
    report = json.loads(targets.paths("stablehlo", tmp_path)[1].read_text())
    assert [port["shape"] for port in report["outputs"][::2]] == [[7], [24], [6, 4]]


def test_suppression_of_boxes_that_pass_a_threshold(tmp_path):
    def model(boxes, scores):
        boxes, scores = boxes[scores > 0], scores[scores > 0]
        return tf.gather(boxes, tf.image.non_max_suppression(boxes, scores, 4, 0.1))

    boxes, scores = floats(12, 4, low=0), floats(12)
    check(tmp_path, model, [boxes, scores], [boxes, -np.abs(scores)], [boxes * 0, scores])


def test_bounds_that_the_model_states(tmp_path):
    def model(x, n):
        sized = xla.set_dynamic_dimension_size(x, 0, n)
        return (
            (sized, tf.reduce_mean(sized, 0), xla.remove_dynamic_dimension_size(sized, 0)),
            tf.range(xla.set_bound(n, 9)),
            tf.zeros(
                [tf.minimum(n, 7), tf.cast(tf.clip_by_value(x[0, 0] * 9, 0, 1) * 0.1 * 30, "int32")]
            ),
        )

    def reference(x, n):
        wide = tf.cast(tf.clip_by_value(x[0, 0] * 9, 0, 1) * 0.1 * 30, "int32")
        return x[:n], tf.reduce_mean(x[:n], 0), x, tf.range(n), tf.zeros([n, wide])

    samples = [[X, np.int32(4)], [-X, np.int32(6)], [X, np.int32(1)]]
    tf_models.check(tmp_path, model, *samples[0], also=samples[1:], reference=reference)


def test_sizes_from_arithmetic_on_a_count(tmp_path):
    def model(x):
        n = tf.shape(x)[0]
        real = tf.cast(n, "float32")
        floating = [tf.math.ceil(tf.sqrt(real)), tf.math.log(real) * 3, tf.exp(real / 2), real**1.5]
        sizes = [tf.square(n), 2**n, 12 // n, 7 % n, tf.truncatemod(7, n)]
        return [tf.range(size) for size in sizes + [tf.cast(y, "int32") for y in floating]]

    check_rows(tmp_path, model, 1)


def test_slices_whose_int64_bounds_are_past_int32(tmp_path):
    """The extremes of no positions are those of int64."""

    def model(x, far):
        at = tf.where(x > 0)[:, 0]
        trimmed = x[tf.reduce_min(at) : tf.reduce_max(at) + 1]
        return trimmed, x[:far], x[far:], x[-far:], x[far:-far:-1], x[::far], x[::-far]

    x = np.float32([-1, 2, -3, 4, -5])
    samples = [[-abs(x), np.int64(2**32 + 1)], [x, np.int64(2**63 - 1)], [x, np.int64(2)]]
    tf_models.check(
        tmp_path, model, *samples[0], also=samples[1:], on=["run", "tflite", "onnx", "stablehlo"]
    )


def test_dynamic_slices_whose_int64_starts_are_past_int32(tmp_path):
    def model(x, at):
        return xla.dynamic_slice(x, at, np.int64([2, 2])), xla.dynamic_update_slice(
            x, X[:2, :1], at
        )

    samples = [[-X, np.int64(at)] for at in ([2**32 + 1, 1 - 2**32], [1, 2**62])]
    check(tmp_path, model, *samples, reference=tf.function(model, jit_compile=True))


def test_the_report_describes_padded_outputs_and_they_verify(tmp_path):
    def model(x):
        return tf.where(x > 0), tf.reduce_sum(x[x > 0])

    file, flags = save_graph(trace(model, name_inputs([X])), tmp_path)
    _, report = targets.convert(file, "stablehlo", tmp_path, *flags, "--verify")
    ports = [(port["name"], port["shape"], port["dtype"]) for port in report["outputs"]]
    assert ports == [("y0", [24, 2], "int64"), ("y0.shape", [2], "int32"), ("y1", [], "float32")]
    assert any("'y0' is padded with zeros to 24x2" in line for line in report["assumptions"])
    assert "y0.shape" in lathe("convert", file, *flags, "-o", tmp_path / "m.hlo.pb")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: tf.range(tf.cast(x[0, 0], tf.int32)), "tf.clip_by_value"),
        (lambda x: tf.tile(x[x > 0], [tf.cast(x[0, 0], tf.int32)]), "has no bound"),
        (lambda x: xla.remove_dynamic_dimension_size(x[x > 0], 0), "straight after"),
    ],
)
def test_a_size_without_a_bound_is_refused(tmp_path, function, words):
    assert words in refusal(tmp_path, function, X, on="stablehlo")
