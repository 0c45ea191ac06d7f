#include "ir/dialect/MeshOps.h"

#include "ir/build/Bounds.h"
#include "ir/dialect/MeshLimits.h"
#include "ir/dialect/Program.h"

#define GET_OP_CLASSES
#include "ir/MeshOps.cpp.inc"

namespace lathe {
namespace {

using Axis = std::optional<int64_t>;
constexpr Axis kNoAxis;

IntsRef intsOf(mlir::Operation *op, StringRef name) {
  return op->getAttrOfType<mlir::DenseI64ArrayAttr>(name).asArrayRef();
}

void requireOnMesh(Val x, IntsRef mesh, IntsRef axes) {
  LATHE_REQUIRE(normalizeAxes(axes, mesh.size()).size() == axes.size() &&
                    llvm::none_of(axes, [](int64_t axis) { return axis < 0; }) &&
                    elementCount(mesh) > 0,
                "needs distinct axes of its mesh");
  LATHE_REQUIRE(elementCount(mesh) <= limits::kDevices, "has a mesh of more than {0} devices",
                limits::kDevices);
  LATHE_REQUIRE(x.isStatic(), "needs a static shape");
  requireWithinLimits(x.shape());
}

/// The type of `x` with one axis divided among a group, and another joined from it.
Spec exchanged(Val x, IntsRef mesh, IntsRef axes, Axis split, Axis joined) {
  requireOnMesh(x, mesh, axes);
  for (Axis axis : {split, joined})
    LATHE_REQUIRE(!axis || (*axis >= 0 && *axis < x.rank()), "needs an axis of {0}, not {1}",
                  typeText(x.spec()), *axis);
  int64_t count = elementCount(pick(mesh, axes));
  Ints shape(x.shape());
  if (split) {
    int64_t &size = shape[*split];
    LATHE_REQUIRE(size % count == 0, "cannot divide a size of {0} among {1} devices", size, count);
    size /= count;
  }
  if (joined)
    shape[*joined] *= count;
  requireWithinLimits(shape);
  return Spec::of(x.dtype(), shape);
}

/// The type of a block of `x`, or if it `joins`, that of which `x` is a block.
Spec reblocked(Val x, IntsRef mesh, IntsRef axes, IntsRef dimensions, bool joins) {
  requireOnMesh(x, mesh, axes);
  LATHE_REQUIRE(axes.size() == dimensions.size(), "needs a dimension for each axis");
  Ints shape(x.shape());
  for (auto [count, dimension] : llvm::zip(pick(mesh, axes), dimensions)) {
    LATHE_REQUIRE(dimension >= 0 && dimension < x.rank(), "needs an axis of {0}, not {1}",
                  typeText(x.spec()), dimension);
    int64_t &size = shape[dimension];
    LATHE_REQUIRE(joins || size % count == 0, "cannot divide a size of {0} among {1} devices", size,
                  count);
    size = joins ? size * count : size / count;
    requireWithinLimits(shape);
  }
  return Spec::of(x.dtype(), shape);
}

llvm::LogicalResult verifyResult(mlir::Operation *op, function_ref<Spec()> infer) {
  try {
    Spec spec = infer();
    LATHE_REQUIRE(spec.fits(Spec::of(op->getResultTypes()[0])), "gives {0}", typeText(spec));
  } catch (const Refusal &refusal) {
    return op->emitOpError(refusal.what());
  }
  return llvm::success();
}

template <typename Op> llvm::LogicalResult verifyExchange(Op op, Axis split, Axis joined) {
  return verifyResult(op, [&] {
    if constexpr (requires { op.getCombiner(); })
      LATHE_REQUIRE(op.getCombiner() != Combiner::Mean && op.getCombiner() != Combiner::Replace,
                    "combines by sum, prod, max or min only");
    return exchanged(op.getInput(), op.getMesh(), op.getAxes(), split, joined);
  });
}

template <typename Op> llvm::LogicalResult verifyBlocks(Op op) {
  return verifyResult(op, [&] {
    return reblocked(op.getInput(), op.getMesh(), op.getAxes(), op.getDimensions(),
                     std::is_same_v<Op, FromBlocksOp>);
  });
}

template <typename Op> Val emitBlocks(Val x, const Mesh &mesh, const Layout &layout) {
  Ints axes, dimensions;
  for (auto [dimension, own] : llvm::enumerate(layout)) {
    axes.append(own);
    dimensions.append(own.size(), dimension);
  }
  Emitter &emitter = Emitter::current();
  Spec spec = reblocked(x, mesh.sizes, axes, dimensions, std::is_same_v<Op, FromBlocksOp>);
  return mlir::Value(Op::create(emitter.builder, emitter.location,
                                spec.toPlainType(emitter.context()), x, IntsRef(mesh.sizes),
                                IntsRef(axes), IntsRef(dimensions)));
}

template <typename Op, typename... Attributes>
Val exchange(Val x, const Mesh &mesh, IntsRef axes, Axis split, Axis joined,
             Attributes... attributes) {
  Emitter &emitter = Emitter::current();
  mlir::Type type = exchanged(x, mesh.sizes, axes, split, joined).toPlainType(emitter.context());
  return mlir::Value(Op::create(emitter.builder, emitter.location, type, x, IntsRef(mesh.sizes),
                                axes, attributes...));
}

} // namespace

void registerMeshOps(LatheDialect &dialect) {
  dialect.addOperations<
#define GET_OP_LIST
#include "ir/MeshOps.cpp.inc"
      >();
}

Val withLayout(Val x, StringRef layout, StringRef mesh) { return emit<LayoutOp>(x, layout, mesh); }

Specs LayoutOp::infer(Shapes op) { return op.getInput(); }

Tensor LayoutOp::evaluate(Args op, const Spec &) { return op.getInput(); }

Factors LayoutOp::getFactors() { return Factors::aligned(*this); }

Val withLayoutOf(Val x, Val model) {
  return x.isStatic() && x.shape() == model.shape() ? emit<LayoutLikeOp>(x, model) : x;
}

Specs LayoutLikeOp::infer(Shapes op) {
  LATHE_REQUIRE(op.getInput().sizes() == op.getModel().sizes(), "needs two of one shape");
  return op.getInput();
}

Tensor LayoutLikeOp::evaluate(Args op, const Spec &) { return op.getInput(); }

Factors LayoutLikeOp::getFactors() { return Factors::aligned(*this); }

void dropLayouts(mlir::Operation *root) {
  root->walk([](mlir::Operation *op) {
    if (!isa<LayoutOp, LayoutLikeOp>(op))
      return;
    op->getResult(0).replaceAllUsesWith(op->getOperand(0));
    op->erase();
  });
  root->walk<mlir::WalkOrder::PreOrder>(updateType);
}

Val toBlocks(Val x, const Mesh &mesh, const Layout &layout) {
  return emitBlocks<ToBlocksOp>(x, mesh, layout);
}
llvm::LogicalResult ToBlocksOp::verify() { return verifyBlocks(*this); }

Val fromBlocks(Val x, const Mesh &mesh, const Layout &layout) {
  return emitBlocks<FromBlocksOp>(x, mesh, layout);
}
llvm::LogicalResult FromBlocksOp::verify() { return verifyBlocks(*this); }

Layout layoutOfBlocks(mlir::Operation *op) {
  Layout layout(Val(op->getOperand(0)).rank());
  for (auto [axis, dimension] : llvm::zip(intsOf(op, "axes"), intsOf(op, "dimensions")))
    layout[dimension].push_back(axis);
  return layout;
}

Val deviceId() {
  Emitter &emitter = Emitter::current();
  mlir::Type type = Spec(DType::I32, {}).toPlainType(emitter.context());
  return mlir::Value(DeviceIdOp::create(emitter.builder, emitter.location, type));
}

Val positionAlong(const Mesh &mesh, IntsRef axes) {
  Ints strides = rowMajorStrides(mesh.sizes);
  Val id = deviceId(), place = scalarOf(DType::I32, 0);
  for (int64_t axis : axes)
    place = place * mesh.sizes[axis] + rem(id / strides[axis], mesh.sizes[axis]);
  return place;
}

Val allReduce(Combiner combiner, Val x, const Mesh &mesh, IntsRef axes) {
  return exchange<AllReduceOp>(x, mesh, axes, kNoAxis, kNoAxis, combiner);
}
llvm::LogicalResult AllReduceOp::verify() { return verifyExchange(*this, kNoAxis, kNoAxis); }

Val allGather(Val x, int64_t joined, const Mesh &mesh, IntsRef axes) {
  return exchange<AllGatherOp>(x, mesh, axes, kNoAxis, joined, joined);
}
llvm::LogicalResult AllGatherOp::verify() { return verifyExchange(*this, kNoAxis, getJoined()); }

Val reduceScatter(Combiner combiner, Val x, int64_t split, const Mesh &mesh, IntsRef axes) {
  return exchange<ReduceScatterOp>(x, mesh, axes, split, kNoAxis, combiner, split);
}
llvm::LogicalResult ReduceScatterOp::verify() { return verifyExchange(*this, getSplit(), kNoAxis); }

Val allToAll(Val x, int64_t split, int64_t joined, const Mesh &mesh, IntsRef axes) {
  return exchange<AllToAllOp>(x, mesh, axes, split, joined, split, joined);
}
llvm::LogicalResult AllToAllOp::verify() { return verifyExchange(*this, getSplit(), getJoined()); }

Val permute(Val x, IntsRef sources, const Mesh &mesh, IntsRef axes) {
  return exchange<PermuteOp>(x, mesh, axes, kNoAxis, kNoAxis, sources);
}
llvm::LogicalResult PermuteOp::verify() {
  if (llvm::failed(verifyExchange(*this, kNoAxis, kNoAxis)))
    return llvm::failure();
  int64_t count = elementCount(pick(getMesh(), getAxes()));
  auto isPlace = [&](int64_t source) { return source >= -1 && source < count; };
  if (std::ssize(getSources()) != count || !llvm::all_of(getSources(), isPlace))
    return emitOpError("needs a source for each place in a group");
  return llvm::success();
}

bool isCollective(mlir::Operation *op) {
  return isa<AllReduceOp, AllGatherOp, ReduceScatterOp, AllToAllOp, PermuteOp>(op);
}

Mesh meshOf(mlir::Operation *op) { return {.sizes = Ints(intsOf(op, "mesh"))}; }

IntsRef meshAxesOf(mlir::Operation *collective) { return intsOf(collective, "axes"); }

std::vector<Ints> groupsOf(mlir::Operation *collective) {
  return meshOf(collective).groups(meshAxesOf(collective));
}

} // namespace lathe
