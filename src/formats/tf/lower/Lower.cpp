// Lowers each signature, and finds out which variables are state: those that some signature
// changes, and whose value at the start of a call some output depends on.
#include "formats/tf/lower/Lower.h"

#include "format/read/CutFunction.h"
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/dialect/Inlining.h"
#include "formats/tf/lower/TextCut.h"
#include "formats/tf/lower/Walk.h"
#include "ir/dialect/Ops.h"
#include "passes/ProgramPass.h"
#include "passes/legalize/PoolNan.h"
#include "passes/loops/Liveness.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

struct Signature {
  Function function;
  /// The variables' values before and after a call. `last` has only those that change.
  Store::Contents first, last;
  const Failure *failure = nullptr;
};

/// The inputs of `source` that hold numbers.
std::vector<Port> numericInputs(Function source) {
  std::vector<Port> ports;
  for (auto [name, type] : llvm::zip(namesOf(portsOf(source).inputs), source.getArgumentTypes())) {
    std::optional<DType> dtype = toDType(plainElementType(type));
    if (!dtype)
      continue;
    auto ranked = dyn_cast<mlir::RankedTensorType>(type);
    LATHE_REQUIRE(ranked, "the input {0} has an unknown rank; pass --input {1}=SHAPE", quoted(name),
                  printable(name));
    ports.push_back({name, Spec::of(*dtype, ranked.getShape())});
  }
  return ports;
}

/// The walk's inputs, with a failure in the place of each that holds no numbers.
Items argumentsOf(Function source, Walk &walk) {
  Items arguments;
  ArrayRef<Val> rest = walk.inputs;
  for (auto [name, type] : llvm::zip(namesOf(portsOf(source).inputs), source.getArgumentTypes()))
    if (toDType(plainElementType(type)))
      arguments.emplace_back(rest.consume_front());
    else
      arguments.emplace_back(walk.textInputs.emplace_back(walk.module.failures.add(
          {.entry = {"Placeholder", name, format("() -> ({0})", declaredText(type)),
                     "an input must hold numbers"},
           .isMinor = true})));
  return arguments;
}

/// Puts what the signature saves among its outputs, in the place of those that name the file.
void addSaved(Function source, const Walk &walk, std::vector<std::string> &names, Items &results) {
  if (walk.saved.empty() && walk.restored.empty())
    return;
  for (int64_t index : llvm::reverse(llvm::seq(std::ssize(results))))
    if (isa<StringType>(plainElementType(source.getResultTypes()[index])) &&
        walk.comesFromText(results[index])) {
      names.erase(names.begin() + index);
      results.erase(results.begin() + index);
    }
  for (const auto &[name, item] : walk.saved) {
    auto own = llvm::find(names, name);
    LATHE_REQUIRE(own == names.end() || results[own - names.begin()] == item,
                  "{0} is the name of an output, and of another tensor that is saved",
                  quoted(name));
    if (own == names.end()) {
      names.push_back(name);
      results.push_back(item);
    }
  }
  for (const Port &input : numericInputs(source))
    LATHE_REQUIRE(!walk.restored.contains(input.name),
                  "{0} is the name of an input, and of a tensor that is restored",
                  quoted(input.name));
}

Signature lowerSignature(Function source, mlir::ModuleOp program, ModuleFacts &module) {
  Function function = addFunction(program, source.getName(), numericInputs(source));
  Emitter emitter(&function.front(), source.getLoc());
  Val start = scalarOf(DType::Bool, false);
  Walk walk(module, start.getDefiningOp());
  walk.inputs = Vals(function.getArguments());
  Items results = walk.call(source.getBody(), argumentsOf(source, walk));

  std::vector<std::string> names = namesOf(portsOf(source).outputs);
  addSaved(source, walk, names, results);
  Vals outputs;
  for (auto [name, result] : llvm::zip(names, results)) {
    if (!result.as<Val>() && !result.failure())
      result = module.failures.add(
          {.entry = {"Output", name, "(" + describe(result) + ")", "an output must be a tensor"}});
    outputs.push_back(result.failure() ? start : *result.as<Val>());
  }
  setOutputs(function, names, outputs);

  Signature signature{function, walk.store.first};
  for (Cell cell : walk.store.changedSince({}))
    signature.last[cell] = walk.store.read(cell);
  walk.lostWrites.push_back(walk.failureIn(results));
  signature.failure = module.failures.merge(walk.lostWrites);
  return signature;
}

bool canHold(const Variable &variable, const Item &item) {
  const Val *value = item.as<Val>();
  return value && value->dtype() == variable.initial.dtype() &&
         value->rank() == variable.initial.rank();
}

/// Makes `variable` state of a type that `item` has too. Returns whether that is news.
bool admit(Variable &variable, const Item &item) {
  if (!variable.initial)
    return false;
  bool isNews = !variable.state;
  if (isNews)
    variable.state = Spec::of(variable.initial.dtype(), variable.initial.shape());
  if (canHold(variable, item))
    for (auto [dim, size] : llvm::zip(variable.state.shape, item.as<Val>()->shape()))
      if (dim.isStatic() && dim.value() != size) {
        dim = Dim();
        isNews = true;
      }
  return isNews;
}

