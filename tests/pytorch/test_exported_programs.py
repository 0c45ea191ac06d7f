"""Programs of torch.export against PyTorch, which runs in an environment of its own."""

import json
import os
import re
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from harness import suite, targets
from harness.command import ROOT, TORCH_PYTHON, lathe, refused

HERE = Path(__file__).parent
SOURCE = (HERE / "cases.py").read_text()
CASES = [
    *re.findall(r"^@case.*\ndef (\w+)", SOURCE, re.M),
    *re.findall(r"^(\w+) = case\(", SOURCE, re.M),
]
TARGETS = ["run", "tflite", "onnx"]

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root = tmp_path_factory.mktemp("exported")
    subprocess.run([TORCH_PYTHON, HERE / "export.py", root, *CASES], check=True)

    def folder_of(name):
        error = root / name / "error.txt"
        assert not error.exists(), error.read_text()
        return root / name

    return folder_of


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("refused")])
def test_matches_pytorch(exported, tmp_path, name):
    folder = exported(name)
    calls = [
        (dict(np.load(file)), dict(np.load(str(file).replace(".in.", ".out."))))
        for file in sorted(folder.glob("*.in.npz"))
    ]
    options = {"has_state": True} if name == "state" else {}
    for form in "default", *[file.stem for file in folder.glob("decomposed.pt2")]:
        (tmp_path / form).mkdir()
        suite.check(folder / f"{form}.pt2", [], calls, tmp_path / form, on=TARGETS, **options)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("refused_training", ["dropout", "batch_norm", "call eval()"]),
        ("refused_changed_input", ["changes its input 'x_0'"]),
        ("refused_hidden_view", ["write to a clone"]),
        ("refused_overlap", ["elements overlap"]),
        ("refused_ops", ["linalg_matrix_exp", "only A X = B"]),
    ],
)
def test_refusals(exported, tmp_path, name, words):
    message = refused("convert", exported(name) / "default.pt2", "-o", tmp_path / "m.tflite")
    assert [word for word in words if word not in message] == []


def test_cuts_at_an_inner_tensor(exported, tmp_path):
    folder = exported("nested_results")
    inputs = dict(np.load(folder / "0.in.npz"))
    got = targets.load(folder / "default.pt2", "run", tmp_path, "--output", "mul")(inputs)
    np.testing.assert_array_equal(got["mul"], inputs["x_0"] * 2)


def test_inspect_has_the_calls_that_were_exported(exported):
    file = exported("writes_through_views") / "default.pt2"
    with zipfile.ZipFile(file) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("models/model.json"))
        calls = re.findall(r'"target": "torch\.ops\.(?:aten\.)?(.*?)"', archive.read(name).decode())
    (signature,) = json.loads(lathe("inspect", file, "--json"))["signatures"]
    assert calls and signature["file_ops"] == Counter(calls)


def test_a_mesh_gives_the_same_values(exported, tmp_path):
    folder = exported("transformer")
    flags = "--mesh", "x=3", "--shard", "x_0=x,_,_"
    got = targets.load(folder / "default.pt2", "run", tmp_path, *flags)
    wanted = np.load(folder / "0.out.npz")["y0"]
    np.testing.assert_allclose(got(dict(np.load(folder / "0.in.npz")))["y0"], wanted, atol=1e-5)


def test_the_python_package_takes_modules(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run([TORCH_PYTHON, HERE / "package.py", tmp_path], check=True, env=environment)


def pickled(text):
    config = json.loads(text)
    for payload in config["config"].values():
        payload["use_pickle"] = True
    return json.dumps(config)


@pytest.mark.parametrize(
    ("ending", "change", "words"),
    [
        ("weights_config.json", pickled, "nothing is unpickled"),
        ("weight_0", lambda data: data[:-1], "too few bytes"),
        ("models/model.json", lambda data: data[:-9], "damaged"),
        ("models/model.json", lambda data: data.replace(b'"major": 8', b'"major": 9'), "version 9"),
    ],
)
def test_damage_is_named(exported, tmp_path, ending, change, words):
    file = tmp_path / "model.pt2"
    with (
        zipfile.ZipFile(exported("convolutions") / "default.pt2") as whole,
        zipfile.ZipFile(file, "w") as out,
    ):
        for name in whole.namelist():
            data = whole.read(name)
            out.writestr(name, change(data) if name.endswith(ending) else data)
    assert words in refused("convert", file, "-o", tmp_path / "m.tflite")
