#include "formats/tf/lower/Walk.h"

#include "format/read/InnerTensors.h"
#include "formats/tf/dialect/GlobalShapes.h"
#include "formats/tf/dialect/Inlining.h"
#include "ir/dialect/Program.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::tf {

const Item &Visit::item(size_t index) const {
  LATHE_REQUIRE(index < operands.size(), "operand {0} is missing", index);
  return operands[index];
}

template <typename T> static const T &require(const Item &item, size_t index, StringRef what) {
  LATHE_REQUIRE(item.as<T>(), "operand {0} must be a {1}, not {2}", index, what, describe(item));
  return *item.as<T>();
}

Val Visit::tensor(size_t index) const {
  return require<Val>(walk.valueOf(item(index)), index, "tensor");
}
Vals Visit::tensors() const {
  return llvm::map_to_vector<2>(range(operands.size()), [&](size_t i) { return tensor(i); });
}
const List &Visit::list(size_t index) const { return require<List>(item(index), index, "list"); }
Cell Visit::cell(size_t index) const {
  return require<Handle>(item(index), index, "resource").cell;
}

const Handlers &handlers() {
  static const Handlers all = [] {
    Handlers table;
    for (auto add : {addForwardingOps, addCallOps, addBranchOps, addLoopOps, addListOps,
                     addArrayOps, addVariableOps, addOptimizerOps, addTableOps, addHashOps,
                     addCheckpointOps, addLayoutOps, addGradientOps, addGeneratorOps, addXlaOps})
      add(table);
    return table;
  }();
  return all;
}

/// TensorFlow's name for an op. Those of other dialects keep their prefix.
static StringRef kindName(mlir::Operation *op) {
  StringRef name = op->getName().getStringRef();
  name.consume_front("tf.");
  return name;
}

mlir::Operation *sourceOf(mlir::Value value) {
  mlir::Operation *op = value.getDefiningOp();
  while (op && kindName(op) == "Identity")
    op = op->getOperand(0).getDefiningOp();
  return op;
}

std::string declaredText(mlir::Type type) {
  mlir::Type element = plainElementType(type);
  std::optional<DType> dtype = toDType(element);
  std::string name = dtype ? nameOf(*dtype).str() : format("{0}", element);
  StringRef word = name;
  word.consume_front("!tf_type.");
  word = word.split('<').first;
  auto ranked = dyn_cast<mlir::RankedTensorType>(type);
  return ranked && dtype ? shapeText(ranked.getShape()) + " " + word.str() : word.str();
}

static std::string ownerOf(mlir::Region &region) {
  auto function = dyn_cast<Function>(region.getParentOp());
  return quoted(function ? function.getName().str() : sourceName(region.getLoc()));
}

/// About how many values a function has.
static unsigned sizeOf(mlir::Region &function) {
  return function.empty() ? 0
                          : function.getNumArguments() + function.front().getOperations().size();
}

static void requireResults(mlir::Operation *op, const Items &results) {
  LATHE_REQUIRE(results.size() == op->getNumResults(), "{0} {1} has {2} results, but gets {3}",
                kindName(op), quoted(sourceName(op->getLoc())), op->getNumResults(),
                results.size());
}

mlir::Region &Walk::functionOf(mlir::Attribute callee) const {
  mlir::FlatSymbolRefAttr name = calleeOf(callee);
  LATHE_REQUIRE(name, "an op does not name the function that it calls");
  auto function = module.functions.lookup<Function>(name.getAttr());
  LATHE_REQUIRE(function, "the function {0} is called but not defined", quoted(name.getValue()));
  return function.getBody();
}

Items Walk::call(mlir::Attribute callee, const Items &arguments) {
  return call(functionOf(callee), arguments);
}

Items Walk::call(mlir::Region &function, const Items &arguments) {
  Frame own(sizeOf(function));
  llvm::SaveAndRestore entered(frame, &own);
  return run(function, arguments);
}

mlir::Operation *Walk::enter(mlir::Region &region, const Items &arguments) {
  LATHE_REQUIRE(region.hasOneBlock() && !region.front().empty(),
                "{0} must have a body of one block", ownerOf(region));
  mlir::Block &block = region.front();
  LATHE_REQUIRE(block.getNumArguments() == arguments.size(),
                "{0} takes {1} values, but is given {2}", ownerOf(region), block.getNumArguments(),
                arguments.size());
  for (auto [value, item] : llvm::zip(block.getArguments(), arguments))
    bind(value, item);
  return &block.front();
}

Items Walk::operandsOf(mlir::Operation *op) const {
  Items items;
  items.reserve(op->getNumOperands());
  for (mlir::Value operand : op->getOperands()) {
    auto found = frame->find(operand);
    LATHE_REQUIRE(found != frame->end(), "{0} uses a value before it is computed",
                  quoted(sourceName(op->getLoc())));
    items.push_back(found->second);
  }
  return items;
}

