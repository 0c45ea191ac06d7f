"""Weights stream from the source to the TFLite file, and are never whole in memory."""

import os
import subprocess

import jax
import numpy as np
import pytest
import tensorflow as tf
from harness import lite_files, litert
from harness.command import BINARY, lathe, peak_bytes_to_convert, refused
from tensorflow.compiler.tf2xla.python import xla

pytestmark = pytest.mark.release

RANDOM = np.random.default_rng(0)


def run(file, x):
    runner = litert.interpreter(file, xnnpack=False).get_signature_runner()
    [result] = runner(**dict.fromkeys(runner.get_input_details(), x)).values()
    return result


def save(folder, call, x, variables=()):
    root = tf.Module()
    root.held = list(variables)
    serve = tf.function(call, [tf.TensorSpec(x.shape, x.dtype, "x")], autograph=False)
    tf.saved_model.save(root, str(folder / "saved"), serve)
    return folder / "saved"


def save_sum_of_products(folder, x, matrices):
    variables = [tf.Variable(matrix) for matrix in matrices]

    def call(x):
        return sum(tf.abs((x + shift) @ w) for shift, w in enumerate(variables))

    return save(folder, call, x, variables), call(x).numpy()


def test_constants_lie_after_a_flatbuffer_that_cannot_reach_them(tmp_path):
    """The source is a sparse file, whose table is zero but for its last row."""
    rows, width = 2_100_000, 256
    model = lite_files.one_op("GATHER", [[0.0]], np.int32([0, 0]))
    model.main.root.tensors[0].shape = [rows, width]
    model.root.buffers[1] = buffer = lite_files.table("Buffer", offset=4096, size=rows * width * 4)
    source, output = tmp_path / "source.tflite", tmp_path / "out.tflite"
    last = np.arange(width, dtype=np.float32)
    with source.open("wb") as file:
        file.write(model.pack())
        file.seek(buffer.offset + buffer.size - last.nbytes)
        file.write(last.tobytes())

    try:
        assert peak_bytes_to_convert(source, output) < 300 << 20
        assert output.stat().st_size > 1 << 31
        np.testing.assert_array_equal(run(output, np.int32([rows - 1, 5])), [last, 0 * last])
    finally:
        source.unlink()
        output.unlink(missing_ok=True)


@pytest.mark.parametrize("kind", ["HLO proto", "XlaCallModule"])
def test_weights_inside_a_proto_are_not_copied(tmp_path, kind):
    tables = RANDOM.random((24, 4096, 256), np.float32)
    x = np.int32([0, 4095])
    model = jax.jit(lambda x: sum(jax.numpy.asarray(table)[x] for table in tables))
    source = tmp_path / "model.mlirbc"
    source.write_bytes(jax.export.export(model)(x).mlir_module_serialized)
    if kind == "HLO proto":
        lathe("convert", source, "-o", source := tmp_path / "model.hlo.pb")
    else:
        options = {"module": source.read_bytes(), "Tout": [tf.float32], "Sout": [(2, 256)]}
        source = save(tmp_path, lambda x: xla.call_module([x], version=5, **options), x)
    assert peak_bytes_to_convert(source, tmp_path / "out.tflite") < tables.nbytes * 0.75
    np.testing.assert_allclose(run(tmp_path / "out.tflite", x), tables[:, x].sum(0), rtol=1e-6)


def test_equal_weights_are_stored_once_and_the_same_on_any_number_of_cores(tmp_path):
    """The matrices are written in several parts. Two are equal, and a third only starts alike."""
    first = RANDOM.integers(-3, 4, (1024, 4500)).astype(np.float32)
    unlike = first.copy()
    unlike[-1, -1] += 1
    x = np.ones((1, 1024), np.float32)
    source, expected = save_sum_of_products(tmp_path, x, [first, unlike, first.copy(), unlike])
    files = tmp_path / "all.tflite", tmp_path / "one.tflite"
    lathe("convert", source, "-o", files[0])
    pinned = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    subprocess.run([*pinned, BINARY, "convert", source, "-o", files[1]], check=True)
    assert files[0].read_bytes() == files[1].read_bytes()
    assert files[0].stat().st_size < 2.1 * first.nbytes
    np.testing.assert_array_equal(run(files[0], x), expected)


def test_a_flipped_bit_anywhere_in_a_large_variable_fails_its_checksum(tmp_path):
    matrix = RANDOM.random((1027, 1025), np.float32)
    source, _ = save_sum_of_products(tmp_path, np.ones((1, 1027), np.float32), [matrix])
    lathe("inspect", source)
    [shard] = source.glob("variables/*.data-*")
    whole = shard.read_bytes()
    start = whole.index(matrix.tobytes()[:64])
    for place in [0, 9000, 17000, (2 << 20) - 1, 2 << 20, matrix.nbytes - 1]:
        damaged = bytearray(whole)
        damaged[start + place] ^= 1
        shard.write_bytes(damaged)
        assert "fails its checksum" in refused("convert", source, "-o", tmp_path / "out.tflite")


def test_a_write_that_fails_leaves_no_file(tmp_path):
    matrices = RANDOM.random((4, 512, 512), np.float32)
    source, _ = save_sum_of_products(tmp_path, np.ones((1, 512), np.float32), matrices)
    limited = ["prlimit", f"--fsize={matrices.nbytes // 2}", BINARY]
    command = [*limited, "convert", source, "-o", tmp_path / "out.tflite"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "File too large" in done.stderr
    assert list(tmp_path.iterdir()) == [source]


def test_calibration_holds_few_weights_at_a_time(tmp_path):
    variables = [
        tf.Variable(RANDOM.standard_normal((1024, 1024), "float32") / 32) for _ in range(48)
    ]

    def call(x):
        for w in variables:
            x = x + tf.tanh(x @ w) / 8
        return x

    x = RANDOM.standard_normal((8, 4, 1024), "float32")
    np.save(tmp_path / "samples.npy", x)
    source, file = save(tmp_path, call, x[0], variables), tmp_path / "m.tflite"
    flags = "--quantize", "int8", "--all-integer", "--calibration", tmp_path / "samples.npy"
    assert peak_bytes_to_convert(source, file, *flags) < 100 << 20
    want = call(x[0]).numpy()
    assert np.linalg.norm(run(file, x[0]) - want) < 0.15 * np.linalg.norm(want)
