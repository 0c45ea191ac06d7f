"""CTC and the suppression of boxes, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check, check_sizes
from harness.values import floats, ints

raw = tf.raw_ops
DYNAMIC = ["run", "tflite", "onnx"]
STATIC = [*DYNAMIC, "stablehlo"]


def test_greedy_decoding(tmp_path):
    def model(logits, lengths):
        return [
            tuple(raw.CTCGreedyDecoder(inputs=logits, sequence_length=lengths, **options))
            for options in ({}, {"merge_repeated": True}, {"blank_index": 0}, {"blank_index": -2})
        ]

    tied = ints(6, 2, 3, high=2).astype("float32")
    blanks = np.float32([[[0, 0, 1]]])
    nans = np.float32([[[1, np.nan, 2], [np.nan, 1, 0]], [[0, 1, np.nan], [2, 1, 0]]])
    samples = [floats(9, 3, 3), [9, 0, 4]], [tied, [6, 5]], [blanks, [1]], [nans, [2, 2]]
    check_sizes(tmp_path, model, *([x, np.int32(n)] for x, n in samples), on=DYNAMIC)


@pytest.mark.parametrize(("width", "classes"), [(1, 4), (3, 3), (4, 9), (12, 4)])
def test_beam_search(tmp_path, width, classes):
    """Among so many sequences, some lose a prefix before TensorFlow would extend it."""

    def model(logits, lengths):
        given = {"inputs": logits, "sequence_length": lengths, "beam_width": width}
        return [
            tuple(
                raw.CTCBeamSearchDecoder(
                    top_paths=min(width, 3), merge_repeated=width == 3, **given
                )
            )
        ]

    samples = [
        [floats(steps, batch, classes) * scale, ints(batch, low=2, high=steps + 1)]
        for steps, batch, scale in [(14, 150, 1.5), (5, 1, 8)]
    ]
    samples[1][0][1, 0, 0] = -np.inf
    check_sizes(tmp_path, model, *samples, on=DYNAMIC)


def test_ctc_loss(tmp_path):
    rows = [[0, 0, 2], [1], [2, 1, 1, 0], [1, 1, 1], [0, 1, 2]]
    labels = tf.ragged.constant(rows).to_sparse()

    def model(logits, indices, values, lengths):
        given = {"labels_indices": indices, "sequence_length": lengths}
        given["ignore_longer_outputs_than_inputs"] = True
        first_blank = tf.roll(logits, 1, 2)
        if tf.executing_eagerly():
            # TensorFlow has V2 only on the GPU.
            loss, gradient = raw.CTCLoss(inputs=logits, labels_values=values, **given)
            second = loss, tf.roll(gradient, 1, 2)
        else:
            second = raw.CTCLossV2(inputs=first_blank, labels_values=values + 1, **given)
        return tuple(second), [
            tuple(raw.CTCLoss(inputs=logits, labels_values=values, **given, **options))
            for options in (
                {},
                {"ctc_merge_repeated": False},
                {"preprocess_collapse_repeated": True},
            )
        ]

    arrays = [2 * floats(7, 5, 4), labels.indices.numpy(), labels.values.numpy()]
    # In the second call, rows have no path, no steps, or fewer steps than labels.
    hard = [*arrays, np.int32([7, 0, 3, 4, 3])]
    check(tmp_path, model, *arrays, np.int32([7, 1, 6, 5, 4]), also=[hard], on=STATIC)


def test_suppression_from_overlaps(tmp_path):
    def model(overlaps, scores, count):
        suppress = tf.image.non_max_suppression_overlaps
        return suppress(overlaps, scores, count), suppress(overlaps, scores, 20, 0.25, 0.3)

    def sample(size, count):
        scores = ints(size, high=4).astype("float32") / 4
        scores[1:2] = np.nan
        return [ints(size, size, high=4).astype("float32") ** 3 / 32, scores, np.int32(count)]

    even = [np.full((3, 3), 0.5, "float32"), np.float32([0.5, 0.7, 0.5]), np.int32(3)]
    check_sizes(tmp_path, model, sample(12, 3), sample(9, 0), sample(0, 2), even, on=DYNAMIC)


def boxes(*shape, seed=0):
    corners = floats(*shape, 2, low=0, high=0.5, seed=seed)
    return np.concatenate([corners, corners + floats(*shape, 2, low=0.2, high=0.6)], -1)


def test_padded_suppression_has_static_shapes(tmp_path):
    def model(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "score_threshold": 0.2}
        given |= {"iou_threshold": 0.3, "pad_to_max_output_size": True}
        return [
            tuple(raw.NonMaxSuppressionV4(max_output_size=count, **given)) for count in (3, 20)
        ], [
            tuple(raw.NonMaxSuppressionV5(max_output_size=9, soft_nms_sigma=sigma, **given))
            for sigma in (0.0, 0.4)
        ]

    tied = [boxes(15, seed=1), ints(15, high=3).astype("float32")]
    none = [boxes(15), np.zeros(15, "float32")]
    check(tmp_path, model, boxes(15), floats(15, low=0), also=[tied, none], on=STATIC)


def test_combined_suppression_of_no_boxes(tmp_path):
    def model(boxes, scores, mask):
        boxes, scores = tf.boolean_mask(boxes, mask), tf.boolean_mask(scores, mask)
        return tuple(
            tf.image.combined_non_max_suppression(boxes[None, :, None], scores[None], 3, 5)
        )

    given = boxes(6), floats(6, 2, low=0)
    check(tmp_path, model, *given, np.arange(6) > 1, also=[[*given, np.zeros(6, bool)]], on=STATIC)


@pytest.mark.parametrize("shared", [1, 3])
def test_combined_suppression_has_static_shapes(tmp_path, shared):
    def model(boxes, scores):
        suppress = tf.image.combined_non_max_suppression
        return tuple(suppress(boxes, scores, 4, 9, 0.3, 0.5)), tuple(
            suppress(boxes, scores, 20, 70, 0.5, 0.1, pad_per_class=True, clip_boxes=False)
        )

    scores = floats(2, 12, 3, low=0)
    check(
        tmp_path,
        model,
        boxes(2, 12, shared),
        scores,
        also=[[boxes(2, 12, shared), scores / 3]],
        on=STATIC,
    )
