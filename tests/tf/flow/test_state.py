"""Variables, over several calls, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import litert, op_coverage, suite, targets
from harness.compare import assert_outputs
from harness.tf_models import check, name_inputs
from harness.values import floats

raw = tf.raw_ops
v1 = tf.compat.v1
ROWS, PLACES = [2, 0, 2], [[0, 1], [3, 0]]


def check_calls(folder, function, *calls):
    check(folder, function, *calls[0], also=calls[1:], has_state=True)


def calls(*shape):
    return [[floats(*shape, low=0.5, high=2, seed=seed)] for seed in range(3)]


def test_reads_and_writes_stay_in_order(tmp_path):
    v = tf.Variable(floats(4, 2))

    def model(x):
        first = v + 0
        v.assign_add(x)
        second = v * 2
        v.assign_sub(first * 0.5)
        v[1:3].assign(x[:2])
        raw.DisableCopyOnRead(resource=v.handle)
        facts = raw.VariableShape(input=v.handle), raw.VarIsInitializedOp(resource=v.handle)
        return first, second, v.sparse_read(ROWS), v.gather_nd(PLACES), facts

    check_calls(tmp_path, model, *calls(4, 2))


def scatters(prefix):
    """Each scatter op, with the indices to give it and how to make its updates."""
    for name in ("Update", "Add", "Sub", "Min", "Max", "Mul", "Div"):
        rows = [2, 0, 1] if name == "Update" else ROWS
        yield getattr(raw, f"{prefix}Scatter{name}"), rows, lambda x: x[:3]
        if name not in ("Mul", "Div"):
            yield getattr(raw, f"{prefix}ScatterNd{name}"), PLACES, lambda x: x[0]


def test_each_resource_scatter(tmp_path):
    cases = [(tf.Variable(floats(4, 2) + 1), *case) for case in scatters("Resource")]

    def model(x):
        for v, op, indices, updates in cases:
            target = {"ref" if indices is PLACES else "resource": v.handle}
            op(indices=indices, updates=updates(x), **target)
        return [case[0] + 0 for case in cases]

    check_calls(tmp_path, model, *calls(4, 2))


def test_each_op_on_reference_variables(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, (4, 2), "a")

        def variable():
            return v1.Variable(floats(4, 2) + 1, use_resource=False)

        v = variable()
        ys = [op(ref=variable(), indices=i, updates=make(x)) for op, i, make in scatters("")]
        ys += [v1.assign_add(variable(), x), v1.assign_sub(variable(), x), v1.assign(v, v * x)]
        ys += [variable()[1:3].assign(x[:2]), raw.RefIdentity(input=variable())]
        ys += [v1.is_variable_initialized(variable())]
        outputs = {f"y{i}": tf.identity(y) for i, y in enumerate(ys)}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"a": x}, outputs)
        op_coverage.record(graph.as_graph_def(), [y.name for y in outputs.values()])
        samples = [name_inputs(arrays) for arrays in calls(4, 2)]
        pairs = [(inputs, session.run(outputs, {x: inputs["a"]})) for inputs in samples]
    suite.check(tmp_path / "model", [], pairs, tmp_path, has_state=True)


def test_loops_conditions_and_branches_write_variables(tmp_path):
    total, tests, large = tf.Variable(floats(3)), tf.Variable(0), tf.Variable(0.0)

    def model(x, n):
        def body(i):
            total.assign_add(x)
            tf.cond(i > 1, lambda: large.assign_add(total[0]), lambda: large + 0)
            return [i + 1]

        tf.while_loop(lambda i: (i < n) & (tests.assign_add(1) > 0), body, [0])
        return total + 0, tests + 0, large + 0

    check_calls(tmp_path, model, *[[floats(3, seed=n), np.int32(n)] for n in (3, 0, 4)])


def test_a_variable_may_change_its_size(tmp_path):
    history = tf.Variable(floats(1, 2), shape=(None, 2))
    check_calls(tmp_path, lambda x: history.assign(tf.concat([history, x], 0)) * 2, *calls(2, 2))


@pytest.mark.parametrize("is_written", [False, True])
def test_a_variable_that_no_call_passes_on_is_no_state(tmp_path, is_written):
    scale, count = tf.Variable(floats(3)), tf.Variable(0)

    def model(x):
        if is_written:
            scale.assign(x + 1)
            count.assign_add(1)
        return x * scale

    check_calls(tmp_path, model, *calls(3))
    assert "VAR_HANDLE" not in litert.operators(tmp_path / "converted.tflite")


def test_signatures_share_their_state(tmp_path):
    root = tf.Module()
    root.total = tf.Variable([1.0, 2.0])
    spec = [tf.TensorSpec([2], name="x")]
    add = tf.function(lambda x: {"y": root.total.assign_add(x)}, spec)
    scale = tf.function(lambda x: {"y": root.total * x}, spec)
    tf.saved_model.save(root, str(tmp_path / "model"), {"add": add, "scale": scale})
    flags = "--signature", "add", "--signature", "scale"
    file, _ = targets.convert(tmp_path / "model", "tflite", tmp_path, *flags)
    interpreter = litert.Interpreter(model_path=str(file))
    runners = {key: interpreter.get_signature_runner(key) for key in ("add", "scale")}
    x = np.float32([3, 5])
    for key, function in [("scale", scale), ("add", add), ("scale", scale), ("add", add)]:
        assert_outputs(runners[key](x=x), {"y": function(x)["y"].numpy()}, label=key)


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_a_stateful_layer_remembers(tmp_path, package):
    keras = pytest.importorskip(package)
    keras.utils.set_random_seed(0)
    x = keras.Input((3, 4), batch_size=2)
    network = keras.Model(x, keras.layers.LSTM(5, stateful=True)(x))
    check_calls(tmp_path, network, *calls(2, 3, 4))
