// Recurrent layers as loops. Their integer forms become floats, with the state rounded at each
// step.
#include "formulas/Cells.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe {
namespace {

using Grid = RecurrentLayer::Grid;

Val squash(Val x, Squash activation) {
  switch (activation) {
  case Squash::Relu:
    return relu(x);
  case Squash::ReluN1To1:
    return clamp(x, -1, 1);
  case Squash::Relu6:
    return clamp(x, 0, 6);
  case Squash::Tanh:
    return tanh(x);
  case Squash::SignBit:
    return cast(less(bitcast(x, integerType(bitWidth(x.dtype()), true)), 0), x.dtype());
  default:
    return x;
  }
}

/// A limit of 0 is none.
Val clip(Val x, double limit) { return limit > 0 ? clamp(x, -limit, limit) : x; }

Val decode(Val x, const Grid *grid) {
  return x && grid ? dequantize(x, constant(grid->scale), constant(grid->zeroPoint)) : x;
}

Val encode(Val x, const Grid *grid) {
  if (!grid)
    return x;
  DType dtype = grid->zeroPoint.dtype();
  int64_t highest = llvm::maxIntN(std::min<int64_t>(bitWidth(dtype) + !isSigned(dtype), 64));
  return quantize(x, constant(grid->scale), constant(grid->zeroPoint),
                  isSigned(dtype) ? -highest - 1 : 0, highest);
}

/// One way through the input, in real numbers.
class Direction {
public:
  Direction(const RecurrentLayer &layer, StringRef own, CellFunctions given)
      : layer(layer), own(own), functions(std::move(given)) {
    std::string source = layer[own + "input"] ? (own + "input").str() : "input";
    input = decode(layer[source], layer.gridOf(source));
    functions.limit = [this](Val memory) {
      return roundedAs("memory", clip(memory, this->layer.memoryClip));
    };
    // Gates share a product where their weights can be joined, but for a GRU's cell.
    ArrayRef<StringRef> gates = RecurrentLayer::gatesOf(layer.cell, !!layer[own + "weights.input"]);
    bool joins =
        layer.grids.empty() && part("recurrent.cell").rank() == 2 &&
        llvm::all_of(gates, [&](StringRef gate) {
          return part("weights." + gate).constant() && part("recurrent." + gate).constant();
        });
    for (size_t size = joins ? gates.size() - (layer.cell == Cell::Gru) : 1; !gates.empty();
         gates = gates.drop_front(groups.back().size()))
      groups.push_back(gates.take_front(size));
  }

  /// The outputs of all steps. It enters the last state, as it is stored, under its roles.
  Val run(std::map<std::string, Val> &next) const {
    ArrayRef<StringRef> roles = ArrayRef(kStateRoles).take_front(layer.cell == Cell::Lstm ? 2 : 1);
    Vals state;
    for (StringRef role : roles)
      state.push_back(reshape(
          part(role), {input.size(layer.timeAxis == 0 ? 1 : 0), layer[own + role].size(1)}));
    Val outputs = layer.cell == Cell::Svdf ? filter(state[0]) : recur(state);
    for (auto [role, value] : llvm::zip(roles, state))
      next[(own + role).str()] =
          encode(reshape(value, layer[own + role].sizes()), layer.gridOf(own + role));
    return outputs;
  }

private:
  using Group = ArrayRef<StringRef>;

  Val part(const llvm::Twine &role) const {
    return decode(layer[own + role], layer.gridOf(own + role));
  }

  Val joined(StringRef role, Group group) const {
    Vals parts =
        llvm::map_to_vector(group, [&](StringRef gate) { return part(role + "." + gate); });
    if (llvm::all_of(parts, std::logical_not<>()))
      return {};
    for (Val &one : parts)
      one = one ? one : zeros(input.dtype(), {part("weights.cell").size(0)});
    return concat(parts, 0);
  }

  Val roundedAs(StringRef role, Val x) const {
    const Grid *grid = layer.gridOf(own + role);
    return decode(encode(x, grid), grid);
  }

  bool normalizes() const { return !!layer[own + "norm.forget"]; }

  /// The part of some gates that does not depend on the state, for all steps at once.
  Val drive(Group group) const {
    auto byStep = [&](Val x) { return layer.timeAxis ? moveAxis(x, *layer.timeAxis, 0) : x; };
    Val sum = dense(byStep(input), joined("weights", group),
                    normalizes() ? Val() : joined("bias", group));
    Val auxiliary = decode(layer["auxiliary"], layer.gridOf("auxiliary"));
    return auxiliary ? sum + dense(byStep(auxiliary), joined("auxiliary", group)) : sum;
  }

