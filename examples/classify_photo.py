"""Runs what convert_resnet.py wrote, with no PyTorch: python classify_photo.py FOLDER"""

import json
import sys
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
from ai_edge_litert.interpreter import Interpreter


def with_litert(folder: Path, image: Any) -> Any:
    runner = Interpreter(model_path=str(folder / "resnet.tflite")).get_signature_runner()
    [scores] = runner(x=image).values()
    return scores[0]


def with_ncnn(folder: Path, image: Any) -> Any:
    report = json.loads((folder / "resnet.json").read_text())
    [source], [result] = report["inputs"], report["outputs"]
    net = ncnn.Net()
    net.load_param(str(folder / "resnet.param"))
    net.load_model(str(folder / "resnet.bin"))
    extractor = net.create_extractor()
    blob = np.ascontiguousarray(image.transpose(source["perm"]).reshape(source["blob_shape"]))
    extractor.input(source["blob"], ncnn.Mat(blob).clone())
    return np.array(extractor.extract(result["blob"])[1]).ravel()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    photo = np.load(folder / "photo.npz")
    for runtime, scores in [
        ("PyTorch", photo["scores"][0]),
        ("LiteRT, int8", with_litert(folder, photo["image"])),
        ("ncnn", with_ncnn(folder, photo["image"])),
    ]:
        print(f"{runtime}: {photo['names'][scores.argmax()]}")
