"""LiteRT's GPU accelerator on a software driver, with no CPU to fall back on."""

import math
import os
import platform

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.options import HardwareAccelerator, Options

from harness.command import ROOT

DRIVER = ROOT / f".venv/vulkan/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json"
os.environ["VK_ICD_FILENAMES"] = str(DRIVER)


def load(file, half=False, beside=HardwareAccelerator.GPU):
    """A function from named inputs to named outputs. Float16 is the accelerator's default."""
    options = Options(hardware_accelerators=HardwareAccelerator.GPU | beside)
    options.gpu_options.enforce_f32 = not half
    model = CompiledModel.from_file(str(file), options=options)
    (key,) = model.get_signature_list()
    ports = model.get_output_tensor_details(key)

    def run(inputs):
        takes = {name: model.create_input_buffer_by_name(key, name) for name in inputs}
        gives = {name: model.create_output_buffer_by_name(key, name) for name in ports}
        for name, buffer in takes.items():
            buffer.write(np.ascontiguousarray(inputs[name]))
        model.run_by_name(key, takes, gives)
        return {
            name: gives[name]
            .read(math.prod(port["shape"]), np.dtype(port["dtype"]).type)
            .reshape(port["shape"])
            for name, port in ports.items()
        }

    return run
