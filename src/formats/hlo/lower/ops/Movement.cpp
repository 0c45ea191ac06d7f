// Constants, shapes, and ops that move elements.
#include "formats/hlo/lower/Lowerer.h"
#include "formats/hlo/lower/ops/Resize.h"
#include "formulas/GeneralIndexing.h"
#include "ir/dialect/Ops.h"

namespace lathe::hlo {
namespace {

Val iotaOf(const Node &node, const Sizes &shape) {
  int64_t axis = node.integer("iota_dimension");
  requireAxes(axis, shape.size(), "iota_dimension");
  Val steps = cast(iota(shape[axis], axis, shape.size()), node.resultType());
  return broadcast(roundTo(node.declared(), steps), shape);
}

Val broadcastInDim(const Node &node, const Sizes &shape) {
  Ints axes = node.ints("broadcast_dimensions");
  requireAxes(axes, shape.size(), "broadcast_dimensions");
  // Leading axes need no reshape, since a broadcast adds them.
  int64_t first = axes.empty() ? shape.size() : *llvm::min_element(axes);
  return broadcast(arrange(node[0], axes, range(first, shape.size())), shape);
}

Val sliceBetween(Val x, const Sizes &starts, const Sizes &spans, IntsRef strides) {
  LATHE_REQUIRE(spans.size() == strides.size(), "it needs a start, limit and stride for each axis");
  Sizes sizes;
  for (auto [span, stride] : llvm::zip(spans, strides)) {
    LATHE_REQUIRE(stride > 0 && (!span.isStatic() || span.value() >= 0),
                  "a stride is not positive, or a limit is before its start");
    sizes.push_back(ceilDiv(span, stride));
  }
  return slice(x, starts, sizes, strides);
}

Sizes differences(const Sizes &limits, const Sizes &starts) {
  Sizes spans;
  for (auto [limit, start] : llvm::zip(limits, starts))
    spans.push_back(limit - start);
  return spans;
}

Val staticSlice(const Node &node) {
  int64_t rank = node[0].rank();
  Sizes starts = node.ints("start_indices", rank, 0);
  return sliceBetween(node[0], starts, differences(node.ints("limit_indices", rank, 0), starts),
                      node.ints("strides", rank, 1));
}

Val realDynamicSlice(const Node &node) {
  // A limit that is the start plus a size keeps that size known where the start is not.
  auto sum = node[2].getDefiningOp<BinaryOp>();
  bool isOffset = sum && sum.getFunction() == Binary::Add && sum.getLhs() == node[1] &&
                  Val(sum.getRhs()).shape() == node[1].shape();
  Sizes starts = node.sizesOperand(1);
  return sliceBetween(node[0], starts,
                      isOffset ? Sizes(Val(sum.getRhs()))
                               : differences(node.sizesOperand(2), starts),
                      node.intsOperand(3));
}

Sizes startOperands(const Node &node, int64_t first) {
  Sizes starts;
  for (Val start : node.operands(first, node[0].rank()))
    starts.emplace_back(asPositions(reshape(start, {})));
  return starts;
}

Val dynamicSlice(const Node &node) {
  Sizes starts = startOperands(node, 1), sizes = node.ints("slice_sizes", node[0].rank(), 0);
  for (auto [axis, start] : llvm::enumerate(starts))
    start = clampStart(start, sizes[axis], node[0].size(axis));
  return slice(node[0], starts, sizes);
}

Val staticPad(const Node &node) {
  auto amounts = [&](StringRef name) { return node.ints(name, node[0].rank(), 0); };
  return padAndSpread(node[0], node[1], amounts("edge_padding_low"), amounts("edge_padding_high"),
                      amounts("interior_padding"));
}

Val gatherOf(const Node &node, const Sizes &sizes) {
  Fields numbers = node.fields("dimension_numbers");
  SliceAxes axes{
      numbers.ints("offset_dims"),           numbers.ints("collapsed_slice_dims"),
      numbers.ints("start_index_map"),       numbers.integer("index_vector_dim", 0),
      numbers.ints("operand_batching_dims"), numbers.ints("start_indices_batching_dims")};
  Val y = gatherSlices(node[0], node[1], axes, sizes);
  auto lookup = y.getDefiningOp<GatherOp>();
  if (!lookup || lookup.getBatchAxes() != 0 || Val(lookup.getIndices()).rank() != 1)
    return y;
  Val resized = gatherAsResize(lookup.getInput(), lookup.getAxis(), lookup.getIndices());
  return resized ? resized : y;
}

Val concatenate(const Node &node) {
  Vals parts;
  int64_t axis = normalizeAxis(node.integer("dimension"), node[0].rank());
  llvm::copy_if(node.inputs, std::back_inserter(parts), [&](Val x) { return x.dim(axis) != 0; });
  return parts.empty() ? node[0] : concat(parts, axis);
}

} // namespace

void addMovement(Lowerings &table) {
  auto row = [&](StringRef name, auto emit) {
    table["stablehlo." + name.str()] = {emit, OpKind::Passing};
  };
  row("constant", [](const Node &n) { return constant(n.lowerer.elementsOf(n.get("value"))); });
  table["chlo.constant"] = Lowering(table["stablehlo.constant"]);
  row("iota", [](const Node &n) { return iotaOf(n, n.resultShape()); });
  row("dynamic_iota", [](const Node &n) { return iotaOf(n, n.shapeOperand(0)); });
  row("get_dimension_size",
      [](const Node &n) { return n[0].size(n.integer("dimension")).val(n.resultType()); });
  row("set_dimension_size",
      [](const Node &n) { return sliceAxis(n[0], n.integer("dimension"), 0, n.sizeOperand(1)); });
  row("reshape", [](const Node &n) { return reshape(n[0], n.resultShape()); });
  row("dynamic_reshape", [](const Node &n) { return reshape(n[0], n.shapeOperand(1)); });
  row("broadcast_in_dim", [](const Node &n) { return broadcastInDim(n, n.resultShape()); });
  row("dynamic_broadcast_in_dim",
      [](const Node &n) { return broadcastInDim(n, n.shapeOperand(1)); });
  row("broadcast", [](const Node &n) {
    return broadcast(n[0], join(Sizes(n.ints("broadcast_sizes")), n[0].sizes()));
  });
  row("transpose", [](const Node &n) { return transpose(n[0], n.ints("permutation")); });
  row("reverse", [](const Node &n) { return lathe::reverse(n[0], n.ints("dimensions")); });
  row("slice", staticSlice);
  row("real_dynamic_slice", realDynamicSlice);
  row("dynamic_slice", dynamicSlice);
  row("dynamic_update_slice",
      [](const Node &n) { return updateSlice(n[0], n[1], startOperands(n, 2)); });
  row("pad", staticPad);
  row("dynamic_pad", [](const Node &n) {
    return padAndSpread(n[0], n[1], n.sizesOperand(2), n.sizesOperand(3), n.intsOperand(4));
  });
  row("gather", [](const Node &n) { return gatherOf(n, n.ints("slice_sizes")); });
  row("dynamic_gather", [](const Node &n) { return gatherOf(n, n.sizesOperand(2)); });
  row("torch_index_select", [](const Node &n) {
    return gather(n[0], asPositions(n[1]), n.integer("dim"), n.integer("batch_dims"));
  });
  row("concatenate", concatenate);
}

} // namespace lathe::hlo
