import numpy as np
import pytest
import tensorflow as tf
from harness.tf_models import check, check_sizes
from harness.values import floats, ints

raw = tf.raw_ops

EDGES = np.float32([0, -0.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1, -1, np.inf, -np.inf, np.nan])


def each(names):
    ops = [getattr(raw, name) for name in names.split()]
    return lambda *xs: [op.__wrapped__(*xs) for op in ops]


def test_functions_of_one_float(tmp_path):
    everywhere = each("Abs Neg Sign Square Exp Expm1 Sin Cos Atan Sinh Cosh Tanh Asinh Erf Erfc")
    positive = each("Sqrt Rsqrt Log Log1p Reciprocal Inv Lgamma Digamma")
    small = each("Tan Asin Acos Atanh Erfinv")
    check(
        tmp_path,
        lambda a, b, c: (everywhere(a), positive(b), small(c), tf.acosh(b + 1)),
        floats(3, 7),
        floats(20, low=0.1, high=9),
        floats(20, low=-0.95, high=0.95),
    )


def test_rounding_and_classes_at_the_edges(tmp_path):
    check(tmp_path, each("Floor Ceil Round Rint IsNan IsInf IsFinite"), EDGES)


def test_activations(tmp_path):
    plain = each("Sigmoid Softplus Softsign Elu Selu Relu Relu6 LeakyRelu")
    check(tmp_path, lambda a: (plain(a * 5), tf.nn.leaky_relu(a, 1.5)), floats(40))


def test_gradients_of_activations(tmp_path):
    gradients = each(
        "ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad SoftplusGrad SoftsignGrad SigmoidGrad "
        "TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad"
    )
    check(tmp_path, gradients, floats(30), floats(30, seed=1) * 5)


def test_arithmetic_broadcasts(tmp_path):
    arithmetic = each(
        "Add AddV2 Sub Mul Div RealDiv TruncateDiv FloorDiv Mod TruncateMod FloorMod Atan2 Minimum "
        "Maximum SquaredDifference"
    )
    check_sizes(
        tmp_path,
        lambda a, b: (arithmetic(a, b), tf.pow(tf.abs(a), b), tf.add_n([a, a, a])),
        [floats(3, 1, 4), floats(5, 1)],
        [floats(1, 1, 4), floats(2, 1)],
    )


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_rounds_as_each_op_says(tmp_path, dtype):
    divisions = each("Div TruncateDiv FloorDiv Mod TruncateMod FloorMod")
    a, b = ints(40, low=-30, high=30, dtype=dtype), ints(40, low=1, dtype=dtype)
    check(tmp_path, lambda a, b: (divisions(a, b), divisions(a, -b)), a, b)


def test_zeros_hide_infinities(tmp_path):
    a, b = np.float32([0, 0, 1, np.inf, 2, -3]), np.float32([0, np.inf, 0, 0, 3, 2])
    check(tmp_path, each("MulNoNan DivNoNan Xdivy Xlogy Xlog1py"), a, b)


def test_bits_and_shifts_out_of_range(tmp_path):
    two = each("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift")
    a, b = ints(30, low=-999, high=999), ints(30, low=-3, high=40)
    check(tmp_path, lambda a, b: (two(a, b), each("Invert PopulationCount")(a)), a, b)


def test_comparisons_and_choices(tmp_path):
    def model(a, b):
        return (
            each("Equal NotEqual Less LessEqual Greater GreaterEqual")(a, b),
            each("LogicalAnd LogicalOr")(a > 1, ~(b > 1)),
            raw.ApproximateEqual(x=a, y=b, tolerance=1.5),
            raw.Equal(x=a, y=b[:, :2], incompatible_shape_error=False),
            raw.Select(condition=a[:, 0] > 1, x=a, y=b),
            tf.where(a[0] > 1, a, -1.0),
            raw.ClipByValue(t=a, clip_value_min=1.0, clip_value_max=2.5),
            raw.ClipByValue(t=a, clip_value_min=b, clip_value_max=b + 1),
            raw.Bucketize(input=a, boundaries=[0.5, 1.0, 3.0]),
            raw.Cross(a=a, b=b),
            raw.AccumulateNV2(inputs=[a, b], shape=[3, 3]),
        )

    a, b = (ints(3, 3, high=4, dtype="float32", seed=seed) for seed in (0, 1))
    check(tmp_path, model, a, b, reference=tf.function(model))


def test_casts(tmp_path):
    def model(a):
        cut = raw.Cast(x=a, DstT=tf.bfloat16, Truncate=True)
        return (
            tf.cast(a * 9, "int32"),
            tf.cast(a, "bool"),
            tf.bitcast(a, "int32"),
            tf.cast(cut, a.dtype),
        )

    check(tmp_path, model, floats(20))


def test_complex_arithmetic(tmp_path):
    def model(a, b):
        z, w = tf.complex(a, b), tf.complex(b, -2 * a)
        values = [*each("Add Mul RealDiv SquaredDifference")(z, w), *each("Conj Exp Sqrt")(z)]
        return [each("Real Imag")(value) for value in values], each("ComplexAbs Angle")(z)

    check(tmp_path, model, floats(12), floats(12, seed=1))


def test_bessel_functions_and_quantiles(tmp_path):
    def model(a, p):
        return each("BesselI0e BesselI1e BesselI0 BesselI1")(a), raw.Ndtri(x=p)

    a = np.float32([0, 1e-3, -0.7, 3, -9, 24, 26, -60])
    check(tmp_path, model, a, np.float32([0, 1e-30, 1e-9, 5e-5, 2e-3, 0.3, 0.5, 0.99, 1]))


def test_incomplete_gamma_and_beta(tmp_path):
    def model(a, b, x):
        return each("Igamma Igammac")(a, b), tf.math.betainc(a, b, x)

    a, b = floats(30, low=0.1, high=20), floats(30, low=0.1, high=20, seed=1)
    x = floats(30, low=0, seed=2)
    a[0], b[1], x[2:5] = -1, 0, (0, 1, 2)
    check(tmp_path, model, a, b, x)


def test_zeta_and_polygamma(tmp_path):
    def model(n, q):
        return tf.math.zeta(n + 2, q), tf.math.zeta(n + 1.5, q), tf.math.polygamma(n, q)

    check(tmp_path, model, ints(12, high=4, dtype="float32"), floats(12, low=-4, high=9))


def test_next_after_steps_by_one_bit(tmp_path):
    a, b = np.float32([1, 1, -1, -1, 3, np.inf]), np.float32([2, 0, 0, -2, 3, 0])
    check(tmp_path, lambda a, b: tf.bitcast(tf.math.nextafter(a, b), "int32"), a, b)
