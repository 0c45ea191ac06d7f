"""What XLA cannot compile is refused with the way out, and that way works."""

import numpy as np
import pytest
import tensorflow as tf
from harness import targets, tf_models
from harness.command import refused
from harness.compare import assert_outputs
from harness.values import floats, ints


class Model:
    def __init__(self, folder, function, shapes=None, **inputs):
        self.folder, self.inputs = folder, inputs
        concrete = tf_models.trace(function, inputs, shapes)
        self.file, _ = tf_models.save_model(concrete, folder)
        self.wanted = tf_models.expected(function, inputs)

    def refusal(self, *flags, status=1):
        message = refused("convert", self.file, *flags, "-o", self.folder / "m.mlir", status=status)
        assert not (self.folder / "m.mlir").exists()
        return message

    def check(self, *flags):
        run = targets.load(self.file, "stablehlo", self.folder, *flags)
        assert_outputs(run(self.inputs), self.wanted)


def test_unknown_input_sizes_name_the_flag(tmp_path):
    shapes = {"x": [None, 3], "y": [None]}
    model = Model(tmp_path, lambda x, y: x * y, shapes, x=floats(2, 3), y=floats(3))
    message = model.refusal()
    assert "'x'  ?x3 float32" in message and "--input x=1x3 --input y=1" in message
    model.check("--input", "x=2x3", "--input", "y=3")


@pytest.mark.parametrize(
    "function, value, role",
    [
        (lambda x, n: tf.raw_ops.DenseBincount(input=x, size=n, weights=[0.5] * 6), 7, "shape"),
        (lambda x, n: tf.reshape(x, n) * 2, [3, 2], "shape"),
        (lambda x, n: tf.range(n) + x[0], 2, "count"),
        (lambda x, n: tf.tile(x, n), [2], "multiples"),
    ],
)
def test_an_operand_needed_at_compile_time_names_its_input_and_the_flag(
    tmp_path, function, value, role
):
    model = Model(tmp_path, function, x=ints(6), n=np.array(value, "int32"))
    message = model.refusal()
    assert f"needs its {role} at compile time, but that depends on the input 'n'" in message
    assert "--constant n=VALUE" in message and "1 operation has" in message
    model.check("--constant", "n=" + ",".join(map(str, np.ravel(value))))


def test_a_constant_must_fit_its_input(tmp_path):
    model = Model(tmp_path, lambda x, n: x + tf.cast(n, tf.int32), x=ints(3), n=np.ones(3, "int8"))
    assert "'300' is no int8" in model.refusal("--constant", "n=300")
    assert "gives it 2 values" in model.refusal("--constant", "n=1,2")
    assert "there is no input 'm'" in model.refusal("--constant", "m=1")
    assert "NAME=VALUE" in model.refusal("--constant", "n", status=2)
    model.check("--constant", "n=1")


def test_sizes_without_a_bound_are_listed_where_they_arise(tmp_path):
    def select(x):
        return tf.range(x[0], name="large") * 2 + 1, tf.tile(x[x > 3], x[:1], name="copies") + 1

    message = Model(tmp_path, select, x=ints(6)).refusal()
    assert "2 operations have no StableHLO form" in message
    assert "large" in message and "copies" in message and "depends on the data" in message


def test_a_list_that_grows_for_as_long_as_an_input_says(tmp_path):
    def squares(n):
        def step(i, seen):
            return i + 1, seen.write(i, i * i)

        seen = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
        return tf.while_loop(lambda i, _: i < n, step, (0, seen))[1].stack()

    model = Model(tmp_path, squares, n=np.int32(40))
    message = model.refusal()
    assert "changes its size between iterations" in message and "--constant n=VALUE" in message
    model.check("--constant", "n=40")
