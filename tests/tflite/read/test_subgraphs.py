"""Control flow, variables and signatures."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import targets
from harness.command import lathe, refused
from harness.compare import assert_outputs
from harness.lite_files import HANDLE, Graph, Model, Tensor, check, const, fed, options, result
from harness.values import floats

X = floats(2, 3)


def function(model, kind, *operands, **details):
    graph = Graph(model)
    return graph.returns(graph.op(kind, *operands, **details)).index


def handle(graph, name="total"):
    return graph.op("VAR_HANDLE", to=HANDLE, options=options("VarHandle", sharedName=name))


def initialize(model, value):
    graph = Graph(model)
    graph.op("ASSIGN_VARIABLE", handle(graph), const(value), to=[])
    return options("CallOnce", initSubgraphIndex=graph.index)


def counted_loop(model, carried, step):
    """The options of a loop that applies `step` to one value until a counter reaches 0."""
    condition, body = Graph(model), Graph(model)
    count = condition.add(np.int32(0))
    condition.add(carried)
    condition.returns(condition.op("GREATER", count, const(0), to="bool"))
    left = body.op("SUB", np.int32(0), const(1), to="int32", options=options("Sub"))
    body.returns(left, step(body, body.add(carried)))
    return options("While", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)


def doubled(graph, x):
    return graph.op("CONCATENATION", x, graph.op("SIN", x), options=options("Concatenation"))


@pytest.mark.parametrize("count", [0, 3])
def test_loop_may_grow_its_value(tmp_path, count):
    model = Model()
    loop = counted_loop(model, X, doubled)
    _, y = model.main.op("WHILE", np.int32(count), X, to=["int32", "float32"], options=loop)
    check(model.main.returns(y).model, tmp_path)


@pytest.mark.parametrize("taken", [False, True])
def test_if_runs_one_branch(tmp_path, taken):
    model = Model()
    first, second = function(model, "SIN", X), function(model, "EXP", X)
    fields = options("If", thenSubgraphIndex=first, elseSubgraphIndex=second)
    model.main.returns(model.main.op("IF", np.array([taken]), X, options=fields))
    check(model, tmp_path)


@pytest.mark.parametrize("index", [-1, 0, 1, 7])
def test_case_out_of_range_takes_the_last_branch(tmp_path, index):
    model = Model()
    branches = [function(model, kind, X) for kind in ("SIN", "EXP", "ABS")]
    fields = options("StablehloCase", branchSubgraphIndices=branches)
    model.main.returns(model.main.op("STABLEHLO_CASE", np.int32(index), X, options=fields))
    check(model, tmp_path)


def test_composite_is_its_decomposition(tmp_path):
    model = Model()
    fields = options("StableHLOComposite", name="my.sine", compositeAttributes=[0])
    fields.decompositionSubgraphIndex = function(model, "SIN", X)
    model.main.returns(model.main.op("STABLEHLO_COMPOSITE", X, options=fields))
    check(model, tmp_path)


@pytest.mark.parametrize("body", ["STABLEHLO_ADD", "STABLEHLO_MAXIMUM", None])
def test_scatter_combines_as_its_body_says(tmp_path, body):
    model, zero = Model(), np.float32(0)
    fields = options("StablehloScatter", updateWindowDims=[1], insertedWindowDims=[0])
    fields.scatterDimsToOperandDims, fields.indexVectorDim = [0], 1
    index = function(model, body, zero, zero) if body else Graph(model).index
    fields.updateComputationSubgraphIndex = index
    rows = np.int32([[1], [0], [1]])
    model.main.returns(model.main.op("STABLEHLO_SCATTER", X, rows, floats(3, 3), options=fields))
    check(model, tmp_path)


def test_scatter_writes_the_part_of_a_window_that_is_in_range(tmp_path):
    model, zero = Model(), np.float32(0)
    fields = options("StablehloScatter", updateWindowDims=[1], insertedWindowDims=[0])
    fields.scatterDimsToOperandDims, fields.indexVectorDim = [0, 1], 1
    fields.updateComputationSubgraphIndex = function(model, "STABLEHLO_ADD", zero, zero)
    starts = np.int32([[0, 2], [1, -1], [1, 1], [0, 7], [2, 0]])
    model.main.returns(model.main.op("STABLEHLO_SCATTER", X, starts, floats(5, 2), options=fields))
    check(model, tmp_path)


def test_windows_are_reduced_as_their_body_says(tmp_path):
    model, zero = Model(), np.float32(0)
    fields = options("StablehloReduceWindow", windowDimensions=[2, 2], windowStrides=[1, 2])
    fields.baseDilations, fields.windowDilations, fields.padding = [2, 1], [1, 1], [1, 0, 0, 1]
    fields.bodySubgraphIndex = function(model, "STABLEHLO_MAXIMUM", zero, zero)
    model.main.returns(model.main.op("STABLEHLO_REDUCE_WINDOW", X, const(-0.5), options=fields))
    check(model, tmp_path)


def accumulate(graph, variable, x):
    total = graph.op("ADD", graph.op("READ_VARIABLE", variable), x, options=options("Add"))
    graph.op("ASSIGN_VARIABLE", variable, total, to=[])
    return total


def test_handles_pass_through_loops(tmp_path):
    model = Model()
    main = model.main
    main.op("CALL_ONCE", to=[], options=initialize(model, X))

    def step(body, variable):
        accumulate(body, variable, const(1.5))
        return variable

    loop = counted_loop(model, Tensor("input", HANDLE.array, HANDLE.fields), step)
    main.op("WHILE", np.int32(2), handle(main), to=["int32", HANDLE], options=loop)
    main.returns(main.op("READ_VARIABLE", handle(main)))
    check(model, tmp_path, calls=3)


def test_variable_may_change_its_shape(tmp_path):
    model = Model()
    main = model.main
    main.op("CALL_ONCE", to=[], options=initialize(model, X))
    history = main.op("READ_VARIABLE", handle(main))
    longer = main.op("CONCATENATION", history, floats(1, 3), options=options("Concatenation"))
    main.op("ASSIGN_VARIABLE", handle(main), longer, to=[])
    check(main.returns(longer).model, tmp_path, calls=3)


@pytest.fixture
def two_signatures(tmp_path):
    model = Model()
    add, peek, once = model.main, Graph(model), initialize(model, X)
    for graph in (add, peek):
        graph.op("CALL_ONCE", to=[], options=once)
    amount = add.add(fed(X))
    total = accumulate(add, handle(add), amount)
    add.returns(total).sign("add", {"amount": amount}, {"total": total})
    seen = peek.op("READ_VARIABLE", handle(peek), to=result(shape=X.shape))
    peek.returns(seen).sign("peek", {}, {"seen": seen})
    return model.save(tmp_path)


def test_signature_is_chosen_by_its_key(tmp_path, two_signatures):
    run = targets.load(two_signatures, "run", tmp_path, "--signature", "add")
    assert_outputs(run({"amount": X}), {"total": 2 * X})
    assert "'add', 'peek'" in refused("convert", two_signatures, "-o", tmp_path / "out.mlir")


def test_signatures_share_variables(tmp_path, two_signatures):
    out = tmp_path / "out.tflite"
    lathe("convert", two_signatures, "--signature", "peek", "--signature", "add", "-o", out)
    interpreter = Interpreter(model_path=str(out))
    interpreter.get_signature_runner("add")(amount=X)
    assert_outputs(interpreter.get_signature_runner("peek")(), {"seen": 2 * X})
