"""HDF5 files of Keras 2, against what Keras 2 itself computes."""

import json

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorlathe
import tf_keras
from harness.compare import assert_outputs
from harness.values import floats
from tf_keras import Input, Model, Sequential, layers

pytestmark = pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")

TOKENS = np.array([[3, 1, 4, 0, 0], [2, 0, 5, 6, 1]], np.int32)


def saved(model, path):
    """With weights that are all different, so that any two that change places show."""
    generator = np.random.default_rng(0)
    for weight in model.weights:
        low = 0.5 if "variance" in weight.name else -0.7
        weight.assign(tf.cast(generator.uniform(low, low + 1.4, weight.shape), weight.dtype))
    for layer in model.submodules:
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()
    model.save(path)
    return path


def check(model, tmp_path, *inputs):
    got = tensorlathe.run(saved(model, tmp_path / "m.h5"), inputs)
    want = tf.nest.flatten(model(inputs[0] if len(inputs) == 1 else list(inputs), training=False))
    assert_outputs(got, {f"output_{at}": y.numpy() for at, y in enumerate(want)})


def test_recurrent_layers(tmp_path):
    x = Input((4, 3), batch_size=2)
    encoded, *state = layers.LSTM(2, return_sequences=True, return_state=True)(x)
    old = {"recurrent_activation": "hard_sigmoid", "reset_after": False}
    outputs = [
        layers.LSTM(2, go_backwards=True)(encoded, initial_state=state),
        layers.Bidirectional(layers.GRU(2, **old))(x),
        layers.GRU(2, time_major=True, return_sequences=True)(x),
        layers.RNN([layers.SimpleRNNCell(2), layers.GRUCell(2)], unroll=True)(x),
        layers.SeparableConv1D(2, 2, padding="causal", dilation_rate=2)(x),
        layers.ConvLSTM1D(2, 2)(layers.Reshape((2, 3, 2))(x)),
    ]
    check(Model(x, outputs), tmp_path, floats(2, 4, 3))


def test_state_lasts_from_call_to_call(tmp_path):
    both = layers.Bidirectional(layers.SimpleRNN(2, stateful=True))
    first = layers.GRU(2, stateful=True, return_sequences=True, batch_input_shape=(1, 2, 3))
    model = Sequential([first, both])
    np.savetxt(tmp_path / "rows.csv", rows := floats(4, 3), delimiter=",")
    got = tensorlathe.run(saved(model, tmp_path / "m.h5"), tmp_path / "rows.csv")
    assert_outputs(got, {"output_0": np.concatenate([model(x) for x in rows.reshape(2, 1, 2, 3)])})


def test_layers_on_images(tmp_path):
    model = Sequential(
        [
            layers.RandomFlip(input_shape=(6, 6, 2)),
            layers.Normalization(),
            layers.Normalization(mean=[1, 2], variance=[3, 4]),
            layers.SeparableConv2D(4, 3, depth_multiplier=2, padding="same"),
            layers.BatchNormalization(name="block/norm"),
            layers.SpatialDropout2D(0.5),
            layers.LeakyReLU(0.1),
            layers.DepthwiseConv2D(2, activation="hard_sigmoid"),
            layers.Conv2DTranspose(4, 3, strides=2, activation=layers.LeakyReLU(0.4)),
            layers.Conv2D(4, 3, groups=2, activation=tf.nn.swish),
            layers.ThresholdedReLU(0.1),
            layers.UpSampling2D(interpolation="bilinear"),
            layers.Resizing(5, 4),
            layers.PReLU(shared_axes=[1, 2]),
            layers.LayerNormalization(axis=[1, 2]),
            layers.Softmax(axis=[1, 2]),
        ]
    )
    check(model, tmp_path, floats(2, 6, 6, 2))


def test_nested_frozen_and_shared_models(tmp_path):
    def block():
        return [layers.Dense(3), layers.BatchNormalization(), layers.Dense(3)]

    start = Input((3,))
    inner = Model(start, Sequential(block())(layers.BatchNormalization()(start)))
    inner.layers[1].trainable = False
    frozen, shared = Sequential(block()), layers.Dense(3)
    frozen.trainable = False
    x, y = Input((3,), name="x"), Input((2, 3), name="y")
    twice = inner(shared(inner(shared(x), training=False)))
    steps = layers.TimeDistributed(Sequential(block()))(y)
    outputs = [layers.Subtract()([twice, frozen(x)]), steps]
    check(Model([x, y], outputs), tmp_path, floats(2, 3), floats(2, 2, 3))


def test_functions_of_tensorflow(tmp_path):
    x = Input((4, 6))
    left, right = tf.split(x, 2, axis=-1)
    y = tf.concat([1 - left, tf.nn.relu6(right + 3) * (1 / 6)], 1)[:, ::2, ..., None]
    y = tf.reshape(tf.transpose(y, [0, 2, 1, 3]), [tf.shape(x)[0], -1])
    check(Model(x, y / tf.reduce_max(tf.abs(y), 1, keepdims=True)), tmp_path, floats(2, 4, 6))


def test_masks_pass_through_merges_and_attention(tmp_path):
    tokens = Input((5,), dtype="int32")
    words = layers.Embedding(7, 4, mask_zero=True, input_length=5)(tokens)
    x = layers.Add()([words, layers.Embedding(7, 4)(tokens)])
    attended = layers.MultiHeadAttention(2, 2)(x, x)
    wide = layers.Concatenate()([attended, layers.Embedding(7, 2)(tokens)])
    long = layers.Concatenate(axis=1)([x, layers.TimeDistributed(layers.Dense(4))(x)])
    pooled = [layers.GlobalAveragePooling1D()(y) for y in (wide, long)]
    check(Model(tokens, [attended, *pooled, layers.GRU(2)(x)]), tmp_path, TOKENS)


