#include "formats/hlo/lower/Lowerer.h"

#include "formats/hlo/form/DeclaredTypes.h"
#include "formats/hlo/lower/Matching.h"
#include "formulas/Merge.h"
#include "ir/dialect/MeshOps.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::hlo {
namespace {

/// Handing on this many tensors is about as much work as one op.
constexpr int64_t kTensorsPerOperation = 8;
/// A reduction emits its body many times, so that the work multiplies with each one within it.
constexpr int64_t kDeepestElementLoops = 2;

/// Ops that do nothing to a scalar.
bool onlyReshapes(StringRef name) {
  return llvm::is_contained({"stablehlo.reshape", "stablehlo.broadcast_in_dim",
                             "stablehlo.broadcast", "stablehlo.transpose"},
                            name);
}

bool allScalars(mlir::TypeRange types) {
  return llvm::all_of(tensorsIn(types),
                      [](mlir::TensorType type) { return type.hasRank() && type.getRank() == 0; });
}

/// `x` with the sizes that its declared type adds. Refuses one that does not fit the type.
Val conform(Val x, mlir::TensorType type, bool anyShape) {
  anyShape |= !type.hasRank();
  LATHE_REQUIRE(x.dtype() == heldType(type) &&
                    (anyShape || x.spec().fits(Spec::of(x.dtype(), type.getShape()))),
                "{0} is declared as {1}", typeText(x.spec()), declaredText(type));
  auto isAdded = [&](int64_t axis) {
    return x.shape()[axis] == kUnknown && !type.isDynamicDim(axis);
  };
  if (anyShape || llvm::none_of(range(x.rank()), isAdded))
    return x;
  Sizes shape;
  for (int64_t axis : range(x.rank()))
    shape.push_back(isAdded(axis) ? Size(type.getDimSize(axis)) : x.size(axis));
  return reshape(x, shape);
}

std::string whyUnknown(StringRef name) {
  if (name.contains("callback") ||
      llvm::is_contained(
          {"stablehlo.send", "stablehlo.recv", "stablehlo.infeed", "stablehlo.outfeed"}, name))
    return "it calls the host; export the model without callbacks and debug prints";
  if (name == "@xla.sdy.GlobalToLocalShape" || name == "@xla.sdy.LocalToGlobalShape")
    return "it is Shardy's shard_map in HLO; export the model as StableHLO, or with "
           "jax_use_shardy_partitioner off";
  return name.starts_with("@") ? "this custom call is unknown" : "this operation is unknown";
}

} // namespace

Lowerer::Lowerer(mlir::ModuleOp module, bool allowCustomOps)
    : module(module), shardings(module), devices(Devices::of(module, shardings)),
      allowCustomOps(allowCustomOps) {
  for (Function function : module.getOps<Function>())
    functions[function.getSymName()] = function;
}

mlir::Block &Lowerer::function(StringRef name) const {
  Function found = functions.lookup(name);
  LATHE_REQUIRE(found, "the function {0} is not defined", quoted(name));
  return found.front();
}

Function Lowerer::calleeOf(mlir::Operation *op) {
  auto call = dyn_cast<mlir::func::CallOp>(op);
  Function callee = call ? functions.lookup(call.getCallee()) : nullptr;
  if (callee)
    sizes.check(call->getParentOfType<Function>(), functions);
  return callee;
}

Vals Lowerer::emitBlock(mlir::Block &block, ArrayRef<Val> arguments) {
  return shardings.layOutResults(block, emitOps(block, arguments, block.back().getOperands()));
}

