#include "hlo/lower/Lowerer.h"

#include "ir/Ops.h"
#include "ir/formulas/Merge.h"
#include "mlir/IR/Iterators.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::hlo {
namespace {

constexpr StringRef kPlaceholder = "hlo.unsupported";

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

std::string typesText(mlir::TypeRange types) {
  return "(" + llvm::join(llvm::map_to_vector(types, declaredText), ", ") + ")";
}

bool hasEffect(mlir::Operation *op) {
  return op->getAttr("has_side_effect") == mlir::BoolAttr::get(op->getContext(), true) ||
         llvm::any_of(op->getResultTypes(), isToken) || op->getNumResults() == 0;
}

std::string whyUnknown(StringRef name) {
  if (name.contains("callback") ||
      llvm::is_contained(
          {"stablehlo.send", "stablehlo.recv", "stablehlo.infeed", "stablehlo.outfeed"}, name))
    return "it calls the host; export the model without callbacks and debug prints";
  if (name == "sdy.manual_computation" || name.starts_with("@SPMD"))
    return "it is written for each device; export the model without shard_map";
  return name.starts_with("@") ? "this custom call is unknown" : "this operation is unknown";
}

void refuseAll(const Unsupported &unsupported) { unsupported.refuseIfAny("lowering"); }

/// The ops that the results of `function` and the effects in it need.
llvm::DenseSet<mlir::Operation *> neededOps(Function function) {
  llvm::SetVector<mlir::Operation *> needed;
  needed.insert(function);
  function.walk([&](CustomOp op) {
    if (op.getKind() != kPlaceholder ||
        Fields(llvm::cast<mlir::DictionaryAttr>(op.getOptions())).flag("has_side_effect"))
      needed.insert(op);
  });
  for (size_t next = 0; next < needed.size(); ++next) {
    mlir::Operation *op = needed[next];
    if (op != function)
      needed.insert(op->getParentOp());
    for (mlir::Value operand : op->getOperands())
      if (mlir::Operation *source = operand.getDefiningOp())
        needed.insert(source);
    for (mlir::Region &region : op->getRegions())
      needed.insert(&region.front().back());
  }
  return {needed.begin(), needed.end()};
}

} // namespace

mlir::Block &onlyBlock(mlir::Region &region) {
  LATHE_REQUIRE(region.hasOneBlock() && !region.front().empty() &&
                    region.front().back().getName().stripDialect() == "return",
                "a function or region must be one block that ends in a return");
  return region.front();
}

StringRef producerOf(mlir::Value value) {
  mlir::Operation *op = value ? value.getDefiningOp() : nullptr;
  return op ? op->getName().stripDialect() : "";
}

std::optional<double> scalarValue(mlir::Value value, int64_t depth) {
  constexpr int64_t kDeepest = 12;
  StringRef name = producerOf(value);
  if (name.empty() || depth > kDeepest)
    return {};
  mlir::Operation *op = value.getDefiningOp();
  auto operand = [&](unsigned index) {
    return scalarValue(index < op->getNumOperands() ? op->getOperand(index) : nullptr, depth + 1);
  };
  auto type = dyn_cast<mlir::TensorType>(value.getType());
  if (!type || !isPlain(type) || !isFloat(heldType(type)))
    return {};
  if (name == "constant") {
    Tensor tensor = op->hasAttr("value") ? toTensor(op->getAttr("value")) : Tensor();
    bool isOne = tensor && tensor.size() > 0 &&
                 (tensor.size() == 1 || llvm::count(tensor.strides(), 0) == tensor.rank());
    if (!isOne)
      return {};
    return tensor.slice(Ints(tensor.rank(), 0), Ints(tensor.rank(), 1)).toVector<double>()[0];
  }
  if (llvm::is_contained(
          {"broadcast_in_dim", "dynamic_broadcast_in_dim", "broadcast", "reshape", "convert"},
          name))
    return operand(0);
  if (name != "subtract")
    return {};
  std::optional<double> a = operand(0), b = operand(1);
  return a && b ? std::optional(*a - *b) : std::nullopt;
}

Checkpoint::Checkpoint() : block(Emitter::current().builder.getInsertionBlock()) {
  mlir::Block::iterator next = Emitter::current().builder.getInsertionPoint();
  last = next == block->begin() ? nullptr : &*std::prev(next);
}

