#include "formats/tf/lower/TextCut.h"

#include "formats/tf/dialect/Dialect.h"
#include "passes/layout/MinCut.h"

namespace lathe::tf {
namespace {

std::optional<DType> numberType(mlir::Value value) {
  return toDType(plainElementType(value.getType()));
}

SmallVector<mlir::Value> usedBy(mlir::Operation &op) {
  SmallVector<mlir::Value> used;
  op.walk([&](mlir::Operation *part) { llvm::append_range(used, part->getOperands()); });
  return used;
}

bool usesCheckpoint(mlir::Operation &op) {
  return llvm::is_contained({"Save", "SaveV2", "Restore", "RestoreV2"},
                            op.getName().stripDialect());
}

/// A frozen graph records no shapes, but the usual ops on strings give those of their operands or
/// of their attributes.
std::optional<Ints> sizesOf(mlir::Value value) {
  while (true) {
    if (auto ranked = dyn_cast<mlir::RankedTensorType>(value.getType()))
      return Ints(ranked.getShape());
    mlir::Operation *op = value.getDefiningOp();
    if (!op)
      return std::nullopt;
    StringRef kind = op->getName().stripDialect();
    if (kind.starts_with("ParseExample")) {
      auto dense = op->getAttrOfType<mlir::ArrayAttr>("dense_shapes");
      auto sparse = op->getAttrOfType<mlir::ArrayAttr>("sparse_types");
      size_t place = llvm::cast<mlir::OpResult>(value).getResultNumber();
      size_t count = sparse ? sparse.size() : 0;
      if (place < 3 * count)
        return place < count ? Ints{kUnknown, 2} : Ints{place < 2 * count ? kUnknown : 2};
      place -= 3 * count;
      auto shape = dense && place < dense.size() ? dyn_cast<ShapeAttr>(dense[place]) : nullptr;
      if (!shape || !shape.sizes())
        return std::nullopt;
      return join(Ints{kUnknown}, *shape.sizes());
    }
    bool isLookup = kind.starts_with("LookupTableFind");
    if (op->getNumOperands() <= isLookup ||
        !(isLookup || kind.starts_with("StringTo") || kind.starts_with("StaticRegex") ||
          llvm::is_contained(
              {"Identity", "StringLength", "StringLower", "StringUpper", "StringStrip"}, kind)))
      return std::nullopt;
    value = op->getOperand(isLookup);
  }
}

} // namespace

std::optional<Selection> cutBehindText(const Boundary &boundary, InnerTensors &tensors,
                                       const Selection &selection,
                                       ArrayRef<std::string> otherNames) {
  constexpr double kNever = 1e9;
  llvm::DenseMap<mlir::Value, std::string> names = tensors.shortestNames(otherNames);
  // A value that may lie before the cut has two nodes, and cutting between them makes it an input.
  struct Ends {
    MinCut::Node made, used;
  };
  MinCut graph;
  llvm::MapVector<mlir::Value, Ends> early;
  auto add = [&](mlir::Value value) {
    Ends ends = early[value] = {graph.addNode(), graph.addNode()};
    bool canFeed = numberType(value) && names.contains(value) && sizesOf(value);
    graph.addEdge(ends.used, ends.made, canFeed ? 1 : kNever);
    return ends.made;
  };

  // The flow runs backwards, so that of equal cuts the one nearest to the strings is found.
  llvm::DenseSet<mlir::Value> fed, late, needed;
  for (const Terminal &input : boundary.inputs) {
    mlir::Value value = tensors.valueOf(input.tensor);
    fed.insert(value);
    if (numberType(value))
      late.insert(value);
    else
      graph.addEdge(add(value), MinCut::kSink, kNever);
  }
  Selection part = selection;
  part.outputs.clear();
  for (const Terminal &output : boundary.outputs)
    if (mlir::Value value = tensors.valueOf(output.tensor); numberType(value)) {
      part.outputs.push_back(output.name);
      needed.insert(value);
    }
  const llvm::DenseSet<mlir::Value> outputs = needed;
  for (mlir::Operation &op : llvm::reverse(tensors.body().without_terminator()))
    if (llvm::any_of(op.getResults(),
                     [&](mlir::Value y) { return needed.contains(y) && !fed.contains(y); }))
      needed.insert_range(usedBy(op));

  auto keep = [&](mlir::Value value) {
    if (auto *found = early.find(value); found != early.end())
      graph.addEdge(MinCut::kSource, found->second.used, kNever);
  };
  for (mlir::Operation &op : tensors.body().without_terminator()) {
    SmallVector<mlir::Value> used = usedBy(op), before = used;
    llvm::erase_if(before, [&](mlir::Value x) { return !early.contains(x); });
    bool isLate = llvm::any_of(used, [&](mlir::Value x) { return late.contains(x); });
    bool takesText = !llvm::all_of(before, numberType);
    for (mlir::Value result : op.getResults()) {
      if (!needed.contains(result) || fed.contains(result))
        continue;
      std::optional<DType> dtype = numberType(result);
      if (takesText || (!before.empty() && !isLate && !(dtype && isFloat(*dtype)))) {
        MinCut::Node made = add(result);
        for (mlir::Value operand : before)
          graph.addEdge(made, early[operand].used, kNever);
      } else if (isLate || !before.empty()) {
        late.insert(result);
        llvm::for_each(before, keep);
      }
    }
  }
  llvm::for_each(outputs, keep);

  std::vector<bool> isBefore = graph.solve();
  size_t given = part.inputs.size();
  for (const auto &[value, ends] : early)
    if (isBefore[ends.made] && !isBefore[ends.used]) {
      std::optional<Ints> sizes = sizesOf(value);
      if (!sizes || !numberType(value) || !names.contains(value))
        return std::nullopt;
      part.inputs.push_back({names[value], std::vector(sizes->begin(), sizes->end())});
    }
  bool cutsAll = llvm::all_of(boundary.inputs, [&](const Terminal &input) {
    mlir::Value value = tensors.valueOf(input.tensor);
    return numberType(value) || isBefore[early[value].used] || !needed.contains(value);
  });
  // The path of a checkpoint is left out unasked.
  bool makesText =
      llvm::none_of(tensors.body(), usesCheckpoint) &&
      llvm::any_of(boundary.outputs, [&](const Terminal &output) {
        return isa<StringType>(plainElementType(tensors.valueOf(output.tensor).getType()));
      });
  if (!cutsAll || part.outputs.empty() || (part.inputs.size() == given && !makesText))
    return std::nullopt;
  if (part.outputs.size() == boundary.outputs.size())
    part.outputs = selection.outputs;
  return part;
}

} // namespace lathe::tf
