"""Takes a Flax classifier to LiteRT, for any batch size: python flax_to_litert.py FOLDER"""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from flax import linen as nn
from jax import export


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        x = nn.relu(nn.Conv(8, (3, 3))(image))
        x = nn.max_pool(x, (2, 2), (2, 2))
        x = nn.relu(nn.Conv(16, (3, 3), strides=2)(x))
        return nn.softmax(nn.Dense(10)(x.mean((1, 2))))


def convert_and_compare(folder: Path, lathe: str = "lathe") -> float:
    """Writes model.jax and model.tflite, and returns how far LiteRT's scores are from Flax's."""
    images = np.random.default_rng(0).standard_normal((4, 28, 28, 1), "float32")
    model = Classifier()
    weights = model.init(jax.random.key(0), images)

    # The argument and the key name the input and the output. The weights become constants.
    @jax.jit
    def predict(image: jax.Array) -> dict[str, object]:
        return {"scores": model.apply(weights, image)}

    spec = jax.ShapeDtypeStruct(export.symbolic_shape("batch, 28, 28, 1"), np.float32)
    exported, converted = folder / "model.jax", folder / "model.tflite"
    exported.write_bytes(export.export(predict)(spec).serialize())
    subprocess.run([lathe, "convert", exported, "-o", converted], check=True)

    scores = Interpreter(model_path=str(converted)).get_signature_runner()(image=images)["scores"]
    return float(np.abs(scores - predict(images)["scores"]).max())


if __name__ == "__main__":
    print("largest difference:", convert_and_compare(Path(sys.argv[1] if sys.argv[1:] else ".")))
