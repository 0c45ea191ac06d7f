// LSTM, RNN and SVDF layers. Their integer forms decompose into floats, with the state rounded at
// each step.
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"
#include "support/Names.h"

namespace lathe {

using Grid = RecurrentLayer::Grid;

namespace {

constexpr StringRef kCells[] = {"rnn", "lstm", "svdf"};
constexpr StringRef kSquashes[] = {"none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit"};
constexpr StringRef kGates[] = {"input", "forget", "cell", "output"};
constexpr StringRef kBackward = "backward.";

template <typename Enum> std::optional<Enum> named(ArrayRef<StringRef> names, StringRef name) {
  const StringRef *found = llvm::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
}

ArrayRef<StringRef> gatesOf(Cell cell, bool hasInputGate) {
  ArrayRef<StringRef> all = kGates;
  return cell == Cell::Lstm ? all.drop_front(hasInputGate ? 0 : 1) : all.slice(2, 1);
}

std::map<std::string, Grid> gridsIn(mlir::DictionaryAttr attribute) {
  std::map<std::string, Grid> grids;
  if (!attribute)
    return grids;
  auto isScalar = [](mlir::Attribute part) {
    auto elements = dyn_cast<mlir::DenseElementsAttr>(part);
    return elements && elements.getType().getRank() == 0 && toTensor(elements);
  };
  for (mlir::NamedAttribute entry : attribute) {
    auto pair = dyn_cast<mlir::ArrayAttr>(entry.getValue());
    Grid grid = pair && pair.size() == 2 && llvm::all_of(pair, isScalar)
                    ? Grid{toTensor(pair[0]), toTensor(pair[1])}
                    : Grid();
    LATHE_REQUIRE(grid.scale && grid.scale.dtype() == DType::F32 &&
                      isInteger(grid.zeroPoint.dtype()),
                  "the grid of {0} is not a float32 scale and an integer zero point",
                  quoted(entry.getName()));
    grids[entry.getName().str()] = grid;
  }
  return grids;
}

/// Checks each operand that the layer has a use for, and so finds those that it has none for.
class ShapeRule {
public:
  explicit ShapeRule(RecurrentOp::Shapes op) : op(op), grids(gridsIn(op.getGridsAttr())) {
    LATHE_REQUIRE(op.getRoles().size() == op.getInputs().size(),
                  "it has {0} roles for {1} operands", op.getRoles().size(), op.getInputs().size());
    for (auto [role, spec] :
         llvm::zip(op.getRoles().getAsValueRange<mlir::StringAttr>(), op.getInputs())) {
      LATHE_REQUIRE(given.try_emplace(role.str(), spec).second, "it has {0} twice", quoted(role));
      if (RecurrentLayer::isState(role))
        states.emplace_back(spec.dtype, spec.shape);
    }
  }

  Specs results() {
    std::optional<int64_t> time = op.getTimeAxis();
    LATHE_REQUIRE(!time || ((*time == 0 || *time == 1) && op.getCell() != Cell::Svdf),
                  "its time axis cannot be {0}", *time);
    real = grids.contains("input") ? DType::F32 : find("input").dtype;
    steps = take("input", Dims(time ? 3 : 2));
    requireType(Spec(real, {}), kFloat, "an input that is not quantized");
    steps.back() = Dim();
    Specs all = direction("");
    if (given.contains("backward.state")) {
      LATHE_REQUIRE(time, "a single step has no second direction");
      Spec backward = direction(kBackward.str());
      if (op.getMerged())
        all[0].shape.back() = all[0].dim(-1) + backward.dim(-1);
      else
        all.push_back(backward);
    }
    for (const std::string &role : llvm::make_first_range(given))
      LATHE_REQUIRE(taken.contains(role), "it has no use for {0}", quoted(role));
    all.append(states);
    return all;
  }

private:
  const Spec &find(const std::string &role) const {
    LATHE_REQUIRE(given.contains(role), "its operand {0} is missing", quoted(role));
    return given.at(role);
  }

  Dims take(const std::string &role, const Dims &shape) {
    const Spec &spec = find(role);
    Spec wanted(grids.contains(role) ? grids.at(role).zeroPoint.dtype() : real, shape);
    LATHE_REQUIRE(wanted.fits(spec), "its operand {0} is {1}, and should be {2}", quoted(role),
                  typeText(spec), typeText(wanted));
    taken.insert(role);
    return spec.shape;
  }

  void allow(const std::string &role, const Dims &shape) {
    if (given.contains(role))
      take(role, shape);
  }

