#include "formats/hlo/write/UnknownSizes.h"

#include "formats/hlo/bounds/PadToBounds.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"
#include "llvm/ADT/SmallBitVector.h"

namespace lathe::hlo {
namespace {

bool allStatic(mlir::ValueRange values) {
  return llvm::all_of(values, [](Val value) { return value.isStatic(); });
}

void requireStaticInputs(ArrayRef<Port> inputs) {
  std::string lines, flags;
  for (const Port &input : inputs) {
    if (input.spec.isStatic())
      continue;
    Ints example = input.spec.sizes();
    llvm::replace(example, kUnknown, int64_t{1});
    lines += format("\n  {0}  {1}", quoted(input.name), typeText(input.spec));
    flags += format(" --input {0}={1}", printable(input.name), shapeText(example));
  }
  LATHE_REQUIRE(lines.empty(),
                "XLA needs every size at compile time, and these inputs have unknown ones{0}\n"
                "note: choose the sizes, as in{1}",
                lines, flags);
}

/// Whether `op` makes an unknown size out of known ones.
bool isOrigin(mlir::Operation *op) {
  if (!allStatic(op->getOperands()))
    return false;
  if (auto loop = dyn_cast<WhileOp>(op))
    return !allStatic(loop.getBody().getArguments());
  return !allStatic(op->getResults()) && llvm::all_of(op->getRegions(), [](mlir::Region &branch) {
    return allStatic(branch.front().getTerminator()->getOperands());
  });
}

/// What an op calls the operands that decide its result's sizes, and those operands.
std::pair<StringRef, mlir::ValueRange> sizingOperands(mlir::Operation *op) {
  mlir::ValueRange all = op->getOperands();
  if (isa<PadOp>(op))
    return {"padding", all.take_back(2)};
  if (isa<TileOp>(op))
    return {"multiples", all.take_back()};
  if (isa<IotaOp, TopKOp>(op))
    return {"count", all.take_back()};
  if (isa<ReshapeOp, BroadcastOp, RandomOp, ResizeOp>(op))
    return {"shape", all.take_back()};
  if (auto slice = dyn_cast<SliceOp>(op))
    return Val(slice.getSizes()).ints() ? std::pair(StringRef("start"), all.slice(1, 1))
                                        : std::pair(StringRef("size"), all.take_back());
  return {};
}

class Search {
public:
  /// Without `failures`, it lists each op that makes an unknown size.
  Search(Function function, const Reasons &failures)
      : inputs(inputsOf(function)), fixable(inputs.size()) {
    for (mlir::BlockArgument argument : function.getArguments())
      sources.try_emplace(argument, inputs.size()).first->second.set(argument.getArgNumber());
    mlir::Operation *told = nullptr;
    function.getBody().walk<mlir::WalkOrder::PreOrder>([&](mlir::Operation *op) {
      trace(op);
      bool fails = failures.empty() || failures.contains(op);
      // What has no bound in a loop that changes sizes is best told as that loop.
      if (isa<WhileOp>(op) && isOrigin(op))
        op->walk([&](mlir::Operation *part) { fails |= failures.contains(part); });
      if (!fails || (told && !failures.empty() && told->isAncestor(op)))
        return;
      if (isOrigin(op)) {
        found.add(told = op, explain(op));
      } else if (!failures.empty()) {
        found.add(told = op, failures.at(op));
        needsCut = true;
      }
    });
    for (unsigned index : fixable.set_bits())
      found.notes.push_back(format("to give {0} its value now, pass --constant {1}=VALUE{2}",
                                   quoted(inputs[index].name), printable(inputs[index].name),
                                   product(inputs[index].spec.shape) == 1 ? "" : ",VALUE,..."));
    if (llvm::any_of(found.entries, [](const auto &entry) {
          return StringRef(entry.reason).contains("compile time");
        }))
      found.notes.emplace_back("a size may depend on the data if the model bounds it, as with "
                               "tf.clip_by_value(size, 0, 100)");
    if (needsCut)
      found.notes.emplace_back("to end the model before such an operation, pass --output with the "
                               "names of its operands; TFLite can run it as it is");
  }

  Unsupported found;

private:
  llvm::SmallBitVector sourcesOf(mlir::ValueRange values) const {
    llvm::SmallBitVector all(inputs.size());
    for (mlir::Value value : values)
      all |= sources.lookup(value);
    return all;
  }

  /// Each value of a loop or a condition may depend on all that it uses.
  void trace(mlir::Operation *op) {
    llvm::SmallBitVector all(inputs.size());
    op->walk([&](mlir::Operation *part) { all |= sourcesOf(part->getOperands()); });
    for (mlir::Value result : op->getResults())
      sources[result] = all;
    for (mlir::Region &region : op->getRegions())
      for (mlir::Value argument : region.getArguments())
        sources[argument] = all;
  }

  std::string explain(mlir::Operation *op) {
    auto [role, operands] = sizingOperands(op);
    llvm::SmallBitVector used = sourcesOf(role.empty() ? op->getResults() : operands);
    std::vector<std::string> names;
    bool isFixable = false;
    for (unsigned index : used.set_bits()) {
      const Spec &spec = inputs[index].spec;
      names.push_back(inputs[index].name);
      if ((spec.rank() == 0 || spec.isTrackable()) && (!role.empty() || op->getNumRegions() > 0))
        isFixable = fixable[index] = true;
    }
    needsCut |= !isFixable;
    if (isa<WhileOp>(op))
      return "a value changes its size between iterations, whose number is not known";
    if (isa<IfOp>(op))
      return "its branches give different sizes";
    if (role.empty())
      return "the size of its result depends on the data";
    return format("XLA needs its {0} at compile time, but that {1}", role,
                  names.empty() ? "is computed as the model runs"
                                : "depends on the input " + quotedList(names));
  }

  std::vector<Port> inputs;
  /// For each value, the inputs that it depends on.
  llvm::DenseMap<mlir::Value, llvm::SmallBitVector> sources;
  llvm::SmallBitVector fixable;
  bool needsCut = false;
};

} // namespace

Unsupported settleUnknownSizes(Function function, bool mayPad) {
  requireStaticInputs(inputsOf(function));
  Unsupported unknown = Search(function, Reasons()).found;
  if (unknown.empty() || !mayPad)
    return unknown;
  Reasons failures = padToBounds(function);
  if (!failures.empty())
    return Search(function, failures).found;
  eraseDeadOps(function);
  return {};
}

} // namespace lathe::hlo
