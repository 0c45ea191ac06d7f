"""The layers of Keras 2, made of those of Keras 3. Only what is listed here can be named."""

import inspect
import re
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import keras
import numpy as np
from keras import ops

from tensorlathe._errors import Refusal

Config = dict[str, Any]

WAY_OUT = "note: if you trust the file, load it with Keras 2 and save it as a SavedModel"
MERGES = re.compile("Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate")
KEPT = re.compile(
    r"(Depthwise|Separable)?Conv[123]D(Transpose)?|(Global)?(Average|Max)Pooling[123]D"
    r"|(Cropping|UpSampling|ZeroPadding|ConvLSTM|SpatialDropout)[123]D"
    r"|(LSTM|GRU|SimpleRNN)(Cell)?|RNN|StackedRNNCells|Bidirectional"
    r"|(Batch|Layer|Group|Unit)?Normalization|(Additive|MultiHead)?Attention"
    r"|(Einsum)?Dense|Embedding|Dot|Flatten|Permute|RepeatVector|Reshape|Masking"
    r"|Activation|(Leaky|P)?ReLU|ELU|Softmax|(Alpha|Gaussian)?Dropout|GaussianNoise"
    r"|Rescaling|Resizing|CenterCrop|CategoryEncoding|Discretization|" + MERGES.pattern
)
ONLY_IN_TRAINING = re.compile(
    "ActivityRegularization|Random(Brightness|Contrast|Flip|Height|Rotation|Translation|Width|Zoom)"
)
# Arguments that change no result once a model is trained.
IDLE = re.compile(
    r".*_(initializer|regularizer|constraint)|(query|key|value|batch_input)_shape"
    r"|trainable|implementation|input_length|fused|virtual_batch_size"
)
# Arguments that Keras 3 has dropped, with the value that it always has.
FIXED = {"groups": 1, "causal": False, "sparse": False, "renorm": False}
# Those of Keras 2 and of tf.nn. Any other name is a user's function, though Keras 3 may have it.
ACTIVATIONS = re.compile(
    "(log_)?softmax(_v2)?|[gs]?elu|relu6?|leaky_relu|exponential|linear|mish|(log_)?sigmoid"
    "|softplus|softsign|swish|tanh"
)
# A file holds only the name of a function or a class. In one from before these releases, that is
# the name of a user's own.
ARRIVALS = {
    "gelu": (2, 4),
    "MultiHeadAttention": (2, 4),
    "UnitNormalization": (2, 9),
    "GroupNormalization": (2, 11),
    "Identity": (2, 12),
    "mish": (2, 13),
}
# So is that of a class without an argument that the standard one always writes, and does not need.
ALWAYS_WRITTEN = {
    "axis": "(Batch|Layer|Group|Unit)?Normalization|Softmax|Concatenate",
    "use_scale": "(Additive)?Attention",
    "max_value": "ReLU",
    "shared_axes": "PReLU",
    "alpha": "ELU",
    "mask_value": "Masking",
    "size": "UpSampling[123]D",
    "padding": "(ZeroPadding|(Average|Max)Pooling)[123]D",
    "cropping": "Cropping[123]D",
    "seed": "Random(Brightness|Contrast|Flip|Height|Rotation|Translation|Width|Zoom)",
}
# TensorFlow's functions that only compute. Others call Python or use files, as a sampler may.
FUNCTIONS = re.compile(
    r"(?!.*_sampler)(compat\.v1\.)?((math|nn|linalg|signal|image|__operators__)\.[a-z]\w*"
    r"|argsort|broadcast_to|cast|clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill"
    r"|gather|gather_nd|identity|norm|one_hot|ones|ones_like|pad|range|repeat|reshape|reverse|roll"
    r"|shape|size|slice|sort|split|squeeze|stack|stop_gradient|strided_slice|tensordot|tile"
    r"|transpose|unstack|where|zeros|zeros_like)"
)


@keras.saving.register_keras_serializable("tensorlathe")
def hard_sigmoid(x: Any) -> Any:
    """Keras 3 has another slope under this name."""
    return ops.clip(0.2 * x + 0.5, 0, 1)


def activation(name: str) -> Any:
    if own := keras.saving.get_registered_object(name):
        return own
    if name == "hard_sigmoid":
        return hard_sigmoid
    if not ACTIVATIONS.fullmatch(name):
        raise Refusal(f"its activation {name!r} is a custom one, whose code it lacks\n{WAY_OUT}")
    return name.removesuffix("_v2")


