"""Reads the HDF5 files of Keras 2.

Keras 3 has a loader for them, but it fails on many layers and on calls with several tensors, and
silently gives some layers a new meaning.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import h5py
import keras

from tensorlathe._errors import Refusal
from tensorlathe._keras2_layers import (
    Config,
    TimeDistributed,
    call_layer,
    make_layer,
    name_of,
    refuse_namesakes,
    tensorflow_function,
)

MODELS = ("Functional", "Model", "Sequential")
FUNCTION_CALLS = ("TFOpLambda", "SlicingOpLambda")
CONSTANT = "_CONSTANT_VALUE"


class LayerRefusal(Refusal):
    """It names its layer already."""


@contextmanager
def naming(entry: Config) -> Iterator[None]:
    try:
        yield
    except LayerRefusal:
        raise
    except Exception as error:
        name, kind = entry["config"].get("name"), entry["class_name"]
        raise LayerRefusal(f"the {kind} layer {name!r} cannot be read: {error}") from None


def from_json(version: tuple[int, ...], item: Config) -> Any:
    refuse_namesakes(item, version)
    kind = item.get("class_name")
    if kind in ("__tuple__", "TensorShape"):
        return tuple(item["items"])
    return ... if kind == "__ellipsis__" else item


def as_graph(entry: Config) -> Config:
    """A Sequential model as the Functional one that it is short for."""
    config: Any = entry["config"]
    if entry["class_name"] != "Sequential":
        return dict(config)
    # Before Keras 2.2.3, it was a bare list.
    config = {"name": "sequential", "layers": config} if isinstance(config, list) else config
    layers = [{"name": one["config"]["name"], **one} for one in config["layers"]]
    if layers[0]["class_name"] != "InputLayer":
        first, name = layers[0]["config"], layers[0]["name"] + "_input"
        shape = first.get("batch_input_shape") or config.get("build_input_shape")
        start = {"name": name, "batch_input_shape": shape, "dtype": first.get("dtype")}
        layers.insert(0, {"class_name": "InputLayer", "name": name, "config": start})
    ends = [[layer["name"], 0, 0] for layer in layers]
    for layer, before in zip(layers, [None, *ends], strict=False):
        layer["inbound_nodes"] = [[before]] if before else []
    return {**config, "layers": layers, "input_layers": ends[:1], "output_layers": ends[-1:]}


def is_reference(part: Any) -> bool:
    """To an output of a call of a layer, as [name, call, output], perhaps with keywords."""
    return (
        isinstance(part, list | tuple)
        and len(part) in (3, 4)
        and isinstance(part[0], str)
        and isinstance(part[1], int)
    )


def replace_references(part: Any, replace: Any) -> Any:
    if is_reference(part):
        return replace(part)
    if isinstance(part, dict):
        return {key: replace_references(value, replace) for key, value in part.items()}
    if isinstance(part, list | tuple):
        return type(part)(replace_references(value, replace) for value in part)
    return part


def references_in(part: Any) -> list[Any]:
    found: list[Any] = []
    replace_references(part, found.append)
    return found


def keywords_of(node: Any) -> Config:
    """Each reference of a call repeats them."""
    first = references_in(node)[0]
    return dict(first[3]) if len(first) == 4 else {}


def alone(parts: Any) -> Any:
    return parts[0] if isinstance(parts, list) and len(parts) == 1 else parts


def without_state(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    return {key: key != "stateful" and without_state(value) for key, value in part.items()}


class Step:
    """A layer of the file. Keras does not look into this, so the file's data stay as they are."""

    def __init__(self, entry: Config) -> None:
        self.entry, kind, config = entry, entry["class_name"], entry["config"]
        self.graph = as_graph(entry) if kind in MODELS else {}
        # The steps that it is made of, in the order of their weights.
        self.parts = [
            Step(one) for one in self.graph.get("layers", ()) if one["class_name"] != "InputLayer"
        ]
        self.layer: Any = None
        with naming(entry):
            if kind == "TimeDistributed":
                self.parts = [Step(config["layer"])]
                self.layer = TimeDistributed(self.parts[0], name_of(config))
            elif kind in FUNCTION_CALLS:
                self.layer = tensorflow_function(config["function"])
            elif kind not in MODELS:
                self.layer = make_layer(without_state(entry))

    def __call__(self, x: Any, /, **keywords: Any) -> Any:
        kind = self.entry["class_name"]
        if kind in MODELS:
            if keywords.get("training"):
                raise Refusal(f"it calls the model {self.graph['name']!r} with training=True")
            if keywords.get("mask") is not None:
                raise Refusal(f"it calls the model {self.graph['name']!r} with a mask")
            return self.run(alone(x))
        with naming(self.entry):
            if kind in FUNCTION_CALLS:
                return self.layer(x, **keywords)
            if keywords.get("training") and kind.startswith("Random"):
                raise Refusal("it is called with training=True, and so is always random")
            return call_layer(self.layer, self.entry["config"], alone(x), keywords)

    def run(self, x: Any) -> Any:
        """Calls a model's layers, each as soon as what it takes is there."""
        ends = self.graph["input_layers"]
        if isinstance(ends, dict) and isinstance(x, dict):
            x = [x[key] for key in ends]
        elif isinstance(x, dict):
            x = [x[end[0]] for end in references_in(ends)]
        pairs = zip(references_in(ends), keras.tree.flatten(x), strict=True)
        results = {end[0]: [[value]] for end, value in pairs}
        waiting = [(part, node) for part in self.parts for node in part.entry["inbound_nodes"]]
        # A model's own inputs and outputs may count as its first call.
        everything = [[node, keywords_of(node)] for _, node in waiting]
        first: dict[str, int] = {}
        for name, call, *_ in references_in([everything, self.graph["output_layers"]]):
            first[name] = min(call, first.get(name, call))

        def is_there(end: Any) -> Any:
            return end[0] == CONSTANT or end[1] - first[end[0]] < len(results.get(end[0], ()))

        def value_of(end: Any) -> Any:
            if end[0] == CONSTANT:
                return end[2]
            return results[end[0]][end[1] - first[end[0]]][end[2]]

        def tensor_of(end: Any) -> Any:
            return keras.ops.convert_to_tensor(end[2]) if end[0] == CONSTANT else value_of(end)

        while waiting:
            later: list[tuple[Step, Any]] = []
            held = set()
            for part, node in waiting:
                keywords = keywords_of(node)
                if part in held or not all(map(is_there, references_in([node, keywords]))):
                    held.add(part)
                    later.append((part, node))
                    continue
                takes_numbers = part.entry["class_name"] in FUNCTION_CALLS
                argument = replace_references(node, value_of if takes_numbers else tensor_of)
                keywords = replace_references(keywords, value_of)
                outputs = keras.tree.flatten(part(argument, **keywords))
                results.setdefault(part.entry["name"], []).append(outputs)
            if len(later) == len(waiting):
                raise Refusal(f"the layer {later[0][0].entry['name']!r} takes what no layer gives")
            waiting = later
        return alone(replace_references(self.graph["output_layers"], value_of))

    def add_state(self) -> None:
        """Keras cannot make a layer's state while it finds the shapes, so that comes after."""
        for part in self.parts:
            part.add_state()
        if not self.parts and without_state(self.entry) != self.entry:
            with naming(self.entry):
                shapes, self.layer = self.layer.get_build_config(), make_layer(self.entry)
                self.layer.build_from_config(shapes)

    def weights(self) -> tuple[list[Any], list[Any]]:
        """Those that are trained and the others, which is their order in the file."""
        if self.parts:
            pairs = [part.weights() for part in self.parts]
        else:
            names = "trainable_weights", "non_trainable_weights"
            trained, fixed = (getattr(self.layer, name, []) for name in names)
            pairs = [(trained, fixed)]
        trained, fixed = ([w for pair in pairs for w in pair[side]] for side in (0, 1))
        config = self.graph or self.entry["config"]
        return (trained, fixed) if config.get("trainable", True) else ([], trained + fixed)

    def finalize(self) -> None:
        """Normalization computes with copies of its weights."""
        for part in self.parts:
            part.finalize()
        if isinstance(self.layer, keras.layers.Normalization):
            self.layer.finalize_state()


