"""The interpreter's vector kernels, at sizes that end within a block or a vector."""

import itertools
import os
import platform
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import jax_models, targets
from harness.command import BINARY, ROOT
from harness.compare import assert_close
from harness.programs import Program
from harness.values import floats, ints, weight
from scipy import special


def products(a, b, tall, v):
    return a @ b, b.T @ a.T, a[::2, ::-1] @ b[:, 1::3], tall.T @ tall, v @ b, a @ v


def test_products_of_views_span_several_blocks(tmp_path):
    arrays = floats(301, 67), floats(67, 531), floats(700, 3), floats(67)
    jax_models.check(tmp_path, products, *arrays, on=["run"])


def test_integer_products_span_several_blocks(tmp_path):
    arrays = ints(301, 7, low=-9), ints(7, 290, low=-9), ints(700, 3), ints(7)
    jax_models.check(tmp_path, products, *arrays, on=["run"])


@pytest.mark.parametrize(("groups", "outputs"), [(1, 270), (3, 12), (6, 6), (6, 18)])
def test_convolutions_span_several_blocks(tmp_path, groups, outputs):
    def convolve(x):
        results = []
        for size, stride, dilation in [(1, 1, 1), (1, 2, 1), (3, 1, 2), (2, 3, 1)]:
            kernel = weight(size, size, 6 // groups, outputs)
            axes = ("NHWC", "HWIO", "NHWC")
            window = (stride, stride), "SAME", None, (dilation, dilation)
            results.append(jax.lax.conv_general_dilated(x, kernel, *window, axes, groups))
        return results

    jax_models.check(tmp_path, convolve, floats(2, 19, 17, 6), on=["run"])


@pytest.mark.parametrize("groups", [1, 43])
def test_large_images_are_convolved_in_bands(tmp_path, groups):
    def convolve(x):
        results = []
        for size, stride, dilation, pads in [
            (3, 1, 1, (1, 1)),
            (3, 2, 2, (30, 0)),
            (5, 3, 1, (0, 33)),
        ]:
            kernel = weight(size, size, 43 // groups, 43)
            window = (stride, stride), (pads, (1, 2)), None, (dilation, dilation)
            results.append(
                jax.lax.conv_general_dilated(x, kernel, *window, ("NHWC", "HWIO", "NHWC"), groups)
            )
        return results

    jax_models.check(tmp_path, convolve, floats(2, 71, 53, 43), on=["run"])


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 790])
def test_deep_products_are_summed_in_parts(tmp_path, rows):
    def both_ways(a, b, c):
        return a @ b, a @ c.T, jnp.broadcast_to(a[:, :1], a.shape) @ b[::-1]

    arrays = floats(rows, 800), floats(800, 17), floats(530, 800)
    jax_models.check(tmp_path, both_ways, *arrays, on=["run"])


def test_reductions_over_any_axes_keep_nan_and_infinity(tmp_path):
    sets = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]

    def reductions(x):
        return [getattr(x, name)(axes) for name in ("sum", "mean", "max", "min") for axes in sets]

    x = floats(5, 37, 19)
    x[0, 1, 2], x[1, 2, 3], x[2, 3, 4] = np.nan, -np.float32("nan"), -np.inf
    ours = jax_models.save(jax_models.jit(reductions), [x], tmp_path)
    got = targets.load(ours, "run", tmp_path)({"xs[0]": x})
    for index, want in enumerate(reductions(x)):
        assert_close(got[f"y{index}"], np.asarray(want))


def test_transposes_of_every_order_keep_each_element(tmp_path):
    def transposes(*xs):
        return [x.transpose(order) + 1 for x in xs for order in itertools.permutations(range(3))]

    arrays = floats(9, 35, 70), ints(8, 16, 40), ints(3, 33, 9, dtype="int8")
    jax_models.check(tmp_path, transposes, *arrays, on=["run"], tolerance=0)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("sigmoid", special.expit),
        ("swish", lambda x: x * special.expit(x)),
        ("gelu", lambda x: x * special.ndtr(x)),
        ("geluTanh", lambda x: x * special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3))),
    ],
)
def test_activations_hold_far_from_zero(tmp_path, name, exact):
    edges = [0, 1e-20, 1e6, -1e6, 1e30, -1e30, np.inf, np.nan]
    x = np.concatenate([np.linspace(-100, 100, 4001), edges]).astype("float32")
    program = Program()
    program.output(program.unary(name, program.input(x)))
    got = targets.load(program.save(tmp_path), "run", tmp_path)(program.inputs)["result0"]
    np.testing.assert_allclose(got, exact(x.astype("float64")), rtol=2e-6, atol=1e-6)


