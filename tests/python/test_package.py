"""tensorlathe.convert, run and inspect, on each kind of model."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
import tensorlathe
import tf_keras
from flax import linen, nnx
from harness import lathe_text, litert
from harness.command import ROOT, refused
from harness.compare import assert_close, assert_outputs
from harness.values import floats, weight

X, H = floats(2, 3), floats(2, 3, seed=1)


def converted(model, folder, **options):
    result = tensorlathe.convert(model, folder / "m.tflite", verify=True, **options)
    return litert.load(result.path, result.report)


def python(*words, **environment):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_compare_takes_objects_and_files_and_both_reports_are_written(tmp_path):
    file, reports = tmp_path / "m.tflite", [tmp_path / "r.html", tmp_path / "r.json"]
    tensorlathe.convert(jax.jit(jnp.sin), file, args=X, report=reports)
    assert [report.read_text()[0] for report in reports] == ["<", "{"]
    assert tensorlathe.compare(file, jax.jit(jnp.sin), args=X, seed=3).agrees
    found = tensorlathe.compare(jax.jit(jnp.tanh), file, X, max_error=0.01)
    error = np.linalg.norm(np.sin(X) - np.tanh(X)) / np.linalg.norm(np.tanh(X))
    assert not found.agrees and str(found).endswith("differ, with --max-error 0.01\n")
    assert found.report["outputs"][0]["error"] == pytest.approx(error, rel=1e-4)
    with pytest.raises(tensorlathe.Refusal, match="no input or output of A 'p'"):
        tensorlathe.compare(file, file, pairs={"p": "q"})


def two_towers(library):
    z, a = library.Input((3,), name="z"), library.Input((3,), name="a")
    hidden = library.layers.Dropout(0.5)(library.layers.Dense(3, "tanh")(z))
    return library.Model([z, a], library.layers.Subtract()([hidden, a]))


def test_path_converts_runs_and_is_described(tmp_path):
    model = lathe_text.save(tmp_path)
    want = {"y": np.exp(np.sin(X) - H), "gap": np.sin(X) - H}
    assert_outputs(converted(model, tmp_path)({"x": X, "h": H}), want)
    assert_outputs(tensorlathe.run(str(model), {"h": H, "x": X}), want)
    assert_outputs(tensorlathe.run(model, (X, H)), want)
    np.savez(tmp_path / "in.npz", x=X, h=H)
    assert_outputs(tensorlathe.run(model, tmp_path / "in.npz"), want)
    described = tensorlathe.inspect(model, shapes={"x": (5, None)})
    assert [port["shape"] for port in described["signatures"][0]["inputs"]] == [[5, 3], [None, 3]]
    fixed = tensorlathe.run(model, X, shapes={"h": H.shape}, constants={"h": H})
    assert_outputs(fixed, want)


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_keras_model_keeps_its_names_and_its_order(tmp_path, library):
    model = two_towers(library)
    want = {"output_0": np.asarray(model([X, H]))}
    assert_outputs(converted(model, tmp_path)({"z": X, "a": H}), want)
    assert_outputs(tensorlathe.run(model, (X, H)), want)
    assert_outputs(tensorlathe.run(model, {"a": H, "z": X}), want)


class Scaler(tf.Module):
    def __init__(self):
        self.scale = tf.Variable(weight(3, 4))

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def __call__(self, x):
        return {"y": x @ self.scale}


def test_tensorflow_modules_and_functions_convert(tmp_path):
    module = Scaler()
    tf.saved_model.save(module, tmp_path / "saved", module.__call__)
    loaded = tf.saved_model.load(tmp_path / "saved")
    for model in module, module.__call__, module.__call__.get_concrete_function(), loaded:
        assert_outputs(converted(model, tmp_path)({"x": X}), module(X))


def test_tensorflow_function_takes_nested_examples(tmp_path):
    function = tf.function(lambda pair, z: pair[0] - pair[1] * z)
    got = tensorlathe.run(function, ((X, H), np.float32(3)))
    assert_outputs(got, {"output_0": X - H * 3})
    with pytest.raises(tensorlathe.UsageError, match="args="):
        converted(function, tmp_path)


class Batch(NamedTuple):
    left: np.ndarray
    right: np.ndarray


def test_jax_function_takes_pytrees(tmp_path):
    def predict(batch, unused):
        return {"y": jnp.tanh(batch.left) - batch.right}

    args = Batch(X, H), {"k": X}
    run = converted(predict, tmp_path, args=args)
    assert_outputs(run({"batch.left": X, "batch.right": H, "unused['k']": X}), predict(*args))
    assert_outputs(tensorlathe.run(predict, args), predict(*args))


def test_flax_modules_and_exports_convert(tmp_path):
    layer = linen.Dense(4)
    bound = layer.bind(layer.init(jax.random.key(0), X))
    for model in bound, nnx.Linear(3, 4, rngs=nnx.Rngs(0)):
        assert_close(converted(model, tmp_path, args=X)({"inputs": X})["result0"], model(X))
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("b, 3"), "float32")
    exported = jax.export.export(jax.jit(lambda x: {"y": bound(x)}))(spec)
    assert_outputs(converted(exported, tmp_path)({"x": X}), {"y": bound(X)})


def test_jax_spec_may_have_none_for_a_size(tmp_path):
    spec = jax.ShapeDtypeStruct((None, 3), "float32")
    np.savez(tmp_path / "in.npz", x=X, h=H)
    options = {"args": (spec, spec), "verify_inputs": tmp_path / "in.npz"}
    run = converted(lambda x, h: {"y": x - h}, tmp_path, **options)
    assert_outputs(run({"x": X, "h": H}), {"y": X - H})


def test_export_may_take_the_callers_own_classes():
    exported = jax.export.export(jax.jit(lambda batch: {"y": batch.left - batch.right}))(
        Batch(X, H)
    )
    assert_outputs(tensorlathe.run(exported, (Batch(X, H),)), {"y": X - H})


def test_jax_function_takes_keys_and_numpys_own_integers():
    def draw(key, rows):
        return {"y": jax.random.uniform(key, (4,))[rows]}

    args = jax.random.key(3), np.array([2, 0])
    assert_outputs(tensorlathe.run(draw, args), draw(*args))


def test_functions_run_on_inputs_by_name():
    def gap(x, h):
        return {"y": x - h}

    specs = [tf.TensorSpec([None, 3], name=name) for name in ("Left", "right")]
    for model in gap, jax.jit(gap), tf.function(gap), tf.function(gap, [tf.TensorSpec([2, 3])] * 2):
        assert_outputs(tensorlathe.run(model, {"h": H, "x": X}), gap(X, H))
    got = tensorlathe.run(tf.function(gap, specs), {"right": H, "Left": X})
    assert_outputs(got, gap(X, H))


def test_wrong_names_are_not_taken_in_their_sorted_order():
    with pytest.raises(tensorlathe.Refusal, match="no array for the input 'a'"):
        tensorlathe.run(two_towers(keras), {"zz": X, "aa": H})


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_subclassed_keras_model_takes_what_it_was_called_with(tmp_path, library):
    class Doubler(library.Model):
        def call(self, x):
            return {"y": 2 * x}

    model = Doubler()
    with pytest.raises(tensorlathe.UsageError, match="call it once"):
        converted(model, tmp_path)
    model(X[:1])
    assert_outputs(converted(model, tmp_path)({"input_0": X}), {"y": 2 * X})
    assert_outputs(converted(model, tmp_path, args=X.astype(float))({"input_0": X}), {"y": 2 * X})


def test_calibration_takes_a_generator_of_any_form_of_inputs(tmp_path):
    model, files = two_towers(keras), []
    samples = [(floats(1, 3, seed=i), 4 * floats(1, 3, seed=50 + i)) for i in range(20)]
    np.savez(tmp_path / "s.npz", z=[z for z, _ in samples], a=[a for _, a in samples])
    by_name = ({"a": a, "z": tf.constant(z)} for z, a in samples)
    for calibration in tmp_path / "s.npz", iter(samples), by_name:
        tensorlathe.convert(model, tmp_path / "m.tflite", quantize="int8", calibration=calibration)
        files.append((tmp_path / "m.tflite").read_bytes())
    assert files[0] == files[1] == files[2]


def test_exception_in_the_samples_comes_through_and_nothing_is_written(tmp_path):
    def samples():
        yield X, H
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        converted(lathe_text.save(tmp_path), tmp_path, quantize="int8", calibration=samples())
    assert [path.name for path in tmp_path.iterdir()] == ["model.mlir"]


def test_errors_have_the_text_of_the_command(tmp_path):
    model, output = lathe_text.save(tmp_path), tmp_path / "m.tflite"
    with pytest.raises(tensorlathe.Refusal) as raised:
        tensorlathe.convert(model, output, outputs=["gpa"])
    assert f"error: {raised.value}\n" == refused("convert", model, "-o", output, "--output", "gpa")
    with pytest.raises(tensorlathe.UsageError, match="int7"):
        tensorlathe.convert(model, output, quantize="int7")
    with pytest.raises(tensorlathe.UsageError, match="quantise"):
        tensorlathe.convert(model, output, quantise="int8")
    with pytest.raises(tensorlathe.UsageError, match="True not in"):
        tensorlathe.convert(model, output, quantize=True)
    with pytest.raises(tensorlathe.UsageError, match="bind"):
        tensorlathe.convert(linen.Dense(1), output, args=X)
    with pytest.warns(UserWarning, match="args is unused"):
        tensorlathe.inspect(model, args=X)
    with pytest.raises(tensorlathe.UsageError, match="not a model"):
        tensorlathe.convert(3, output)


def test_threads_convert_at_once_and_leave_the_signals_to_python(tmp_path):
    def content(index):
        options = {"quantize": "int8", "calibration": [(X, H)], "passes": "cse", "verify": True}
        return tensorlathe.convert(model, tmp_path / f"{index}.tflite", **options).path.read_bytes()

    model, caught = lathe_text.save(tmp_path), []
    former = signal.signal(signal.SIGUSR1, lambda *_: caught.append(1))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(content, range(12)))) == 1
    signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, former)
    assert caught == [1]


def test_a_call_counts_references_only_under_the_gil(tmp_path):
    def progress(*_):
        pass

    def copy_meanwhile():
        while not done.is_set():
            references.copy()

    model, references, done = lathe_text.save(tmp_path), [progress] * 10_000, threading.Event()
    count = sys.getrefcount(progress)
    (thread := threading.Thread(target=copy_meanwhile)).start()
    try:
        for _ in range(50):
            tensorlathe.convert(model, tmp_path / "m.tflite", progress=progress)
    finally:
        done.set()
        thread.join()
    assert sys.getrefcount(progress) == count


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_an_endless_model(tmp_path):
    def endless(x):
        return jax.lax.while_loop(lambda y: y == y, jnp.sin, x)

    exported = jax.export.export(jax.jit(endless))(np.float32(1))
    (tmp_path / "m.jax").write_bytes(exported.serialize())
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        tensorlathe.run(tmp_path / "m.jax", np.float32(1))
    signal.signal(signal.SIGINT, former)


def test_no_framework_is_imported_for_a_path_and_all_load_afterwards(tmp_path):
    done = python(
        "-c",
        f"""