class Network(keras.Layer):
    """Within a layer, tensors are TensorFlow's own, which its functions take."""

    def __init__(self, step: Step) -> None:
        super().__init__(name=name_of(step.graph), autocast=False)
        self.run, self.refusal = step.run, ""

    def call(self, x: Any) -> Any:
        try:
            return self.run(x)
        except Refusal as refusal:
            self.refusal = str(refusal)
            raise

    def as_model(self, inputs: Any) -> Any:
        try:
            return keras.Model(inputs, self(inputs))
        except Exception:
            # Keras buries the cause in advice for the author of this class.
            if self.refusal:
                raise Refusal(self.refusal) from None
            raise


def make_input(entry: Config) -> Any:
    config = entry["config"]
    with naming(entry):
        if config.get("sparse") or config.get("ragged") or not config.get("batch_input_shape"):
            raise Refusal("it is sparse or ragged, or has no shape")
        shape, dtype = config["batch_input_shape"], config.get("dtype")
        dtype = dtype if isinstance(dtype, str) else None
        return keras.Input(batch_shape=shape, dtype=dtype, name=name_of(config))


def text_of(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def inside(group: Any, path: str) -> Any:
    """HDF5 lets an entry stand for the contents of any other file."""
    for name in path.split("/"):
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise Refusal(f"its entry {path!r} is missing, or is an external link")
        group = group[name]
    if isinstance(group, h5py.Dataset) and (group.external or group.is_virtual):
        raise Refusal(f"its entry {path!r} has external data")
    return group


def stored_weights(group: Any) -> list[Any]:
    """A list of names that is too long for one attribute is cut into numbered ones."""
    keys = [key for key in group.attrs if re.fullmatch(r"weight_names\d*", key)]
    keys.sort(key=lambda key: (len(key), key))
    return [inside(group, text_of(name)) for key in keys for name in group.attrs[key]]


def load_weights(file: Any, model: Step) -> None:
    for part in model.parts:
        trained, fixed = part.weights()
        with naming(part.entry):
            stored = stored_weights(inside(file, f"model_weights/{part.entry['name']}"))
            given, wanted = ([tuple(w.shape) for w in ws] for ws in (stored, trained + fixed))
            if given != wanted:
                raise Refusal(f"its weights have the shapes {given}, and it takes {wanted}")
            for variable, value in zip(trained + fixed, stored, strict=True):
                variable.assign(value[()])
    model.finalize()


def load(file: Any) -> Any:
    """A model of Keras 3 that computes what the one in `file` does."""
    if "model_config" not in file.attrs:
        raise Refusal("it has only weights, and no model\nnote: write it with model.save")
    text = text_of(file.attrs["model_config"])
    version = tuple(map(int, re.findall(r"\d+", text_of(file.attrs["keras_version"]))[:2]))
    if re.search(r'"mask_zero": true|"class_name": "Masking"', text):
        if '"time_major": true' in text:
            raise Refusal("it has both masks and time_major, which Keras 3 has dropped")
        if version < (2, 10) and '"MultiHeadAttention"' in text:
            raise Refusal("it has masks, which MultiHeadAttention did not heed before Keras 2.10")
    if text_of(file.attrs.get("backend")) == "theano" and re.search(r"Conv\w*[123]D", text):
        raise Refusal(
            "it is from Theano, whose convolutions flip their kernels\n"
            "note: load it in Keras 2.2 with TensorFlow, which converts them, and save it again"
        )
    entry = json.loads(text, object_hook=partial(from_json, version))
    if entry["class_name"] not in MODELS:
        raise Refusal(f"its model is of the class {entry['class_name']!r}, whose code it lacks")
    model = Step(entry)
    entries = {one["name"]: one for one in model.graph["layers"]}
    ends = model.graph["input_layers"]
    inputs = alone(replace_references(ends, lambda end: make_input(entries[end[0]])))
    built = Network(model).as_model(inputs)
    model.add_state()
    load_weights(file, model)
    return built