def test_softmax_gives_nothing_to_what_is_masked(tmp_path):
    x = floats(5, 45)
    x[:, 3::2] = -np.inf
    program = Program()
    program.output(program.op("softmax", program.input(x), axis=1))
    got = targets.load(program.save(tmp_path), "run", tmp_path)(program.inputs)["result0"]
    assert_close(got, special.softmax(x, axis=1), 1e-6)
    assert not got[:, 3::2].any()


def test_updating_in_place_leaves_other_readers_their_values(tmp_path):
    def fill(x, table):
        def step(i, carried):
            now, before, total = carried
            row = jax.lax.dynamic_update_slice(jnp.asarray(floats(40, 40)), x * i, (i, 0))
            return jax.lax.dynamic_update_slice(now, x + i, (i, 0)), now, total + row + before

        doubled = table * 2
        return doubled[1:], jax.lax.fori_loop(0, 5, step, (doubled, table, table))

    jax_models.check(tmp_path, fill, floats(1, 40), floats(40, 40, seed=1), on=["run"])


def test_results_do_not_depend_on_the_number_of_cores(tmp_path):
    arrays = floats(301, 670), floats(670, 531), floats(700, 3), floats(670)
    model = jax_models.save(jax_models.jit(products), arrays, tmp_path)
    np.savez(tmp_path / "in.npz", **jax_models.name_inputs(arrays))
    command = [BINARY, "run", model, "--inputs", tmp_path / "in.npz", "-o"]
    subprocess.run([*command, tmp_path / "all.npz"], check=True)
    core = str(min(os.sched_getaffinity(0)))
    subprocess.run(["taskset", "-c", core, *command, tmp_path / "one.npz"], check=True)
    assert (tmp_path / "all.npz").read_bytes() == (tmp_path / "one.npz").read_bytes()


@pytest.mark.release
@pytest.mark.skipif(platform.machine() != "x86_64", reason="others have one level")
def test_wide_kernels_share_no_code_with_the_rest_of_the_program():
    """The linker could otherwise keep a copy that older processors cannot run."""
    [file] = (ROOT / "build").glob("src/**/WideKernels.cpp.o")
    listing = subprocess.check_output(["nm", "-C", "--defined-only", file], text=True)
    shared = [line for line in listing.splitlines() if line.split()[1] in "TW"]
    assert shared
    assert [line for line in shared if "WideEigen" not in line and "terminate" not in line] == []


def test_transposed_convolutions_add_each_tap_to_its_place(tmp_path):
    p, rng, want = Program(), np.random.default_rng(0), []
    for _ in range(60):
        size, extent, stride, dilation = rng.integers(1, [[6], [5], [5], [4]], (4, 2))
        groups, depth = rng.integers(1, 4, 2)
        low, high = rng.integers(-2, 3, (2, 2))
        whole = (size - 1) * stride + (extent - 1) * dilation + 1
        if min(whole - low - high) < 1:
            continue
        x, bias = floats(2, *size, groups * depth), floats(groups * 2)
        taps = floats(groups * 2, *extent, depth)
        y = np.zeros((2, *whole + 4, groups * 2))
        for place, tap in itertools.product(np.ndindex(*size), np.ndindex(*extent)):
            pixel = x[:, *place].reshape(2, groups, depth)
            part = np.einsum("bgi,goi->bgo", pixel, taps[:, *tap].reshape(groups, 2, depth))
            y[:, *(place * stride + tap * dilation + 2)] += part.reshape(2, -1)
        want.append(y[:, *map(slice, low + 2, whole + 2 - high)] + bias)
        window = {"strides": stride, "dilations": dilation, "low": low, "high": high}
        window = {name: values.tolist() for name, values in window.items()}
        operands = p.input(x), p.constant(taps), p.constant(bias)
        p.output(p.op("conv_transpose", *operands, groups=groups, **window))
    got = targets.load(p.save(tmp_path), "run", tmp_path)(p.inputs)
    for index, y in enumerate(want):
        assert_close(got[f"result{index}"], y.astype("float32"))