/// The verifier saw only declared types, and calls, variables and lists could bring others.
void Walk::bind(mlir::Value value, const Item &item) {
  const Val *tensor = item.as<Val>();
  std::optional<DType> declared = toDType(plainElementType(value.getType()));
  if (!tensor || !*tensor || !declared || tensor->dtype() == *declared) {
    (*frame)[value] = item;
    return;
  }
  mlir::Operation *op = value.getDefiningOp();
  (*frame)[value] =
      module.failures.add({.origin = op,
                           .entry = {op ? kindName(op).str() : "Argument",
                                     sourceName(value.getLoc()), "(" + describe(item) + ")",
                                     format("the model declares it as {0}", nameOf(*declared))}});
}

void Walk::bindResults(mlir::Operation *op, const Items &results) {
  for (auto [value, item] : llvm::zip(op->getResults(), results))
    if (!value.use_empty())
      bind(value, layOut(item, attachedLayout(value)));
}

/// What a region made may be erased with it, so no later op may find it.
void Walk::forget(mlir::Region &region) {
  if (isa<Function>(region.getParentOp()))
    return;
  for (mlir::Value argument : region.getArguments())
    frame->erase(argument);
  for (mlir::Operation &op : region.front())
    for (mlir::Value result : op.getResults())
      frame->erase(result);
}

/// Plain calls may nest to any depth, so they have a stack of their own.
Items Walk::run(mlir::Region &region, const Items &arguments) {
  llvm::SaveAndRestore nested(nesting, nesting + 1), deeper(depth, depth + 1);
  LATHE_REQUIRE(nesting <= limits::kNesting,
                "control flow nests more than {0} deep at {1}; a recursive function must be "
                "written as a loop",
                limits::kNesting, ownerOf(region));
  // Loops and branches copy the store.
  module.budget.spend(std::ssize(store.contents) / 64);
  struct Call {
    mlir::Operation *site;
    std::unique_ptr<Frame> frame;
  };
  std::vector<Call> calls;
  llvm::SmallPtrSet<mlir::Region *, 4> open;
  llvm::SaveAndRestore outermost(frame);

  for (mlir::Operation *op = enter(region, arguments);;) {
    module.budget.spend(weightOf(op));
    Items items = operandsOf(op);
    if (!op->getNextNode()) {
      for (Item &result : items)
        result = valueOf(result);
      if (calls.empty()) {
        forget(region);
        return items;
      }
      open.erase(op->getParentRegion());
      op = calls.back().site;
      calls.pop_back();
      frame = calls.empty() ? outermost.get() : calls.back().frame.get();
      --depth;
      requireResults(op, items);
      Emitter located(op->getLoc());
      bindResults(op, items);
      op = op->getNextNode();
      continue;
    }
    auto found = handlers().find(kindName(op));
    const Handler *handler = found == handlers().end() ? nullptr : &found->second;
    if (handler && !handler->callee.empty()) {
      mlir::Region &callee = functionOf(op->getAttr(handler->callee));
      LATHE_REQUIRE(open.insert(&callee).second,
                    "{0} calls itself without end; a recursive function must be written as a loop",
                    ownerOf(callee));
      frame = calls.emplace_back(op, std::make_unique<Frame>(sizeOf(callee))).frame.get();
      ++depth;
      op = enter(callee, items);
      continue;
    }
    Emitter located(op->getLoc());
    Visit visit{*this, op, std::move(items)};
    bindResults(op, lower(visit, handler));
    op = op->getNextNode();
  }
}

Item Walk::valueOf(const Item &item) {
  const Handle *handle = item.as<Handle>();
  return handle && handle->isReference ? store.read(handle->cell) : item;
}

const Item *Walk::itemOf(mlir::Value value) const {
  auto found = frame->find(value);
  return found == frame->end() ? nullptr : &found->second;
}

bool Walk::comesFromText(const Item &item) const {
  llvm::SetVector<const Failure *> causes;
  if (item.failure())
    causes.insert(item.failure());
  for (size_t next = 0; next < causes.size(); ++next)
    causes.insert_range(causes[next]->causes);
  return llvm::any_of(textInputs, [&](const Failure *input) { return causes.contains(input); });
}

std::optional<StringRef> Walk::textInFile(mlir::Attribute attribute) const {
  auto place = llvm::dyn_cast_if_present<mlir::DenseI64ArrayAttr>(attribute);
  if (!place || !module.file)
    return std::nullopt;
  return module.file->bytes().substr(place[0], place[1]);
}

Val Walk::addInput(StringRef name, const Spec &spec) {
  return inputs.emplace_back(
      addInputs(start->getParentOfType<Function>(), Port{name.str(), spec})[0]);
}

Val Walk::constantOf(mlir::Operation *op, const Tensor &tensor) {
  Emitter atStart(start);
  Emitter named(op->getLoc());
  Val &value = constants[op];
  return value = value ? value : constant(tensor);
}

const Failure *Walk::failureIn(ArrayRef<Item> items) {
  return module.failures.merge(llvm::map_to_vector(items, std::mem_fn(&Item::failure)));
}

