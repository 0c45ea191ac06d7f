#include "formats/tflite/legalize/Rotations.h"

#include "ir/dialect/Ops.h"
#include "passes/loops/ReplaceEach.h"

namespace lathe::tflite::writer {

/// x 2^r has the words x << r and x >> (32 - r). Times 2^32 + 1, its upper word is their sum. The
/// one fast kernel that takes every second word is IMAG, which only moves bits.
static Replacement multiplyRotation(BinaryOp op) {
  using enum DType;
  if (!llvm::is_contained({Binary::Or, Binary::Xor, Binary::Add}, op.getFunction()))
    return {};
  for (auto [a, b] : {std::pair(op.getLhs(), op.getRhs()), std::pair(op.getRhs(), op.getLhs())}) {
    BinaryOp left = definedBy(a, Binary::ShiftLeft), right = definedBy(b, Binary::ShiftRight);
    if (!left || !right || left.getLhs() != right.getLhs())
      continue;
    Val x = left.getLhs();
    double r = Val(left.getRhs()).splat().value_or(0);
    if (x.dtype() != U32 || x.dims() != Val(op.getResult()).dims() || r < 1 || r > 31 ||
        Val(right.getRhs()).splat() != 32 - r)
      continue;
    uint64_t factor = ((uint64_t{1} << 32) + 1) << static_cast<int>(r);
    Val words = bitcast(cast(x, I64) * static_cast<int64_t>(factor), C64);
    return cast(bitcast(imag(words), I32), U32);
  }
  return {};
}

void multiplyRotations(mlir::Operation *root) { replaceEach(root, multiplyRotation); }

} // namespace lathe::tflite::writer
