"""XLA on the CPU, through jaxlib."""

import jax
import numpy as np

from harness.compare import assert_close
from harness.hlo_encodings import compiled


def unpadded(outputs):
    """Cuts each output that has a NAME.shape beside it to those sizes."""
    for name in [name for name in outputs if f"{name}.shape" in outputs]:
        padded, real = outputs[name].copy(), tuple(map(slice, outputs.pop(f"{name}.shape")))
        assert all(0 <= span.stop <= n for span, n in zip(real, padded.shape, strict=True))
        outputs[name] = padded[real].copy()
        padded[real] = 0
        assert not padded.any()
    return outputs


def load(file, report):
    """A function from named inputs to named outputs, which keeps the state between calls."""
    executable = compiled(file, 1)
    state_file = file.with_suffix(".state.npz")
    state = [np.load(state_file)[port["name"]] for port in report.get("state", [])]
    names = [port["name"] for port in report["outputs"]]

    def run(inputs):
        arguments = [np.asarray(inputs[port["name"]]) for port in report["inputs"]]
        with jax.enable_x64():
            results = [np.asarray(y) for y in executable.execute(jax.device_put(arguments + state))]
        assert len(results) == len(names) + len(state)
        state[:] = results[len(names) :]
        return unpadded(dict(zip(names, results, strict=False)))

    return run


def ways(file, report):
    yield "", load(file, report), assert_close
