"""Prints src/formats/tf/BridgeOps.def from the installed TensorFlow's registry of kernels."""

import textwrap

import tensorflow as tf
from tensorflow.python.framework import kernels


def bridge_ops() -> list[str]:
    # The bridge registers its kernels when it first compiles something.
    tf.function(tf.negative, jit_compile=True, autograph=False)(1.0)
    registered = kernels.get_all_registered_kernels().kernel
    return sorted({kernel.op for kernel in registered if kernel.device_type == "XLA_CPU_JIT"})


def listing() -> str:
    lines = [
        "// A version of TensorFlow, and the ops that it registers for XLA_CPU_JIT.",
        "// This is the output of scripts/bridge_ops.py.",
        f'"{tf.__version__}",',
        *textwrap.wrap(" ".join(f'"{op}",' for op in bridge_ops()), 100),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(listing(), end="")
