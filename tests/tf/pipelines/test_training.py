"""Training steps of Keras models, and keeping their weights, against TensorFlow."""

import re

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from harness import litert, op_coverage, targets
from harness.command import ROOT, refused
from harness.compare import assert_outputs
from harness.tf_models import check, save_graph, trace
from harness.values import floats, ints

raw = tf.raw_ops
PATH = [tf.TensorSpec([], "string", "checkpoint_path")]


def seeded(net):
    for i, w in enumerate(net.weights):
        if "seed" not in w.name:
            w.assign(floats(*w.shape, low=0.5 if "variance" in w.name else -0.5, seed=i) / 2)
    return net


def images(k):
    return (6, 6, 2), [
        k.Conv2D(4, 3, padding="same", use_bias=False),
        k.BatchNormalization(),
        k.PReLU(),
        k.MaxPool2D(),
        k.UpSampling2D(interpolation="bilinear"),
        k.SeparableConv2D(3, 3, strides=2, activation="gelu"),
        k.Conv2DTranspose(2, 2, 2),
        k.GlobalMaxPool2D(),
    ]


def sequences(k):
    return (5, 3), [
        k.Conv1D(4, 2, padding="causal"),
        k.LayerNormalization(),
        k.LSTM(3, return_sequences=True),
        k.GRU(3, go_backwards=True),
    ]


def ids(k):
    return (5,), [k.Embedding(9, 4, mask_zero=True), k.GlobalAveragePooling1D()]


@pytest.mark.parametrize(
    ("version", "network", "batch"),
    [
        (3, images, 4),
        (3, sequences, None),
        (3, ids, None),
        (2, images, None),
        (2, sequences, 4),
        (2, ids, 4),
    ],
)
def test_training_steps(tmp_path, version, network, batch):
    library = keras if version == 3 else tf_keras
    shape, layers = network(library.layers)
    dtype = "int32" if network is ids else "float32"
    start = library.Input(shape, dtype=dtype)
    net = seeded(library.Sequential([start, *layers, library.layers.Dense(3)]))
    variables = net.trainable_variables
    if library is keras:
        (optimizer := keras.optimizers.SGD(0.1, 0.9)).build(variables)
    else:
        (optimizer := tf_keras.optimizers.legacy.Adagrad(0.1))._create_all_weights(variables)
    loss_of = library.losses.SparseCategoricalCrossentropy(from_logits=True)

    def step(x, labels):
        with tf.GradientTape() as tape:
            loss = loss_of(labels, net(x, training=True))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        # A fused update does not tell the function which variables it has.
        slots = optimizer.variables() if callable(optimizer.variables) else []
        return loss, net(x, training=False), [tf.reduce_sum(slot) for slot in slots]

    make = (lambda *shape, seed: ints(*shape, high=9, seed=seed)) if network is ids else floats
    first, *others = [
        [make(n, *shape, seed=i), ints(n, high=3, seed=i)] for i, n in enumerate([4, batch or 3])
    ]
    on = ["run", "tflite"] + ["stablehlo"] * bool(batch)
    shapes = {"a": [batch, *shape], "b": [batch]}
    check(tmp_path, step, *first, also=others, shapes=shapes, has_state=True, on=on)


@pytest.mark.parametrize("batch", [2, None])
def test_seeded_dropout_draws_a_new_mask_at_each_step(tmp_path, batch):
    def step(x):
        return tf.nn.dropout(x, 0.5, seed=7)

    x = np.ones((2, 64), "float32")
    concrete = trace(step, {"a": x}, {"a": [batch, 64]})
    model, flags = save_graph(concrete, tmp_path)
    file, _ = targets.convert(model, "tflite", tmp_path, *flags)
    run = litert.interpreter(file).get_signature_runner()
    masks = [run(a=x[:n])["y0"][0].tolist() for n in [2, batch or 1, 2, 2]]
    assert len(set(map(tuple, masks))) == len(masks)
    if batch:
        assert masks[0] == concrete(tf.constant(x))["y0"][0].numpy().tolist()