def refuse_namesakes(item: Config, version: tuple[int, ...]) -> None:
    """Of standard layers and activations, where an `item` of the file shows that it has one."""
    kind, config = str(item.get("class_name")), item.get("config")
    names = [kind, *(str(value) for key, value in item.items() if key.endswith("activation"))]
    reasons = {
        name: "Keras {}.{}, which wrote the file, had none".format(*version)
        for name in names
        if name in ARRIVALS and version < ARRIVALS[name]
    }
    for key, kinds in ALWAYS_WRITTEN.items():
        if re.fullmatch(kinds, kind) and key not in (config or ()):
            reasons[kind] = f"that of Keras would have the argument {key!r}"
    for name, reason in reasons.items():
        if not keras.saving.get_registered_object(name):
            raise Refusal(f"its {name!r} is a custom one, whose code it lacks: {reason}\n{WAY_OUT}")


def name_of(config: Config) -> str:
    """Keras 3 allows no slash in a name."""
    return str(config["name"]).replace("/", "_")


def normalize(config: Config, x: Any) -> Any:
    """Keras 3's layer keeps a given mean as a tensor of the first graph that calls it."""
    axes = sorted(axis % len(x.shape) for axis in keras.tree.flatten(config["axis"] or []))
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    mean, variance = (
        np.broadcast_to(np.float32(config[key]), [shape[axis] for axis in axes]).reshape(shape)
        for key in ("mean", "variance")
    )
    x, deviation = ops.cast(x, "float32"), np.maximum(np.sqrt(variance), keras.config.epsilon())
    return x * deviation + mean if config.get("invert") else (x - mean) / deviation


class Merge(keras.Layer):
    """Keras 3 leaves masked values out of a merge, and keeps a step that any input keeps."""

    def __init__(self, layer: Any) -> None:
        super().__init__(name=layer.name, autocast=False)
        self.layer, self.built = layer, True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        if not isinstance(inputs, list):
            return inputs
        masks = mask or [None] * len(inputs)
        # A product is a new tensor, which has no mask.
        return self.layer([x if m is None else x * 1 for x, m in zip(inputs, masks, strict=True)])

    def compute_mask(self, inputs: list[Any], mask: Any = None) -> Any:
        masks = mask or []
        if all(m is None for m in masks):
            return None
        axis = getattr(self.layer, "axis", -1) % len(inputs[0].shape)
        if axis == len(inputs[0].shape) - 1:
            return reduce(ops.logical_and, [m for m in masks if m is not None])
        pairs = zip(inputs, masks, strict=True)
        whole = [ops.ones_like(x[..., 0], "bool") if m is None else m for x, m in pairs]
        return ops.concatenate(whole, axis)


class MaskedCopy(keras.Layer):
    def __init__(self) -> None:
        super().__init__(autocast=False)
        self.supports_masking = True

    def call(self, x: Any) -> Any:
        return x * 1


class Unmasked(keras.Layer):
    def call(self, x: Any, mask: Any = None) -> Any:
        if mask is not None:
            raise Refusal("the layer inside it gives a mask")
        return x


class TimeDistributed(keras.Layer):
    """Makes the steps part of the batch. Keras 3 would call the layer once for each."""

    def __init__(self, inner: Callable[[Any], Any], name: str) -> None:
        super().__init__(name=name, autocast=False)
        self.inner, self.unmasked = inner, Unmasked()
        self.built = self.supports_masking = True

    def call(self, x: Any, mask: Any = None) -> Any:
        if mask is not None and len(mask.shape) > 2:
            raise Refusal("it takes a mask for each step")
        batch, steps, *sizes = ops.shape(x)
        y = self.unmasked(self.inner(ops.reshape(x, (-1, *sizes))))
        return ops.reshape(y, (batch, steps, *ops.shape(y)[1:]))


