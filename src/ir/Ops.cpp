// Registers the op classes. What is written by hand for each is in ops/.
#include "ir/CompositeOps.h"
#include "ir/MeshOps.h"

void lathe::LatheDialect::initialize() {
  registerAttributes();
  registerLatheDialectOperations(this);
  registerCompositeOps(*this);
  registerMeshOps(*this);
}
