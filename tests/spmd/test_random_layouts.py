"""Random graphs with random layouts and uneven sizes give the whole program's results."""

import numpy as np
import pytest
from harness import targets
from harness.compare import assert_outputs
from harness.random_graphs import SEEDS, random_graph
from harness.tf_models import expected, save_graph, trace
from tensorlathe import mesh


def random_layout(rng, rank):
    axes = [[] for _ in range(rank)]
    for name in rng.permutation(["x", "y"]):
        if rank and rng.integers(5):
            axes[rng.integers(rank)].append(name)
    return ",".join("+".join(names) or "_" for names in axes)


@pytest.mark.parametrize("seed", SEEDS)
def test_partitioned_graph_matches_tensorflow(tmp_path, seed):
    rng = np.random.default_rng(seed)
    function, x = random_graph(seed, max_rank=5)
    model, flags = save_graph(trace(function, {"a": x}), tmp_path)
    want = expected(function, {"a": x})
    flags += ["--mesh", ["x=2,y=2", "x=2,y=3", "x=3,y=2"][seed % 3]]
    for name, value in {"a": x, **want}.items():
        flags += ["--shard", f"{name}={random_layout(rng, value.ndim)}"]

    assert_outputs(targets.load(model, "run", tmp_path, *flags)({"a": x}), want, label="simulated")
    searched = targets.load(model, "run", tmp_path, *flags, "--shard", "auto")
    assert_outputs(searched({"a": x}), want, label="searched")
    file, _ = targets.convert(model, "stablehlo", tmp_path, *flags)
    assert_outputs(mesh.load(file, tmp_path / "report.json")({"a": x}), want, label="XLA")
