import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.internal.decoder import _DecodeVarint
from harness import litert
from harness.command import lathe
from harness.tf_files import HIDDEN, X, assert_close, refusal, run, save_v1, save_v2, v1

SHARD = "variables/variables.data-00000-of-00001"
INDEX = "variables/variables.index"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_v2(tmp_path_factory.mktemp("saved") / "model")


def test_by_folder_or_by_file(tmp_path, model):
    for path in (model, model / "saved_model.pb"):
        assert_close(run(tmp_path, path, x=X), y=-HIDDEN)


def test_a_serving_folder_gives_its_latest_version(tmp_path, model):
    shutil.copytree(model, tmp_path / "serving/10")
    (tmp_path / "serving/9").mkdir()
    (tmp_path / "serving/9/saved_model.pb").write_bytes(b"older")
    assert_close(run(tmp_path, tmp_path / "serving", x=X), y=-HIDDEN)


def test_a_signature_has_its_names_sorted(tmp_path, model):
    assert_close(run(tmp_path, model, "--signature", "other", x=X), a=X * 2, b=X + 1)
    assert_close(run(tmp_path, model, "--signature", "other", "--output", "b", x=X), b=X + 1)


def test_cuts_reach_inside_functions(tmp_path, model):
    assert_close(run(tmp_path, model, "--output", "hidden", x=X), hidden=HIDDEN)
    assert_close(run(tmp_path, model, "--input", "hidden=2x3", hidden=X), y=-X)


@pytest.mark.parametrize(
    "options",
    [
        {"use_resource": False},
        {"use_resource": True, "as_text": True},
        {"use_resource": False, "partitioner": v1.fixed_size_partitioner(4, axis=1)},
        {"tags": ("train", "serve")},
    ],
)
def test_tensorflow_1_restores_its_variables_and_drops_training(tmp_path, options):
    assert_close(run(tmp_path, save_v1(tmp_path / "model", **options), x=X), y=-HIDDEN)


def test_a_variable_may_lie_in_several_shards(tmp_path):
    policy = tf.train.experimental.MaxShardSizePolicy(500)
    path = save_v2(tmp_path / "model", experimental_sharding_callback=policy)
    assert len(list(path.glob("variables/*.data-*"))) > 2
    assert_close(run(tmp_path, path, x=X), y=-HIDDEN)


def test_variables_of_one_name_stay_apart(tmp_path):
    root = tf.Module()
    root.a, root.b = tf.Variable(2.0, name="v"), tf.Variable(7.0, name="v")
    offset = tf.constant(np.arange(3, dtype=np.float32))
    serve = tf.function(lambda x: {"y": x * root.a + root.b + offset}, autograph=False)
    tf.saved_model.save(root, tmp_path / "m", serve.get_concrete_function(tf.TensorSpec([2, 3])))
    assert_close(run(tmp_path, tmp_path / "m", x=X), y=X * 2 + 7 + np.arange(3))


def masked_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def test_an_index_may_be_compressed(tmp_path, model):
    """Rewrites the index block as one Snappy literal. It is the last before the 48-byte footer."""
    copy = shutil.copytree(model, tmp_path / "m")
    data = (copy / INDEX).read_bytes()
    footer, place = bytearray(data[-48:]), 0
    for _ in range(3):
        _, place = _DecodeVarint(footer, place)
    size = footer[place]
    start = len(data) - 48 - 5 - size
    block = bytes([size, (size - 1) << 2]) + data[start : start + size] + b"\1"
    footer[place] += 2
    checksum = masked_crc32c(block).to_bytes(4, "little")
    (copy / INDEX).write_bytes(data[:start] + block + checksum + footer)
    assert_close(run(tmp_path, copy, x=X), y=-HIDDEN)


def flip(data):
    return data[:20] + bytes([data[20] ^ 1]) + data[21:]


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        (SHARD, None, "00001' is missing"),
        (SHARD, lambda data: data[:100], "truncated"),
        (SHARD, flip, "checksum"),
        (SHARD, lambda _: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (INDEX, None, "index' is missing"),
        (INDEX, lambda data: data[:-9], "truncated"),
        (INDEX, flip, "checksum"),
        ("saved_model.pb", lambda data: data[:2000], "truncated"),
        ("saved_model.pb", lambda _: b"", "empty"),
    ],
)
def test_damage_is_named(tmp_path, model, file, damage, words):
    copy = shutil.copytree(model, tmp_path / "m")
    if damage:
        (copy / file).write_bytes(damage((copy / file).read_bytes()))
    else:
        (copy / file).unlink()
    assert words in refusal(tmp_path, copy).replace(str(tmp_path), "")


def test_unknown_names_get_the_nearest(tmp_path, model):
    assert "'other'" in refusal(tmp_path, model, "--signature", "othr")
    assert "'hidden'" in refusal(tmp_path, model, "--output", "hiden")


def test_unclear_tags_are_listed_and_can_be_chosen(tmp_path):
    path = save_v1(tmp_path / "m", tags=("train", "eval"))
    assert "'train', 'eval'" in refusal(tmp_path, path)
    assert_close(run(tmp_path, path, "--tag", "eval", x=X), y=-HIDDEN)


def test_several_signatures_go_into_one_file(tmp_path, model):
    file = tmp_path / "both.tflite"
    lathe("convert", model, "--signature", "other", "--signature", "serving_default", "-o", file)
    assert_close(litert.load(file, signature="other")({"x": X}), a=X * 2, b=X + 1)
    assert_close(litert.load(file, signature="serving_default")({"x": X}), y=-HIDDEN)


def test_only_the_functions_that_are_needed_are_parsed(tmp_path):
    saved = save_v2(tmp_path / "saved")
    whole = (saved / "saved_model.pb").read_bytes()
    # A wire type that does not exist, in place of the tag of a node's op.
    damaged = whole.replace(b"\x12\x06SaveV2\x1a", b"\x17\x06SaveV2\x1a")
    assert damaged != whole
    (saved / "saved_model.pb").write_bytes(damaged)
    assert_close(run(tmp_path, saved, x=X), y=-HIDDEN)
    (saved / "saved_model.pb").write_bytes(whole.replace(b"\x12\x04Relu\x1a", b"\x17\x04Relu\x1a"))
    message = refusal(tmp_path, saved)
    assert "the function '__inference" in message and "is damaged" in message
