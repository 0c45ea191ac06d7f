"""Which collectives a program gets, checked against TensorFlow in the interpreter and on XLA."""

import json

import numpy as np
import pytest
import tensorflow as tf
from harness import targets
from harness.command import lathe, refused
from harness.compare import assert_outputs
from harness.tf_models import expected, name_inputs, save_graph, trace
from harness.values import floats, ints, weight
from tensorlathe import mesh


def save(folder, function, *arrays, mesh_text="x=4", shards=""):
    model, flags = save_graph(trace(function, name_inputs(arrays)), folder)
    words = [word for shard in shards.split() for word in ("--shard", shard)]
    return [model, *flags, "--mesh", mesh_text, *words]


def plan_of(*words):
    return json.loads(lathe("inspect", *words, "--json"))


def partition(folder, function, *arrays, **options):
    """The kinds of its collectives, once the results are found right."""
    model, *flags = save(folder, function, *arrays, **options)
    inputs = name_inputs(arrays)
    want = expected(function, inputs)
    assert_outputs(targets.load(model, "run", folder, *flags)(inputs), want, label="simulated")
    file, _ = targets.convert(model, "stablehlo", folder, *flags)
    assert_outputs(mesh.load(file, folder / "report.json")(inputs), want, label="XLA")
    return [entry["kind"] for entry in plan_of(model, *flags)["collectives"]]


def mlp(x, up, down):
    return tf.nn.gelu(x @ up) @ down


MLP = floats(6, 16), weight(16, 30), weight(30, 16)
IMAGE = floats(1, 19, 16, 3)


def loop(x, w):
    return tf.while_loop(lambda h: tf.reduce_sum(h * h) < 900, lambda h: [h + tf.abs(h @ w)], [x])


def spectrum(transform, a):
    z = transform(tf.complex(a[0], a[1]))
    return tf.math.real(z), tf.math.imag(z)


