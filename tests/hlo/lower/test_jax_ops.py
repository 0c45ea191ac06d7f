"""JAX functions give JAX's results on every target."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness.jax_models import check
from harness.values import floats, ints, weight
from jax import lax
from jax.scipy import linalg, special

WILD = np.int32([0, -1, 9, 2, 2, -20])
TIES = np.float32([[1, 0, -0.0, np.nan, 1, -np.inf], [3, 3, np.inf, np.nan, np.nan, 2]])
POSITIVE = floats(2, 4, 4) @ floats(2, 4, 4).swapaxes(1, 2) + np.eye(4, dtype="float32")
WINDOWS = lax.ScatterDimensionNumbers((1, 2), (), (1,))


def conv(x, w, strides=(1, 1), padding="SAME", layout=("NHWC", "HWIO", "NHWC"), **options):
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)


def window(x, init, body, *shape):
    return lax.reduce_window(x, init, body, *shape)


CASES = {
    "indexing_wraps_and_clamps": (
        lambda x, i: (x[i], x[:, i], x[i, i], x[i, :, i], jnp.take(x, i, 1), x[i[3]]),
        floats(4, 5, 3),
        WILD,
    ),
    "batched_gathers": (
        lambda x, i: (
            jnp.take_along_axis(x, i[:, None], 1),
            jax.vmap(lambda row, at: lax.dynamic_slice(row, (at,), (3,)))(x, i),
            jax.vmap(lambda at: lax.dynamic_slice(x, (at, at), (2, 3)))(i),
        ),
        floats(6, 5),
        WILD,
    ),
    "scatters_drop_what_is_outside": (
        lambda x, i, u: (x.at[i].add(u), x.at[i].max(u), x.at[i].mul(u), x.at[i, i].min(u[:, 0])),
        floats(4, 3),
        WILD,
        floats(6, 3),
    ),
    "a_window_partly_outside_is_dropped_whole": (
        lambda x, i, u: lax.scatter_add(x, i[:, None], u, WINDOWS),
        floats(3, 4),
        np.int32([0, 3, 2, -1]),
        floats(4, 2, 2),
    ),
    "slices_are_set": (
        lambda x, i: (
            x.at[1:3, 2].set(7),
            x.at[i[2]].set(1),
            x.at[i[3], :2].add(1),
            x.at[::2].set(0),
        ),
        floats(4, 3),
        WILD,
    ),
    "scatter_with_any_body": (lambda x, i: x.at[i].apply(jnp.sin), floats(4), WILD),
    "batched_scatter": (jax.vmap(lambda x, i: x.at[i].add(1.0)), floats(3, 4), WILD.reshape(3, 2)),
    "argmax_prefers_the_first_nan": (lambda x: (x.argmax(1), x.argmin(0), x.argmax()), TIES),
    "reduce_with_any_body": (
        lambda x, i: (
            lax.reduce(x, 0.0, jnp.hypot, (0, 2)),
            lax.reduce(i, 0, lax.bitwise_xor, (0,)),
        ),
        floats(3, 2, 5),
        ints(7),
    ),
    "cumulative": (
        lambda x: (x.cumsum(1), lax.cummax(x, 0, True), x.cumprod(0), lax.cumlogsumexp(x, 1, True)),
        floats(3, 7),
    ),
    "pooling": (
        lambda x: (
            window(x, -np.inf, lax.max, (1, 1, 3, 2), (1, 1, 2, 2), "SAME"),
            window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 2, 1), "SAME"),
            window(x, np.inf, lax.min, (2, 1, 1, 2), (1, 1, 1, 1), "VALID", None, (1, 1, 1, 2)),
            window(x, 0.0, jnp.hypot, (1, 1, 6, 6), (1, 1, 1, 1), "VALID"),
        ),
        floats(2, 3, 7, 6),
    ),
    "max_pool_gradient": (
        jax.grad(lambda x: (window(x, -np.inf, lax.max, (3, 2), (2, 1), "SAME") ** 2).sum()),
        floats(6, 5),
    ),
    "sorting": (lambda x: (jnp.sort(x), jnp.argsort(x), jnp.argsort(x, 0, descending=True)), TIES),
    "sorting_by_two_keys": (lambda a, b: lax.sort((a, b), num_keys=2), ints(9, high=3), floats(9)),
    "top_k_follows_the_total_order": (lambda x: lax.top_k(x, 5), np.concatenate([TIES, -TIES])),
    "top_k": (lambda x: (lax.top_k(x, 3), lax.approx_min_k(x, 2, 0)), floats(4, 6)),
    "convolutions": (
        lambda x: (
            conv(x, weight(3, 3, 2, 6), (2, 1), feature_group_count=2),
            conv(x, weight(3, 5, 2, 2), padding=((-1, 2), (0, 1)), layout=("NCHW", "OIHW", "CHWN")),
            conv(x, weight(2, 3, 4, 2), padding=((0, 3), (2, -1)), lhs_dilation=(2, 3)),
            conv(x, weight(2, 2, 4, 2), (2, 2), ((1, 1), (0, 0)), lhs_dilation=(3, 1)),
            conv(x, weight(2, 2, 4, 6), rhs_dilation=(2, 1), batch_group_count=2),
        ),
        floats(2, 5, 6, 4),
    ),
    "resizing": (
        lambda x: [
            jax.image.resize(x, shape, method)
            for shape in [(1, 8, 15, 3), (1, 4, 7, 9), (1, 2, 5, 3)]
            for method in ["nearest", "linear"]
        ],
        floats(1, 4, 5, 3),
    ),
    "padding_cuts_and_spreads": (lambda x: lax.pad(x, 5.0, [(-1, 2, 1), (3, -4, 0)]), floats(3, 2)),
    "control_flow": (
        lambda x, i: (
            lax.scan(lambda h, row: (jnp.tanh(h @ weight(3, 3) + row),) * 2, x[0], x),
            lax.switch(i, [jnp.sin, jnp.cos, jnp.abs], x),
            lax.while_loop(lambda n: n < 100, lambda n: n * 3, i),
        ),
        floats(12, 3),
        np.int32(1),
    ),
    "special_functions": (
        lambda x: (special.erf(x), special.erfinv(x), jnp.arcsin(x), lax.reduce_precision(x, 3, 4)),
        floats(9, low=-0.9, high=0.9),
    ),
    "factorizations": (
        lambda a: (
            jnp.linalg.cholesky(a),
            jnp.linalg.qr(a[:, :3]),
            jnp.linalg.inv(a),
            linalg.solve_triangular(a, a + 1, trans=1),
            lax.linalg.triangular_solve(a, a + 1, left_side=False, lower=True),
            lax.linalg.tridiagonal_solve(a[0, 0], a[0, 1] + 9, a[0, 2], a[1]),
        ),
        POSITIVE,
    ),
    "fourier": (lambda x: jnp.fft.irfft2(jnp.fft.rfft2(x) ** 2), floats(2, 4, 8)),
    "narrow_types": (
        lambda x: (
            x.astype(jnp.float8_e4m3fn).astype("float32"),
            x * jnp.asarray(WILD % 8 - 4, jnp.int4).astype("float32"),
        ),
        np.float32([0.3, -17, 1e-3, 440, 0, 2.125]),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_jax(tmp_path, name):
    check(tmp_path, *CASES[name])


SYMBOLIC = {
    "shapes": lambda x: (x.reshape(-1)[1:] * x.shape[0], jnp.tile(x, (2, 1, 1)), x[:, ::-2]),
    "attention": lambda x: jax.nn.softmax(jnp.tril(jnp.einsum("bqd,bkd->bqk", x, x))) @ x,
    "windows": lambda x: (
        conv(x, weight(3, 4, 2), (2,), layout=("NWC", "WIO", "NWC")),
        window(x, -np.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME"),
        x.cumsum(1),
    ),
    "searching": lambda x: (
        x.argmax(1),
        jnp.sort(x, 1),
        lax.reduce(x, -np.inf, jnp.logaddexp, (1,)),
    ),
    "indexing": lambda x: (x[:, -1], x.at[:, 0].add(1), x[jnp.arange(x.shape[0]), 0]),
}


@pytest.mark.parametrize("name", SYMBOLIC)
def test_symbolic_shapes_hold_at_several_sizes(tmp_path, name):
    others = [[floats(1, 1, 4)], [floats(3, 8, 4)]]
    check(tmp_path, SYMBOLIC[name], floats(2, 5, 4), shapes=("b, t, _",), also=others)