void Checkpoint::rollBack() const {
  mlir::Block::iterator next = Emitter::current().builder.getInsertionPoint();
  while (next != block->begin() && &*std::prev(next) != last)
    std::prev(next)->erase();
}

Lowerer::Lowerer(mlir::ModuleOp module, bool allowCustomOps)
    : module(module), allowCustomOps(allowCustomOps), shardings(module) {
  for (Function function : module.getOps<Function>())
    functions[function.getSymName()] = function;
}

mlir::Block &Lowerer::function(StringRef name) const {
  Function found = functions.lookup(name);
  LATHE_REQUIRE(found && !found.isExternal(), "the function {0} is not defined", quoted(name));
  return onlyBlock(found.getBody());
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
    LATHE_REQUIRE(++emitted <= limits::kOperations, "the model has more than {0} operations",
                  limits::kOperations);
    Vals inputs = valuesOf(op->getOperands());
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
      if (!lowering || lowering->callee.empty())
        return bind(op->getResults(),
                    lower(Node(op, fields, current.inputs, *this), name, lowering));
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
    attempt.start.rollBack();
    Vals standIns = placeholder(attempt.op, attempt.inputs, refusal.what());
    ArrayRef<Val> rest = standIns;
    for (mlir::Value result : attempt.op->getResults()) {
      size_t count = tensorsIn(result.getType()).size();
      (*values)[result].assign(rest.begin(), rest.begin() + count);
      rest = rest.drop_front(count);
    }
  }
}

Vals Lowerer::valuesOf(mlir::ValueRange sources) const {
  Vals all;
  for (mlir::Value source : sources) {
    auto found = values->find(source);
    LATHE_REQUIRE(found != values->end(), "a value is used before it is defined");
    all.append(found->second);
  }
  return all;
}

void Lowerer::bind(mlir::ValueRange sources, ArrayRef<Val> lowered) {
  size_t declared = tensorsIn(sources.getTypes()).size();
  LATHE_REQUIRE(declared == lowered.size(), "{0} tensors are declared where there are {1}",
                declared, lowered.size());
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
    LATHE_REQUIRE(allowCustomOps && name.starts_with("@") && !name.contains("callback"), "{0}",
                  whyUnknown(name));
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

Vals Lowerer::placeholder(mlir::Operation *op, const Vals &inputs, StringRef reason) {
  std::string kind = op->getName().getStringRef().str();
  if (auto target = op->getAttrOfType<mlir::StringAttr>("call_target_name"))
    kind = "custom_call @" + target.str();
  auto failure =
      failures.insert({op,
                       {kind, sourceName(op->getLoc()),
                        typesText(op->getOperandTypes()) + " -> " + typesText(op->getResultTypes()),
                        reason.str()}});
  Specs specs;
  for (mlir::TensorType type : tensorsIn(op->getResultTypes()))
    specs.push_back(Spec::of(toDType(type.getElementType()).value_or(DType::F32),
                             type.hasRank() ? type.getShape() : IntsRef()));
  mlir::Builder builder(op->getContext());
  return custom(kPlaceholder, inputs, specs,
                builder.getDictionaryAttr(
                    {{"failure", builder.getI64IntegerAttr(failure.first - failures.begin())},
                     {"has_side_effect", builder.getBoolAttr(hasEffect(op))}}));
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

void Lowerer::refuseFailures() const {
  Unsupported unsupported;
  for (const auto &failure : failures)
    unsupported.add(failure.second);
  refuseAll(unsupported);
}

void Lowerer::refuseNeededFailures(Function function) const {
  if (failures.empty())
    return;
  llvm::DenseSet<mlir::Operation *> needed = neededOps(function);
  std::set<int64_t> met;
  function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](mlir::Operation *op) {
    if (!needed.contains(op)) {
      op->dropAllUses();
      op->erase();
    } else if (auto stub = dyn_cast<CustomOp>(op); stub && stub.getKind() == kPlaceholder) {
      met.insert(Fields(llvm::cast<mlir::DictionaryAttr>(stub.getOptions())).integer("failure"));
    }
  });
  Unsupported unsupported;
  for (int64_t index : met)
    unsupported.add(failures.begin()[index].second);
  refuseAll(unsupported);
}

} // namespace lathe::hlo
