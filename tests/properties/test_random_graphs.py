import pytest
from harness import targets
from harness.command import lathe
from harness.compare import assert_outputs
from harness.random_graphs import SEEDS, random_graph
from harness.tf_models import check, expected, save_graph, trace


@pytest.mark.parametrize("seed", SEEDS)
def test_graph_matches_tensorflow_before_and_after_optimization(tmp_path, seed):
    function, x = random_graph(seed)
    model, flags = save_graph(trace(function, {"a": x}), tmp_path)
    want = expected(function, {"a": x})
    assert_outputs(targets.load(model, "run", tmp_path, *flags)({"a": x}), want, label="read")
    lathe("convert", model, *flags, "--to", "mlir", "-o", tmp_path / "optimized.mlir")
    optimized = targets.load(tmp_path / "optimized.mlir", "run", tmp_path)
    assert_outputs(optimized({"a": x}), want, label="optimized")


@pytest.mark.parametrize("seed", SEEDS)
def test_graph_matches_tensorflow_on_the_runtimes(tmp_path, seed):
    check(tmp_path, *random_graph(seed), on=["tflite"])


@pytest.mark.parametrize("seed", SEEDS)
def test_graph_with_unknown_sizes_matches_tensorflow(tmp_path, seed):
    function, x = random_graph(seed)
    shape = [None if axis % 2 == seed % 2 else size for axis, size in enumerate(x.shape)]
    check(tmp_path, function, x, on=["run", "tflite"], shapes={"a": shape})
