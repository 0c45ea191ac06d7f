#include "formats/hlo/form/DeclaredTypes.h"

#include "ir/build/Bounds.h"
#include "ir/dialect/Dialect.h"
#include "mlir/Support/DebugStringHelper.h"
#include "support/Names.h"
#include "tensor/Shape.h"

namespace lathe::hlo {

std::string declaredText(mlir::Type type) {
  constexpr size_t kLongest = 80;
  if (auto tuple = dyn_cast<mlir::TupleType>(type))
    return format("tuple of {0}", tuple.size());
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor)
    return printable(StringRef(mlir::debugString(type)).take_front(kLongest));
  std::optional<DType> dtype = toDType(tensor.getElementType());
  return shapeText(tensor.getShape()) + " " +
         (dtype ? nameOf(*dtype).str() : declaredText(tensor.getElementType()));
}

Extent TypeLimits::check(mlir::Type type) {
  constexpr int64_t kLargestTuple = 100'000;
  if (auto found = checked.find(type); found != checked.end())
    return found->second;
  Extent extent;
  if (auto tensor = dyn_cast<mlir::RankedTensorType>(type))
    requireWithinLimits(tensor.getShape());
  if (auto tuple = dyn_cast<mlir::TupleType>(type))
    for (mlir::Type element : tuple)
      extent.include(check(element));
  LATHE_REQUIRE(extent.depth <= limits::kNesting && extent.size <= kLargestTuple,
                "a tuple has more than {0} parts, or is more than {1} deep", kLargestTuple,
                limits::kNesting);
  return checked[type] = extent;
}

} // namespace lathe::hlo
