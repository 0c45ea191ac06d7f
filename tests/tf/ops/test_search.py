import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check, check_sizes
from harness.values import floats, ints

raw = tf.raw_ops


def test_order_statistics(tmp_path):
    def model(a, targets):
        return (
            (list(tf.math.top_k(a, 3)), list(tf.math.top_k(a, targets[0] % 3 + 1)), tf.argsort(a)),
            raw.InTopKV2(predictions=a, targets=targets, k=2),
            raw.InTopK(predictions=a, targets=targets, k=3),
            raw.NthElement(input=a, n=1, reverse=True),
            [tf.searchsorted(tf.sort(a), a[:, :2], side) for side in ("left", "right")],
        )

    samples = [
        [ints(n, m, high=5, dtype="float32"), ints(n, high=m + 1)] for n, m in ((6, 5), (1, 3))
    ]
    check_sizes(tmp_path, model, *samples)


def test_long_rows_are_searched(tmp_path):
    def model(a, b):
        return [tf.searchsorted(a, b, side, "int64") for side in ("left", "right")]

    values = ints(2, 300, low=-2, high=99)
    check_sizes(tmp_path, model, *[[np.sort(ints(2, n, high=97)), values] for n in (129, 64, 1)])


def test_results_whose_size_depends_on_the_data(tmp_path):
    def model(a):
        pairs = tf.reshape(a % 2, [-1, 2])
        return (
            (tf.where(pairs), tf.boolean_mask(a, a > 2), list(tf.unique(a, "int64"))),
            (list(tf.unique_with_counts(a)), list(raw.ListDiff(x=a, y=[1, 3]))),
            list(raw.UniqueV2(x=a, axis=[0])),
            list(raw.UniqueWithCountsV2(x=pairs, axis=[0])),
        )

    check_sizes(tmp_path, model, [ints(20, high=6)], [np.int32([5, 4, 5, 1])])


def boxes(*shape):
    corners = floats(*shape, 2, low=0)
    return np.concatenate([corners, corners + 0.5], -1)


def test_suppression(tmp_path):
    def model(a, b):
        given = {"boxes": a, "scores": b, "max_output_size": 8, "iou_threshold": 0.3}
        scored = {**given, "score_threshold": 0.1}
        return (
            (raw.NonMaxSuppression(**given), raw.NonMaxSuppressionV2(**given)),
            raw.NonMaxSuppressionV3(**scored),
            list(raw.NonMaxSuppressionV4(**scored, pad_to_max_output_size=True)),
            list(raw.NonMaxSuppressionV5(**scored, soft_nms_sigma=0.5)),
        )

    check_sizes(tmp_path, model, *[[boxes(n), floats(n)] for n in (20, 5)])


@pytest.mark.parametrize("sigma", [0, 0.5, None])
def test_suppression_with_equal_scores_and_equal_boxes(tmp_path, sigma):
    def model(a, b, c):
        given = {"boxes": a, "scores": b, "soft_nms_sigma": c if sigma is None else float(sigma)}
        return [
            list(
                raw.NonMaxSuppressionV5(
                    **given, max_output_size=most, iou_threshold=bound, score_threshold=least
                )
            )
            for most, bound, least in [
                (9, 0.3, 0.5),
                (30, 1.0, 0.5),
                (30, 0.0, -9.0),
                (0, 0.5, 0.0),
            ]
        ]

    samples = [
        [boxes(6)[ints(n, high=6)], ints(n, low=-1, high=3).astype("float32"), np.float32(softness)]
        for n, softness in [(24, 0), (13, 0.25), (0, 0), (1, 1)]
    ]
    check_sizes(tmp_path, model, *samples)


def test_suppression_by_class_takes_equal_scores_off_a_heap(tmp_path):
    def model(a, b):
        return list(tf.image.combined_non_max_suppression(a, b, 3, 3, 0.5, 0.1, clip_boxes=False))

    corners = np.float32([0, 0.1, -0.1, 10, 10.1, 100])[:, None] * np.float32([0, 1, 0, 1])
    corners += np.float32([0, 0, 1, 1])
    check(tmp_path, model, corners[None, :, None], np.ones((1, 6, 1), "float32"), on=["tflite"])


@pytest.mark.parametrize("shared", [True, False])
def test_suppression_by_class(tmp_path, shared):
    def model(a, b):
        return list(tf.image.combined_non_max_suppression(a, b, 3, 12, 0.3, 0.2, shared, shared))

    check(tmp_path, model, boxes(2, 9, 1 if shared else 3), floats(2, 9, 3))
