// A layout lists the axes of a tensor in the order of its blob's. It may leave out axes of size 1,
// and may have kUnit. A tensor with more than four other axes is kept flat, in row-major order.
#pragma once

#include "formats/ncnn/Net.h"
#include "ir/dialect/Program.h"
#include "passes/layout/Arrangement.h"

namespace lathe::ncnn {

/// `layout` as a permutation: the axes that it leaves out come first.
Ints permutationOf(int64_t rank, IntsRef layout);
Ints blobShape(IntsRef shape, IntsRef layout);

/// CHW for an image of `rank` axes, whose batch is 1.
Ints channelsFirst(int64_t rank);
/// `layout` with the `needed` axes, and with no others of size 1 if it lacked one.
Ints including(Val x, IntsRef layout, IntsRef needed);
/// The layout of an operand that broadcasts to a result of `rank` axes in `layout`, or the reverse.
Ints aligned(IntsRef layout, int64_t rank, int64_t toRank);

/// The layout of `y` = reshape(`x`) that has the same bytes, if there is one.
std::optional<Ints> reshapedLayout(Val x, IntsRef layout, Val y);

/// The layouts that leave the fewest bytes to permute, where they are not row-major.
llvm::DenseMap<mlir::Value, Ints> wishedLayouts(Function function);

} // namespace lathe::ncnn
