"""tensorlathe.mesh, in one process and in two."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from typing import NamedTuple

import jax
import numpy as np
import pytest
from harness import jax_models, targets
from harness.command import BINARY, ROOT, lathe
from harness.compare import assert_outputs
from tensorlathe import mesh

RNG = np.random.default_rng(0)
X, UP, DOWN = (RNG.normal(size=s).astype("float32") for s in [(7, 24), (24, 51), (51, 24)])
INPUTS = jax_models.name_inputs([X])
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "python"), "XLA_FLAGS": ""}

WORKER = """
import os, signal, sys
import jax, numpy as np
from jax.experimental import multihost_utils
from tensorlathe import mesh

coordinator, index, victim = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
jax.config.update("jax_num_cpu_devices", 2)
mesh.connect(coordinator, 2, index, timeout=10)
model = mesh.load("converted.mlir", "report.json")
inputs = dict(np.load("inputs.npz"))
np.savez(f"outputs{index}.npz", held=model.weight_bytes, **model(inputs))
multihost_utils.sync_global_devices("saved")
if index == victim:
    os.kill(os.getpid(), signal.SIGKILL)
model(inputs)
"""


@jax_models.jit
def network(x):
    hidden = jax.nn.relu(x @ UP)
    return hidden, hidden @ DOWN, hidden.sum()


def partition(folder, target="stablehlo", hidden="x,y"):
    """The program and its report, with sizes that the mesh does not divide."""
    model = jax_models.save(network, [X], folder)
    flags = ["--mesh", "x=2,y=2", "--shard", f"y0={hidden}", "--weights", folder / "weights"]
    np.savez(folder / "inputs.npz", **INPUTS)
    return targets.convert(model, target, folder, *flags)[0], folder / "report.json"


@pytest.mark.parametrize("target", ["stablehlo", "vhlo", "hlo"])
def test_each_encoding_gives_the_whole_result(tmp_path, target):
    assert_outputs(mesh.load(*partition(tmp_path, target))(INPUTS), network(X))


def test_blocks_are_numbered_in_the_order_of_the_layout(tmp_path):
    assert_outputs(mesh.load(*partition(tmp_path, hidden="_,y+x"))(INPUTS), network(X))


def test_state_stays_on_the_devices_between_calls(tmp_path):
    model = jax_models.save(jax_models.jit(lambda x, s: (x * s, x + s)), [X, X], tmp_path)
    flags = ["--mesh", "x=4", "--shard", "xs[0]=x,_", "--state", "xs[1]=y1"]
    lathe("convert", model, *flags, "-o", tmp_path / "m.mlir", "--report", tmp_path / "m.json")
    run = mesh.load(tmp_path / "m.mlir", tmp_path / "m.json")
    for calls in range(3):
        assert_outputs(run(INPUTS), {"y0": X * X * np.float32(calls)})


def test_wrong_inputs_are_named(tmp_path):
    run = mesh.load(*partition(tmp_path))
    with pytest.raises(ValueError, match=r"\['xs\[0\]'\] are missing, and \['x'\] are unknown"):
        run({"x": X})
    with pytest.raises(ValueError, match=r"must be float32\[7, 24\], not float32\[6, 24\]"):
        run({"xs[0]": X[1:]})


def test_weights_that_are_cut_short_or_of_another_layout_are_refused(tmp_path):
    weights = tmp_path / "weights/weights.safetensors"
    partition(tmp_path, hidden="_,x+y")
    other = weights.read_bytes()
    files = partition(tmp_path)
    for content in (b"", weights.read_bytes()[:-1], other):
        weights.write_bytes(content)
        with pytest.raises(ValueError, match="damaged or belongs to another program"):
            mesh.load(*files)


def test_too_few_devices_are_refused(tmp_path):
    model = jax_models.save(network, [X], tmp_path)
    file, _ = targets.convert(model, "stablehlo", tmp_path, "--mesh", "x=16")
    with pytest.raises(ValueError, match="the mesh has 16 devices, but JAX has 8"):
        mesh.load(file, tmp_path / "report.json")


def run_two_processes(folder, victim=-1):
    """Their exit statuses."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = [sys.executable, "-c", WORKER, f"127.0.0.1:{free.getsockname()[1]}"]
    with contextlib.ExitStack() as cleanup:
        workers = []
        for index in "01":
            workers.append(
                subprocess.Popen([*command, index, str(victim)], cwd=folder, env=ENVIRONMENT)
            )
            cleanup.callback(workers[-1].kill)
        return [worker.wait(timeout=120) for worker in workers]


def test_two_processes_give_the_result_of_one_device(tmp_path):
    _, report = partition(tmp_path, hidden="_,x+y")
    assert run_two_processes(tmp_path) == [0, 0]
    assert len(json.loads(report.read_text())["weights"]) == 2
    for index in range(2):
        outputs = dict(np.load(tmp_path / f"outputs{index}.npz"))
        # Of each matrix, two blocks of 13 by 24 floats.
        assert outputs.pop("held") == 2 * 2 * 13 * 24 * 4
        assert_outputs(outputs, network(X))


