// Ops that some targets have a kernel for, and that are defined by their decompositions. Few files
// need them, so they have a header of their own.
include "ir/dialect/OpBase.td"

// The op has no reference kernel, and is never folded. The interpreter runs its decomposition.
def Composite : LatheTrait<"Composite">;

class CompositeOp<string mnemonic, string lead = "", list<string> methods = []>
    : ComputationOp<mnemonic, !listconcat(["decompose"], methods), [Composite], lead, 0, "Tensors"> {
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verify() { return verifyComposite(*this); }
    Tensors $cppClass::evaluate(Args, const Spec &) { refuse("it must be decomposed to be run"); }
  }];
}

def CellAttr : NamedAttr<"::lathe::Cell", "::lathe::cellNamed", "a recurrent cell's name">;
def SquashAttr : NamedAttr<"::lathe::Squash", "::lathe::squashNamed", "an activation's name">;

def AttentionOp : CompositeOp<"attention", "", ["getMultiplications"]> {
  let summary = "softmax(scale * query key' + mask) value";
  let description = [{
    Each operand but the mask is [..., heads, places, features], and the axes before the heads
    broadcast. Keys and values may have fewer heads, each of which then serves a run of the query's.
    The mask broadcasts to [..., heads, queries, keys]. If it is bool, it is not added, and a score
    where it is false becomes `fill`.
  }];
  let arguments = (ins AnyData:$query, AnyData:$key, AnyData:$value, Optional<AnyData>:$mask,
                       RealAttr:$scale, DefaultValuedAttr<RealAttr, "0">:$fill);
}

def RotaryOp : CompositeOp<"rotary"> {
  let summary = "Turns each pair of features (a, b) into (a cos - b sin, b cos + a sin)";
  let description = [{
    Along the last axis, a pair is two neighbours if `interleaved`, and else the same place in each
    half. The tables broadcast to one value for each pair.
  }];
  let arguments = (ins AnyData:$input, AnyData:$cosines, AnyData:$sines, UnitAttr:$interleaved);
}

def RecurrentOp : CompositeOp<"recurrent", "$cell", ["getFactors", "getMultiplications"]> {
  let summary = "A recurrent layer over a sequence, or over one step if it has no `timeAxis`";
  let description = [{
    `roles` names each operand. G is a gate: an LSTM has `input`, `forget`, `cell` and `output`,
    a GRU has `reset`, `update` and `cell`, and the others only `cell`. Roles in brackets are optional.

        input              [batch, features], with a time axis before or after the batch
        state              [batch, width], the output of the step before
        weights.G          [cells, features]
        recurrent.G        [cells, width], or an LSTM's diagonal [cells]
        (bias.G)           [cells]
        (auxiliary)        a second input, for the weights auxiliary.G
        (lengths)          int32 [batch]; past its length a sample keeps its state, and gives zeros

    An LSTM has more. Without weights.input, its input gate is one minus its forget gate.

        memory             [batch, cells], held within `memoryClip` unless that is 0
        (peephole.G)       [cells], times the memory
        (norm.G)           [cells], the scale of a layer norm between the gate's sum and its bias
        (projection)       [width, cells] and (projection_bias), held within `projectionClip`

    A GRU resets its state before the cell's product if `resetsFirst`, and else resets that product
    plus (recurrent_bias) [cells].

    An SVDF takes one step. Its state [batch, cells * length] is each filter's last responses,
    which recurrent.cell [cells, length] weighs. `rank` filters add up to one unit of the output.

    The steps go from the last if `backwards`. The same roles behind "backward." make a second
    direction that does so, and shares `input` unless it has its own, `auxiliary` and `lengths`.
    The results are each direction's outputs, or all joined along the
    last axis if `merged`, and then the next value of each state and memory, in the operands' order.

    The state is rounded at each step, which no op outside could say. So integer operands come as
    they are stored, and `grids` gives [scale, zero point] for their roles and for `output`. It may
    also give `inner.0` and so on, for the values inside an integer kernel. `asymmetric` lets a
    kernel that rounds float inputs give them a zero point. The decomposition heeds neither.
  }];
  let arguments = (ins Variadic<AnyData>:$inputs, CellAttr:$cell, StrArrayAttr:$roles,
                       SquashAttr:$activation, OptionalAttr<IntAttr>:$timeAxis,
                       DefaultValuedAttr<RealAttr, "0">:$memoryClip,
                       DefaultValuedAttr<RealAttr, "0">:$projectionClip,
                       DefaultValuedAttr<IntAttr, "1">:$rank, UnitAttr:$merged,
                       UnitAttr:$asymmetric, UnitAttr:$backwards, UnitAttr:$resetsFirst,
                       OptionalAttr<DictionaryAttr>:$grids);
  let results = (outs Variadic<AnyData>:$outputs);
}

def SpectrogramOp : CompositeOp<"spectrogram"> {
  let summary = "`spectrogram` of formulas/Audio.h";
  let arguments = (ins AnyData:$audio, IntAttr:$window, IntAttr:$stride, UnitAttr:$squared);
}

def MfccOp : CompositeOp<"mfcc"> {
  let summary = "`mfcc` of formulas/Audio.h, with bands from `lowest` to `highest` Hz";
  let arguments = (ins AnyData:$power, AnyData:$sampleRate, IntAttr:$lowest, IntAttr:$highest,
                       IntAttr:$bands, IntAttr:$coefficients);
}

def DetectOp : CompositeOp<"detect"> {
  let summary = "The end of an SSD detector: decodes boxes, and suppresses those that overlap";
  let description = [{
    `offsets` [1, n, 4 or more] from `anchors` [n, 4] are divided by `scales`, all in the order y,
    x, height, width. The last `classes` of `scores` [1, n, ...] count. If `byClass`, up to
    `perClass` boxes are kept within each class, and else boxes compete by their best class and have
    `labels` classes each. The results are padded with zeros to `count` * `labels` rows.
  }];
  let arguments = (ins AnyData:$offsets, AnyData:$scores, AnyData:$anchors,
                       DenseF32ArrayAttr:$scales, IntAttr:$classes, IntAttr:$count, IntAttr:$labels,
                       IntAttr:$perClass, UnitAttr:$byClass, RealAttr:$minScore,
                       RealAttr:$maxOverlap);
  let results = (outs AnyData:$boxes, AnyData:$keptClasses, AnyData:$keptScores, AnyData:$found);
}

def KeptOp : CompositeOp<"kept", "$kind", ["simplify"]> {
  let summary = "An operator of the source, beside the ops that spell it out";
  let description = [{
    The first `arity` operands are the operator's, and the rest are the results as those ops compute
    them. The writer of the source's format finds the operator in an attribute of its own.
  }];
  let arguments = (ins Variadic<AnyData>:$values, StrAttr:$kind, IntAttr:$arity);
  let results = (outs Variadic<AnyData>:$outputs);
}
