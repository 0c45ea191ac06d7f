"""The fused recurrent operators, over several calls so that their state counts."""

import itertools

import numpy as np
import pytest
from harness import litert, targets
from harness.command import lathe, refused
from harness.lite_files import (
    Model,
    assert_near,
    builtin_kernels,
    check,
    const,
    fed,
    kinds,
    one_op,
    options,
    result,
    state,
)
from harness.values import floats, ints

TANH, RELU = 4, 1
BATCH, TIME, WIDTH, CELLS = 2, 4, 3, 5
seeds = itertools.count()


@pytest.fixture(autouse=True)
def same_weights_in_any_order():
    global seeds
    seeds = itertools.count()


def check_fused(model, folder, **details):
    check(model, folder, **details)
    assert kinds(folder / "converted.tflite") == kinds(folder / "model.tflite")


def weights(*shape):
    return const(floats(*shape, seed=next(seeds)) / 2)


def sequence(time_major, width=WIDTH):
    return floats(*((TIME, BATCH) if time_major else (BATCH, TIME)), width, seed=next(seeds))


def gates(*shape, coupled=False, count=4):
    return [None if coupled and gate == 0 else weights(*shape) for gate in range(count)]


def lstm_weights(coupled=False, peepholes=False, projection=0, diagonal=False):
    recurrent = (CELLS,) if diagonal else (CELLS, projection or CELLS)
    return [
        *gates(CELLS, WIDTH, coupled=coupled),
        *gates(*recurrent, coupled=coupled),
        *(gates(CELLS, coupled=coupled, count=3) if peepholes else [None] * 3),
        *gates(CELLS, coupled=coupled),
        *([weights(projection, CELLS), weights(projection)] if projection else [None] * 2),
    ]


def lstm_state(projection=0, **_):
    return [state((BATCH, projection or CELLS)), state((BATCH, CELLS))]


VARIANTS = [{}, {"coupled": True, "peepholes": True}, {"peepholes": True, "projection": 2}]
CLIPS = {"fusedActivationFunction": TANH, "cellClip": 0.6, "projClip": 0.4}


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_lstm_cell(tmp_path, variant, normalized):
    scales = gates(CELLS, coupled="coupled" in variant) if normalized else []
    operands = [floats(BATCH, WIDTH), *lstm_weights(**variant), *lstm_state(**variant), *scales]
    check_fused(one_op("LSTM", *operands, options=options("LSTM", **CLIPS)), tmp_path, calls=3)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("variant", [*VARIANTS, {"diagonal": True}], ids=str)
def test_lstm_over_a_sequence(tmp_path, variant, time_major):
    fields = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **CLIPS)
    fields.diagonalRecurrentTensors = "diagonal" in variant
    operands = [sequence(time_major), *lstm_weights(**variant), *lstm_state(**variant)]
    check_fused(
        one_op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=fields), tmp_path, calls=2
    )


def test_basic_lstm_cell(tmp_path):
    output, cell = lstm_state()
    operands = [floats(BATCH, WIDTH), output, weights(4 * CELLS, WIDTH + CELLS), weights(4 * CELLS)]
    fields = options("LSTM", kernelType=1, fusedActivationFunction=TANH)
    model = one_op("LSTM", *operands, cell, to=["float32"] * 4, options=fields)
    del model.main.root.outputs[2:]
    check(model, tmp_path, calls=3)


def rnn_operands():
    return [weights(CELLS, WIDTH), weights(CELLS, CELLS), weights(CELLS), state((BATCH, CELLS))]


@pytest.mark.parametrize("activation", range(6))
def test_rnn_cell(tmp_path, activation):
    fields = options("RNN", fusedActivationFunction=activation)
    check_fused(
        one_op("RNN", floats(BATCH, WIDTH), *rnn_operands(), options=fields), tmp_path, calls=3
    )


@pytest.mark.parametrize("time_major", [False, True])
def test_rnn_over_a_sequence(tmp_path, time_major):
    fields = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=TANH)
    model = one_op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major), *rnn_operands(), options=fields
    )
    check_fused(model, tmp_path, calls=2)