def test_a_file_cannot_call_a_function_that_writes(tmp_path):
    x = Input((3,))
    path, marker = saved(Model(x, tf.abs(x)), tmp_path / "m.h5"), tmp_path / "ran"
    with h5py.File(path, "a") as file:
        config = json.loads(file.attrs["model_config"])
        call = config["config"]["layers"][1]
        call["config"]["function"] = "io.write_file"
        call["inbound_nodes"] = [["_CONSTANT_VALUE", -1, str(marker), {"contents": "x"}]]
        file.attrs["model_config"] = json.dumps(config)
    with pytest.raises(tensorlathe.Refusal, match=r"calls tf\.io\.write_file"):
        tensorlathe.inspect(path)
    assert not marker.exists()


@pytest.mark.parametrize("is_link", [False, True])
def test_weights_stay_within_the_file(tmp_path, is_link):
    path = saved(Sequential([Input((3,)), layers.Dense(4, name="d")]), tmp_path / "m.h5")
    with h5py.File(tmp_path / "other.h5", "w") as other:
        other["bias"] = np.zeros(4, "f4")
    with h5py.File(path, "a") as file:
        group = file["model_weights/d/d"]
        del group["bias:0"]
        if is_link:
            group["bias:0"] = h5py.ExternalLink(tmp_path / "other.h5", "bias")
        else:
            group.create_dataset("bias:0", (4,), "f4", external=[(tmp_path / "other.h5", 0, 16)])
    with pytest.raises(tensorlathe.Refusal, match="external"):
        tensorlathe.inspect(path)


def test_a_refusal_gives_the_true_cause(tmp_path):
    def message(name):
        with pytest.raises(tensorlathe.Refusal) as caught:
            tensorlathe.inspect(tmp_path / name)
        assert "safe mode" not in str(caught.value)
        return str(caught.value)

    model = Sequential([Input((4, 3)), layers.LocallyConnected1D(2, 2, name="local")])
    model.save(tmp_path / "m.h5")
    model.save_weights(tmp_path / "weights.h5")
    assert "the LocallyConnected1D layer 'local' cannot be read" in message("m.h5")
    assert "only weights" in message("weights.h5")
    tf_keras.Sequential([Input((4, 3)), layers.GRU(2)]).save(tmp_path / "m.keras")
    assert "from Keras 2" in message("m.keras")


def test_a_users_activation_is_not_taken_for_its_namesake_in_keras_3(tmp_path):
    def hard_swish(x):
        return x * tf_keras.activations.hard_sigmoid(x)

    path = saved(Sequential([Input((3,)), layers.Dense(4, hard_swish)]), tmp_path / "m.h5")
    with pytest.raises(tensorlathe.Refusal, match="'hard_swish' is a custom one"):
        tensorlathe.inspect(path)


@pytest.mark.parametrize(
    "name, version", [("gelu", "2.2.4-tf"), ("mish", "2.12.0"), ("silu", "2.15")]
)
def test_a_name_that_keras_did_not_write_then_is_a_users(tmp_path, name, version):
    def own(x):
        return x * 3

    own.__name__ = name
    model = Sequential([Input((3,)), layers.Dense(4, own)])
    with h5py.File(path := saved(model, tmp_path / "m.h5"), "r+") as file:
        file.attrs["keras_version"] = version
    with pytest.raises(tensorlathe.Refusal, match=f"'{name}' is a custom one"):
        tensorlathe.inspect(path)
    with keras.saving.custom_object_scope({name: own}):
        got = tensorlathe.run(path, x := floats(2, 3))
    assert_outputs(got, {"output_0": model(x).numpy()})


@pytest.mark.parametrize("name", ["Softmax", "LayerNormalization", "ReLU", "RandomFlip"])
def test_a_users_class_is_told_from_its_namesake_by_its_arguments(tmp_path, name):
    own = type(name, (layers.Layer,), {"call": lambda self, x: x * 3})
    path = saved(Sequential([Input((3,)), own()]), tmp_path / "m.h5")
    with pytest.raises(tensorlathe.Refusal, match=f"'{name}' is a custom one"):
        tensorlathe.inspect(path)


def test_the_activations_of_keras_2_and_tensorflow(tmp_path):
    names = "elu exponential gelu linear mish relu selu sigmoid softmax softplus softsign tanh"
    names += " silu swish"
    functions = tf.nn.relu6, tf.nn.leaky_relu, tf.nn.softmax, tf.nn.log_softmax, tf.nn.silu
    x = Input((3,))
    outputs = [layers.Activation(one)(x) for one in (*names.split(), *functions)]
    check(Model(x, layers.Concatenate()(outputs)), tmp_path, floats(2, 3))


def test_what_would_lose_its_meaning_is_refused(tmp_path):
    def check_refused(words):
        with pytest.raises(tensorlathe.Refusal, match=words):
            tensorlathe.inspect(path)

    x, path = Input((4, 4, 1)), tmp_path / "m.h5"
    Model(x, layers.RandomFlip()(x, training=True)).save(path)
    check_refused("always random")
    Model(x, layers.Conv2D(1, 2)(x)).save(path)
    with h5py.File(path, "a") as file:
        file.attrs["backend"] = "theano"
    check_refused("flip their kernels")
    x, mask = Input((4, 3)), Input((4,), dtype="bool")
    Model([x, mask], Sequential([layers.GRU(2)])(x, mask=mask)).save(path)
    check_refused("with a mask")
