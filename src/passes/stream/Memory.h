// What a step keeps for the next.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Program.h"

namespace lathe::stream {

/// Counts stay exact in float32, which is all that some runtimes have.
constexpr int64_t kMostRows = 1 << 23;

/// The state of one function. All functions of a model ask for the same, in the same order.
class Memory {
public:
  /// With `places`, the caller counts the rows and keeps the caches, as LiteRT-LM does.
  Memory(Function function, DType counter, Val places = {});

  /// How many rows came before this step.
  Val place();
  bool isWithCaller() const { return hasPorts; }

  /// Gives `update` what it gave last time, or at first `first`. `role` goes into the name.
  Vals carry(StringRef role, ArrayRef<Val> first, function_ref<Vals(ArrayRef<Val>)> update);
  /// The cache, after `rows` are written at `start` along `axis`. They go round if it `isRing`.
  Val cache(Val rows, int64_t axis, const Size &start, int64_t room, bool isRing);
  /// What `compute` gave in the first step of this sequence.
  Vals once(ArrayRef<Val> like, function_ref<Vals()> compute);

  /// The outputs that hand the caches back to the caller.
  std::vector<std::pair<std::string, Val>> outputs;

private:
  std::string declare(StringRef role, const Tensor &initial);

  Function function;
  DType counter;
  int64_t declared = 0;
  Val start;
  bool hasPorts;
};

/// Has each function of `program` count its rows, if any of them reads the count.
void countRows(mlir::ModuleOp program, IntsRef rows);

/// Applies `move`, which only moves elements, to the levels of `x` if it is quantized, so that
/// state is small and layers keep their integer kernels. `move` gets a function that makes levels.
Val onLevels(Val x, function_ref<Val(Val, function_ref<Val(Val)>)> move);

} // namespace lathe::stream