@pytest.mark.parametrize("auxiliary", ["none", "weighted", "backward input"])
# With merged outputs and the batch first, LiteRT's LSTM reads past the end of its state.
@pytest.mark.parametrize(("time_major", "merged"), [(True, True), (False, False)])
@pytest.mark.parametrize("cell", ["LSTM", "RNN"])
def test_both_directions(tmp_path, cell, time_major, merged, auxiliary):
    if cell == "LSTM":
        operands = [*lstm_weights(), *lstm_weights(peepholes=True), *lstm_state(), *lstm_state()]
    else:
        operands = [*rnn_operands(), *rnn_operands()]
    operands.append(None if auxiliary == "none" else sequence(time_major))
    for _ in range(8 if cell == "LSTM" else 2):
        operands.append(weights(CELLS, WIDTH) if auxiliary == "weighted" else None)
    fields = options(f"BidirectionalSequence{cell}", timeMajor=time_major, mergeOutputs=merged)
    fields.fusedActivationFunction = TANH
    kind, results = f"BIDIRECTIONAL_SEQUENCE_{cell}", ["float32"] * (1 if merged else 2)
    model = one_op(kind, sequence(time_major), *operands, to=results, options=fields)
    check_fused(model, tmp_path, calls=2)


def test_svdf_remembers_its_last_responses(tmp_path):
    rank, memory = 2, 3
    filters = [weights(rank * CELLS, WIDTH), weights(rank * CELLS, memory), weights(CELLS)]
    fields = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    history = state((BATCH, np.prod([rank, CELLS, memory])))
    check_fused(
        one_op("SVDF", floats(BATCH, WIDTH), *filters, history, options=fields), tmp_path, calls=4
    )


def sequence_lstm(*parts, x=None, **details):
    fields = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    x = sequence(False) if x is None else x
    parts = parts or (*lstm_weights(), *lstm_state())
    return one_op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *parts, options=fields, **details)


def as_levels(operand):
    """A matrix in int8."""
    if operand is None or operand.array.ndim < 2 or operand.role != "constant":
        return operand
    return const(np.round(operand.array * 250), "int8", 1 / 250)


def integer_lstm():
    parts = [as_levels(part) for part in lstm_weights()]
    parts[11:15] = [const(ints(CELLS, high=5000, seed=g), "int32", 0.01 / 250) for g in range(4)]
    x = fed(ints(BATCH, TIME, WIDTH, low=-128, high=128), "int8", 0.01, 3)
    output = "int8", 1 / 128, -5
    states = state((BATCH, CELLS), *output), state((BATCH, CELLS), "int16", 2.0**-12)
    model = sequence_lstm(*parts, *states, x=x, to=result(*output))
    inner = [result(shape=[0])] * 4 + [result(*output, shape=[0])]
    model.main.root.operators[0].intermediates = [model.main.add(tensor) for tensor in inner]
    return model


def hybrid(kind, name, *operands, **fields):
    fields = options(name, fusedActivationFunction=TANH, asymmetricQuantizeInputs=True, **fields)
    return one_op(kind, operands[0], *map(as_levels, operands[1:]), options=fields)


QUANTIZED = {
    "int8 LSTM": integer_lstm,
    "hybrid LSTM": lambda: sequence_lstm(*map(as_levels, lstm_weights()), *lstm_state()),
    "hybrid LSTM both ways": lambda: hybrid(
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        "BidirectionalSequenceLSTM",
        sequence(True),
        *lstm_weights(),
        *lstm_weights(),
        *lstm_state(),
        *lstm_state(),
        *[None] * 9,
        mergeOutputs=True,
    ),
    "hybrid RNN": lambda: hybrid("RNN", "RNN", floats(BATCH, WIDTH), *rnn_operands()),
    "hybrid SVDF": lambda: hybrid(
        "SVDF",
        "SVDF",
        floats(BATCH, WIDTH),
        weights(CELLS, WIDTH),
        weights(CELLS, 3),
        weights(CELLS),
        state((BATCH, CELLS * 3)),
        rank=1,
    ),
}


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_layer_stays_fused_and_gives_the_same_bits(tmp_path, name):
    model = QUANTIZED[name]()
    file, feeds, written = model.save(tmp_path), model.main.feeds, tmp_path / "converted.tflite"
    lathe("convert", file, "--to", "mlir", "-o", text := tmp_path / "model.mlir")
    for source in (file, text):
        lathe("convert", source, "--verify", "-o", written)
        assert kinds(written) == kinds(file)
        old, new = builtin_kernels(file), builtin_kernels(written)
        for _ in range(3):
            np.testing.assert_equal(new(feeds), old(feeds))
    want = builtin_kernels(file)(feeds)
    assert_near(targets.load(text, "run", tmp_path)(feeds), want, 0.05, steps=2)