/// Declares `variable`, and ends each signature that changes it with an assignment.
void keepState(Cell cell, mlir::ModuleOp program, MutableArrayRef<Signature> signatures,
               ModuleFacts &module, Liveness &live) {
  const Variable &variable = module.variables.all[cell];
  addVariable(program, variable.name, variable.state, variable.initial);
  for (Signature &signature : signatures) {
    auto last = signature.last.find(cell);
    if (last == signature.last.end())
      continue;
    const Item &item = last->second;
    if (canHold(variable, item)) {
      Emitter atEnd(signature.function.front().getTerminator());
      Emitter named(variable.op->getLoc());
      assignVariable(variable.name, *item.as<Val>());
      live.mark(signature.function.front().getTerminator()->getPrevNode());
      continue;
    }
    const Failure *failure = item.failure();
    if (!failure)
      failure = module.failures.add(
          {.entry = {"Variable", variable.name, "(" + typeText(variable.initial) + ")",
                     "it cannot change its type or rank to " + describe(item)}});
    signature.failure = module.failures.merge({signature.failure, failure});
  }
}

void keepWhatIsNeeded(mlir::ModuleOp program, MutableArrayRef<Signature> signatures,
                      ModuleFacts &module, const std::optional<Selection> &cut) {
  Liveness live;
  for (Signature &signature : signatures)
    live.mark(signature.function.front().getTerminator());
  llvm::DenseSet<Cell> kept;
  size_t known;
  do {
    known = kept.size();
    for (Signature &signature : signatures)
      for (const auto &[cell, first] : signature.first)
        if (module.variables.all[cell].state && live.contains(*first.as<Val>()) &&
            kept.insert(cell).second)
          keepState(cell, program, signatures, module, live);
  } while (kept.size() > known);
  refuseIfAny(
      module.failures.merge(llvm::map_to_vector(signatures, std::mem_fn(&Signature::failure))),
      cut);
  for (Signature &signature : signatures)
    live.eraseOthers(signature.function.front());
}

Program lowerToLathe(mlir::ModuleOp source, const Selection &selection, FileRef file,
                     const std::optional<Selection> &cut = {}) {
  ModuleFacts module{mlir::SymbolTable(source), selection, VariableTable(source), std::move(file),
                     Budget(source)};
  // All variables are first taken to be constant. It starts over for those that are not.
  while (true) {
    Program program = createProgram(source.getContext());
    std::vector<Signature> signatures;
    for (Function function : source.getOps<Function>())
      if (function.isPublic())
        signatures.push_back(lowerSignature(function, *program, module));
    bool startsOver = false;
    for (const Signature &signature : signatures)
      for (const auto &[cell, item] : signature.last)
        startsOver |= admit(module.variables.all[cell], item);
    if (startsOver)
      continue;
    keepWhatIsNeeded(*program, signatures, module, cut);
    stopHidingNanInNetworks(*program);
    return program;
  }
}

} // namespace

Program cutAndLower(mlir::ModuleOp module, const Selection &selection, FileRef file,
                    ArrayRef<std::string> otherNames) {
  // It refuses what is too large before any of it is copied.
  auto entries =
      llvm::filter_to_vector(module.getOps<Function>(), [](Function f) { return f.isPublic(); });
  if (!chosenInputs(selection).empty() || !selection.outputs.empty() ||
      llvm::any_of(entries, takesOtherThanNumbers))
    inlinedWeight(module);
  mlir::SymbolTable symbols(module);
  auto calledBy = [&](mlir::Operation *op) {
    StringRef kind = op->getName().getStringRef();
    kind.consume_front("tf.");
    auto handler = handlers().find(kind);
    bool isCall = handler != handlers().end() && !handler->second.callee.empty();
    auto name = isCall ? calleeOf(op->getAttr(handler->second.callee)) : nullptr;
    return name ? symbols.lookup<Function>(name.getAttr()) : nullptr;
  };
  std::optional<Selection> cut;
  cutFunctions(entries, selection, calledBy, otherNames,
               [&](const Boundary &boundary, InnerTensors &tensors) {
                 if (entries.size() == 1)
                   cut = cutBehindText(boundary, tensors, selection, otherNames);
               });
  return lowerToLathe(module, selection, std::move(file), cut);
}

void registerLowering() {
  mlir::registerPass([] {
    return createProgramPass("lower-tf", "Lowers the tf dialect to the lathe dialect",
                             [](mlir::Operation *root) {
                               auto module = llvm::cast<mlir::ModuleOp>(root);
                               Program program = lowerToLathe(module, {}, nullptr);
                               module.getBodyRegion().takeBody(program->getBodyRegion());
                               module->setAttrs((*program)->getAttrDictionary());
                             });
  });
}

bool isSupported(StringRef kind) {
  return tensorLowerings().contains(kind) || (handlers().contains(kind) && !kind.contains('.'));
}

std::vector<std::string> supportedOps() {
  std::set<std::string> kinds(tensorLowerings().keys().begin(), tensorLowerings().keys().end());
  for (StringRef kind : handlers().keys())
    if (isSupported(kind))
      kinds.insert(kind.str());
  return {kinds.begin(), kinds.end()};
}

} // namespace lathe::tf
