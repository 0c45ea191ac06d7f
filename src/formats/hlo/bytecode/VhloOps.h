// How VHLO, the versioned copy of StableHLO that artifacts hold, lays out an op's attributes.
#pragma once

#include "formats/hlo/form/OpTable.h"
#include "llvm/Support/VersionTuple.h"

namespace lathe::hlo {

constexpr StringRef kProducerPrefix = "StableHLO_v";
/// The newest release whose ops are all in the table.
constexpr llvm::VersionTuple kNewestRelease(1, 20, 0);
/// The oldest release that has batching dimensions, `tan` and variadic collectives.
constexpr llvm::VersionTuple kWrittenRelease(1, 5, 0);

/// One of an op's properties. VHLO spreads most structs into their fields.
struct Slot {
  StringRef name;
  const Field *field;
  /// The struct that holds the field, if any.
  const Field *owner = nullptr;
};

/// The properties of a version of "stablehlo.add", "func.func" or "sdy.mesh", in their order in a
/// file. Nothing for an op or a version that is unknown.
std::optional<std::vector<Slot>> slotsOf(StringRef op, int version);

/// The version that an op has in kWrittenRelease.
int writtenVersion(StringRef op);

} // namespace lathe::hlo
