"""Takes timm's pretrained ResNet-18 to int8 for LiteRT, and to ncnn.

Usage: python convert_resnet.py FOLDER PHOTO...
The first photo is saved for classify_photo.py, and the others set the ranges of int8."""

import json
import random
import sys
from pathlib import Path

import numpy as np
import tensorlathe
import timm
import torch
from PIL import Image

folder, photos = Path(sys.argv[1]), sys.argv[2:]
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
settings = timm.data.resolve_model_data_config(model)
first, *others = (Image.open(photo).convert("RGB") for photo in photos)
image = timm.data.create_transform(**settings)(first)[None]
# Random crops, as in training, make a few photos stand for more.
torch.manual_seed(0)
random.seed(0)
crop = timm.data.create_transform(**settings, is_training=True)
samples = [crop(photo)[None] for photo in others for _ in range(5)]

folder.mkdir(parents=True, exist_ok=True)
program = torch.export.export(model, (image,))
small = tensorlathe.convert(program, folder / "resnet.tflite", quantize="int8", calibration=samples)
print(small.summary)
# The report says how to feed ncnn's blobs.
report = tensorlathe.convert(program, folder / "resnet.param").report
(folder / "resnet.json").write_text(json.dumps(report))

names = timm.data.ImageNetInfo().label_descriptions()
np.savez(folder / "photo.npz", image=image, scores=model(image).detach(), names=names)
