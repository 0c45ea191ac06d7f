// Makes ops of the form in form/Form.h. Their values are plain tensors, so a Val describes them.
#pragma once

#include "formats/hlo/form/Form.h"
#include "ir/dialect/Ops.h"

#include <variant>

namespace lathe::hlo {

/// An attribute of an op, or a field of a struct.
struct Setting {
  StringRef name;
  std::variant<int64_t, bool, Ints, StringRef, mlir::Attribute> value;
};
using Settings = ArrayRef<Setting>;

class Writer {
public:
  /// Writes at the end of `block`.
  Writer(mlir::Block *block, mlir::Location location);

  /// What a value of the lathe dialect has become.
  Val operator[](mlir::Value source) const { return mapping.lookup(source); }
  Vals operator[](mlir::ValueRange sources) const;
  /// Writes the ops of a block of the lathe dialect, and gives what it yields.
  Vals translate(mlir::Block &source, ArrayRef<Val> arguments);

  /// The op "stablehlo.`name`", with regions that are yet to be filled.
  mlir::Operation *create(StringRef name, ArrayRef<Spec> results, ArrayRef<Val> operands,
                          Settings settings = {}, unsigned regions = 0);
  Val op(StringRef name, const Spec &result, ArrayRef<Val> operands, Settings settings = {});
  void fill(mlir::Region &region, ArrayRef<Spec> arguments, function_ref<Vals(ArrayRef<Val>)> body);
  /// An op that XLA has and StableHLO lacks, spelled as JAX's exports spell it.
  Vals extension(StringRef target, ArrayRef<Spec> results, Val operand, Settings settings = {});

  mlir::Attribute fields(Settings settings);
  mlir::Attribute padding(IntsRef low, IntsRef high);

  Val constant(const Tensor &tensor);
  /// `value` with the type and shape of `like`.
  Val filled(Val like, double value);
  Val iota(IntsRef shape, int64_t axis);
  /// NumPy's broadcast_to.
  Val broadcast(Val x, IntsRef shape);
  Val reshape(Val x, IntsRef shape);
  Val transpose(Val x, IntsRef perm);
  Val slice(Val x, IntsRef starts, IntsRef sizes, IntsRef strides);
  Val gather(Val x, Val indices, int64_t axis, int64_t batchAxes);
  /// The operands of these three have one shape.
  Val binary(StringRef name, Val x, Val y) { return op(name, x.spec(), {x, y}); }
  Val compare(StringRef direction, Val x, Val y);
  Val select(Val flag, Val x, Val y) { return op("select", x.spec(), {flag, x, y}); }
  /// Fills the region of a reduction or a scatter, and gives its result.
  Val combining(mlir::Operation *op, Combiner combiner);

private:
  mlir::OpBuilder builder;
  mlir::Location location;
  mlir::IRMapping mapping;
};

inline Specs specsOf(mlir::ValueRange values) {
  return Specs(llvm::map_range(values, [](Val x) { return Spec::of(x.getType()); }));
}

} // namespace lathe::hlo