def test_unknown_batch_and_length_stay_unknown(tmp_path):
    model = sequence_lstm(x=fed(sequence(False), shapeSignature=[-1, -1, WIDTH]))
    check_fused(model, tmp_path, calls=2, feeds={"t0": floats(BATCH, 7, WIDTH)})


def test_state_is_in_variable_tensors_that_the_runtime_resets(tmp_path):
    model = sequence_lstm()
    file, _ = targets.convert(model.save(tmp_path), "tflite", tmp_path)
    interpreter = litert.interpreter(file)
    run, feeds = interpreter.get_signature_runner(), model.main.feeds
    first, second = run(**feeds), run(**feeds)
    interpreter.reset_all_variables()
    np.testing.assert_equal(run(**feeds), first)
    assert not np.allclose(*first.values(), *second.values())


@pytest.mark.parametrize("target", ["ncnn", "stablehlo"])
def test_target_without_the_operator_gets_its_loop(tmp_path, target):
    model = sequence_lstm()
    file, feeds = model.save(tmp_path), model.main.feeds
    old, new = builtin_kernels(file), targets.load(file, target, tmp_path, "--verify")
    for _ in range(2):
        assert_near(new(feeds), old(feeds))


def test_quantizer_sees_the_products_inside(tmp_path):
    model = sequence_lstm()
    file, feeds = model.save(tmp_path), model.main.feeds
    halves = targets.load(file, "tflite", tmp_path, "--quantize", "float16", "--verify")
    assert_near(halves(feeds), builtin_kernels(file)(feeds), 0.01)


@pytest.mark.parametrize("reader", ["output", "operator"])
def test_state_may_be_shared_and_read(tmp_path, reader):
    model = Model()
    *parts, hidden = [model.main.add(part) for part in rnn_operands()]
    fields = options("RNN", fusedActivationFunction=TANH)
    steps = [
        model.main.op("RNN", floats(BATCH, WIDTH, seed=s), *parts, hidden, options=fields)
        for s in (0, 1)
    ]
    model.main.returns(*steps, hidden if reader == "output" else model.main.op("NEG", hidden))
    check(model, tmp_path, calls=3)
    assert ("RNN" in kinds(tmp_path / "converted.tflite")) == (reader == "output")


def test_merged_outputs_are_right_for_every_row_with_the_batch_first(tmp_path):
    operands = [sequence(False), *lstm_weights(), *lstm_weights(), *lstm_state() * 2, *[None] * 9]

    def both_ways(merged):
        fields = options(
            "BidirectionalSequenceLSTM",
            timeMajor=False,
            mergeOutputs=merged,
            fusedActivationFunction=TANH,
        )
        results = ["float32"] * (1 if merged else 2)
        return one_op("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, to=results, options=fields)

    feeds = both_ways(False).main.feeds
    apart = builtin_kernels(both_ways(False).save(tmp_path))(feeds)
    [joined] = targets.load(both_ways(True).save(tmp_path), "tflite", tmp_path)(feeds).values()
    assert_near({"y": joined}, {"y": np.concatenate(list(apart.values()), -1)})
    assert kinds(tmp_path / "converted.tflite") == ["BIDIRECTIONAL_SEQUENCE_LSTM", "CONCATENATION"]


def test_operand_of_the_wrong_shape_is_named(tmp_path):
    parts = [*lstm_weights(), *lstm_state()]
    parts[5] = weights(CELLS, CELLS + 1)
    message = refused("convert", sequence_lstm(*parts).save(tmp_path), "-o", tmp_path / "a.tflite")
    assert "'recurrent.forget' is 5x6 float32, and should be 5x5 float32" in message
