#include "formats/tflite/graph/Recurrent.h"

#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/schema/RecurrentOperators.h"
#include "ir/rewrite/Fold.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;

constexpr StringRef kStartsAnew = "tflite.starts_anew";

/// The role whose operand stands where an operator has `role`.
StringRef roleAt(const RecurrentLayer &layer, StringRef role) {
  return role == "auxiliary" && !layer[role] ? "backward.input" : role;
}

/// Null if no kernel computes `layer`.
const RecurrentOperator *operatorFor(const RecurrentLayer &layer) {
  const auto *kind = llvm::find_if(recurrentOperators(), [&](const RecurrentOperator &one) {
    return one.cell == layer.cell && one.isSequence == layer.timeAxis.has_value() &&
           one.isBidirectional == layer.isBidirectional();
  });
  if (kind == recurrentOperators().end() || layer.backwards)
    return nullptr;
  bool isInteger = layer.gridOf("input"), isLstm = layer.cell == Cell::Lstm;
  bool hasIntegerKernel = isLstm ? !layer.isBidirectional()
                                 : layer.cell == Cell::Svdf && layer.activation == Squash::None;
  if (isInteger != !!layer.gridOf("output") || (isInteger && !hasIntegerKernel) ||
      (layer["backward.input"] && !isLstm && layer.timeAxis != 0))
    return nullptr;
  DType weights = layer["weights.cell"].dtype();
  for (const auto &[role, x] : layer.operands) {
    StringRef part = role;
    part.consume_front("backward.");
    auto holds = [&](StringRef own) { return roleAt(layer, own) == role; };
    bool mayBeHybrid = part.contains('.') || part == "projection";
    bool isTyped = layer.gridOf(role) ? isInteger || (mayBeHybrid && x.dtype() == DType::I8)
                                      : !isInteger && x.dtype() == DType::F32;
    bool isDiagonal = part.starts_with("recurrent.") && x.rank() == 1;
    if (llvm::none_of(kind->roles, holds) || !isTyped ||
        (isDiagonal && kind->code != UNIDIRECTIONAL_SEQUENCE_LSTM))
      return nullptr;
    if (size_t at = role.find("weights."); at != std::string::npos)
      if (x.dtype() != weights ||
          (layer.cell != Cell::Svdf && !layer[std::string(role).replace(at, 7, "bias")]))
        return nullptr;
  }
  return kind;
}

/// The read that gives a recurrent op its state, and nothing else.
ReadOp readBehind(Val state) {
  if (auto shaped = state.getDefiningOp<ReshapeOp>(); shaped && state.hasOneUse())
    state = shaped.getInput();
  return state.hasOneUse() ? state.getDefiningOp<ReadOp>() : nullptr;
}

AssignOp assignmentOf(Val next) {
  if (next.hasOneUse() && isa<ReshapeOp>(*next.user_begin()))
    next = next.user_begin()->getResult(0);
  return next.hasOneUse() ? dyn_cast<AssignOp>(*next.user_begin()) : nullptr;
}

/// Whether LiteRT clears a variable tensor to the initial value of `variable`.
bool startsBlank(VariableOp variable, const Quantization &quantization) {
  Tensor initial = toTensor(variable.getInitial());
  double blank = initial.dtype() == DType::I8 && quantization ? quantization.zeroPoints[0] : 0;
  return Spec::of(variable.getType()).isStatic() &&
         llvm::all_of(initial.withoutRepeats().toVector<double>(),
                      [&](double x) { return x == blank; });
}

/// A kernel updates its state in place. So a variable can be such state only if, in one block, each
/// read goes to a kernel whose result is assigned next. A last read may be an output of the model.
class StatePlan {
public:
  explicit StatePlan(mlir::ModuleOp program) {
    llvm::StringMap<SmallVector<mlir::Operation *>> accesses;
    program.walk([&](mlir::Operation *op) {
      if (auto read = dyn_cast<ReadOp>(op))
        accesses[read.getVariable()].push_back(op);
      if (auto assign = dyn_cast<AssignOp>(op))
        accesses[assign.getVariable()].push_back(op);
      if (auto layer = dyn_cast<RecurrentOp>(op))
        addUpdates(layer);
    });
    for (VariableOp variable : program.getOps<VariableOp>())
      addVariable(variable, accesses[variable.getName()]);
  }