const Failure *Walk::fail(const Visit &visit, std::string reason, bool isMinor) {
  mlir::Operation *op = visit.op;
  if (!isMinor)
    module.budget.failed = op;
  SmallVector<std::string> operands;
  for (auto [item, type] : llvm::zip(visit.operands, op->getOperandTypes()))
    operands.push_back(item.failure() ? declaredText(type) : describe(item));
  std::string types = format("({0}) -> ({1})", llvm::join(operands, ", "),
                             llvm::join(llvm::map_range(op->getResultTypes(), declaredText), ", "));
  Failure failure{.origin = op,
                  .entry = {kindName(op).str(), sourceName(op->getLoc()), types, std::move(reason)},
                  .isMinor = isMinor};
  if (depth == 1)
    suggestCuts(failure, op);
  if (const Failure *cause = failureIn(visit.operands))
    failure.causes.push_back(cause);
  return module.failures.add(std::move(failure));
}

Items Walk::lower(Visit &visit, const Handler *handler) {
  if (handler && handler->kind != Handler::Kind::Routes)
    return compute(visit, handler->lower,
                   handler->kind == Handler::Kind::Writes ? handler->targets : 0);
  if (handler) {
    Items results = handler->lower(visit);
    requireResults(visit.op, results);
    return results;
  }
  auto found = tensorLowerings().find(kindName(visit.op));
  if (found == tensorLowerings().end())
    return lowerUnknown(visit);
  auto onTensors = [&](Visit &) {
    Vals results = found->second(Node(visit.op, visit.tensors()));
    return Items(results.begin(), results.end());
  };
  return compute(visit, onTensors, 0);
}

Items Walk::compute(Visit &visit, function_ref<Items(Visit &)> lowering, size_t targets) {
  Items needed;
  for (const Item &operand : visit.operands)
    needed.push_back(needed.size() < targets ? operand : valueOf(operand));
  const Failure *failure = failureIn(needed);
  Items results;
  try {
    if (!failure)
      results = lowering(visit);
  } catch (const Refusal &refusal) {
    failure = fail(visit, refusal.what());
  }
  for (const Item &target : ArrayRef(visit.operands).take_front(failure ? targets : 0))
    if (const Handle *handle = target.as<Handle>())
      store.write(handle->cell, failure);
    else if (visit.op->getNumResults() == 0)
      lostWrites.push_back(failure);

  results.resize(visit.op->getNumResults());
  for (auto [index, result] : llvm::enumerate(results))
    if (result == Item() && !visit.op->getResult(index).use_empty())
      result = failure ? failure : fail(visit, format("result {0} cannot be computed", index));
  return results;
}

static Items lowerAsCustom(Visit &visit) {
  SmallVector<Spec> specs;
  for (mlir::Type type : visit.op->getResultTypes()) {
    std::optional<DType> dtype = toDType(plainElementType(type));
    auto ranked = dyn_cast<mlir::RankedTensorType>(type);
    LATHE_REQUIRE(dtype && ranked,
                  "a custom op must give numbers, and the model must declare their "
                  "rank, as as_graph_def(add_shapes=True) does");
    specs.push_back(Spec::of(*dtype, ranked.getShape()));
  }
  mlir::NamedAttrList options;
  for (mlir::NamedAttribute attribute : visit.op->getAttrDictionary()) {
    if (attribute.getName().strref().starts_with("_") || attribute.getName() == "device")
      continue;
    if (std::optional<StringRef> text = visit.walk.textInFile(attribute.getValue()))
      attribute.setValue(mlir::StringAttr::get(visit.op->getContext(), *text));
    options.push_back(attribute);
  }
  Vals results = custom(kindName(visit.op), visit.tensors(), specs,
                        options.getDictionary(visit.op->getContext()));
  return {results.begin(), results.end()};
}

/// Whether an op that we cannot lower may change what `handle` holds.
static bool mayWrite(StringRef kind, const Handle &handle) {
  auto isPrefix = [&](StringRef prefix) { return kind.starts_with(prefix); };
  return !handle.isReference ||
         llvm::any_of(std::array{"Apply", "SparseApply", "Scatter", "CountUpTo"}, isPrefix);
}

Items Walk::lowerUnknown(Visit &visit) {
  SmallVector<Cell> written;
  visit.op->walk([&](mlir::Operation *user) {
    for (mlir::Value operand : user->getOperands())
      if (auto found = frame->find(operand); found != frame->end())
        if (const Handle *handle = found->second.as<Handle>())
          if (mayWrite(kindName(visit.op), *handle))
            written.push_back(handle->cell);
  });
  if (module.selection.allowCustomOps && written.empty() && visit.op->getNumRegions() == 0)
    return compute(visit, lowerAsCustom, 0);
  const Failure *failure = fail(visit, "");
  for (Cell cell : written)
    store.write(cell, failure);
  return Items(visit.op->getNumResults(), failure);
}

} // namespace lathe::tf