  Spec direction(const std::string &own) {
    Cell cell = op.getCell();
    Dim features = take(given.contains(own + "input") ? own + "input" : "input", steps).back();
    Dim batch = steps[op.getTimeAxis() == 0 ? 1 : 0];
    Dim cells = take(own + "weights.cell", {Dim(), features})[0], width = cells, held = cells;
    if (cell == Cell::Svdf) {
      LATHE_REQUIRE(op.getRank() > 0 && cells.isStatic() && cells.value() % op.getRank() == 0,
                    "its filters cannot form units of rank {0}", op.getRank());
      width = cells / op.getRank();
      held = cells * take("recurrent.cell", {cells, Dim()})[1];
    } else if (cell == Cell::Lstm && given.contains(own + "projection")) {
      held = width = take(own + "projection", {Dim(), cells})[0];
      allow(own + "projection_bias", {width});
    }
    take(own + "state", {batch, held});
    for (StringRef gate : gatesOf(cell, given.contains(own + "weights.input"))) {
      auto role = [&](StringRef part) { return format("{0}{1}.{2}", own, part, gate); };
      take(role("weights"), {cells, features});
      allow(role("bias"), {cell == Cell::Svdf ? width : cells});
      if (cell == Cell::Svdf)
        continue;
      if (given.contains("auxiliary"))
        take(role("auxiliary"), {cells, take("auxiliary", steps).back()});
      bool isDiagonal = cell == Cell::Lstm && find(role("recurrent")).rank() == 1;
      take(role("recurrent"),
           isDiagonal ? Dims{unify(cells, width, "the width of a diagonal")} : Dims{cells, width});
      if (cell != Cell::Lstm)
        continue;
      take(own + "memory", {batch, cells});
      if (gate != "cell")
        allow(role("peephole"), {cells});
      if (given.contains(own + "norm.forget"))
        take(role("norm"), {cells});
    }
    Spec output(grids.contains("output") ? grids.at("output").zeroPoint.dtype() : real, steps);
    output.shape.back() = width;
    return output;
  }

  RecurrentOp::Shapes op;
  std::map<std::string, Grid> grids;
  std::map<std::string, Spec> given;
  std::set<std::string> taken;
  Specs states;
  DType real = DType::F32;
  /// The shape of any sequence of the layer, less its last size.
  Dims steps;
};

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
  Direction(const RecurrentLayer &layer, StringRef own)
      : layer(layer), own(own), gates(gatesOf(layer.cell, !!layer[own + "weights.input"])) {
    std::string source = layer[own + "input"] ? (own + "input").str() : "input";
    input = decode(layer[source], layer.gridOf(source));
  }