/// Calls may nest to any depth, so they have a stack of their own.
Vals Lowerer::emitOps(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted) {
  llvm::SaveAndRestore nested(depth, depth + 1);
  LATHE_REQUIRE(depth <= limits::kNesting, "regions nest more than {0} deep", limits::kNesting);
  Values own;
  auto owner = dyn_cast<Function>(block.getParentOp());
  if (owner)
    sizes.check(owner, functions);
  Values *outermost = owner ? &own : values;
  llvm::SaveAndRestore scope(values, outermost);
  bind(block.getArguments(), arguments);

  std::vector<Call> calls;
  for (mlir::Operation *op = &block.front(), *next = nullptr; op != &block.back(); op = next) {
    spend(1);
    Vals inputs = inputsOf(op);
    next = op->getNextNode();
    if (!next) {
      Attempt call = std::move(calls.back().attempt);
      calls.pop_back();
      values = calls.empty() ? outermost : calls.back().values.get();
      Emitter emitter(call.op->getLoc());
      attempt(call, [&] {
        bind(call.op->getResults(), shardings.layOutResults(*op->getBlock(), inputs));
      });
      next = call.op->getNextNode();
      continue;
    }
    Emitter emitter(op->getLoc());
    Attempt current{op, std::move(inputs)};
    attempt(current, [&] {
      auto [name, fields] = identify(op);
      auto found = lowerings().find(name);
      const Lowering *lowering = found == lowerings().end() ? nullptr : &found->second;
      if (!lowering || lowering->callee.empty()) {
        bind(op->getResults(), lower(Node(op, fields, current.inputs, *this), name, lowering));
        // The ops of a region were counted as they came.
        return spend(op->getNumRegions() ? 0 : std::max<int64_t>(current.start.count() - 1, 0));
      }
      mlir::Block *callee = &function(fields.text(lowering->callee));
      auto inner =
          std::make_unique<Values>(callee->getNumArguments() + callee->getOperations().size());
      {
        llvm::SaveAndRestore entered(values, inner.get());
        bind(callee->getArguments(), current.inputs);
      }
      values = calls.emplace_back(current, std::move(inner)).values.get();
      next = &callee->front();
    });
  }
  return valuesOf(wanted);
}

void Lowerer::attempt(const Attempt &attempt, function_ref<void()> action) {
  try {
    action();
  } catch (const Refusal &refusal) {
    if (emitted > limits::kOperations)
      throw;
    attempt.start.cut();
    Vals standIns = placeholders.add(attempt.op, attempt.inputs, refusal.what(), depth == 1);
    spend(std::ssize(standIns));
    ArrayRef<Val> rest = standIns;
    for (mlir::Value result : attempt.op->getResults()) {
      size_t count = tensorsIn(result.getType()).size();
      (*values)[result].assign(rest.begin(), rest.begin() + count);
      rest = rest.drop_front(count);
    }
  }
}

void Lowerer::spend(int64_t operations) {
  emitted += operations;
  LATHE_REQUIRE(emitted <= limits::kOperations, "the model has more than {0} operations",
                limits::kOperations);
}

const Vals &Lowerer::tensorsOf(mlir::Value source) const {
  auto found = values->find(source);
  LATHE_REQUIRE(found != values->end(), "a value is used before it is defined");
  return found->second;
}

Vals Lowerer::valuesOf(mlir::ValueRange sources) {
  Vals all;
  for (mlir::Value source : sources) {
    int64_t before = std::ssize(all) / kTensorsPerOperation;
    all.append(tensorsOf(source));
    spend(std::ssize(all) / kTensorsPerOperation - before);
  }
  return all;
}

Vals Lowerer::inputsOf(mlir::Operation *op) {
  if (stablehloName(op) != "get_tuple_element")
    return valuesOf(op->getOperands());
  auto tuple = dyn_cast<mlir::TupleType>(op->getOperand(0).getType());
  int64_t index = Fields(op).integer("index");
  LATHE_REQUIRE(tuple && index >= 0 && index < tuple.size(), "a {0} has no element {1}",
                declaredText(op->getOperand(0).getType()), index);
  Ints &offsets = tupleOffsets.try_emplace(tuple, Ints{0}).first->second;
  while (offsets.size() < index + 2)
    offsets.push_back(offsets.back() + std::ssize(tensorsIn(tuple.getType(offsets.size() - 1))));
  const Val *first = tensorsOf(op->getOperand(0)).begin();
  return Vals(first + offsets[index], first + offsets[index + 1]);
}

void Lowerer::layOutAlike(mlir::Value source, int64_t group) {
  mlir::Block *block = source.getParentBlock();
  mlir::Value first = groups.try_emplace({block, group}, source).first->second;
  // What a region makes cannot stand for a value outside it.
  auto isHere = [&](mlir::Operation *user) { return user->getBlock() == block; };
  if (first != source && values->contains(first) && llvm::all_of(source.getUsers(), isHere))
    for (auto [own, model] : llvm::zip((*values)[source], Vals(tensorsOf(first))))
      own = withLayoutOf(own, model);
}

Tensor Lowerer::elementsOf(mlir::Attribute value) {
  if (Tensor known = largeConstants.lookup(value))
    return known;
  Tensor tensor = heldElements(value);
  if (tensor.size() > kTrackedElements && !isa<WeightsAttr>(value))
    largeConstants[value] = tensor;
  return tensor;
}

