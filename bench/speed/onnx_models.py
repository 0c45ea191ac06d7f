"""Image classifiers with seeded random weights, in the operators that PyTorch exports them as."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

IMAGE = (1, 3, 224, 224)


class Network:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.rng = np.random.default_rng(0)

    def op(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is a tensor's name, or the values of a constant."""
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        result = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [result], f"{result}_op", **attributes))
        return result

    def constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype("float32") if array.dtype.kind == "f" else array
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return f"w{len(self.weights) - 1}"

    def random(self, *shape: int, fan_in: int = 100) -> Any:
        return self.rng.normal(0, fan_in**-0.5, shape)

    def conv(self, x: str, takes: int, gives: int, size: int, stride: int = 1, **more: Any) -> str:
        takes //= more.get("group", 1)
        weights = self.random(gives, takes, size, size, fan_in=takes * size * size)
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self.op("Conv", x, weights, self.random(gives), **window | more)

    def dense(self, x: str, takes: int, gives: int) -> str:
        product = self.op("MatMul", x, self.random(takes, gives, fan_in=takes))
        return self.op("Add", product, self.random(gives))

    def norm(self, x: str, width: int) -> str:
        return self.op("LayerNormalization", x, 1 + self.random(width), self.random(width))

    def classify(self, features: str, width: int) -> onnx.ModelProto:
        weights = self.random(1000, width, fan_in=width)
        scores = self.op("Gemm", features, weights, self.random(1000), transB=1)
        x, y = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in [("x", IMAGE), (scores, (1, 1000))]
        )
        graph = helper.make_graph(self.nodes, "classifier", [x], [y], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def resnet18(n: Network) -> onnx.ModelProto:
    x, takes = n.op("Relu", n.conv("x", 3, 64, 7, 2)), 64
    x = n.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for gives in 64, 64, 128, 128, 256, 256, 512, 512:
        y = n.conv(n.op("Relu", n.conv(x, takes, gives, 3, gives // takes)), gives, gives, 3)
        x = n.op("Relu", n.op("Add", y, x if gives == takes else n.conv(x, takes, gives, 1, 2)))
        takes = gives
    return n.classify(n.op("Flatten", n.op("GlobalAveragePool", x)), takes)


def mobilenet_v2(n: Network) -> onnx.ModelProto:
    def clipped(x: str) -> str:
        return n.op("Clip", x, 0.0, 6.0)

    x = clipped(n.conv(clipped(n.conv("x", 3, 32, 3, 2)), 32, 32, 3, group=32))
    x, takes = n.conv(x, 32, 16, 1), 16
    stages = (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for gives, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = 6 * takes
            y = clipped(
                n.conv(clipped(n.conv(x, takes, wide, 1)), wide, wide, 3, stride, group=wide)
            )
            y = n.conv(y, wide, gives, 1)
            x, takes = n.op("Add", x, y) if gives == takes else y, gives
    x = clipped(n.conv(x, takes, 1280, 1))
    return n.classify(n.op("Flatten", n.op("GlobalAveragePool", x)), 1280)


def vit_tiny(n: Network) -> onnx.ModelProto:
    def heads(x: str, *perm: int) -> str:
        return n.op("Transpose", n.op("Reshape", n.dense(x, 192, 192), [1, 197, 3, 64]), perm=perm)

    x = n.op("Reshape", n.conv("x", 3, 192, 16, 16, pads=[0] * 4), [1, 192, 196])
    x = n.op("Concat", n.random(1, 1, 192), n.op("Transpose", x, perm=[0, 2, 1]), axis=1)
    x = n.op("Add", x, n.random(1, 197, 192))
    for _ in range(12):
        y = n.norm(x, 192)
        scores = n.op("MatMul", n.op("Mul", heads(y, 0, 2, 1, 3), 0.125), heads(y, 0, 2, 3, 1))
        y = n.op("MatMul", n.op("Softmax", scores, axis=-1), heads(y, 0, 2, 1, 3))
        y = n.op("Reshape", n.op("Transpose", y, perm=[0, 2, 1, 3]), [1, 197, 192])
        x = n.op("Add", x, n.dense(y, 192, 192))
        x = n.op("Add", x, n.dense(n.op("Gelu", n.dense(n.norm(x, 192), 192, 768)), 768, 192))
    return n.classify(n.op("Gather", n.norm(x, 192), 0, axis=1), 192)


MAKERS: list[Callable[[Network], onnx.ModelProto]] = [mobilenet_v2, resnet18, vit_tiny]
