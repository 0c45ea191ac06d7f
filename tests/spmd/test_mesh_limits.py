"""Meshes and collectives that are too large or malformed."""

import numpy as np
import pytest
from harness import lathe_text
from harness.command import IS_SANITIZED, lathe, refused, within_bounds

VECTOR = "tensor<4xf32>"


def program(folder, body):
    head = f'func.func @main(%x: {VECTOR} {{lathe.name = "x"}}) -> {VECTOR}'
    return lathe_text.save(folder, f"{head} {{\n{body}\nreturn %y : {VECTOR}\n}}")


def collective(kind, attributes, mesh=2):
    group = f"mesh = array<i64: {mesh}>, axes = array<i64: 0>"
    return f"%y = lathe.{kind} %x {{{group}, {attributes}}} : ({VECTOR}) -> {VECTOR}"


SUM = "combiner = 0 : i32"
SOFTMAX = f"%y = lathe.softmax %x {{axis = 0}} : ({VECTOR}) -> {VECTOR}"


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        ("x=1024,y=1025", "more than 1048576 devices"),
        ("x=4,y=4611686018427387904", "more than 1048576 devices"),
        (",".join(f"x{i}=1" for i in range(33)), "more than 32 axes"),
    ],
)
def test_mesh_past_a_limit_is_refused(tmp_path, mesh, message):
    done = within_bounds("inspect", program(tmp_path, SOFTMAX), "--mesh", mesh)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (collective("all_reduce", SUM, mesh=2**40), "more than 1048576 devices"),
        (collective("all_reduce", "combiner = 4 : i32"), "sum, prod, max or min"),
        (collective("all_gather", "joined = -1"), "needs an axis of"),
        (collective("all_reduce", SUM), "partitioned already"),
    ],
)
def test_collective_in_a_file_is_checked(tmp_path, body, message):
    done = within_bounds("inspect", program(tmp_path, body), "--mesh", "x=2")
    assert done.returncode == 1
    assert message in done.stderr


def test_the_stored_program_of_one_device_keeps_its_collectives(tmp_path):
    model = program(tmp_path, collective("all_reduce", SUM))
    assert (
        within_bounds("convert", model, "--to", "stablehlo", "-o", tmp_path / "m.mlir").returncode
        == 0
    )
    assert "stablehlo.all_reduce" in (tmp_path / "m.mlir").read_text()


def simulation(folder, devices):
    np.savez(folder / "in.npz", x=np.zeros(4, "float32"))
    files = "--inputs", folder / "in.npz", "-o", folder / "out.npz"
    return "run", program(folder, SOFTMAX), "--mesh", f"x={devices}", "--shard", "x=x", *files


def test_simulation_has_a_limit(tmp_path):
    assert "at most 512 devices" in refused(*simulation(tmp_path, 513))


@pytest.mark.skipif(IS_SANITIZED, reason="needs a limit on memory")
def test_devices_do_not_wait_for_one_that_cannot_start(tmp_path):
    assert within_bounds(*simulation(tmp_path, 512), gibibytes=1).returncode == 1


@pytest.mark.parametrize(("flags", "is_raised"), [([], True), (["--no-optimize"], False)])
def test_optimizer_runs_before_partitioning_unless_turned_off(tmp_path, flags, is_raised):
    swish = f"""%s = lathe.unary "sigmoid" %x : ({VECTOR}) -> {VECTOR}
                %y = lathe.binary "mul" %x, %s : ({VECTOR}, {VECTOR}) -> {VECTOR}"""
    words = "--to", "mlir", "--mesh", "x=2", "--shard", "x=x", "--verify", *flags
    lathe("convert", program(tmp_path, swish), "-o", tmp_path / "m.mlir", *words)
    assert ("swish" in (tmp_path / "m.mlir").read_text()) == is_raised
