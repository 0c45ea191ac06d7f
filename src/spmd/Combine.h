#pragma once

#include "ir/dialect/Program.h"

namespace lathe::spmd {

/// Makes all_reduce(a) + all_reduce(b) into all_reduce(a + b), and the same for reduce_scatter.
void addBeforeReducing(Function function);

/// Sends small collectives of one kind that do not wait for each other as one. The ops that need
/// the earlier ones move behind the last.
void combineCollectives(Function function);

} // namespace lathe::spmd
