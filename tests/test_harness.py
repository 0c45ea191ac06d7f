"""The gates that the other tests rely on."""

import tensorflow as tf
from harness import op_coverage, refusals
from harness.command import ROOT

LISTED = {"toy": {"no sorting": {"a.py::test": "0-1 3"}}}
SEEN = [("toy", place, "error: no sorting here") for place in (0, 1, 3)]


def test_new_and_stale_refusals_are_both_surprises():
    def surprises(seen, test="a.py::test[x]"):
        return refusals.surprises(test, seen, LISTED)

    assert surprises(SEEN) == []
    assert surprises(SEEN[:2]) == ["toy does not refuse output 3 with 'no sorting'"]
    assert surprises([*SEEN, ("toy", 2, "no sorting")]) == ["toy refuses outputs [2]: no sorting"]
    assert surprises([*SEEN, ("toy", 3, "no loops")]) == ["toy refuses outputs [3]: no loops"]
    assert len(surprises(SEEN, "a.py::other")) == 1


def test_refusals_are_listed_only_for_tests_that_exist(request):
    collected = request.session.collected
    names = {*collected, *(test.partition("[")[0] for test in collected)}
    files = {test.partition("::")[0] for test in collected}
    assert refusals.listed_tests()
    for test in refusals.listed_tests():
        file = test.partition("::")[0]
        assert test in names if file in files else (ROOT / "tests" / file).exists(), test


def test_only_ops_that_reach_an_output_count_as_compared():
    @tf.function(autograph=False)
    def inner(x):
        tf.tan(x)
        return tf.cos(x)

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder("float32")
        tf.exp(x)
        tf.sin(inner(x), name="y")
    live = op_coverage.live_ops(graph.as_graph_def(), ["y"])
    assert live & {"Sin", "Cos", "Tan", "Exp"} == {"Sin", "Cos"}