class Trainable(tf.Module):
    """A model in the form that TensorFlow Lite trains on a device."""

    def __init__(self, is_v2):
        k = tf_keras.layers
        layers = [k.Flatten(input_shape=(4, 4)), k.Dense(8, "relu", name="a"), k.Dense(3, name="b")]
        self.net, self.is_v2 = seeded(tf_keras.Sequential(layers)), is_v2
        self.optimizer = tf_keras.optimizers.SGD(0.2, jit_compile=False)
        self.optimizer.build(self.net.weights)
        self.names = [w.name for w in self.net.weights]

    @tf.function(
        input_signature=[tf.TensorSpec([None, 4, 4]), tf.TensorSpec([None, 3])], autograph=False
    )
    def train(self, x, y):
        with tf.GradientTape() as tape:
            loss = tf_keras.losses.CategoricalCrossentropy(from_logits=True)(y, self.net(x))
        self.optimizer.minimize(loss, self.net.weights, tape)
        return {"loss": loss}

    @tf.function(input_signature=[tf.TensorSpec([None, 4, 4])], autograph=False)
    def infer(self, x):
        return {"output": tf.nn.softmax(self.net(x))}

    @tf.function(input_signature=PATH, autograph=False)
    def save(self, checkpoint_path):
        given = {"tensor_names": self.names}
        values = [w.read_value() for w in self.net.weights]
        if self.is_v2:
            given["shape_and_slices"] = [""] * 4
            done = raw.SaveV2(prefix=checkpoint_path + "/v2", tensors=values, **given)
        else:
            done = raw.Save(filename=checkpoint_path, data=values, **given)
        with tf.control_dependencies([done]):
            return {"checkpoint_path": tf.identity(checkpoint_path)}

    @tf.function(input_signature=PATH, autograph=False)
    def restore(self, checkpoint_path):
        if self.is_v2:
            given = {"tensor_names": self.names, "shape_and_slices": [""] * 4}
            values = raw.RestoreV2(prefix=checkpoint_path + "/v2", dtypes=["float32"] * 4, **given)
        else:
            values = [
                raw.Restore(file_pattern=checkpoint_path, tensor_name=x, dt="float32")
                for x in self.names
            ]
        for w, value in zip(self.net.weights, values, strict=True):
            w.assign(value)
        return dict(zip(self.names, values, strict=True))


@pytest.mark.parametrize("is_v2", [False, True])
def test_a_round_of_train_save_restore_and_infer(tmp_path, monkeypatch, is_v2):
    model, keys = Trainable(is_v2), ["train", "infer", "save", "restore"]
    signatures = {key: getattr(model, key).get_concrete_function() for key in keys}
    tf.saved_model.save(model, str(tmp_path / "model"), signatures)
    for each in signatures.values():
        op_coverage.record(
            each.graph.as_graph_def(),
            [x.name for x in (*each.outputs, *each.graph.control_outputs)],
        )
    assert "--all-signatures" in refused("convert", tmp_path / "model", "-o", tmp_path / "m.tflite")
    flags = [word for key in keys for word in ("--signature", key)]
    flags = ["--all-signatures"] if is_v2 else flags
    file, _ = targets.convert(tmp_path / "model", "tflite", tmp_path, *flags)
    assert not any(code.customCode for code in litert.tables(file).operatorCodes)
    x, path = floats(5, 4, 4), str(tmp_path / "checkpoint")

    def agree(device, key, **inputs):
        wanted = {name: y.numpy() for name, y in getattr(model, key)(**inputs).items()}
        assert_outputs(device.get_signature_runner(key)(**inputs), wanted)

    def train(device, sizes):
        for n in sizes:
            agree(device, "train", x=floats(n, 4, 4), y=np.eye(3, dtype="float32")[ints(n, high=3)])
        agree(device, "infer", x=x)

    first = litert.interpreter(file)
    train(first, [4, 2, 6])
    saved = first.get_signature_runner("save")()
    model.save(path)
    assert_outputs(saved, {w.name: w.numpy() for w in model.net.weights})
    train(first, [3])

    # Both the interpreter that has trained on, and a new one, go back to what was saved.
    for device in (first, litert.interpreter(file)):
        wanted = {name: y.numpy() for name, y in model.restore(path).items()}
        assert_outputs(device.get_signature_runner("restore")(**saved), wanted)
        train(device, [])
        train(device, [5])

    monkeypatch.chdir(tmp_path)
    file.rename("model.tflite")
    snippet = re.search(
        r"```py\n(.*?)```", (ROOT / "docs/reference/training.md").read_text(), re.DOTALL
    )
    exec(snippet[1], {"batches": [(x, np.ones((5, 3), "float32"))]})
    assert sorted(np.load("weights.npz")) == sorted(model.names)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda path, v: raw.Save(filename=path, tensor_names=["v", "v"], data=[v, v * 2]),
            "two tensors as 'v'",
        ),
        (
            lambda path, v: v.assign(
                raw.Restore(file_pattern="fixed", tensor_name="v", dt="float32")
            ),
            "not named by an input",
        ),
        (
            lambda path, v: v.assign(
                tf.cond(
                    v > 0,
                    lambda: raw.Restore(file_pattern=path, tensor_name="v", dt="float32"),
                    lambda: 0.0,
                )
            ),
            "inside a loop or a branch",
        ),
    ],
)
def test_a_checkpoint_that_ports_cannot_stand_for_is_refused(tmp_path, body, message):
    root = tf.Module()
    root.v = tf.Variable(1.0)

    def function(path):
        root.v.assign_add(1.0)
        body(path, root.v)
        return root.v + 0

    root.f = tf.function(function, PATH, autograph=False)
    tf.saved_model.save(root, str(tmp_path / "model"), root.f)
    assert message in refused("convert", tmp_path / "model", "-o", tmp_path / "out.tflite")
