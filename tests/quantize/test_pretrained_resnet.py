"""The example that converts timm's ResNet-18, which it downloads from Hugging Face."""

import os
import runpy
import subprocess

import numpy as np
import pytest
from harness.command import ROOT, TORCH_PYTHON

pytestmark = pytest.mark.release

PHOTOS = "chelsea.png astronaut.png rocket.jpg coffee.png motorcycle_left.png ihc.png camera.png"
HOUSE_CATS = range(281, 286)


def test_both_runtimes_see_the_cat_that_pytorch_sees(tmp_path):
    folder = next(TORCH_PYTHON.parents[1].glob("lib/*/site-packages/skimage/data"))
    subprocess.run(
        [TORCH_PYTHON, ROOT / "examples/convert_resnet.py", tmp_path]
        + [folder / name for name in PHOTOS.split()],
        check=True,
        env=os.environ | {"PYTHONPATH": str(ROOT / "python")},
    )
    sizes = [(tmp_path / name).stat().st_size for name in ("resnet.tflite", "resnet.bin")]
    assert sizes[0] < 0.26 * sizes[1]

    example = runpy.run_path(str(ROOT / "examples/classify_photo.py"))
    photo = np.load(tmp_path / "photo.npz")
    [want] = photo["scores"]
    for run, most in (example["with_litert"], 0.05), (example["with_ncnn"], 0.01):
        got = run(tmp_path, photo["image"])
        assert got.argmax() in HOUSE_CATS
        assert np.linalg.norm(got - want) < most * np.linalg.norm(want)
