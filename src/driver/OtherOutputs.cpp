#include "driver/OtherOutputs.h"

#include "ir/analysis/Reach.h"
#include "ir/dialect/Ops.h"
#include "support/Names.h"

namespace lathe {

void offerOtherOutputs(Unsupported &unsupported, mlir::ModuleOp program,
                       const ConvertOptions &options, size_t stateCount) {
  if (unsupported.empty() || options.stream || !llvm::hasSingleElement(program.getOps<Function>()))
    return;
  Function function = *program.getOps<Function>().begin();
  std::map<std::pair<std::string, std::string>, bool> wasMet;
  for (const UnsupportedOp &op : unsupported.entries)
    wasMet[{op.kind, op.name}] = false;
  SmallVector<bool> isReached = findReachedOutputs(function, [&](mlir::Operation *op) {
    auto listed = wasMet.find({kindOf(op), sourceName(op->getLoc())});
    if (listed != wasMet.end())
      listed->second = true;
    return listed != wasMet.end();
  });
  // Any output may need state, or an obstacle that is no op of the program.
  if (llvm::is_contained(ArrayRef(isReached).take_back(stateCount), true) ||
      llvm::is_contained(llvm::make_second_range(wasMet), false))
    return;
  std::vector<std::string> lost, flags;
  for (auto [port, isLost] :
       llvm::zip(outputsOf(function), ArrayRef(isReached).drop_back(stateCount)))
    if (isLost)
      lost.push_back(port.name);
    else
      flags.push_back("--output " + printable(port.name));
  constexpr size_t kMostFlags = 8;
  if (!lost.empty() && !flags.empty())
    unsupported.notes.push_back(format(
        "to do without {0}, pass {1}", quotedList(lost),
        flags.size() <= kMostFlags ? llvm::join(flags, " ") : "--output for each other output"));
}

} // namespace lathe