  Val recur(Vals &state) const {
    Vals drives = llvm::map_to_vector(groups, [&](Group group) { return drive(group); });
    if (!layer.timeAxis) {
      state = step(drives, state);
      return state[0];
    }
    Size length = input.size(*layer.timeAxis);
    auto stepAt = [&](Val time, ArrayRef<Val> before) {
      Vals next =
          step(llvm::map_to_vector(drives, [&](Val all) { return gather(all, time); }), before);
      next.push_back(Val(next[0]));
      if (Val lengths = layer["lengths"])
        for (auto [value, past] : llvm::zip(next, join(before, Vals(scalarOf(input.dtype(), 0)))))
          value = select(less(time, expandAxes(lengths, 1)), value, past);
      return next;
    };
    state = stackingLoop(length, state, zeros(input.dtype(), join(Sizes{length}, state[0].sizes())),
                         stepAt, layer.backwards || own == kBackward);
    return moveAxis(state.pop_back_val(), 0, *layer.timeAxis);
  }

  /// The next state, the first part of which is the output.
  Vals step(ArrayRef<Val> drives, ArrayRef<Val> state) const {
    constexpr double kNormEpsilon = 1e-8;
    llvm::StringMap<Val> sums;
    for (auto [group, fed] : llvm::drop_end(llvm::zip(groups, drives), layer.cell == Cell::Gru)) {
      Val weights = joined("recurrent", group);
      Val all = fed + (weights.rank() == 1 ? state[0] * weights : dense(state[0], weights));
      for (StringRef gate : group)
        sums[gate] = gateOf(all, group, gate);
    }
    if (layer.cell == Cell::Rnn)
      return roundedAs("state", functions.candidate(sums["cell"]));
    if (layer.cell == Cell::Gru) {
      auto candidateSum = [&](Val reset) {
        Val weights = part("recurrent.cell");
        return drives.back() + (layer.resetsFirst
                                    ? dense(reset * state[0], weights)
                                    : reset * dense(state[0], weights, part("recurrent_bias")));
      };
      return roundedAs(
          "state",
          gruStep(sums["reset"], sums["update"], candidateSum, state[0], functions).hidden);
    }
    auto sumFor = [&](StringRef gate, Val memory) {
      Val sum = sums.lookup(gate);
      if (Val peephole = part("peephole." + gate))
        sum = sum + memory * peephole;
      if (!sum || !normalizes())
        return sum;
      Val scaled = norm(sum, 1, kNormEpsilon, true) * part("norm." + gate);
      Val bias = part("bias." + gate);
      return bias ? scaled + bias : scaled;
    };
    LstmStep next = lstmStep(sumFor, state[1], functions);
    Val output = next.hidden;
    if (Val projection = part("projection"))
      output = clip(dense(output, projection, part("projection_bias")), layer.projectionClip);
    return {roundedAs("state", output), next.memory};
  }

  Val filter(Val &state) const {
    Val overTime = part("recurrent.cell");
    Size batch = input.size(0), filters = overTime.size(0), length = overTime.size(1);
    Val kept = sliceAxis(reshape(state, {batch, filters, length}), 2, 1, length - 1);
    Val newest = expandAxes(dense(input, part("weights.cell")), 2);
    state = roundedAs("state", concat({kept, newest}, 2));
    Val terms = reshape(state * overTime, {batch, filters / layer.rank, length * layer.rank});
    Val sums = reduce(Combiner::Sum, terms, 2), bias = part("bias.cell");
    return squash(bias ? sums + bias : sums, layer.activation);
  }

  const RecurrentLayer &layer;
  StringRef own;
  CellFunctions functions;
  SmallVector<Group> groups;
  Val input;
};

} // namespace

Vals recurrent(const RecurrentLayer &layer, ArrayRef<CellFunctions> functions) {
  std::map<std::string, Val> next;
  Vals results = Direction(layer, "", functions.front()).run(next);
  if (layer.isBidirectional())
    results.push_back(Direction(layer, kBackward, functions.back()).run(next));
  if (layer.merged)
    results = concat(results, -1);
  for (Val &output : results)
    output = encode(output, layer.gridOf("output"));
  for (const std::string &role : llvm::make_first_range(layer.operands))
    if (RecurrentLayer::isState(role))
      results.push_back(next[role]);
  return results;
}

Replacement RecurrentOp::decompose() {
  auto activate = [&](Val x) { return squash(x, getActivation()); };
  return recurrent(RecurrentLayer::of(*this),
                   CellFunctions{.candidate = activate, .memory = activate});
}

} // namespace lathe
