"""The manual is current, and its examples run on models of the names that they use."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness.command import BINARY, ROOT, TORCH_PYTHON, lathe
from harness.values import floats, weight
from PIL import Image

pytestmark = pytest.mark.release

MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL]
IMAGE = floats(1, 224, 224, 3)
FIRST_STATE = {"w": weight(32, 16)}
# These install, build or measure, in the checkout.
IN_CHECKOUT = ("make", "scripts/", "build/", ".venv/", "export ", "pip ", "cmake ")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if not re.sub(r"^(\w+=\S+ )+", "", line).startswith(IN_CHECKOUT)]


def classify(image):
    features = tf.nn.relu(tf.nn.conv2d(image, weight(3, 3, 3, 8), 4, "SAME"), name="features")
    return tf.nn.softmax(tf.reduce_mean(features, [1, 2]), name="scores")


def spot_keywords(samples):
    return tf.nn.softmax(tf.reduce_sum(tf.abs(samples, name="Mfcc"), 1), name="labels_softmax")


def predict(x):
    return {"logits": x @ weight(x.shape[-1], 16)}


def train(state, tokens):
    loss, gradient = jax.value_and_grad(lambda w: ((tokens @ w) ** 2).mean())(state["w"])
    return {"loss": loss, "state": {"w": state["w"] - 0.1 * gradient}}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, module = tmp_path_factory.mktemp("manual"), tf.Module()
    image = tf.function(classify).get_concrete_function(tf.TensorSpec(IMAGE.shape))
    speech = tf.function(spot_keywords).get_concrete_function(tf.TensorSpec([1, 49, 10]))
    tf.saved_model.save(module, folder / "saved_model", image)
    shutil.copytree(folder / "saved_model", folder / "model")
    for name, function in ("frozen.pb", image), ("speech.pb", speech):
        (folder / name).write_bytes(function.graph.as_graph_def().SerializeToString())
    for name in "model.tflite", "float.tflite", "model.onnx":
        lathe("convert", folder / "frozen.pb", "--output", "scores", "-o", folder / name)
    lathe("convert", folder / "frozen.pb", "--input", "image", "-o", folder / "model.mlir")
    for name, function, arguments in [
        ("model.jax", lambda tokens: predict(tokens), [floats(4, 32)]),
        ("exported.jax", lambda batch: predict(batch), [floats(4, 32)]),
        ("step.jax", train, [FIRST_STATE, floats(4, 32)]),
        ("mlp.jax", lambda batch, up: batch @ up, [floats(4, 8), floats(8, 16)]),
    ]:
        (folder / name).write_bytes(jax.export.export(jax.jit(function))(*arguments).serialize())
    (folder / "samples").mkdir()
    (folder / "photos").mkdir()
    Image.radial_gradient("L").save(folder / "photos/1.jpg")
    np.savez(folder / "in.npz", image=IMAGE)
    for name in "samples.npz", "samples/first.npz":
        np.savez(folder / name, image=[IMAGE, -IMAGE])
    return folder


def name_of(page):
    return str(page.relative_to(ROOT)).removeprefix("docs/")


# test_guides.py follows the guides.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.parent.name != "guide" and commands(page) + blocks(page, "python")
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name_of)
def test_commands_and_snippets_run(tmp_path, monkeypatch, models, page):
    monkeypatch.chdir(shutil.copytree(models, tmp_path / "work"))
    (links := tmp_path / ".local/bin").mkdir(parents=True)
    environment = {"HOME": tmp_path, "PATH": f"{links}:{BINARY.parent}:{os.environ['PATH']}"}
    snippets = blocks(page, "python")
    # PyTorch has an environment of its own, and writes the model that the commands read.
    if snippets and snippets[0].startswith("import torch"):
        subprocess.run([TORCH_PYTHON, "-c", snippets.pop(0)], check=True)
    subprocess.run(["bash", "-ec", "\n".join(commands(page))], env=environment, check=True)
    names = {"jax": jax, "Path": Path, "predict": predict, "image": IMAGE, "tokens": floats(4, 32)}
    names |= {"first_state": FIRST_STATE, "batches": [floats(4, 32)]}
    for snippet in snippets:
        # One process has no other to connect to.
        exec(re.sub(r"^mesh\.connect.*", "", snippet, flags=re.MULTILINE), names)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_make_has_the_targets_that_are_named():
    text = "".join(page.read_text() for page in PAGES)
    named = re.findall(r"(?:^|`)make ([\w-]+)(?=`|$| +[#A-Z])", text, re.MULTILINE)
    assert "test" in named
    assert set(named) <= set(
        re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    )


def test_index_and_navigation_have_each_page():
    others = sorted({name_of(page) for page in MANUAL} - {"index.md"})
    linked = re.findall(r"\]\(([^)#]+)", (ROOT / "docs/index.md").read_text())
    assert sorted(set(linked)) == others
    assert sorted(re.findall(r"- (\S+\.md)", (ROOT / "mkdocs.yml").read_text())) == others


def test_readmes_ratios_are_the_benchmarks():
    ratios = r"[\d.]+×"
    quoted = set(re.findall(ratios, (ROOT / "README.md").read_text()))
    page = (ROOT / "docs/measurements/benchmarks.md").read_text()
    tables = re.findall(r"<!-- (?:conversion|latency) -->(.*?)<!-- end -->", page, re.DOTALL)
    assert quoted and quoted <= set(re.findall(ratios, "".join(tables)))


def test_table_of_targets_is_current():
    generator = runpy.run_path(str(ROOT / "scripts/target_table.py"))
    assert (ROOT / "docs/reference/targets.md").read_text() == generator["page"](BINARY), (
        "run: .venv/bin/python scripts/target_table.py > docs/reference/targets.md"
    )


def test_each_flag_is_on_the_page_of_the_command_line():
    flags = re.findall(r"^ +(?:-\w, *)?(--[\w-]+)", lathe("convert", "--help"), re.MULTILINE)
    assert {"--input", "--quantize"} <= set(flags)
    assert set(flags) <= set(
        re.findall(r"--[\w-]+", (ROOT / "docs/reference/command-line.md").read_text())
    )