def tensorflow_function(name: str) -> Callable[..., Any]:
    """What a TFOpLambda or a SlicingOpLambda calls."""
    if not FUNCTIONS.fullmatch(name):
        raise Refusal(f"it calls tf.{name}, which is not among the functions that a file may call")
    if keras.backend.backend() != "tensorflow":
        raise Refusal(f"it calls tf.{name}\nnote: set KERAS_BACKEND=tensorflow")
    import tensorflow as tf

    function: Callable[..., Any] = reduce(getattr, name.split("."), tf)
    if name != "__operators__.getitem":
        return function

    def as_index(part: Any) -> Any:
        if isinstance(part, dict):
            return slice(part["start"], part["stop"], part["step"])
        return tuple(map(as_index, part)) if isinstance(part, list | tuple) else part

    return lambda x, slice_spec, **_: function(x, as_index(slice_spec))


def translate(key: str, value: Any) -> Any:
    if key == "dtype" and isinstance(value, dict):
        return str(value["config"]["name"])
    if isinstance(value, dict) and value["class_name"] == "function":
        value = str(value["config"])
    if isinstance(value, dict):
        return make_layer(value)
    if key == "cells":
        return [make_layer(cell) for cell in value]
    if key == "axis" and isinstance(value, list) and len(value) == 1:
        return value[0]
    if key.endswith("activation") and isinstance(value, str):
        return activation(value)
    return value


def make_layer(entry: Config) -> Any:
    """It must be called through `call_layer`."""
    kind, config = entry["class_name"], entry["config"] | {"name": name_of(entry["config"])}
    if own := keras.saving.get_registered_object(kind):
        return own.from_config(config)
    if kind == "Lambda":
        raise Refusal(f"it holds Python code, and no code from a file is run\n{WAY_OUT}")
    if kind == "Identity":
        copy = partial(keras.tree.map_structure, ops.copy)
        return keras.layers.Lambda(copy, name=config["name"])
    if ONLY_IN_TRAINING.fullmatch(kind):
        return keras.layers.Identity(name=config["name"])
    arguments = {
        key: translate(key, value)
        for key, value in config.items()
        if not IDLE.fullmatch(key) and key != "time_major" and FIXED.get(key, ...) != value
    }
    if kind == "ThresholdedReLU":
        kind, arguments["threshold"] = "ReLU", arguments.pop("theta")
    if kind == "LeakyReLU":
        arguments["negative_slope"] = arguments.pop("alpha")
    if kind.startswith("SpatialDropout"):
        arguments.pop("noise_shape", None)
    if kind == "Normalization" and arguments.get("mean") is not None:
        return keras.layers.Lambda(partial(normalize, config), name=config["name"])
    if kind == "SeparableConv1D" and arguments["padding"] == "causal":
        reach = arguments["dilation_rate"][0] * (arguments["kernel_size"][0] - 1)
        padding = keras.layers.ZeroPadding1D((reach, 0), arguments["data_format"])
        convolution = keras.layers.SeparableConv1D(**arguments | {"padding": "valid"})
        return keras.Sequential([padding, convolution], name=config["name"])
    if kind in ("GRU", "GRUCell"):
        arguments.setdefault("reset_after", False)
    if not KEPT.fullmatch(kind) or not inspect.isclass(getattr(keras.layers, kind, None)):
        raise Refusal(f"it is a custom layer, or has no equal in Keras 3\n{WAY_OUT}")
    layer = getattr(keras.layers, kind)(**arguments)
    if kind in ("Normalization", "Rescaling"):
        # A mask ended here, as at an Identity, and Keras 3 passes it on.
        layer.supports_masking = False
    return Merge(layer) if MERGES.fullmatch(kind) else layer


def call_layer(layer: Any, config: Config, x: Any, keywords: Config) -> Any:
    keywords = {key: value for key, value in keywords.items() if value is not None}
    if isinstance(layer, keras.layers.MultiHeadAttention):
        # Keras 3's takes the masks off the tensors that it is given, which others may read too.
        x = MaskedCopy()(x)
        keywords |= {key: MaskedCopy()(keywords[key]) for key in keywords.keys() & {"key", "value"}}
    if not isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional):
        return layer(x, **keywords)
    if isinstance(x, list):
        x, *keywords["initial_state"] = x
    if not config.get("layer", {"config": config})["config"].get("time_major"):
        return layer(x, **keywords)
    ys = keras.tree.flatten(layer(ops.swapaxes(x, 0, 1), **keywords))
    # Only sequences have an axis of time, and states do not.
    return [ops.swapaxes(y, 0, 1) if len(y.shape) == len(x.shape) else y for y in ys]
