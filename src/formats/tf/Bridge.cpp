#include "formats/tf/Bridge.h"

#include "formats/tf/lower/Lower.h"

namespace lathe::tf {
namespace {

constexpr StringRef kVersionAndOps[] = {
#include "formats/tf/BridgeOps.def"
};

constexpr std::pair<StringRef, StringRef> kReasons[] = {
    {"SymbolicGradient", "It asks TensorFlow's runtime to differentiate a function. "
                         "`tf.GradientTape` writes the gradient's ops instead"},
    {"TensorArrayGradV3",
     "It belongs to the gradient of a TensorFlow 1 loop, whose frames do not nest"},
    {"XlaCustomCall XlaCustomCallV2",
     "It calls code that is not in the model. `--allow-custom-ops` keeps it as a custom op"},
    {"XlaRecv XlaSend", "It passes a tensor to or from another program"},
    {"_Arg _Retval", "It computes nothing, but marks an input or an output of a function inside "
                     "TensorFlow's runtime"},
    {"_XlaAotOnlyVarHandleOp",
     "It stands for `VarHandleOp` inside `tfcompile`, and no saved model holds it"},
};

StringRef reasonFor(StringRef op) {
  for (auto [ops, reason] : kReasons)
    if (llvm::is_contained(llvm::split(ops, ' '), op))
      return reason;
  return "No reason is known";
}

} // namespace

std::string bridgeCoverage() {
  ArrayRef<StringRef> ops = ArrayRef(kVersionAndOps).drop_front();
  std::vector<std::string> supported = supportedOps();
  std::string rows;
  size_t read = ops.size();
  for (StringRef op : ops)
    if (!llvm::is_contained(supported, op)) {
      rows += format("| `{0}` | {1} |\n", op, reasonFor(op));
      --read;
    }
  return format("TensorFlow {0} can compile {1} ops with XLA for a CPU, and {2} of them are above. "
                "These are not:\n\n"
                "| Op | Why |\n|---|---|\n{3}",
                kVersionAndOps[0], ops.size(), read, rows);
}

} // namespace lathe::tf
