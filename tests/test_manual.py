"""The commands and snippets of the README and docs/, run on models of the names that they use."""

import re
import shlex
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness.command import ROOT, lathe
from harness.values import floats, weight

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
IMAGE = floats(1, 224, 224, 3)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = [shlex.split(line, comments=True) for line in lines]
    own = [words[1:] for words in found if words[:1] == ["lathe"]]
    return own + [words for words in found if words[:1] == ["tflite_convert"]]


def classify(image):
    features = tf.nn.relu(tf.nn.conv2d(image, weight(3, 3, 3, 8), 4, "SAME"), name="features")
    return tf.nn.softmax(tf.reduce_mean(features, [1, 2]), name="scores")


def spot_keywords(samples):
    return tf.nn.softmax(tf.reduce_sum(tf.abs(samples, name="Mfcc"), 1), name="labels_softmax")


def predict(x):
    return {"logits": x @ weight(x.shape[-1], 16)}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("manual"), tf.Module()
    image = tf.function(classify).get_concrete_function(tf.TensorSpec(IMAGE.shape))
    speech = tf.function(spot_keywords).get_concrete_function(tf.TensorSpec([1, 49, 10]))
    tf.saved_model.save(module, folder / "saved_model", image)
    shutil.copytree(folder / "saved_model", folder / "model")
    for name, function in ("frozen.pb", image), ("speech.pb", speech):
        (folder / name).write_bytes(function.graph.as_graph_def().SerializeToString())
    for name in "model.tflite", "float.tflite":
        lathe("convert", folder / "frozen.pb", "--output", "scores", "-o", folder / name)
    for name, function, arguments in [
        ("model.jax", lambda tokens: predict(tokens), [floats(4, 32)]),
        ("exported.jax", lambda batch: predict(batch), [floats(4, 32)]),
        ("mlp.jax", lambda batch, up: batch @ up, [floats(4, 8), floats(8, 16)]),
    ]:
        (folder / name).write_bytes(jax.export.export(jax.jit(function))(*arguments).serialize())
    (folder / "samples").mkdir()
    np.savez(folder / "in.npz", image=IMAGE)
    for name in "samples.npz", "samples/first.npz":
        np.savez(folder / name, image=[IMAGE, -IMAGE])
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_snippets_run(tmp_path, monkeypatch, models, page):
    monkeypatch.chdir(shutil.copytree(models, tmp_path / "work"))
    for words in commands(page):
        lathe(*words)
    names = {"jax": jax, "Path": Path, "predict": predict, "image": IMAGE, "tokens": floats(4, 32)}
    for snippet in blocks(page, "python"):
        # One process has no other to connect to.
        exec(re.sub(r"^mesh\.connect.*", "", snippet, flags=re.MULTILINE), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
