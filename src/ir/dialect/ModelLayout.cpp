#include "ir/dialect/ModelLayout.h"

#include "ir/dialect/MeshOps.h"

namespace lathe {

/// A name that --mesh can spell, which a model's need not be.
static std::string spellable(StringRef name) {
  std::string text = name.str();
  std::ranges::replace_if(text, [](char c) { return !llvm::isAlnum(c); }, '_');
  return text.empty() || text == "_" || llvm::isDigit(text.front()) ? "axis" + text : text;
}

void ModelLayout::addMeshAxis(StringRef name, StringRef size) {
  mesh += format("{0}{1}={2}", mesh.empty() ? "" : ",", spellable(name), size);
}

void ModelLayout::addDimension(ArrayRef<StringRef> axes) {
  dimensions.push_back(axes.empty() ? "_" : llvm::join(llvm::map_to_vector(axes, spellable), "+"));
}

std::string ModelLayout::text() const { return llvm::join(dimensions, ","); }

Val ModelLayout::applyTo(Val x) const {
  // A message about an input's layout should name the input.
  Emitter named(isa<mlir::BlockArgument>(x) ? x.getLoc() : Emitter::current().location);
  return withLayout(x, text(), mesh);
}

} // namespace lathe
