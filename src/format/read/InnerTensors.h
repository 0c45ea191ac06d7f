// The tensors of a function of any dialect go by the names in their ops' locations.
#pragma once

#include "format/read/Boundary.h"
#include "format/read/Failures.h"

namespace lathe {

/// The function that an op calls, or null if it is no plain call.
using CalleeOf = std::function<Function(mlir::Operation *)>;

/// The named tensors of a function and of those that it calls, outside loops and branches. Only
/// when one is asked for are the calls inlined.
class InnerTensors : public TensorNames {
public:
  /// Numbers start at `first`.
  InnerTensors(Function function, CalleeOf calleeOf, int64_t first = 0)
      : function(function), calleeOf(std::move(calleeOf)), first(first) {}

  /// The tensor called "op" or "op:1", perhaps behind the names of the calls that lead to it. Of
  /// several ops with one name, "op#2" is the second. Refuses a name that could be any of them.
  std::optional<int64_t> find(StringRef name) override;
  std::vector<std::string> names() override;

  /// For each tensor that has one, the shortest name that `find` knows it by, other than `taken`.
  llvm::DenseMap<mlir::Value, std::string> shortestNames(ArrayRef<std::string> taken);

  mlir::Block &body() { return function.front(); }
  void inlineCalls();
  int64_t numberOf(mlir::Value value);
  mlir::Value valueOf(int64_t tensor) const { return values[tensor - first]; }

private:
  struct Match {
    SmallVector<mlir::Value, 1> results;
    std::string path;
  };

  void expand(mlir::Operation *op, const std::string &path, int depth);
  const Match *matchOf(StringRef name) const;

  Function function;
  CalleeOf calleeOf;
  int64_t first, count = 0;
  bool isInlined = false;
  std::map<std::string, SmallVector<Match, 1>, std::less<>> matches;
  llvm::DenseMap<mlir::Value, int64_t> numbers;
  SmallVector<mlir::Value> values;
};

/// Tells `failure` where to cut on either side of `op`, which is outside loops and branches.
void suggestCuts(Failure &failure, mlir::Operation *op);

} // namespace lathe
