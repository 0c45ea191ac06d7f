// How each op reaches ONNX Runtime's kernels for the CPU, which take fewer types than ONNX allows.
// An op that has no row is decomposed.
#pragma once

#include "formats/onnx/write/Writer.h"
#include "ir/build/Build.h"
#include "passes/legalize/Legalize.h"
#include "passes/legalize/Ranges.h"

namespace lathe::onnx::writer {

using enum DType;

/// The element types that a kernel takes, the narrowest first. Empty for all but complex ones.
using Types = ArrayRef<DType>;
constexpr DType kSingle[] = {F32}, kReals[] = {F32, F64}, kSignedNumbers[] = {I32, I64, F32, F64},
                kNumbers[] = {I32, U32, I64, U64, F32, F64};

constexpr int64_t kLastWithRandomKernels = 21, kFirstWithBitCast = 26;

/// What a judge knows besides its op.
struct Facts {
  int64_t opset;
  Ranges ranges;
};

class Routes {
public:
  static const Routes &all();

  /// An op that `write` translates, once its first operand has one of `types` and `judge` finds it
  /// legal.
  template <typename Op>
  void add(void (*write)(Writer &, Op), Types types = {},
           std::type_identity_t<Verdict (*)(Op, Facts &)> judge = nullptr) {
    Row &row = rows[mlir::TypeID::get<Op>()];
    row.types = types;
    row.write = [write](Writer &w, mlir::Operation *op) { write(w, llvm::cast<Op>(op)); };
    if (judge)
      replace(judge);
  }
  /// An op that `judge` turns into others.
  template <typename Op> void replace(Verdict (*judge)(Op, Facts &)) {
    rows[mlir::TypeID::get<Op>()].judge = [judge](mlir::Operation *op, Facts &facts) {
      return judge(llvm::cast<Op>(op), facts);
    };
  }

  Verdict judge(mlir::Operation *op, Facts &facts) const;
  void write(Writer &w, mlir::Operation *op) const;

private:
  struct Row {
    Types types;
    std::function<Verdict(mlir::Operation *, Facts &)> judge;
    std::function<void(Writer &, mlir::Operation *)> write;
  };
  llvm::DenseMap<mlir::TypeID, Row> rows;
};

void addElementwise(Routes &routes);
void addConversions(Routes &routes);
void addLevels(Routes &routes);
void addMovement(Routes &routes);
void addIndexing(Routes &routes);
void addReductions(Routes &routes);
void addSearches(Routes &routes);
void addProducts(Routes &routes);
void addImages(Routes &routes);
void addSequenceLayers(Routes &routes);
void addControlFlow(Routes &routes);

/// For an op on `dtype` whose kernel takes `types`: a wider type if there is one, or else its
/// decomposition. Nothing if the kernel takes it as it is.
std::optional<Verdict> retyped(DType dtype, Types types);

/// Marks the op that has just made `y` as legal. A judge emits it amid the guards that it needs.
Val guarded(Val y);

/// The ops that read `x`, or a reshape or a transpose of it.
SmallVector<mlir::Operation *> readersOf(Val x);
/// The tensor of which `x` is a reshape or a transpose.
Val beforeViews(Val x);

/// If all that reads `y` is `function` with a constant for each place along `axes`, gives that, and
/// moves `y` on to the result.
Tensor takeFactor(Writer &w, Val &y, Binary function, IntsRef axes);

/// Whether ONNX has an operator for a composite op.
bool hasOperator(mlir::Operation *op, int64_t opset);

constexpr StringRef kNoComplex = "ONNX Runtime has no complex numbers";

} // namespace lathe::onnx::writer