@pytest.mark.parametrize("victim", [0, 1])
def test_a_process_ends_with_an_error_when_the_other_dies(tmp_path, victim):
    partition(tmp_path)
    statuses = run_two_processes(tmp_path, victim)
    assert statuses[victim] == -signal.SIGKILL
    assert statuses[1 - victim] not in (0, -signal.SIGKILL)
    assert (tmp_path / f"outputs{1 - victim}.npz").exists()


def test_example_gives_each_process_about_half_of_the_weights(tmp_path):
    example = [sys.executable, ROOT / "examples/gpt2_two_processes.py", tmp_path]
    printed = subprocess.check_output(
        [*example, "--size", "tiny", "--lathe", BINARY], env=ENVIRONMENT, text=True, timeout=300
    )
    whole, *held = map(float, re.findall(r"(?:model has|holds) ([\d.]+) MB", printed))
    assert len(held) == 2
    assert all(0.45 < part / whole < 0.6 for part in held)


def counting_step(state, batch):
    total = state["sums"][0] + batch["x"]
    return {"seen": {"mean": total.mean()}, "state": {"sums": [total], "calls": state["calls"] + 1}}


def test_state_is_a_tree_that_moves_between_meshes(tmp_path):
    start, batch = {"sums": [X], "calls": np.int32(5)}, {"batch": {"x": X}}
    model = tmp_path / "step.jax"
    model.write_bytes(jax.export.export(jax.jit(counting_step))(start, {"x": X}).serialize())

    def load(grid, layout, state):
        flags = ["--mesh", grid, "--shard", f"batch*={layout}", "--state", "state=state"]
        lathe("convert", model, *flags, "-o", tmp_path / "m.mlir", "--report", tmp_path / "m.json")
        return mesh.load(tmp_path / "m.mlir", tmp_path / "m.json", state)

    run = load("x=4", "x,_", {"state": start})
    np.testing.assert_allclose(run(batch)["seen"]["mean"], 2 * X.mean(), rtol=1e-5)
    for _ in range(2):
        run.save(tmp_path / "saved")
    assert len(list((tmp_path / "saved").iterdir())) == 2
    run = load("x=2,y=3", "y,x", tmp_path / "saved")
    run(batch)
    np.testing.assert_equal(run.state, {"state": {"sums": [X + X + X], "calls": 7}})
    saved = mesh.read_state(tmp_path / "saved")
    np.testing.assert_equal(saved, {"state": {"sums": [X + X], "calls": 6}})

    np.savez(tmp_path / "first.npz", **{"state['sums'][0]": -X, "state['calls']": np.int32(0)})
    run.restore(tmp_path / "first.npz")
    assert run(batch)["seen"]["mean"] == 0
    with pytest.raises(ValueError, match=r"calls.*are missing"):
        run.restore({"state": {"sums": [X]}})


class Counts(NamedTuple):
    small: object
    odd: object


def test_state_of_any_names_and_types_comes_back_and_damage_is_named(tmp_path):
    start = Counts(jax.numpy.bfloat16(X), {"it's": X, "a\\b\n": X + 1})
    step = jax.jit(lambda state: {"state": jax.tree.map(lambda x: x + 1, state)})
    (tmp_path / "m.mlirbc").write_bytes(jax.export.export(step)(start).mlir_module_serialized)
    flags = "--mesh", "x=2", "--state", "state=state", "--report", tmp_path / "m.json"
    lathe("convert", tmp_path / "m.mlirbc", *flags, "-o", tmp_path / "m.mlir")
    run = mesh.load(tmp_path / "m.mlir", tmp_path / "m.json")
    run.restore({"state": start})
    run.restore(run.state)
    run.save(saved := tmp_path / "saved")
    np.testing.assert_equal(mesh.read_state(saved), {"state": start._asdict()})

    (blocks,) = saved.glob("*.safetensors")
    blocks.write_bytes(blocks.read_bytes()[:-4] + bytes(4))
    with pytest.raises(ValueError, match="safetensors is damaged"):
        run.restore(saved)
    (saved / "state.json").write_text("")
    with pytest.raises(ValueError, match=r"state\.json is damaged"):
        run.restore(saved)


def test_example_trains_over_two_processes_with_the_loss_of_one(tmp_path):
    example = [sys.executable, ROOT / "examples/train_two_processes.py", tmp_path]
    printed = subprocess.check_output(
        [*example, "--lathe", BINARY], env=ENVIRONMENT, text=True, timeout=300
    )
    runs = re.findall(r"(two|four): the loss goes from ([\d.]+) to ([\d.]+)", printed)
    assert [name for name, _, _ in runs] == ["two", "two", "four"]
    assert float(runs[-1][2]) < float(runs[0][1]) / 2