void Lowerer::bind(mlir::ValueRange sources, ArrayRef<Val> lowered) {
  size_t declared = tensorsIn(sources.getTypes()).size();
  LATHE_REQUIRE(declared == lowered.size(), "{0} tensors are declared where there are {1}",
                declared, lowered.size());
  spend(std::ssize(lowered) / kTensorsPerOperation);
  for (mlir::Value source : sources) {
    Vals own;
    for (mlir::TensorType type : tensorsIn(source.getType()))
      own.push_back(shardings.layOut(source, conform(lowered.consume_front(), type, isLifted)));
    (*values)[source] = std::move(own);
  }
}

Vals Lowerer::lower(const Node &node, StringRef name, const Lowering *lowering) {
  if (isLifted && onlyReshapes(name))
    return node.inputs;
  mlir::Operation *op = node.op;
  if (!lowering) {
    LATHE_REQUIRE(allowCustomOps && name.starts_with("@") && !name.contains("callback") &&
                      name.drop_front() != Placeholders::kKind,
                  "{0}", whyUnknown(name));
    Specs specs;
    for (mlir::TensorType type : node.results) {
      LATHE_REQUIRE(type.hasRank(), "the rank of its result is unknown");
      specs.push_back(Spec::of(storedType(type), type.getShape()));
    }
    mlir::Attribute options = node.get("mhlo.backend_config");
    options = options ? options : node.get("backend_config");
    return custom(name.substr(1), node.inputs, specs,
                  options ? options : mlir::DictionaryAttr::get(op->getContext()));
  }
  if (node.results.size() == 1 && op->getNumResults() == 1 && node.declared().hasStaticShape() &&
      llvm::is_contained(node.declared().getShape(), 0))
    return zeros(node.resultType(), node.resultShape());
  Vals results = lowering->emit(node);
  if (lowering->kind != OpKind::Passing)
    for (auto [result, type] : llvm::zip(results, node.results))
      result = isPlain(type) ? result : roundTo(type, result);
  return results;
}

bool Lowerer::isPointwise(mlir::Block &block) {
  llvm::SetVector<mlir::Block *> blocks;
  blocks.insert(&block);
  auto isPointwiseOp = [&](mlir::Operation &op) {
    if (!allScalars(op.getOperandTypes()) || !allScalars(op.getResultTypes()))
      return false;
    if (auto call = dyn_cast<mlir::func::CallOp>(op)) {
      blocks.insert(&function(call.getCallee()));
      return true;
    }
    std::string name = identify(&op).first;
    auto found = lowerings().find(name);
    return onlyReshapes(name) ||
           llvm::is_contained(
               {"stablehlo.constant", "stablehlo.tuple", "stablehlo.get_tuple_element"}, name) ||
           (found != lowerings().end() && found->second.kind == OpKind::Pointwise);
  };
  for (size_t next = 0; next < blocks.size(); ++next)
    if (!llvm::all_of(llvm::drop_end(*blocks[next]), isPointwiseOp))
      return false;
  return true;
}

Vals Lowerer::emitPointwise(mlir::Block &block, ArrayRef<Val> arguments, mlir::ValueRange wanted) {
  llvm::SaveAndRestore lifted(isLifted, true);
  return mapEach(emitOps(block, arguments, wanted),
                 [&](Val result) { return broadcast(result, arguments[0].sizes()); });
}

Vals Lowerer::emitForEach(mlir::Block &block, ArrayRef<Val> arguments) {
  LATHE_REQUIRE(!arguments.empty(), "it has no inputs");
  if (isPointwise(block))
    return emitPointwise(block, arguments, block.back().getOperands());
  llvm::SaveAndRestore nested(elementLoops, elementLoops + 1);
  LATHE_REQUIRE(elementLoops <= kDeepestElementLoops,
                "reductions, scatters and sorts nest more than {0} deep in each other's bodies",
                kDeepestElementLoops + 1);
  Sizes shape = arguments[0].sizes();
  Size count = shape.product();
  Vals lists = mapEach(arguments, [&](Val x) { return reshape(x, {count}); }), outputs;
  for (mlir::TensorType type : tensorsIn(block.back().getOperandTypes()))
    outputs.push_back(zeros(heldType(type), {count}));
  outputs = forLoop(count, outputs, [&](Val step, ArrayRef<Val> sofar) {
    Vals next = emitBlock(block, mapEach(lists, [&](Val x) { return pickAt(x, 0, Size(step)); }));
    for (auto [element, list] : llvm::zip(next, sofar))
      element = updateSlice(list, reshape(element, {1}), {Size(step)});
    return next;
  });
  return mapEach(outputs, [&](Val list) { return reshape(list, shape); });
}

} // namespace lathe::hlo
