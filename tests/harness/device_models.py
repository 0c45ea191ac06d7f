"""A TensorFlow function, and the files that lathe makes of it for microcontrollers."""

import json

import numpy as np

from harness import litert, micro, tf_models
from harness.command import lathe, refused
from harness.quantized import normal


class Model:
    """With `quantize` it gets integer ports, and samples that are drawn as `arrays` should be."""

    def __init__(self, folder, function, *arrays, quantize=None, device="micro", shapes=None):
        self.folder, self.file, self.function = folder, folder / "m.tflite", function
        self.inputs = tf_models.name_inputs(arrays)
        concrete = tf_models.trace(function, self.inputs, shapes)
        save = tf_models.save_model if concrete.variables else tf_models.save_graph
        source, names = save(concrete, folder)
        self.words = ["convert", source, *names, "--device", device]
        if quantize:
            samples = {name: normal(8, *x.shape, seed=7) for name, x in self.inputs.items()}
            np.savez(folder / "samples.npz", **samples)
            self.words += ["--quantize", quantize, "--io", quantize]
            self.words += ["--calibration", folder / "samples.npz"]

    def convert(self, *flags):
        lathe(*self.words, "-o", self.file, "--report", self.folder / "report.json", *flags)
        self.report = json.loads((self.folder / "report.json").read_text())
        return self

    def refusal(self, *flags, status=1):
        return refused(*self.words, "-o", self.file, *flags, status=status)

    def wanted(self):
        return tf_models.expected(self.function, self.inputs)

    def call(self, run):
        """The real numbers that `run` gives for the inputs, through any integer ports."""
        fed = dict(self.inputs)
        for port in self.report["inputs"]:
            if "scale" in port:
                levels = np.round(fed[port["name"]] / port["scale"]) + port["zero_point"]
                limits = np.iinfo(port["dtype"])
                fed[port["name"]] = levels.clip(limits.min, limits.max).astype(port["dtype"])
        outputs = run(fed)
        for port in self.report["outputs"]:
            if "scale" in port:
                levels = outputs[port["name"]].astype("float32") - port["zero_point"]
                outputs[port["name"]] = levels * np.float32(port["scale"])
        return outputs

    def on_micro(self):
        return self.call(micro.load(self.file, self.report))

    def on_litert(self):
        return self.call(litert.load(self.file))

    def has_true_arena(self):
        """Running shows that it is not too small."""
        return not micro.fits(self.file, int(self.report["arena_bytes"] / 1.05))