CASES = {
    "data_parallel_needs_none": (mlp, MLP, "a=x,_", []),
    "columns_then_rows_need_one_sum": (mlp, MLP, "b=_,x", ["all_reduce"]),
    "sum_is_scattered_to_its_user": (mlp, MLP, "b=_,x c=x,_ a=_,_ y0=_,x", ["reduce_scatter"]),
    "other_axis_by_all_to_all": (tf.negative, [floats(6, 10)], "a=x,_ y0=_,x", ["all_to_all"]),
    "whole_output_by_all_gather": (tf.negative, [floats(6, 10)], "a=x,_ y0=_,_", ["all_gather"]),
    "bias_counts_once": (lambda a: a @ weight(9, 40) + weight(40), [floats(64, 9)], "a=_,x", None),
    "softmax": (tf.nn.softmax, [floats(3, 301)], "a=_,x", ["all_reduce"] * 2),
    "argmax": (lambda a: tf.argmax(a, 1), [floats(3, 301)], "a=_,x", ["all_reduce"] * 2),
    "mean": (tf.reduce_mean, [floats(3, 301)], "a=_,x", ["all_reduce"]),
    "integer_mean": (tf.reduce_mean, [ints(3, 301, low=-20)], "a=_,x", None),
    "table_by_rows": (tf.gather, [floats(101, 4), ints(5, high=101)], "a=x,_", ["all_reduce"]),
    "ids_by_rows": (tf.gather, [floats(1, 4), ints(5, high=1)], "b=x", []),
    "gather_nd": (tf.gather_nd, [floats(9, 50, 2), ints(5, 2, high=9)], "a=_,x,_", ["all_reduce"]),
    "scatter_of_divided_updates": (
        tf.tensor_scatter_nd_add,
        [floats(7), ints(201, 1, high=7), floats(201)],
        "b=x,_ c=x",
        ["all_reduce"],
    ),
    "scatter_into_divided_table": (
        tf.tensor_scatter_nd_update,
        [floats(201), np.int32([[3], [120], [200]]), floats(3)],
        "a=x",
        [],
    ),
    "convolution_exchanges_halos": (
        lambda a: tf.nn.conv2d(a, weight(3, 3, 3, 8), 1, "SAME"),
        [IMAGE],
        "a=_,x,_,_",
        ["permute"] * 2,
    ),
    "strided_pooling": (lambda a: tf.nn.max_pool2d(a, 3, 2, "SAME"), [IMAGE], "a=_,x,_,_", None),
    "padded_mean": (lambda a: tf.nn.avg_pool2d(a, 3, 2, "SAME"), [IMAGE], "a=_,_,x,_", None),
    "loop": (loop, [floats(6, 8), weight(8, 8)], "a=x,_", ["all_reduce"]),
    "row_chosen_at_run_time": (lambda a, b: a[b], [floats(5, 9), np.int32(3)], "a=_,x", []),
    "scan_over_rows": (
        lambda a: tf.scan(lambda h, x: tf.tanh(h + x), a),
        [floats(300, 9)],
        "a=_,x",
        None,
    ),
    "half_mean_of_many": (tf.reduce_mean, [np.full(9000, 4, "float16")], "a=x", None),
    "bool_table": (lambda a, b: tf.gather(a > 0, b), [floats(5), ints(9, high=5)], "b=x", []),
    "max_keeps_nan": (
        lambda a: tf.reduce_max(a, 1),
        [np.float32([[0, np.nan] + [1] * 98, [2] * 100])],
        "a=_,x",
        ["all_reduce"],
    ),
    "log_softmax": (tf.nn.log_softmax, [floats(3, 301)], "a=_,x", ["all_reduce"] * 2),
    "argmin_of_ties": (lambda a: tf.argmin(a, 1), [ints(3, 301, high=3)], "a=_,x", None),
    "depthwise_by_channel": (
        lambda a: tf.nn.depthwise_conv2d(a, weight(3, 3, 8, 2), [1] * 4, "SAME") + weight(16),
        [floats(1, 5, 5, 8)],
        "a=_,_,_,x",
        [],
    ),
    "groups": (
        lambda a: tf.nn.conv2d(a, weight(3, 3, 3, 16), 1, "SAME"),
        [floats(1, 5, 5, 24)],
        "a=_,_,_,x",
        [],
    ),
    "depth_to_space": (lambda a: tf.nn.depth_to_space(a, 2), [floats(1, 8, 3, 8)], "a=_,x,_,_", []),
    "space_to_depth": (
        lambda a: tf.nn.space_to_depth(a, 2),
        [floats(1, 2, 16, 3)],
        "a=_,_,x,_",
        [],
    ),
    "running_sum": (tf.cumsum, [floats(301)], "a=x", ["all_gather"]),
    "running_product_from_the_end": (
        lambda a: tf.math.cumprod(1 + a / 9, exclusive=True, reverse=True),
        [floats(301)],
        "a=x",
        ["all_gather"],
    ),
    "top_k_of_ties": (
        lambda a: tuple(tf.math.top_k(a, 5)),
        [ints(1, 1001, high=300)],
        "a=_,x",
        ["all_gather"],
    ),
    "fourier": (
        lambda a: spectrum(tf.signal.fft, a),
        [floats(2, 4096)],
        "a=_,x",
        ["all_to_all"] * 3,
    ),
    "inverse_fourier": (lambda a: spectrum(tf.signal.ifft, a), [floats(2, 1600)], "a=_,x", None),
    "independent_sums_go_together": (
        lambda a, b: (tf.reduce_sum(a, 0), tf.reduce_sum(a * a, 0) * 2, tf.reduce_sum(b)),
        [floats(40, 3), floats(40)],
        "a=x,_ b=x",
        ["all_reduce"],
    ),
    "independent_exchanges_go_together": (
        lambda a, b: (-a, -b),
        [floats(8, 12), floats(3, 4, 8)],
        "a=x,_ b=_,_,x y0=_,x y1=_,x,_",
        ["all_to_all"],
    ),
    "independent_gathers_go_together": (
        lambda a, b: (-a, -b),
        [floats(7, 12), floats(3, 4, 8)],
        "a=x,_ b=_,_,x y0=_,_ y1=_,_,_",
        ["all_gather"],
    ),
    "shape_is_global": (lambda a: a * tf.shape(a)[0], [ints(6, 2)], "a=x,_", []),
}


@pytest.mark.parametrize("name", CASES)
def test_collectives(tmp_path, name):
    function, arrays, shards, wanted = CASES[name]
    kinds = partition(tmp_path, function, *arrays, shards=shards)
    assert wanted is None or kinds == wanted


