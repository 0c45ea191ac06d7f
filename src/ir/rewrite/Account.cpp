#include "ir/rewrite/Account.h"

#include "ir/dialect/Dialect.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(lathe::Account)

namespace lathe {

Account &Account::of(mlir::MLIRContext *context) {
  mlir::Dialect *dialect = context->getLoadedDialect<LatheDialect>();
  auto *account = dialect->getRegisteredInterface<Account>();
  return account ? *account : dialect->addInterface<Account>();
}

} // namespace lathe
