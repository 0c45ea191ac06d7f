import pytest
import tensorflow as tf
from harness.tf_models import check_sizes
from harness.values import floats, ints

raw = tf.raw_ops

IMAGES = [floats(1, 7, 9, 3, low=0)], [floats(2, 12, 4, 3, low=0)]
MAPPINGS = {}, {"align_corners": True}, {"half_pixel_centers": True}


@pytest.mark.parametrize(
    "op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
)
def test_resizing(tmp_path, op):
    def model(a):
        mappings = MAPPINGS[:2] if op == "ResizeArea" else MAPPINGS
        sizes = [5, 13], tf.shape(a)[1:3] * 2
        return [getattr(raw, op)(images=a, size=size, **how) for how in mappings for size in sizes]

    check_sizes(tmp_path, model, *IMAGES)


def test_resampling_kernels(tmp_path):
    def model(a):
        given = {"images": a, "size": [5, 11], "scale": [0.6, 1.3], "translation": [0.3, -1.2]}
        kernels = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"
        return (
            [raw.ScaleAndTranslate(**given, kernel_type=kernel) for kernel in kernels.split()],
            raw.ScaleAndTranslate(**given, antialias=False),
            tf.image.resize(a, [4, 6], "bilinear", antialias=True),
        )

    check_sizes(tmp_path, model, *IMAGES)


def test_crops(tmp_path):
    def model(a, boxes, images):
        ways = ([4, 5], "bilinear", -1), ([3, 2], "nearest"), ([1, 1],)
        return [tf.image.crop_and_resize(a, boxes, images, *way) for way in ways]

    samples = [
        [a, floats(n, 4, low=-0.2, high=1.2), ints(n, high=len(a))]
        for [a], n in zip(IMAGES, (3, 5), strict=True)
    ]
    check_sizes(tmp_path, model, *samples)


def test_projective_transforms(tmp_path):
    def model(a):
        matrix = [[1.93, 0.31, -4.13, -0.41, 1.71, -2.37, 0.01, 0.02]]
        given = {"images": a, "transforms": matrix, "output_shape": [8, 9]}
        return raw.ImageProjectiveTransformV2(**given, interpolation="NEAREST"), [
            raw.ImageProjectiveTransformV3(
                **given, interpolation="BILINEAR", fill_mode=mode, fill_value=2
            )
            for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
        ]

    check_sizes(tmp_path, model, *IMAGES)


def test_colours(tmp_path):
    def model(a):
        a = tf.concat([a, a * 0, a * 0 + 0.5], 1)
        return (
            (tf.image.rgb_to_hsv(a), tf.image.hsv_to_rgb(a), tf.image.adjust_hue(a, -0.3)),
            (tf.image.adjust_saturation(a, 1.7), tf.image.adjust_contrast(a, 0.4)),
        )

    check_sizes(tmp_path, model, *IMAGES)
