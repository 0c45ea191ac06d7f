"""shard_map and collectives, against JAX: as one program, and on their own mesh."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import targets
from harness.command import lathe, refused
from harness.compare import assert_outputs
from harness.hlo_encodings import saved
from harness.values import floats
from jax import P, lax
from tensorlathe import mesh

X, W = floats(8, 16), floats(16, 8)
RING = [(i, (i + 1) % 4) for i in range(4)]


def mapped(body, ins, outs, **options):
    grid = jax.sharding.Mesh(np.reshape(jax.devices(), (2, 4)), ("x", "y"))
    return jax.shard_map(body, mesh=grid, in_specs=ins, out_specs=outs, check_vma=False, **options)


def ring_product(x, w):
    def step(turn, carried):
        total, part = carried
        rows = lax.dynamic_slice_in_dim(w, (lax.axis_index("y") - turn) % 4 * 4, 4)
        return total + part @ rows, lax.ppermute(part, "y", RING)

    return lax.fori_loop(0, 4, step, (jnp.zeros((4, 8)), x))[0]


def until_large(x):
    """The two rows of the mesh stop at different times."""
    start = x * (1 + 30 * lax.axis_index("x"))
    return lax.while_loop(lambda h: lax.psum(jnp.abs(h).sum(), "y") < 4000, lambda h: h * 2, start)


def nested(x):
    inner = jax.shard_map(
        lambda h: h - lax.pmean(h, "y"),
        in_specs=P(None, "y"),
        out_specs=P(None, "y"),
        axis_names={"y"},
        check_vma=False,
    )
    return lax.pmax(inner(x), "x")


def blockwise(body, out=P("x", "y")):  # noqa: B008
    return lambda x, w: mapped(body, P("x", "y"), out)(x)


CASES = {
    "sum": lambda x, w: mapped(lambda x, w: lax.psum(x @ w, "y"), (P("x", "y"), P("y")), P("x"))(
        x, w
    ),
    "sum_over_both": blockwise(lambda x: lax.psum(x, ("y", "x")), P()),
    "extremes": blockwise(lambda x: lax.pmax(x, "x") - lax.pmin(x, "y")),
    "gather": blockwise(lambda x: lax.all_gather(x, ("y", "x")).reshape(32, 4)),
    "scatter": blockwise(lambda x: lax.psum_scatter(x, "y", scatter_dimension=1, tiled=True)),
    "all_to_all": blockwise(lambda x: lax.all_to_all(x, "y", 0, 1, tiled=True)),
    "shift": blockwise(lambda x: lax.ppermute(x, "y", RING[:3])),
    "irregular_groups": blockwise(
        lambda x: lax.all_gather(x, "y", axis_index_groups=[[0, 3], [2, 1]], tiled=True)
    ),
    "position": blockwise(
        lambda x: x + 10 * lax.axis_index("x") + lax.axis_index("y"), P("y", "x")
    ),
    "two_axes_on_one_dimension": lambda x, w: mapped(
        lambda x: x.cumsum(1), P(None, ("y", "x")), P(("x", "y"))
    )(x),
    "ring": lambda x, w: mapped(ring_product, (P("x", "y"), P()), P("x", "y"))(x, w),
    "devices_branch_apart": blockwise(lambda x: lax.cond(x[0, 0] > 0, jnp.sin, lambda h: h @ h, x)),
    "groups_loop_apart": blockwise(until_large),
    "within_a_loop": lambda x, w: lax.scan(
        lambda h, _: (jnp.tanh(blockwise(lambda b: lax.psum(b, "x"))(h, w) @ w @ w.T / 9), None),
        x,
        length=40,
    )[0],
    "gradient": lambda x, w: jax.grad(lambda w: (CASES["sum"](x, w) ** 2).sum())(w),
    "some_axes": lambda x, w: mapped(lambda x: lax.psum(x @ w, "x"), P("x"), P(), axis_names={"x"})(
        x
    ),
    "nested": lambda x, w: mapped(nested, P("x"), P(), axis_names={"x"})(x),
}


def check(model, folder, inputs, want, grid, *flags):
    for target in "run", "tflite":
        assert_outputs(targets.load(model, target, folder)(inputs), want, label=target)
    file, report = targets.convert(model, "stablehlo", folder, "--mesh", grid, *flags)
    assert_outputs(mesh.load(file, folder / "report.json")(inputs), want, label="mesh")
    return report


def export(folder, name):
    function = jax.jit(lambda x, w: {"y": CASES[name](x, w)}, keep_unused=True)
    model = saved(folder / "model.jax", jax.export.export(function)(X, W).serialize())
    return model, jax.tree.map(np.asarray, function(X, W))


@pytest.mark.parametrize("name", CASES)
def test_matches_jax(tmp_path, name):
    model, want = export(tmp_path, name)
    inputs = {"x": X, "w": W}
    check(model, tmp_path, inputs, want, "x=2,y=4")
    searched = targets.load(model, "run", tmp_path, "--mesh", "x=2,y=4", "--shard", "auto")
    assert_outputs(searched(inputs), want, label="searched")


@pytest.mark.parametrize("name", ["sum", "position", "ring", "two_axes_on_one_dimension"])
def test_matches_jax_before_shardy(tmp_path, partitioner, name):
    model, want = export(tmp_path, name)
    check(model, tmp_path, {"x": X, "w": W}, want, "x=2,y=4")


def test_an_hlo_proto_tells_its_devices_by_its_layouts(tmp_path, partitioner):
    places = mapped(
        lambda: jnp.full((1, 1), 4 * lax.axis_index("x") + lax.axis_index("y")), (), P("x", "y")
    )
    proto = jax.jit(lambda: places()).lower().compiler_ir("hlo").as_serialized_hlo_module_proto()
    model = saved(tmp_path / "model.hlo.pb", proto)
    if jax.config.jax_use_shardy_partitioner:
        assert "export the model as StableHLO" in refused(
            "convert", model, "-o", tmp_path / "m.mlir"
        )
    else:
        (got,) = targets.load(model, "run", tmp_path)({}).values()
        np.testing.assert_array_equal(got, np.arange(8).reshape(2, 4))


def test_a_mesh_keeps_the_layout_and_the_collectives(tmp_path):
    model, _ = export(tmp_path, "sum")
    plan = json.loads(lathe("inspect", model, "--mesh", "x=2,y=4", "--json"))
    assert [port["sharding"] for port in plan["inputs"]] == [[["x"], ["y"]], [["y"], []]]
    assert [(one["kind"], one["axes"]) for one in plan["collectives"]] == [("all_reduce", ["y"])]
    flags = "--mesh", "x=2,y=4", "--verify", "-o", tmp_path / "m.mlir"
    assert "matches y" in lathe("convert", model, *flags)
    assert "for 8 devices, but --mesh has 4" in refused("inspect", model, "--mesh", "x=4")


def test_devices_that_part_before_a_collective_are_refused_and_do_not_hang(tmp_path):
    def body(x):
        return lax.cond(lax.axis_index("y") > 0, lambda h: lax.psum(h, "y"), jnp.sin, x)

    function = jax.jit(mapped(body, P("x", "y"), P("x", "y")))
    model = saved(tmp_path / "model.jax", jax.export.export(function)(X).serialize())
    np.savez(tmp_path / "in.npz", x=X)
    files = "--inputs", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    assert "never reach" in refused("run", model, "--mesh", "x=2,y=4", *files)


def test_the_program_of_one_replica_gets_a_row_for_each(tmp_path):
    text = """module attributes {mhlo.num_replicas = 4 : i32} {
      func.func @main(%a: tensor<3xi32>) -> (tensor<3xi32>, tensor<3xi32>) {
        %mixed = "stablehlo.all_reduce"(%a) ({
          ^bb0(%p: tensor<i32>, %q: tensor<i32>):
            %r = stablehlo.xor %p, %q : tensor<i32>
            stablehlo.return %r : tensor<i32>
        }) {replica_groups = dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>} : (tensor<3xi32>) -> tensor<3xi32>
        %first = "stablehlo.collective_broadcast"(%a)
            {replica_groups = dense<[[2, 0, 1, 3]]> : tensor<1x4xi64>} : (tensor<3xi32>) -> tensor<3xi32>
        %sum = "stablehlo.cross-replica-sum"(%first)
            {replica_groups = dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>} : (tensor<3xi32>) -> tensor<3xi32>
        return %mixed, %sum : tensor<3xi32>, tensor<3xi32>
      }
    }"""  # noqa: E501
    rows = np.arange(12, dtype="int32").reshape(4, 3) ** 2
    want = {"result0": rows ^ rows[[2, 3, 0, 1]], "result1": 2 * rows[[2, 2, 2, 2]]}
    check(saved(tmp_path / "model.mlir", text), tmp_path, {"arg0": rows}, want, "x=2,y=2")


def test_an_extreme_of_nan_is_that_of_jax_on_a_mesh_and_nan_without(tmp_path):
    """StableHLO's maximum keeps NaN, and XLA's collectives do not."""
    model, _ = export(tmp_path, "extremes")
    x = np.where(np.eye(8, 16), np.float32("nan"), X)
    inputs, blocks = {"x": x, "w": W}, x.reshape(2, 4, 4, 4)
    file, _ = targets.convert(model, "stablehlo", tmp_path, "--mesh", "x=2,y=4")
    want = np.asarray(jax.jit(CASES["extremes"])(x, W))
    assert_outputs(mesh.load(file, tmp_path / "report.json")(inputs), {"y": want})
    want = blocks.max(0, keepdims=True) - blocks.min(2, keepdims=True)
    assert_outputs(targets.load(model, "run", tmp_path)(inputs), {"y": want.reshape(8, 16)})


SUM = "sum { p = s32[] parameter(0) q = s32[] parameter(1) ROOT r = s32[] add(p, q) }"


@pytest.mark.parametrize(
    ("root", "want"),
    [
        ("s32[] all-reduce(a), replica_groups={}, to_apply=sum", [15] * 4),
        ("s32[] collective-permute(a), source_target_pairs={{0,1}}", [0, 1, 0, 0]),
        ("u32[] replica-id()", [0, 1, 2, 3]),
    ],
)
def test_the_number_of_replicas_is_not_guessed(tmp_path, root, want):
    body = f"{SUM}\nENTRY main {{ a = s32[] parameter(0) ROOT y = {root} }}"
    model = saved(tmp_path / "model.hlo", f"HloModule m\n{body}")
    assert "does not say how many" in refused("convert", model, "-o", tmp_path / "m.tflite")
    saved(model, f"HloModule m, replica_count=4\n{body}")
    (port,) = targets.convert(model, "tflite", tmp_path)[1]["inputs"]
    (got,) = targets.load(model, "run", tmp_path)({port["name"]: np.int32([1, 2, 4, 8])}).values()
    assert got.tolist() == want
