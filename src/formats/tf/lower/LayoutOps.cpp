// DTensor's layouts. That of a variable holds for what is read from it.
#include "formats/tf/dialect/GlobalShapes.h"
#include "formats/tf/lower/Walk.h"

namespace lathe::tf {

Item Walk::layOut(const Item &item, mlir::Attribute attribute) {
  std::optional<ModelLayout> layout = parseLayout(attribute);
  if (layout && item.as<Handle>())
    layouts[item.as<Handle>()->cell] = attribute;
  return layout && item.as<Val>() ? layout->applyTo(*item.as<Val>()) : item;
}

void addLayoutOps(Handlers &table) {
  table["Relayout"] = table["DTensorLayout"] = {
      Handler::Kind::Computes, [](Visit &visit) {
        Walk &walk = visit.walk;
        return Items{walk.layOut(walk.valueOf(visit.item(0)), visit.op->getAttr("layout"))};
      }};
}

} // namespace lathe::tf