  /// Whether a recurrent op stays one operator, or a variable becomes a tensor.
  bool isInPlace(mlir::Operation *op) const { return !groups.isEquivalent(op, nullptr); }

private:
  struct Update {
    RecurrentOp op;
    AssignOp assign;
    Quantization quantization;
  };

  void addUpdates(RecurrentOp op) {
    RecurrentLayer layer = RecurrentLayer::of(op);
    bool isKept = operatorFor(layer);
    int64_t result = layer.numOutputs();
    for (const auto &[role, x] : layer.operands) {
      if (!RecurrentLayer::isState(role) || startsAnew(op))
        continue;
      ReadOp read = readBehind(x);
      AssignOp assign = assignmentOf(op.getResult(result++));
      if (read && assign && read->getBlock() == op->getBlock() &&
          read.getVariable() == assign.getVariable())
        updates[read] = {op, assign, quantizationFor(layer, role)};
      else
        isKept = false;
    }
    groups.unionSets(op, isKept ? op : nullptr);
  }

  void addVariable(VariableOp variable, ArrayRef<mlir::Operation *> accesses) {
    for (mlir::Operation *access : accesses)
      if (Update update = updates.lookup(access); update.op)
        groups.unionSets(variable, update.op);
    Update first = accesses.empty() ? Update() : updates.lookup(accesses[0]);
    bool fits =
        first.op && startsBlank(variable, first.quantization) &&
        llvm::all_of(accesses, [&](auto *op) { return op->getBlock() == first.op->getBlock(); });
    for (; fits && accesses.size() >= 2; accesses = accesses.drop_front(2)) {
      Update update = updates.lookup(accesses[0]);
      fits = update.assign == accesses[1] && update.quantization == first.quantization;
    }
    if (fits && !accesses.empty())
      fits = isa<ReadOp>(accesses[0]) && accesses[0]->hasOneUse() &&
             isa<mlir::func::ReturnOp>(*accesses[0]->user_begin());
    groups.unionSets(variable, fits ? variable : nullptr);
  }

  /// By their reads.
  llvm::DenseMap<mlir::Operation *, Update> updates;
  /// Ops and variables that stand or fall together. Those with the null op fall.
  llvm::EquivalenceClasses<mlir::Operation *> groups;
};

OptionTable optionsFor(const RecurrentLayer &layer, Code code, bool merges, bool isDiagonal) {
  using namespace schema;
  auto activation = static_cast<Activation>(layer.activation);
  bool isTimeMajor = layer.timeAxis == 0, asymmetric = layer.asymmetric;
  switch (code) {
  case SVDF:
    // The integer kernel insists on a ReLU, which it does not apply.
    return optionsOf(CreateSVDFOptions, layer.rank,
                     layer.gridOf("input") ? Activation::RELU : activation, asymmetric);
  case RNN:
    return optionsOf(CreateRNNOptions, activation, asymmetric);
  case UNIDIRECTIONAL_SEQUENCE_RNN:
    return optionsOf(CreateSequenceRNNOptions, isTimeMajor, activation, asymmetric);
  case BIDIRECTIONAL_SEQUENCE_RNN:
    return optionsOf(CreateBidirectionalSequenceRNNOptions, isTimeMajor, activation, merges,
                     asymmetric);
  case LSTM:
    return optionsOf(CreateLSTMOptions, activation, layer.memoryClip, layer.projectionClip,
                     LSTMKernelType::FULL, asymmetric);
  case UNIDIRECTIONAL_SEQUENCE_LSTM:
    return optionsOf(CreateUnidirectionalSequenceLSTMOptions, activation, layer.memoryClip,
                     layer.projectionClip, isTimeMajor, asymmetric, isDiagonal);
  default:
    return optionsOf(CreateBidirectionalSequenceLSTMOptions, activation, layer.memoryClip,
                     layer.projectionClip, merges, isTimeMajor, asymmetric);
  }
}

int32_t versionFor(const RecurrentLayer &layer, Code code, bool isDiagonal) {
  DType input = layer["input"].dtype();
  if (input == DType::I16 && layer.cell == Cell::Lstm)
    return 5;
  if (isDiagonal)
    return 4;
  if (input != DType::F32)
    return code == SVDF ? 3 : 1;
  if (!layer.gridOf("weights.cell"))
    return 1;
  if (layer.asymmetric)
    return code == SVDF || code == LSTM ? 4 : 3;
  return code == LSTM ? 3 : 2;
}

} // namespace