def test_equal_blocks_on_other_axes_are_permuted(tmp_path):
    options = {"mesh_text": "x=2,y=2", "shards": "a=x,y y0=y,x"}
    assert partition(tmp_path, tf.negative, floats(5, 6), **options) == ["permute"]


def test_summary_names_an_op_that_gathers(tmp_path):
    words = save(tmp_path, lambda a: tf.reverse(a, [0], "back"), floats(10), shards="a=x")
    summary = lathe("convert", *words, "-o", tmp_path / "m.mlir", "--verify")
    assert "reverse 'back' gathers an operand" in summary
    assert "matches y0" in summary


def test_random_blocks_differ_and_replicas_agree(tmp_path):
    options = {"mesh_text": "x=2,y=2", "shards": "a=x,_"}
    words = save(tmp_path, lambda a: a + tf.random.uniform([2, 50]), floats(2, 50), **options)
    drawn = targets.load(words[0], "run", tmp_path, *words[1:])({"a": np.zeros((2, 50), "float32")})
    assert not np.any(drawn["y0"][0] == drawn["y0"][1])


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"), [(tf.random.uniform, 0.5, 12**-0.5), (tf.random.normal, 0, 1)]
)
def test_each_device_draws_its_own_block(tmp_path, draw, mean, deviation):
    zeros = np.zeros((4, 5000), "float32")
    model, *flags = save(tmp_path, lambda a: a + draw(a.shape), zeros, shards="a=x,_")
    assert [entry["bytes"] for entry in plan_of(model, *flags)["collectives"]] == [8]
    file, _ = targets.convert(model, "stablehlo", tmp_path, *flags)
    run = mesh.load(file, tmp_path / "report.json")
    rows = np.concatenate([run({"a": zeros})["y0"] for _ in range(2)])
    np.testing.assert_allclose(rows.mean(1), mean, atol=0.08 * deviation)
    np.testing.assert_allclose(rows.std(1), deviation, rtol=0.06)
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(8), atol=0.08)


def test_search_finds_data_parallelism_for_a_cnn(tmp_path):
    def cnn(a):
        return tf.nn.conv2d(
            tf.nn.conv2d(a, weight(3, 3, 4, 8), 1, "SAME"), weight(3, 3, 8, 8), 1, "SAME"
        )

    plan = plan_of(*save(tmp_path, cnn, floats(8, 16, 16, 4), shards="auto"))
    assert plan["inputs"][0]["sharding"] == [["x"], [], [], []]
    assert plan["collectives"] == []


def test_search_splits_columns_then_rows_where_weights_do_not_fit(tmp_path):
    def block(a):
        return a + mlp(a, weight(64, 256), weight(256, 64))

    words = [*save(tmp_path, block, floats(8, 64), shards="auto"), "--weights", tmp_path / "w"]
    plan = plan_of(*words, "--memory", 50_000)
    assert {tuple(w["local_shape"]) for w in plan["weights"]} == {(64, 64)}
    assert [entry["kind"] for entry in plan["collectives"]] == ["reduce_scatter"]
    assert "--memory allows 9000" in refused("inspect", *words, "--memory", 9000)


def test_large_mesh_is_described(tmp_path):
    options = {"mesh_text": "x=64,y=64", "shards": "a=x,y"}
    plan = plan_of(*save(tmp_path, tf.reduce_sum, floats(128, 64), **options))
    assert plan["inputs"][0]["local_shape"] == [2, 1]


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        ("a=z,_", "the layout of 'a' names the axis 'z'"),
        ("a=x,x", "the layout of 'a' uses the axis 'x' twice"),
        ("a=x", "is for rank 1, but 'a' has rank 2"),
        ("aa=x,_", "did you mean 'a'"),
    ],
)
def test_wrong_layout_is_refused_with_the_tensor(tmp_path, shards, message):
    assert message in refused("inspect", *save(tmp_path, tf.negative, floats(4, 4), shards=shards))


def test_mesh_needs_a_target_with_collectives(tmp_path):
    words = save(tmp_path, tf.negative, floats(4, 4))
    assert "--mesh" in refused("convert", *words, "-o", tmp_path / "m.tflite", status=2)
