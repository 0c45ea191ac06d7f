// How each op of the lathe dialect reaches StableHLO. One that has no row is decomposed.
#pragma once

#include "formats/hlo/write/Writer.h"
#include "passes/legalize/Legalize.h"

namespace lathe::hlo {

class Routes {
public:
  static const Routes &all();

  /// An op that `write` translates, once `judge` finds it legal. All its shapes are static.
  template <typename Op, typename Result>
  void add(Result (*write)(Writer &, Op), Verdict (*judge)(Op) = nullptr) {
    rewrite(judge ? judge : +[](Op) { return Verdict::legal(); });
    rows[mlir::TypeID::get<Op>()].write = [write](Writer &w, mlir::Operation *op) {
      return Vals(write(w, llvm::cast<Op>(op)));
    };
  }
  /// An op that `judge` always turns into others.
  template <typename Op> void rewrite(Verdict (*judge)(Op)) {
    rows[mlir::TypeID::get<Op>()].judge = [judge](mlir::Operation *op) {
      return judge(llvm::cast<Op>(op));
    };
  }

  Verdict judge(mlir::Operation *op) const;
  Vals write(Writer &w, mlir::Operation *op) const;

private:
  struct Row {
    std::function<Verdict(mlir::Operation *)> judge;
    std::function<Vals(Writer &, mlir::Operation *)> write;
  };
  llvm::DenseMap<mlir::TypeID, Row> rows;
};

void addElementwiseRoutes(Routes &routes);
void addMovementRoutes(Routes &routes);
void addReductionRoutes(Routes &routes);
void addProductRoutes(Routes &routes);
void addControlRoutes(Routes &routes);
void addCollectiveRoutes(Routes &routes);

/// `otherwise`, unless the op's first operand is a 16-bit float. Those would lose too much if each
/// step of a formula or a sum were rounded.
Verdict inFloat32Or(mlir::Operation *op, Verdict otherwise);

inline Spec resultOf(mlir::Operation *op) { return Spec::of(op->getResult(0).getType()); }

} // namespace lathe::hlo
