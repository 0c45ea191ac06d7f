// The operands and the shape rule of recurrent layers.
#include "ir/analysis/Work.h"
#include "ir/dialect/CompositeOps.h"
#include "ir/ops/Kernels.h"
#include "ir/rewrite/Fold.h"
#include "support/Names.h"

namespace lathe {

using Grid = RecurrentLayer::Grid;

namespace {

constexpr StringRef kCells[] = {"rnn", "lstm", "svdf", "gru"};
constexpr StringRef kSquashes[] = {"none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit"};

template <typename Enum> std::optional<Enum> named(ArrayRef<StringRef> names, StringRef name) {
  const StringRef *found = llvm::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(static_cast<Enum>(found - names.begin()));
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
    if (given.contains("lengths") && time) {
      LATHE_REQUIRE(Spec(DType::I32, steps[1 - *time]).fits(find("lengths")),
                    "its lengths are not an int32 for each sample");
      taken.insert("lengths");
    }
    Specs all = direction("");
    if (given.contains("backward.state")) {
      LATHE_REQUIRE(time && !op.getBackwards(), "it cannot have a second direction");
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
    if (cell == Cell::Gru && !op.getResetsFirst())
      allow(own + "recurrent_bias", {cells});
    take(own + "state", {batch, held});
    for (StringRef gate : RecurrentLayer::gatesOf(cell, given.contains(own + "weights.input"))) {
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
                          .backwards = op.getBackwards(),
                          .resetsFirst = op.getResetsFirst(),
                          .grids = gridsIn(op.getGridsAttr())};
  for (auto [role, x] :
       llvm::zip(op.getRoles().getAsValueRange<mlir::StringAttr>(), op.getInputs()))
    layer.operands.emplace_back(role, x);
  return layer;
}

bool RecurrentLayer::isState(StringRef role) {
  role.consume_front(kBackward);
  return llvm::is_contained(kStateRoles, role);
}

ArrayRef<StringRef> RecurrentLayer::gatesOf(Cell cell, bool hasInputGate) {
  static constexpr StringRef kLstm[] = {"input", "forget", "cell", "output"};
  static constexpr StringRef kGru[] = {"reset", "update", "cell"};
  return cell == Cell::Lstm ? ArrayRef(kLstm).drop_front(!hasInputGate)
                            : ArrayRef(kGru).take_back(cell == Cell::Gru ? 3 : 1);
}

void RecurrentLayer::add(const llvm::Twine &role, Val x) {
  auto found = std::ranges::find(operands, role.str(), [](const auto &one) { return one.first; });
  if (x)
    (found == operands.end() ? operands.emplace_back(role.str(), x) : *found).second = x;
}

void RecurrentLayer::addGates(const llvm::Twine &part, ArrayRef<StringRef> gates, Val all) {
  if (!all)
    return;
  Size cells = all.size(0) / gates.size();
  for (auto [index, gate] : llvm::enumerate(gates))
    add(part + "." + gate, sliceAxis(all, 0, cells * index, cells));
}

Tensor RecurrentLayer::joined(const llvm::Twine &part, ArrayRef<StringRef> gates) const {
  Val weights = (*this)["weights.cell"], example = (*this)[part + ".cell"];
  Ints shape(example ? example.shape() : weights.shape().take_front());
  int64_t cells = shape[0];
  shape[0] *= std::ssize(gates);
  Tensor all = Tensor::zeros(weights.dtype(), shape);
  for (auto [index, gate] : llvm::enumerate(gates))
    if (Val own = (*this)[part + "." + gate]) {
      Tensor values = constantValue(own);
      if (!values)
        return {};
      all.slice(0, cells * static_cast<int64_t>(index), cells).assign(values);
    }
  return all;
}

bool RecurrentLayer::isPlain() const {
  auto isPlain = [](const auto &operand) {
    StringRef role = operand.first;
    bool isBackward = role.consume_front(kBackward);
    StringRef part = role.split('.').first;
    return isState(role) || (part == "recurrent" && operand.second.rank() == 2) ||
           llvm::is_contained({"weights", "bias", "recurrent_bias", "lengths"}, part) ||
           (role == "input" && !isBackward);
  };
  return cell != Cell::Svdf && activation == Squash::Tanh && memoryClip == 0 && grids.empty() &&
         (cell != Cell::Lstm || (*this)["weights.input"]) && llvm::all_of(operands, isPlain);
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
                              layer.asymmetric, layer.backwards, layer.resetsFirst,
                              grids.empty() ? nullptr : grids.getDictionary(builder.getContext()));
}

Specs RecurrentOp::infer(Shapes op) { return ShapeRule(op).results(); }

/// Only the samples are independent.
Factors RecurrentOp::getFactors() {
  RecurrentLayer layer = RecurrentLayer::of(*this);
  Factors factors(*this);
  int64_t batchAxis = layer.timeAxis == 0 ? 1 : 0;
  Factors::Axis samples = factors.add(layer["input"].dim(batchAxis));
  for (auto [role, axes] : llvm::zip(llvm::make_first_range(layer.operands), factors.operands))
    if (RecurrentLayer::isState(role) || role == "lengths")
      axes[0] = samples;
    else if (role == "input" || role == "backward.input" || role == "auxiliary")
      axes[batchAxis] = samples;
  for (auto [index, axes] : llvm::enumerate(factors.results))
    axes[index < layer.numOutputs() ? batchAxis : 0] = samples;
  return factors;
}

double RecurrentOp::getMultiplications() {
  RecurrentLayer layer = RecurrentLayer::of(*this);
  double weights = 0;
  for (const auto &[role, x] : layer.operands)
    weights += x.rank() == 2 && !RecurrentLayer::isState(role) && role != "input"
                   ? elementsIn(x.shape())
                   : 0;
  return weights * elementsIn(layer["input"].shape().drop_back());
}

} // namespace lathe
