"""The fused updates of optimizers, over several steps, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import op_coverage, suite
from harness.tf_models import check
from harness.values import floats
from tensorflow.python.framework import op_def_registry

v1 = tf.compat.v1
TARGETS = ["run", "tflite", "onnx", "stablehlo"]
SETTINGS = {
    **dict.fromkeys(["lr", "alpha", "epsilon", "l1", "l2_shrinkage"], 0.1),
    **dict.fromkeys(["rho", "momentum", "beta", "beta1", "beta1_power", "sign_decay"], 0.8),
    **dict.fromkeys(["beta2", "beta2_power", "logbase", "l2"], 0.9),
    "lr_power": -0.5,
    "global_step": 3,
}
VARIANTS = {
    "use_nesterov": [True],
    "update_slots": [False],
    "multiply_linear_by_lr": [True],
    "lr_power": [-0.3],
    "l1": [0.0],
}


def forms(prefix):
    """Each op's name and arguments, with each of the variants that it has."""
    for kind in sorted(name for name in dir(tf.raw_ops) if name.startswith(prefix)):
        definition = op_def_registry.get(kind)
        names = [x.name for x in (*definition.input_arg, *definition.attr)]
        usual = {name: SETTINGS[name] for name in names if name in SETTINGS}
        yield kind, usual
        for name in (name for name in names if name in VARIANTS):
            yield from ((kind, usual | {name: value}) for value in VARIANTS[name])


def step(kind, settings, make, gradient, rows):
    """Gives the op and its variables. Later ones start greater, so that a variance is positive."""
    arguments = op_def_registry.get(kind).input_arg
    held = [x.name for x in arguments if x.is_ref or x.type == tf.resource.as_datatype_enum]
    state = {name: make(floats(4, 3, low=0.2, seed=i) + i) for i, name in enumerate(held)}
    given = {"grad": gradient, "delta": gradient, "indices": rows}
    given = {x.name: given[x.name] for x in arguments if x.name in given}

    def run():
        handles = {k: v.handle if "Resource" in kind else v for k, v in state.items()}
        return getattr(tf.raw_ops, kind)(**handles, **settings, **given)

    return run, given, list(state.values())


# A row may be named several times, or not at all.
CALLS = [
    [floats(4, 3, seed=i), np.int32(rows)] for i, rows in enumerate([[3, 0, 3, 3], [1, 2, 0, 3]])
]


@pytest.mark.parametrize("prefix", ["ResourceApply", "ResourceSparseApply"])
def test_each_update_of_resources(tmp_path, prefix):
    steps = [step(*form, tf.Variable, None, None) for form in forms(prefix)]

    def model(gradient, rows):
        for run, given, _ in steps:
            given |= {name: rows if name == "indices" else gradient for name in given}
            run()
        return [tf.stack([v + 0 for v in state]) for _, _, state in steps]

    check(tmp_path, model, *CALLS[0], also=CALLS[1:], has_state=True, on=TARGETS)


def test_each_update_of_reference_variables(tmp_path):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        inputs = {"a": v1.placeholder("float32", (4, 3)), "b": v1.placeholder("int32", 4)}
        outputs = {}
        for form in (*forms("Apply"), *forms("SparseApply")):
            run, _, _ = step(*form, lambda x: v1.Variable(x, use_resource=False), *inputs.values())
            outputs[f"y{len(outputs)}"] = run() + 0
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "model"), inputs, outputs)
        calls = [
            (
                dict(zip(inputs, call, strict=True)),
                session.run(outputs, dict(zip(inputs.values(), call, strict=True))),
            )
            for call in CALLS
        ]
    op_coverage.record(graph.as_graph_def(), [y.op.name for y in outputs.values()])
    suite.check(tmp_path / "model", [], calls, tmp_path, ["run", "tflite"], has_state=True)
