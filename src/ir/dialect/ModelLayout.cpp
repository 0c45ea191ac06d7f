#include "ir/dialect/ModelLayout.h"

#include "ir/dialect/MeshOps.h"

namespace lathe {

std::string ModelLayout::spellable(StringRef name) {
  std::string text = name.str();
  std::ranges::replace_if(text, [](char c) { return !llvm::isAlnum(c); }, '_');
  return text.empty() || text == "_" || llvm::isDigit(text.front()) ? "axis" + text : text;
}

void ModelLayout::addMeshAxis(StringRef name, StringRef size) {
  mesh += format("{0}{1}={2}", mesh.empty() ? "" : ",", spellable(name), size);
}

void ModelLayout::addDimension(ArrayRef<std::string> axes, bool isOpen) {
  dimensions.push_back(llvm::join(axes, "+") + (isOpen ? "?" : axes.empty() ? "_" : ""));
}

std::string ModelLayout::text() const { return llvm::join(dimensions, ","); }

std::optional<std::pair<Mesh, Layout>> ModelLayout::resolve() const {
  std::string closed;
  for (StringRef dimension : dimensions)
    closed +=
        format("{0}{1}", closed.empty() ? "" : ",", dimension == "?" ? "_" : dimension.rtrim('?'));
  try {
    Mesh own = Mesh::parse(mesh.empty() ? format("all={0}", devices) : mesh).splitFor(closed);
    Layout layout = own.parseLayout(closed, std::ssize(dimensions), "");
    return isExact ? std::optional(std::pair(own, layout)) : std::nullopt;
  } catch (const Refusal &) {
    return std::nullopt;
  }
}

Val ModelLayout::applyTo(Val x) const {
  // A message about an input's layout should name the input.
  Emitter named(isa<mlir::BlockArgument>(x) ? x.getLoc() : Emitter::current().location);
  return withLayout(x, text(), mesh);
}

} // namespace lathe
