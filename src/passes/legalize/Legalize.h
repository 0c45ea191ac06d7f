// The one legalizer. A target says what it thinks of each op, and the legalizer does the rest.
#pragma once

#include "ir/dialect/Program.h"
#include "ir/rewrite/Unsupported.h"

namespace lathe {

/// A target's answer for one op. Each `reason` is shown if the op turns out to have no route.
struct Verdict {
  enum class Kind : uint8_t { Legal, Replace, Decompose, LimitRank, ComputeAs, Refuse };

  static Verdict legal() { return {Kind::Legal}; }
  /// Use these values, which the target has just emitted.
  static Verdict replace(Vals values) {
    return {.kind = Kind::Replace, .values = std::move(values)};
  }
  /// Use the op's own decomposition.
  static Verdict decompose(std::string reason = "") { return {Kind::Decompose, std::move(reason)}; }
  /// Merge or peel off axes until none of the op's tensors has more than `rank`.
  static Verdict limitRank(int64_t rank) { return {.kind = Kind::LimitRank, .rank = rank}; }
  /// Cast the operands of type `from` to `to`, and the results back.
  static Verdict computeAs(DType from, DType to) {
    return {.kind = Kind::ComputeAs, .from = from, .to = to};
  }
  static Verdict refuse(std::string reason) { return {Kind::Refuse, std::move(reason)}; }

  Kind kind;
  std::string reason;
  Vals values;
  int64_t rank = 0;
  DType from = DType::F32, to = DType::F32;
};

/// Judges an op of the lathe dialect, with an Emitter set before it. It may also refuse.
using Judge = function_ref<Verdict(mlir::Operation *)>;

/// Rewrites `program` until `judge` finds every op legal, and returns those that have no route.
Unsupported legalize(mlir::ModuleOp program, Judge judge);

} // namespace lathe
