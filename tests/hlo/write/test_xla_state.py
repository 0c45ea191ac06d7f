"""Variables as inputs and outputs, over several calls, against TensorFlow."""

import json

import numpy as np
import tensorflow as tf
from harness import targets, tf_models
from harness.values import floats


def check(folder, function, samples, on=("stablehlo",)):
    """Returns the report. `function` is run on each sample in turn, from its first state."""
    options = {"also": samples[1:], "on": on, "tolerance": 1e-5, "has_state": True}
    tf_models.check(folder, function, *samples[0], **options)
    return json.loads((folder / "report.json").read_text())


def test_state_follows_the_ordinary_ports_and_starts_as_saved(tmp_path):
    total, fixed = tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])

    def accumulate(x):
        before = total.read_value()
        return before, total.assign_add(x * fixed)

    samples = [[floats(2, seed=seed)] for seed in range(3)]
    report = check(tmp_path, accumulate, samples, on=("stablehlo", "vhlo", "hlo"))
    assert [port["name"] for port in report["inputs"] + report["outputs"]] == ["a", "y0", "y1"]
    (state,) = report["state"]
    assert (state["dtype"], state["shape"]) == ("float32", [2])
    assert np.load(tmp_path / "converted.state.npz")[state["name"]].tolist() == [1, 2]


def test_assignments_in_one_branch_inside_a_loop(tmp_path):
    evens, scale = tf.Variable(0), tf.Variable(1.0)

    def count(limit):
        def step(i, total):
            seen = tf.cond(i % 2 == 0, lambda: evens.assign_add(1) + 0, lambda: evens + 100)
            return i + 1, total + scale * tf.cast(seen, tf.float32)

        total = tf.while_loop(lambda i, _: i < limit, step, (0, 0.0), parallel_iterations=1)[1]
        return total, evens.read_value(), scale.assign(scale * 2)

    check(tmp_path, count, [[np.int32(limit)] for limit in (3, 0, 6)])


def test_an_assignment_in_a_loop_condition_happens_once_more_than_the_body(tmp_path):
    text = """
    lathe.variable @tests : tensor<i32> = dense<0> : tensor<i32>
    func.func @serving_default(%limit: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
      %zero = lathe.constant dense<0> : tensor<i32>
      %one = lathe.constant dense<1> : tensor<i32>
      %steps = lathe.while(%zero) : (tensor<i32>) -> tensor<i32> {
      ^bb0(%i: tensor<i32>):
        %old = lathe.read @tests : tensor<i32>
        %new = lathe.binary "add" %old, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
        lathe.assign @tests = %new : tensor<i32>
        %go = lathe.binary "less" %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
        lathe.yield %go : tensor<i1>
      } do {
      ^bb0(%i: tensor<i32>):
        %next = lathe.binary "add" %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
        lathe.yield %next : tensor<i32>
      }
      %tests = lathe.read @tests : tensor<i32>
      return %steps, %tests : tensor<i32>, tensor<i32>
    }"""
    (tmp_path / "model.mlir").write_text(text)
    run = targets.load(tmp_path / "model.mlir", "stablehlo", tmp_path)
    results = [[*run({"arg0": np.int32(limit)}).values()] for limit in (4, 0, 9)]
    assert results == [[4, 5], [0, 6], [9, 16]]
