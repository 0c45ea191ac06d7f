// Which of LiteRT's kernels computes an op, and on which types and ranks it is right.
#pragma once

#include "formats/tflite/graph/Graph.h"
#include "ir/dialect/Ops.h"
#include "support/Limits.h"

namespace lathe::tflite::writer {

class TypeSet {
public:
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (DType type : types)
      bits |= 1U << static_cast<unsigned>(type);
  }
  constexpr bool has(DType type) const { return (bits >> static_cast<unsigned>(type) & 1) != 0; }
  constexpr TypeSet operator|(TypeSet other) const {
    other.bits |= bits;
    return other;
  }

private:
  unsigned bits = 0;
};

/// XNNPACK takes some operators whatever their rank, and then fails on more axes than this.
constexpr int64_t kXnnpackRank = 6;

struct BuiltinKernel {
  Code code;
  TypeSet types;
  /// An elementwise kernel has this limit only where it broadcasts.
  int64_t maxRank = limits::kRank;
};

/// The element type that `op` works on.
DType dataTypeOf(mlir::Operation *op);

/// The kernel for `op`'s kind and element type. Routes.h deals with attributes that it lacks.
std::optional<BuiltinKernel> kernelFor(mlir::Operation *op);

/// Emits a kernel, with default options, that no op of the dialect stands for: one with another
/// meaning on some values, or with other operands.
Vals builtin(Code code, ArrayRef<Val> inputs, ArrayRef<Spec> results);
/// The same with one result, of the shape that the inputs broadcast to.
Val pointwiseBuiltin(Code code, ArrayRef<Val> inputs, DType result);
/// The kernel of an op that `builtin` emitted.
std::optional<Code> builtinCodeOf(mlir::Operation *op);

/// The parameters of a quantize or dequantize op, if a TFLite tensor can hold them.
Quantization quantizationOf(mlir::Operation *op);

} // namespace lathe::tflite::writer
