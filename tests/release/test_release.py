"""What `make release` has put in dist/, outside the checkout and on glibc 2.28. A processor other
than this machine's is emulated."""

import os
import platform
import re
import subprocess
import sys
import zipfile

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness import jax_models, litert, onnx_models
from harness.command import ROOT, TORCH_PYTHON
from harness.compare import assert_close
from harness.values import floats

CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
PYTHONS = {"x86_64": ["3.11", "3.14"], "aarch64": ["3.13"]}
WAYS = [(chip, way) for chip, versions in PYTHONS.items() for way in ["program", *versions]]
X, FILTER = floats(1, 12, 12, 8), floats(3, 3, 8, 16) / 8


def wheel_for(processor):
    return max(ROOT.glob(f"dist/*-abi3-manylinux_2_28_{processor}.whl"), key=os.path.getmtime)


@pytest.fixture(scope="module", params=WAYS, ids="-".join)
def command(request, tmp_path_factory):
    """The words that start the program, or the package in a new Python of some version."""
    processor, version = request.param
    emulator = [] if processor == platform.machine() else [f"/usr/bin/qemu-{processor}-static"]
    if version == "program":
        return [*emulator, ROOT / f"dist/lathe-linux-{processor}"]
    home = tmp_path_factory.mktemp("python") / "env"
    create = ["micromamba", "create", "-q", "-y", "-p", home, "-c", "conda-forge", "--no-pyc"]
    create += ["--platform", CONDA_PLATFORMS[processor], f"python={version}", "libstdcxx"]
    subprocess.run(create, check=True, env={**os.environ, "CONDA_OVERRIDE_GLIBC": "2.28"})
    install = [sys.executable, "-m", "pip", "install", "-q", "--only-binary", ":all:"]
    install += ["--platform", f"manylinux_2_28_{processor}", "--python-version", version]
    packages = home / f"lib/python{version}/site-packages"
    subprocess.run([*install, "--no-compile", "-t", packages, wheel_for(processor)], check=True)
    glibc = ROOT / f"build/release/{processor}/glibc/lib64"
    loader = [glibc / LOADERS[processor], "--library-path", f"{glibc}:{home / 'lib'}"]
    python = [*emulator, *loader, home / "bin/python"]
    asks = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert subprocess.check_output([*python, "-c", asks], text=True) == "glibc 2.28\n"
    return [*python, "-m", "tensorlathe"]


def run(command, folder, *words, status=0):
    done = subprocess.run([*command, *words], cwd=folder, env={}, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def network(x):
    return tf.nn.softmax(tf.reduce_mean(tf.nn.relu(tf.nn.conv2d(x, FILTER, 1, "SAME")), [1, 2]))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """For each format: the words that name a model, its inputs, and its framework's outputs."""
    folder = tmp_path_factory.mktemp("models")
    module = tf.Module()
    module.gain = tf.Variable(2.0)
    module.call = tf.function(lambda x: {"y": network(x * module.gain)})
    signature = module.call.get_concrete_function(tf.TensorSpec(X.shape))
    tf.saved_model.save(module, folder / "saved", signature)
    graph = tf.function(network).get_concrete_function(tf.TensorSpec(X.shape)).graph
    (folder / "m.pb").write_bytes(graph.as_graph_def().SerializeToString())
    lite = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved")).convert()
    (folder / "m.tflite").write_bytes(lite)
    jitted = jax_models.jit(lambda x: jax.nn.gelu(x @ FILTER[0, 0]).sum(1))
    onnx = onnx_models.build(lambda g, x: g.Tanh(g.MatMul(x, FILTER[0, 0])), X)
    onnx_file, onnx_inputs = onnx_models.save(onnx, folder), onnx_models.named([X])
    subprocess.run([TORCH_PYTHON, ROOT / "tests/pytorch/export.py", folder, "cells"], check=True)
    given, wanted = (dict(np.load(folder / f"cells/0.{side}.npz")) for side in ("in", "out"))
    return {
        "saved_model": ([folder / "saved"], {"x": X}, module.call(X)),
        "graph": ([folder / "m.pb", "--output", "Identity"], {"x": X}, {"Identity": network(X)}),
        "tflite": ([folder / "m.tflite"], {"x": X}, module.call(X)),
        "jax": ([jax_models.save(jitted, [X], folder)], jax_models.name_inputs([X]), jitted(X)),
        "onnx": ([onnx_file], onnx_inputs, onnx_models.expected(onnx_file, onnx_inputs)),
        "pt2": ([folder / "cells/default.pt2"], given, wanted),
    }


@pytest.mark.parametrize("kind", ["saved_model", "graph", "tflite", "jax", "onnx", "pt2"])
def test_converts_a_model_of_each_format(command, models, tmp_path, kind):
    words, inputs, wanted = models[kind]
    run(command, tmp_path, "convert", *words, "-o", "out.tflite", "--verify")
    outputs = litert.load(tmp_path / "out.tflite")(inputs)
    for name, want in wanted.items():
        assert_close(outputs[name], np.asarray(want))


@pytest.mark.parametrize("output", ["m.param", "m.onnx", "m.mlir"])
def test_writes_each_other_target(command, models, tmp_path, output):
    words, _, _ = models["saved_model"]
    assert "matches y" in run(command, tmp_path, "convert", *words, "-o", output, "--verify")


def test_runs(command, models, tmp_path):
    words, inputs, wanted = models["saved_model"]
    np.savez(tmp_path / "in.npz", **inputs)
    run(command, tmp_path, "run", *words, "--inputs", "in.npz", "-o", "out.npz")
    assert_close(np.load(tmp_path / "out.npz")["y"], np.asarray(wanted["y"]))


def test_quantizes(command, models, tmp_path):
    words, inputs, wanted = models["saved_model"]
    np.savez(tmp_path / "samples.npz", x=floats(16, *X.shape))
    flags = "--quantize", "int8", "--calibration", "samples.npz"
    run(command, tmp_path, "convert", *words, "-o", "m.tflite", *flags)
    got = litert.load(tmp_path / "m.tflite")(inputs)["y"]
    assert np.linalg.norm(got - wanted["y"]) < 0.05 * np.linalg.norm(wanted["y"])


def test_refuses_with_a_message(command, tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"\x08\xff")
    message = run(command, tmp_path, "convert", "m.onnx", "-o", "m.tflite", status=1)
    assert message.startswith("error: ") and "m.onnx" in message


@pytest.mark.parametrize("processor", PYTHONS)
def test_wheel_is_small_and_holds_nothing_under_the_lgpl(tmp_path, processor):
    assert wheel_for(processor).stat().st_size < 15e6
    zipfile.ZipFile(wheel_for(processor)).extractall(tmp_path)
    [module] = tmp_path.rglob("*.so*")
    listing = subprocess.check_output(["readelf", "-dW", "--dyn-syms", module], text=True)
    needed = set(re.findall(r"NEEDED.*\[(\w+)", listing))
    assert needed <= {"libc", "libm", "libdl", "libpthread", "libgcc_s", "ld"}
    # A symbol without a version was not found in glibc 2.28.
    assert not re.findall(r"GLOBAL +DEFAULT +UND (?!_?Py)(\w+)$", listing, re.M)
    notices = {path.stem for path in tmp_path.glob("tensorlathe/notices/*")}
    assert {"llvm-22-dev", "libprotobuf-dev", "libarchive-dev", "libpng-dev"} <= notices
    assert not list(ROOT.glob(f"build/release/{processor}/root/usr/**/*nettle*"))
