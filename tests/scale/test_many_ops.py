"""Long, wide and deeply nested programs. bench/speed measures how their time grows."""

import functools
import subprocess

import numpy as np
import pytest
from harness import litert
from harness.command import BINARY, lathe, peak_bytes_to_convert
from harness.programs import Program
from speed import graphs

pytestmark = pytest.mark.release

OPS = 6_000
#: Recursion over a program of that many ops would overflow this.
STACK_BYTES = 128 << 10


@functools.cache
def program(shape):
    return graphs.SHAPES[shape](OPS)


def convert_on_small_stack(source, output):
    command = ["prlimit", f"--stack={STACK_BYTES}", BINARY, "convert", source, "-o", output]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return output


def assert_converts(source, shape):
    run = litert.interpreter(convert_on_small_stack(source, source.with_name("out.tflite")), False)
    runner = run.get_signature_runner()
    [got] = runner(**dict.fromkeys(runner.get_input_details(), graphs.INPUT)).values()
    np.testing.assert_array_equal(got, program(shape).result)


@pytest.mark.parametrize("shape", graphs.SHAPES)
@pytest.mark.parametrize("source", graphs.SOURCES)
def test_no_reader_recurses_over_the_program(tmp_path, source, shape):
    assert_converts(graphs.SOURCES[source](program(shape), tmp_path), shape)


@pytest.mark.parametrize("shape", ["chain", "fan-out"])
@pytest.mark.parametrize("suffix", graphs.WRITTEN.values())
def test_no_writer_recurses_over_the_program(tmp_path, suffix, shape):
    source = graphs.stablehlo_text(program(shape), tmp_path)
    assert_converts(convert_on_small_stack(source, tmp_path / f"written{suffix}"), shape)


def test_calls_in_bytecode_nest_to_any_depth(tmp_path):
    source, encoded = (
        graphs.stablehlo_text(program("nested calls"), tmp_path),
        tmp_path / "a.mlirbc",
    )
    lathe("opt", source, f"--hlo-encode=path={encoded}", "-o", tmp_path / "same.mlir")
    assert_converts(encoded, "nested calls")


def test_a_long_slice_of_a_long_chain_takes_little_memory(tmp_path):
    chain = Program()
    x = chain.input(np.linspace(0, 1, 8000, dtype="float32"))
    for _ in range(3000):
        x = chain.unary("sin", x)
    chain.output(chain.op("slice", x, [7], [4000], strides=[1]))
    assert peak_bytes_to_convert(chain.save(tmp_path), tmp_path / "out.tflite") < 80 << 20
