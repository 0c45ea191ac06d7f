"""The fused recurrent operators, over several calls so that their state counts."""

import itertools

import numpy as np
import pytest
from harness.lite_files import check, const, one_op, options, state
from harness.values import floats

TANH, RELU = 4, 1
BATCH, TIME, WIDTH, CELLS = 2, 4, 3, 5
seeds = itertools.count()


@pytest.fixture(autouse=True)
def same_weights_in_any_order():
    global seeds
    seeds = itertools.count()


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
    check(one_op("LSTM", *operands, options=options("LSTM", **CLIPS)), tmp_path, calls=3)


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize("variant", [*VARIANTS, {"diagonal": True}], ids=str)
def test_lstm_over_a_sequence(tmp_path, variant, time_major):
    fields = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **CLIPS)
    fields.diagonalRecurrentTensors = "diagonal" in variant
    operands = [sequence(time_major), *lstm_weights(**variant), *lstm_state(**variant)]
    check(one_op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=fields), tmp_path, calls=2)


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
    check(one_op("RNN", floats(BATCH, WIDTH), *rnn_operands(), options=fields), tmp_path, calls=3)


@pytest.mark.parametrize("time_major", [False, True])
def test_rnn_over_a_sequence(tmp_path, time_major):
    fields = options("SequenceRNN", timeMajor=time_major, fusedActivationFunction=TANH)
    model = one_op(
        "UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major), *rnn_operands(), options=fields
    )
    check(model, tmp_path, calls=2)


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
    check(model, tmp_path, calls=2)


def test_svdf_remembers_its_last_responses(tmp_path):
    rank, memory = 2, 3
    filters = [weights(rank * CELLS, WIDTH), weights(rank * CELLS, memory), weights(CELLS)]
    fields = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    history = state((BATCH, np.prod([rank, CELLS, memory])))
    check(
        one_op("SVDF", floats(BATCH, WIDTH), *filters, history, options=fields), tmp_path, calls=4
    )
