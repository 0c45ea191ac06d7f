"""JAX's own bits by default, and the runtime's generator where a marker asks for it."""

import jax
import numpy as np
import pytest
from harness import jax_models, litert, targets
from harness.command import refused
from jax import lax, random

KEY = np.uint32([7, 0xFFFFFFF0])
SHAPE = (100, 200)


def test_draws_are_those_of_jax(tmp_path):
    def model(key):
        a, b = random.split(key)
        return random.bits(a, (5,)), random.normal(b, (2, 3)), random.randint(a, (9,), -3, 50)

    jax_models.check(tmp_path, model, KEY)


@pytest.mark.parametrize("algorithm", ["RNG_THREE_FRY", "RNG_PHILOX", "RNG_DEFAULT"])
def test_bit_generators_are_those_of_xla(tmp_path, algorithm):
    def model(state):
        kind = lax.RandomAlgorithm[algorithm]
        forms = [((3, 5), "uint32"), ((3, 2, 3), "uint8"), ((), "uint32")]
        return [lax.rng_bit_generator(state, *form, algorithm=kind) for form in forms]

    jax_models.check(tmp_path, model, np.uint32([1, 2, 0xFFFFFFFE, 4]))


def test_a_constant_key_folds(tmp_path):
    jax_models.check(tmp_path, lambda x: x + random.uniform(random.key(3), (4,)), np.ones(4, "f"))
    assert litert.operators(tmp_path / "converted.tflite") == ["SUB"]


def marked(kind, form, **bounds):
    def draw(key):
        values = getattr(random, kind)(key, SHAPE, **bounds)
        return (values,) if form == "tuple" else values

    draw.__name__ = f"tfl_wrapped_jax_random_{kind}"
    return jax.named_call(draw, name=draw.__name__) if form == "scope" else jax.jit(draw)


def convert(folder, function, *flags):
    model = jax_models.save(jax_models.jit(function), [KEY], folder)
    return targets.convert(model, "tflite", folder, *flags)[0]


def draws(file):
    run = litert.load(file)
    return [run({"xs[0]": KEY}) for _ in range(2)]


@pytest.mark.parametrize("form", ["function", "tuple", "scope"])
@pytest.mark.parametrize(
    ("kind", "operator", "quartiles"),
    [
        ("uniform", "RANDOM_UNIFORM", [0.25, 0.5, 0.75]),
        ("normal", "RANDOM_STANDARD_NORMAL", [-0.6745, 0, 0.6745]),
    ],
)
def test_a_marker_gives_one_random_op(tmp_path, form, kind, operator, quartiles):
    file = convert(tmp_path, marked(kind, form))
    assert litert.operators(file) == [operator]
    first, second = (outputs["y0"] for outputs in draws(file))
    assert first.shape == SHAPE
    # The standard error of a quartile is under 0.01.
    np.testing.assert_allclose(np.quantile(first, [0.25, 0.5, 0.75]), quartiles, atol=0.06)
    assert np.mean(first == second) < 0.01


def test_minval_and_maxval_are_kept(tmp_path):
    values = draws(convert(tmp_path, marked("uniform", "function", minval=-3, maxval=5)))[0]["y0"]
    assert -3 <= values.min() < -2.9
    assert 4.9 < values.max() <= 5


def test_each_call_site_draws_alone_and_unmarked_code_keeps_its_bits(tmp_path):
    draw = marked("uniform", "function")
    file = convert(tmp_path, lambda key: (draw(key), draw(key), random.uniform(key, SHAPE)))
    outputs = draws(file)[0]
    assert np.mean(outputs["y0"] == outputs["y1"]) < 0.01
    np.testing.assert_array_equal(outputs["y2"], random.uniform(KEY, SHAPE))


def test_a_generator_whose_bounds_would_be_lost_is_refused(tmp_path):
    own = jax.named_call(
        lambda key: random.bits(key, (4,)).astype("float32") * 1e-9 - 2,
        name="tfl_wrapped_jax_random_uniform",
    )
    model = jax_models.save(jax_models.jit(own), [KEY], tmp_path)
    assert "minval and maxval" in refused("convert", model, "-o", tmp_path / "m.tflite")
