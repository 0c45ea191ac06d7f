// Registers the op classes. What is written by hand for each is in ops/.
#include "ir/dialect/CompositeOps.h"
#include "ir/dialect/MeshOps.h"

void lathe::LatheDialect::initialize() {
  registerAttributes();
  registerLatheDialectOperations(this);
  registerCompositeOps(*this);
  registerMeshOps(*this);
}