Quantization quantizationFor(const RecurrentLayer &layer, StringRef role) {
  const RecurrentLayer::Grid *grid = layer.gridOf(role);
  float scale = grid ? grid->scale.toVector<float>()[0] : 0;
  return scale == 0 ? Quantization()
                    : Quantization{{scale}, {grid->zeroPoint.toVector<int64_t>()[0]}};
}

void startAnew(RecurrentOp op) { op->setAttr(kStartsAnew, mlir::UnitAttr::get(op.getContext())); }

bool startsAnew(mlir::Operation *op) { return op->hasAttr(kStartsAnew); }

bool mayBeOneOperator(RecurrentOp op) {
  return operatorFor(RecurrentLayer::of(op)) &&
         !op->getParentOfType<mlir::ModuleOp>().getOps<VariableOp>().empty();
}

llvm::DenseSet<mlir::Operation *> findInPlaceState(mlir::ModuleOp program) {
  StatePlan plan(program);
  llvm::DenseSet<mlir::Operation *> found;
  program.walk([&](mlir::Operation *op) {
    if (isa<RecurrentOp, VariableOp>(op) && plan.isInPlace(op))
      found.insert(op);
  });
  return found;
}

void Translator::translate(RecurrentOp op) {
  RecurrentLayer layer = RecurrentLayer::of(op);
  const RecurrentOperator &kind = *operatorFor(layer);
  Ids inputs, outputs, inner;
  for (StringRef place : kind.roles) {
    StringRef role = roleAt(layer, place);
    Val x = layer[role];
    if (x && RecurrentLayer::isState(role) && startsAnew(op)) {
      // LiteRT would run a RESHAPE of a constant only once.
      Id blank = subgraph.addConstant(constantValue(x).slice({0, 0}, {1, 1}), name,
                                      quantizationFor(layer, role));
      inputs.push_back(subgraph.add({.name = name,
                                     .dtype = x.dtype(),
                                     .shape = Ints(x.shape()),
                                     .quantization = subgraph[blank].quantization,
                                     .isVariable = true}));
      add(BROADCAST_TO, {blank, ints(x.shape())}, {inputs.back()});
    } else if (x && RecurrentLayer::isState(role)) {
      inputs.push_back(slotOf(readBehind(x).getResult()));
      subgraph[inputs.back()].quantization = quantizationFor(layer, role);
    } else {
      inputs.push_back(x ? read(x, quantizationFor(layer, role)) : kAbsent);
    }
  }
  for (int64_t i = 0; const auto *grid = layer.gridOf(innerRole(i)); ++i)
    inner.push_back(subgraph.add({format("{0}/{1}", name, i),
                                  grid->zeroPoint.dtype(),
                                  {0},
                                  {},
                                  quantizationFor(layer, innerRole(i))}));
  for (Val result : op.getResults())
    subgraph[outputs.emplace_back(declare(result))].quantization = quantizationFor(layer, "output");
  outputs.truncate(layer.numOutputs());

  // With merged outputs and the batch first, the LSTM kernel reads past its state after one row.
  bool merges = layer.merged && layer.isBidirectional(),
       isJoinedAfter = merges && layer.cell == Cell::Lstm && layer.timeAxis == 1 &&
                       layer["input"].shape()[0] != 1;
  Ids written = outputs;
  if (isJoinedAfter) {
    written.clear();
    for (StringRef role : {"state", "backward.state"}) {
      written.push_back(temporary(DType::F32, subgraph[outputs[0]].shape));
      subgraph[written.back()].shape.back() = layer[role].shape()[1];
    }
  }
  bool isDiagonal = layer["recurrent.cell"].rank() == 1;
  Operator &made = add(kind.code, inputs, written,
                       optionsFor(layer, kind.code, merges && !isJoinedAfter, isDiagonal));
  made.version = versionFor(layer, kind.code, isDiagonal);
  made.intermediates = inner;
  made.hasEffect = true;
  if (isJoinedAfter)
    add(CONCATENATION, written, outputs,
        optionsOf(schema::CreateConcatenationOptions, 2, Activation::NONE));
}

} // namespace lathe::tflite::writer