  /// The outputs of all steps. It enters the last state, as it is stored, under its roles.
  Val run(std::map<std::string, Val> &next) const {
    SmallVector<StringRef> roles = {"state", "memory"};
    roles.resize(layer.cell == Cell::Lstm ? 2 : 1);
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
  Val part(const llvm::Twine &role) const {
    return decode(layer[own + role], layer.gridOf(own + role));
  }

  Val roundedAs(StringRef role, Val x) const {
    const Grid *grid = layer.gridOf(own + role);
    return decode(encode(x, grid), grid);
  }

  bool normalizes() const { return !!layer[own + "norm.forget"]; }

  /// The part of a gate that does not depend on the state, for all steps at once.
  Val drive(StringRef gate) const {
    Val sum = dense(input, part("weights." + gate), normalizes() ? Val() : part("bias." + gate));
    Val auxiliary = decode(layer["auxiliary"], layer.gridOf("auxiliary"));
    return auxiliary ? sum + dense(auxiliary, part("auxiliary." + gate)) : sum;
  }

  Val recur(Vals &state) const {
    Vals drives = llvm::map_to_vector(gates, [&](StringRef gate) { return drive(gate); });
    if (!layer.timeAxis) {
      state = step(drives, state);
      return state[0];
    }
    int64_t axis = *layer.timeAxis;
    Size length = input.size(axis);
    state.push_back(zeros(state[0].dtype(), input.sizes().with(2, state[0].size(1))));
    state = forLoop(length, state, [&](Val count, ArrayRef<Val> carried) {
      Size time = own == kBackward ? length - 1 - Size(count) : Size(count);
      Vals now = llvm::map_to_vector(drives, [&](Val all) { return pickAt(all, axis, time); });
      Vals next = step(now, carried.drop_back());
      next.push_back(
          updateSlice(carried.back(), expandAxes(next[0], axis), Sizes{0, 0, 0}.with(axis, time)));
      return next;
    });
    return state.pop_back_val();
  }

  /// The next state, the first part of which is the output.
  Vals step(ArrayRef<Val> drives, ArrayRef<Val> state) const {
    constexpr double kNormEpsilon = 1e-8;
    auto sumFor = [&](StringRef gate, Val memory) {
      Val weights = part("recurrent." + gate);
      Val sum = drives[llvm::find(gates, gate) - gates.begin()] +
                (weights.rank() == 1 ? state[0] * weights : dense(state[0], weights));
      if (Val peephole = part("peephole." + gate))
        sum = sum + memory * peephole;
      if (!normalizes())
        return sum;
      Val scaled = norm(sum, 1, kNormEpsilon, true) * part("norm." + gate);
      Val bias = part("bias." + gate);
      return bias ? scaled + bias : scaled;
    };
    if (layer.cell == Cell::Rnn)
      return roundedAs("state", squash(sumFor("cell", {}), layer.activation));
    Val forget = sigmoid(sumFor("forget", state[1]));
    Val admit = gates.front() == "input" ? sigmoid(sumFor("input", state[1])) : 1 - forget;
    Val memory = forget * state[1] + admit * squash(sumFor("cell", {}), layer.activation);
    memory = roundedAs("memory", clip(memory, layer.memoryClip));
    Val output = sigmoid(sumFor("output", memory)) * squash(memory, layer.activation);
    if (Val projection = part("projection"))
      output = clip(dense(output, projection, part("projection_bias")), layer.projectionClip);
    return {roundedAs("state", output), memory};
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
  ArrayRef<StringRef> gates;
  Val input;
};

} // namespace

StringRef nameOf(Cell cell) { return kCells[static_cast<int>(cell)]; }
StringRef nameOf(Squash squash) { return kSquashes[static_cast<int>(squash)]; }
std::optional<Cell> cellNamed(StringRef name) { return named<Cell>(kCells, name); }
std::optional<Squash> squashNamed(StringRef name) { return named<Squash>(kSquashes, name); }

RecurrentLayer RecurrentLayer::of(RecurrentOp op) {
  RecurrentLayer layer = {.cell = op.getCell(),
                          .activation = op.getActivation(),
                          .timeAxis = op.getTimeAxis(),
                          .memoryClip = op.getMemoryClip(),
                          .projectionClip = op.getProjectionClip(),
                          .rank = op.getRank(),
                          .merged = op.getMerged(),
                          .asymmetric = op.getAsymmetric(),
                          .grids = gridsIn(op.getGridsAttr())};
  for (auto [role, x] :
       llvm::zip(op.getRoles().getAsValueRange<mlir::StringAttr>(), op.getInputs()))
    layer.operands.emplace_back(role, x);
  return layer;
}

bool RecurrentLayer::isState(StringRef role) {
  role.consume_front(kBackward);
  return role == "state" || role == "memory";
}

Val RecurrentLayer::operator[](const llvm::Twine &role) const {
  auto found = std::ranges::find(operands, role.str(), [](const auto &one) { return one.first; });
  return found == operands.end() ? Val() : found->second;
}

const Grid *RecurrentLayer::gridOf(const llvm::Twine &role) const {
  auto found = grids.find(role.str());
  return found == grids.end() ? nullptr : &found->second;
}

Vals recurrent(const RecurrentLayer &layer) {
  mlir::Builder &builder = Emitter::current().builder;
  SmallVector<StringRef> roles(llvm::make_first_range(layer.operands));
  SmallVector<mlir::Value> inputs(llvm::make_second_range(layer.operands));
  mlir::NamedAttrList grids;
  for (const auto &[role, grid] : layer.grids)
    grids.set(role, builder.getArrayAttr({toAttribute(grid.scale, builder.getContext()),
                                          toAttribute(grid.zeroPoint, builder.getContext())}));
  return emitAll<RecurrentOp>(layer.numOutputs() + llvm::count_if(roles, RecurrentLayer::isState),
                              inputs, layer.cell, builder.getStrArrayAttr(roles), layer.activation,
                              layer.timeAxis ? builder.getI64IntegerAttr(*layer.timeAxis) : nullptr,
                              layer.memoryClip, layer.projectionClip, layer.rank, layer.merged,
                              layer.asymmetric,
                              grids.empty() ? nullptr : grids.getDictionary(builder.getContext()));
}

Specs RecurrentOp::infer(Shapes op) { return ShapeRule(op).results(); }

Replacement RecurrentOp::decompose() {
  RecurrentLayer layer = RecurrentLayer::of(*this);
  std::map<std::string, Val> next;
  Vals results = Direction(layer, "").run(next);
  if (layer.isBidirectional())
    results.push_back(Direction(layer, kBackward).run(next));
  if (layer.merged)
    results = concat(results, -1);
  for (Val &output : results)
    output = encode(output, layer.gridOf("output"));
  for (const std::string &role : llvm::make_first_range(layer.operands))
    if (RecurrentLayer::isState(role))
      results.push_back(next[role]);
  return results;
}

} // namespace lathe
