// Ops that make, move and index elements.
#include "formats/hlo/write/Routes.h"
#include "ir/dialect/Program.h"

namespace lathe::hlo {
namespace {

Val writeConstant(Writer &w, ConstantOp op) {
  return w.op("constant", resultOf(op), {}, {{"value", op.getValue()}});
}

Val writeIota(Writer &w, IotaOp op) { return w.iota(resultOf(op).sizes(), 0); }

Val writeReshape(Writer &w, ReshapeOp op) {
  return w.reshape(w[op.getInput()], resultOf(op).sizes());
}

Val writeTranspose(Writer &w, TransposeOp op) {
  return w.transpose(w[op.getInput()], op.getPerm());
}

Val writeBroadcast(Writer &w, BroadcastOp op) {
  return w.broadcast(w[op.getInput()], resultOf(op).sizes());
}

/// A broadcast that puts the copies on a new axis before each old one.
Val writeTile(Writer &w, TileOp op) {
  Val x = w[op.getInput()];
  Ints shape = resultOf(op).sizes(), apart, places;
  for (auto [size, whole] : llvm::zip(x.shape(), shape)) {
    if (whole != size)
      apart.push_back(whole / size);
    places.push_back(std::ssize(apart));
    apart.push_back(size);
  }
  return w.reshape(
      w.op("broadcast_in_dim", Spec::of(x.dtype(), apart), x, {{"broadcast_dimensions", places}}),
      shape);
}

Val writeReverse(Writer &w, ReverseOp op) {
  return w.op("reverse", resultOf(op), w[op.getInput()], {{"dimensions", Ints(op.getAxes())}});
}

Val writeConcat(Writer &w, ConcatOp op) {
  return w.op("concatenate", resultOf(op), w[op.getInputs()], {{"dimension", op.getAxis()}});
}

/// A scalar for each element of a vector of the lathe dialect.
Vals scalarsOf(Writer &w, Val vector) {
  Vals scalars;
  for (const Dim &known : vector.spec().elements())
    scalars.push_back(known.isStatic()
                          ? w.constant(Tensor::scalar(vector.dtype(), known.value()))
                          : w.reshape(w.slice(w[vector], std::ssize(scalars), 1, 1), {}));
  return scalars;
}

Val writeSlice(Writer &w, SliceOp op) {
  Val x = w[op.getInput()];
  Ints sizes = resultOf(op).sizes(), spans;
  if (std::optional<Ints> starts = Val(op.getStarts()).ints())
    return w.slice(x, *starts, sizes, op.getStrides());
  for (auto [size, stride] : llvm::zip(sizes, op.getStrides()))
    spans.push_back((size - 1) * stride + 1);
  Val block = w.op("dynamic_slice", Spec::of(x.dtype(), spans),
                   join(Vals(x), scalarsOf(w, op.getStarts())), {{"slice_sizes", spans}});
  return w.slice(block, Ints(x.rank(), 0), sizes, op.getStrides());
}

Val writeUpdateSlice(Writer &w, UpdateSliceOp op) {
  return w.op("dynamic_update_slice", resultOf(op),
              join(Vals{w[op.getInput()], w[op.getUpdate()]}, scalarsOf(w, op.getStarts())));
}

Verdict judgePad(PadOp op) {
  if (op.getMode() != PadMode::Constant)
    return Verdict::decompose();
  Val low = op.getLow();
  if (low.ints() && Val(op.getHigh()).ints())
    return Verdict::legal();
  Val blank = broadcast(op.getFill(), resultOf(op).sizes());
  return Verdict::replace(updateSlice(blank, op.getInput(), low));
}

Val writePad(Writer &w, PadOp op) {
  return w.op("pad", resultOf(op), {w[op.getInput()], w[op.getFill()]},
              {{"edge_padding_low", *Val(op.getLow()).ints()},
               {"edge_padding_high", *Val(op.getHigh()).ints()},
               {"interior_padding", Ints(resultOf(op).rank(), 0)}});
}

/// No index into an empty tensor is in range, so such a gather can only be in code that never runs.
template <typename Op> Verdict judgeGather(Op op) {
  Spec result = resultOf(op);
  if (llvm::is_contained(Val(op.getInput()).shape(), 0))
    return Verdict::replace(zeros(result.dtype, result.sizes()));
  bool picksAll = std::is_same_v<Op, GatherNdOp> && Val(op.getIndices()).dim(-1) == 0;
  return picksAll ? Verdict::decompose() : Verdict::legal();
}

Val writeGather(Writer &w, GatherOp op) {
  return w.gather(w[op.getInput()], w[op.getIndices()], op.getAxis(), op.getBatchAxes());
}

Val writeGatherNd(Writer &w, GatherNdOp op) {
  Val x = w[op.getInput()], indices = w[op.getIndices()];
  int64_t lead = indices.rank() - 1, depth = indices.shape().back();
  mlir::Attribute numbers = w.fields({{"offset_dims", range(lead, resultOf(op).rank())},
                                      {"collapsed_slice_dims", range(depth)},
                                      {"start_index_map", range(depth)},
                                      {"index_vector_dim", lead}});
  return w.op("gather", resultOf(op), {x, indices},
              {{"dimension_numbers", numbers},
               {"slice_sizes", join(Ints(depth, 1), x.shape().drop_front(depth))}});
}

Verdict judgeScatter(ScatterOp op) {
  IntsRef indices = Val(op.getIndices()).shape();
  if (indices.back() == 0)
    return inFloat32Or(op, Verdict::decompose());
  if (op.getCombiner() == Combiner::Sum || op.getCombiner() == Combiner::Prod)
    return op.getDistinct() ? Verdict::legal() : inFloat32Or(op, Verdict::legal());
  if (op.getCombiner() == Combiner::Replace && !op.getDistinct() &&
      elementCount(indices.drop_back()) > 1)
    assume(op, "where a scatter replaces one element twice, XLA may keep either update");
  return Verdict::legal();
}

/// XLA too drops an update whose index is out of range, so no index needs a test.
Val writeScatter(Writer &w, ScatterOp op) {
  Val indices = w[op.getIndices()], updates = w[op.getUpdates()];
  int64_t lead = indices.rank() - 1, depth = indices.shape().back();
  mlir::Attribute numbers = w.fields({{"update_window_dims", range(lead, updates.rank())},
                                      {"inserted_window_dims", range(depth)},
                                      {"scatter_dims_to_operand_dims", range(depth)},
                                      {"index_vector_dim", lead}});
  return w.combining(
      w.create("scatter", resultOf(op), {w[op.getInput()], indices, updates},
               {{"scatter_dimension_numbers", numbers}, {"unique_indices", op.getDistinct()}}, 1),
      op.getCombiner());
}

} // namespace

void addMovementRoutes(Routes &routes) {
  routes.add(writeConstant);
  routes.add(writeIota);
  routes.add(writeReshape);
  routes.add(writeTranspose);
  routes.add(writeBroadcast);
  routes.add(writeTile);
  routes.add(writeReverse);
  routes.add(writeConcat);
  routes.add(writeSlice);
  routes.add(writeUpdateSlice);
  routes.add(writePad, judgePad);
  routes.add(writeGather, judgeGather<GatherOp>);
  routes.add(writeGatherNd, judgeGather<GatherNdOp>);
  routes.add(writeScatter, judgeScatter);
}

} // namespace lathe::hlo
