// Registers the op classes. What is written by hand for each is in ops/.
#include "ir/Ops.h"

void lathe::LatheDialect::initialize() {
  registerAttributes();
  registerLatheDialectOperations(this);
}
