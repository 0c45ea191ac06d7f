"""One JAX program that has every kind of attribute, region and constant."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

RANDOM = np.random.default_rng(0)
FILTER = RANDOM.normal(size=(3, 2, 2, 6)).astype("float32")
WEIGHTS = RANDOM.normal(size=(6, 200)).astype("float32")
CONSTANTS = [
    *(RANDOM.random(size) < 0.5 for size in [(1,), (5,), (8,), (11,), (7, 13)]),
    *(np.full(size, True) for size in [3, 100]),
    *(
        RANDOM.integers(-100, 100, size).astype(dtype)
        for dtype in ["int8", "uint16", "int32", "uint32", "float16", "complex64", jnp.bfloat16]
        for size in [3, 1100]
    ),
    np.array([np.nan, -np.inf, -0.0, 1e-30], "float32"),
    np.zeros((0, 3), "float32"),
]


def everything(image, matrix, ids):
    square = matrix[:, :4] @ matrix[:, :4].T + 4 * jnp.eye(4)
    factor = jnp.tril(square)

    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 3, 2, 1), (1, 2, 1, 1), "SAME")

    def step(state):
        return state[0] + 1, jnp.tanh(state[1] @ WEIGHTS @ WEIGHTS.T / 200 + matrix)

    return [
        lax.conv_general_dilated(
            image, FILTER, (2, 1), ((1, 0), (2, 1)), (1, 2), (2, 1), ("NHWC", "HWIO", "NCHW"), 2
        ),
        jnp.einsum("bhwc,bhwd->bcd", image, image, precision="highest"),
        pool(image),
        jax.grad(lambda x: pool(x).sum())(image),
        lax.pad(matrix, 0.5, [(1, -1, 2), (0, 2, 0)])[1::2, ::-1].T,
        matrix[ids],
        matrix.at[ids].add(1.0),
        lax.dynamic_update_slice(matrix, lax.dynamic_slice(matrix, ids[:2], (2, 2)), ids[1:]),
        jnp.concatenate([matrix, jnp.exp(matrix)], 1).argmax(1),
        jnp.argsort(matrix, 1),
        lax.clamp(-0.5, matrix, 0.5),
        lax.select(ids[0] > 0, matrix, -matrix),
        lax.reduce_precision(matrix, 5, 3),
        lax.bitcast_convert_type(matrix, jnp.uint32) >> 3,
        jnp.fft.rfft(matrix),
        lax.linalg.triangular_solve(factor, matrix.T, lower=True, transpose_a=True),
        lax.rng_bit_generator(jnp.arange(4, dtype="uint32"), (5,))[1],
        lax.while_loop(lambda state: state[0] < ids[0], step, (0, matrix))[1],
        lax.switch(ids[1], [jnp.sin, jnp.cos, lambda x: x * matrix], matrix),
        *lax.optimization_barrier((matrix + 1, ids + 1)),
        jax.jit(lambda x: x * 2)(matrix),
        *map(jnp.asarray, CONSTANTS),
    ]


@dataclasses.dataclass
class Program:
    lowered: jax.stages.Lowered
    text: str
    arguments: list[np.ndarray]
    results: list[np.ndarray]


@pytest.fixture(scope="session")
def program():
    arguments = [
        RANDOM.normal(size=(2, 7, 5, 4)).astype("float32"),
        RANDOM.normal(size=(4, 6)).astype("float32"),
        np.array([3, 2, 0], "int32"),
    ]
    function = jax.jit(everything)
    # For the CPU, JAX would solve with a custom call.
    lowered = function.trace(*arguments).lower(lowering_platforms=("tpu",))
    results = [np.asarray(result) for result in function(*arguments)]
    return Program(lowered, lowered.as_text(debug_info=True), arguments, results)