import sys, tensorlathe
tensorlathe.convert({str(lathe_text.save(tmp_path))!r}, {str(tmp_path / "m.tflite")!r})
assert not {{"tensorflow", "jax", "keras"}} & set(sys.modules)
import ai_edge_litert.interpreter, jax, tensorflow as tf
print(tensorlathe.run(tf.function(tf.abs), -2.0), tensorlathe.run(jax.numpy.abs, -3.0))
""",
    )
    assert done.returncode == 0, done.stderr
    assert "2." in done.stdout and "3." in done.stdout


def test_module_exports_only_its_entry_point():
    from tensorlathe import _native

    listing = subprocess.check_output(["nm", "-DC", "--defined-only", _native.__file__], text=True)
    assert listing.split()[2:] == ["PyInit__native"]


def test_command_answers_to_the_name_of_a_drop_in(tmp_path):
    (tmp_path / "mlir2ncnn").write_text("from tensorlathe.__main__ import main\nmain()")
    assert "ncnn.param" in python(tmp_path / "mlir2ncnn", "--help").stdout


def test_forked_child_does_not_wait_for_its_parents_threads(tmp_path):
    done = python(
        "-c",
        f"""
import multiprocessing, numpy, tensorlathe
x = numpy.ones((500_000, 3), "float32")
def total():
    return tensorlathe.run({str(lathe_text.save(tmp_path))!r}, (x, x))["y"].sum()
want = total()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(total).get(60) == want
""",
    )
    assert done.returncode == 0, done.stderr
