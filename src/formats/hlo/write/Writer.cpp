#include "formats/hlo/write/Writer.h"

#include "formats/hlo/write/Routes.h"

namespace lathe::hlo {

Writer::Writer(mlir::Block *block, mlir::Location location)
    : builder(location.getContext()), location(location) {
  builder.setInsertionPointToEnd(block);
}

Vals Writer::operator[](mlir::ValueRange sources) const {
  return Vals(llvm::map_to_vector<2>(sources, [&](mlir::Value x) { return (*this)[x]; }));
}

Vals Writer::translate(mlir::Block &source, ArrayRef<Val> arguments) {
  mapping.map(source.getArguments(), arguments);
  for (mlir::Operation &op : source.without_terminator()) {
    location = op.getLoc();
    mapping.map(op.getResults(), Routes::all().write(*this, &op));
  }
  return (*this)[source.getTerminator()->getOperands()];
}

mlir::Operation *Writer::create(StringRef name, ArrayRef<Spec> results, ArrayRef<Val> operands,
                                Settings settings, unsigned regions) {
  mlir::OperationState state(location, ("stablehlo." + name).str());
  state.operands.append(operands.begin(), operands.end());
  for (const Spec &result : results)
    state.addTypes(result.toPlainType(builder.getContext()));
  state.addAttributes(llvm::cast<mlir::DictionaryAttr>(fields(settings)).getValue());
  for (unsigned i = 0; i < regions; ++i)
    state.addRegion();
  return builder.create(state);
}

Val Writer::op(StringRef name, const Spec &result, ArrayRef<Val> operands, Settings settings) {
  return mlir::Value(create(name, result, operands, settings)->getResult(0));
}

void Writer::fill(mlir::Region &region, ArrayRef<Spec> arguments,
                  function_ref<Vals(ArrayRef<Val>)> body) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  mlir::Block *block = builder.createBlock(&region);
  // A named location would be written as the argument's name.
  for (const Spec &argument : arguments)
    block->addArgument(argument.toPlainType(builder.getContext()), builder.getUnknownLoc());
  create("return", {}, body(Vals(mlir::ValueRange(block->getArguments()))));
}

Vals Writer::extension(StringRef target, ArrayRef<Spec> results, Val operand, Settings settings) {
  return mlir::ValueRange(create("custom_call", results, operand,
                                 {{"call_target_name", target},
                                  {"mhlo.attributes", fields(settings)},
                                  {"mhlo.version", int64_t{1}}})
                              ->getResults());
}

mlir::Attribute Writer::fields(Settings settings) {
  auto toAttribute = llvm::makeVisitor(
      [&](int64_t number) -> mlir::Attribute { return builder.getI64IntegerAttr(number); },
      [&](bool flag) -> mlir::Attribute { return builder.getBoolAttr(flag); },
      [&](const Ints &list) -> mlir::Attribute { return builder.getDenseI64ArrayAttr(list); },
      [&](StringRef text) -> mlir::Attribute { return builder.getStringAttr(text); },
      [&](mlir::Attribute attribute) { return attribute; });
  mlir::NamedAttrList list;
  for (const Setting &setting : settings)
    list.append(setting.name, std::visit(toAttribute, setting.value));
  return list.getDictionary(builder.getContext());
}

mlir::Attribute Writer::padding(IntsRef low, IntsRef high) {
  SmallVector<Ints> rows;
  for (auto [before, after] : llvm::zip(low, high))
    rows.push_back({before, after});
  return tableAttribute(rows, builder.getContext());
}

Val Writer::constant(const Tensor &tensor) {
  return op("constant", Spec::of(tensor.dtype(), tensor.shape()), {},
            {{"value", toAttribute(tensor, builder.getContext())}});
}

Val Writer::filled(Val like, double value) {
  return broadcast(constant(Tensor::scalar(like.dtype(), value)), like.shape());
}

Val Writer::iota(IntsRef shape, int64_t axis) {
  return op("iota", Spec::of(DType::I32, shape), {}, {{"iota_dimension", axis}});
}

Val Writer::broadcast(Val x, IntsRef shape) {
  int64_t rank = std::ssize(shape);
  return x.shape() == shape ? x
                            : op("broadcast_in_dim", Spec::of(x.dtype(), shape), x,
                                 {{"broadcast_dimensions", range(rank - x.rank(), rank)}});
}

Val Writer::reshape(Val x, IntsRef shape) {
  return x.shape() == shape ? x : op("reshape", Spec::of(x.dtype(), shape), x);
}

Val Writer::transpose(Val x, IntsRef perm) {
  return isIdentity(perm) ? x
                          : op("transpose", Spec::of(x.dtype(), pick(x.shape(), perm)), x,
                               {{"permutation", Ints(perm)}});
}

Val Writer::slice(Val x, IntsRef starts, IntsRef sizes, IntsRef strides) {
  if (x.shape() == sizes)
    return x;
  Ints limits;
  for (auto [start, size, stride] : llvm::zip(starts, sizes, strides))
    limits.push_back(start + (size - 1) * stride + 1);
  return op(
      "slice", Spec::of(x.dtype(), sizes), x,
      {{"start_indices", Ints(starts)}, {"limit_indices", limits}, {"strides", Ints(strides)}});
}

Val Writer::gather(Val x, Val indices, int64_t axis, int64_t batchAxes) {
  IntsRef picked = indices.shape().drop_front(batchAxes);
  Ints shape = join(x.shape().take_front(axis), picked, x.shape().drop_front(axis + 1));
  Ints window(x.shape());
  std::fill_n(window.begin(), batchAxes, 1);
  window[axis] = 1;
  Ints offsets = join(range(batchAxes, axis), range(axis + std::ssize(picked), std::ssize(shape)));
  mlir::Attribute numbers = fields({{"offset_dims", offsets},
                                    {"collapsed_slice_dims", Ints{axis}},
                                    {"operand_batching_dims", range(batchAxes)},
                                    {"start_indices_batching_dims", range(batchAxes)},
                                    {"start_index_map", Ints{axis}},
                                    {"index_vector_dim", indices.rank()}});
  return op("gather", Spec::of(x.dtype(), shape), {x, indices},
            {{"dimension_numbers", numbers}, {"slice_sizes", window}});
}

Val Writer::compare(StringRef direction, Val x, Val y) {
  return op("compare", Spec::of(DType::Bool, x.shape()), {x, y},
            {{"comparison_direction", direction}});
}

Val Writer::combining(mlir::Operation *op, Combiner combiner) {
  Val result = mlir::Value(op->getResult(0));
  bool isBool = result.dtype() == DType::Bool;
  StringRef name = combiner == Combiner::Max    ? (isBool ? "or" : "maximum")
                   : combiner == Combiner::Min  ? (isBool ? "and" : "minimum")
                   : combiner == Combiner::Prod ? "multiply"
                                                : "add";
  Spec scalar(result.dtype(), {});
  fill(op->getRegion(0), {scalar, scalar}, [&](ArrayRef<Val> pair) {
    return Vals(combiner == Combiner::Replace ? pair[1] : binary(name, pair[0], pair[1]));
  });
  return result;
}

} // namespace lathe::hlo
