#pragma once

#include "mlir/IR/DialectInterface.h"

namespace lathe {

/// What a model may still ask for, of things that each of its ops may ask a lot of. There is one
/// for each context.
class Account : public mlir::DialectInterface::Base<Account> {
public:
  explicit Account(mlir::Dialect *dialect) : Base(dialect) {}

  static Account &of(mlir::MLIRContext *context);

  struct Budget {
    /// Takes `amount` if it is left.
    bool pay(double amount) {
      bool isLeft = spent + amount <= static_cast<double>(total);
      spent += isLeft ? amount : 0;
      return isLeft;
    }

    const int64_t total;
    double spent = 0;
  };
  Budget foldingSteps{1 << 28}, unrolledPlaces{1 << 20}, tableEntries{1 << 27};
};

} // namespace lathe

MLIR_DECLARE_EXPLICIT_TYPE_ID(lathe::Account)
