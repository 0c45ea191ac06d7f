"""Runs the converted network of train_shapes.py in LiteRT, and compares it with TensorFlow.

Usage: classify_shapes.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def main(folder: Path) -> None:
    samples = np.load(folder / "samples.npz")
    run = Interpreter(model_path=str(folder / "shapes.tflite")).get_signature_runner()
    (scores,) = run(image=samples["images"]).values()

    for row in np.concatenate(samples["images"][..., 0], axis=1):
        print("".join("#" if pixel > 0.5 else " " for pixel in row))
    width = samples["images"].shape[2]
    answers = [f"{samples['labels'][each.argmax()]} {each.max():.0%}" for each in scores]
    print("".join(answer.center(width) for answer in answers))

    print(f"LiteRT differs from TensorFlow by {np.abs(scores - samples['scores']).max():.1e}.")
    np.testing.assert_allclose(scores, samples["scores"], atol=1e-4)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
