// XLA's own operations, as tensorflow.compiler.tf2xla offers them. Those that take a function or a
// variable are in ../XlaOps.cpp.
#include "formats/hlo/proto/Hlo.pb.h"
#include "formats/tf/lower/ops/DimensionNumbers.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/FloatBits.h"
#include "formulas/GeneralIndexing.h"
#include "formulas/RandomBits.h"
#include "ir/dialect/Ops.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

Val dot(const Node &n) {
  auto numbers = messageOf<hlo::proto::DotDimensions>(n);
  DotAxes axes{intsOf(numbers.lhs_batching_dimensions()), intsOf(numbers.rhs_batching_dimensions()),
               intsOf(numbers.lhs_contracting_dimensions()),
               intsOf(numbers.rhs_contracting_dimensions())};
  return productIn(n.resultType(), n[0], n[1],
                   [&](Val a, Val b) { return dotGeneral(a, b, axes); });
}

Val convolution(const Node &n) {
  int64_t rank = n[0].rank() - 2;
  auto steps = [&](int64_t index) {
    Ints given = n.intsOperand(index);
    return given.empty() ? Ints(std::max<int64_t>(rank, 0), 1) : given;
  };
  GeneralConv form{.axes = convAxesOf(messageOf<hlo::proto::ConvolutionDimensions>(n)),
                   .strides = steps(2),
                   .inputDilations = steps(4),
                   .kernelDilations = steps(5),
                   .padding = Margins::ofPairs(n[3], rank),
                   .featureGroups = n.intOperand(6),
                   .batchGroups = n.integer("batch_group_count", 1)};
  return productIn(n.resultType(), n[0], n[1], form);
}

Val slices(const Node &n) {
  auto numbers = messageOf<hlo::proto::GatherDimensions>(n);
  return gatherSlices(n[0], n[1],
                      {intsOf(numbers.offset_dims()), intsOf(numbers.collapsed_slice_dims()),
                       intsOf(numbers.start_index_map()), numbers.index_vector_dim(),
                       intsOf(numbers.operand_batching_dims()),
                       intsOf(numbers.start_indices_batching_dims())},
                      n.sizesOperand(2, n[0].rank()));
}

Val padded(const Node &n) {
  int64_t rank = n[0].rank();
  Ints gaps = n.intsOperand(4);
  LATHE_REQUIRE(gaps.size() == rank, "it needs an interior padding for each axis");
  return padAndSpread(n[0], n.ranked(1, 0), n.sizesOperand(2, rank), n.sizesOperand(3, rank), gaps);
}

/// The operand of lower rank gets the other's, with its own axes at the given places.
Vals alignedRanks(const Node &n) {
  Vals pair = {n[0], n[1]};
  Ints axes = n.intsOperand(2);
  if (axes.empty())
    return pair;
  int64_t rank = std::max(n[0].rank(), n[1].rank());
  Val &lower = pair[n[0].rank() >= n[1].rank()];
  requireAxes(axes, rank, "broadcast_dims");
  lower = arrange(lower, axes, range(rank));
  return pair;
}

/// Along the last axis, by the total order of the first operand.
Vals sorted(const Node &n) {
  int64_t last = n[0].rank() - 1;
  Val order = sort(isFloat(n[0].dtype()) ? totalOrderKey(n[0]) : n[0], last)[1];
  return mapEach(n.operands(), [&](Val x) { return gather(x, order, last, last); });
}

/// Without the last step of aggregation, XLA keeps as many candidates as a TPU needs to reach the
/// recall, in whole tiles.
int64_t candidateCount(const Node &n, int64_t size) {
  int64_t k = n.integer("k"), tile = n[0].rank() == 1 ? 1024 : 128;
  double recall = n.real("recall_target", 0.95);
  LATHE_REQUIRE(size != kUnknown && recall > 0 && recall <= 1,
                "it needs a static size, and a recall between 0 and 1");
  if (size <= tile || k == 1)
    return std::min(size, tile);
  if (recall == 1)
    return size;
  auto windows = static_cast<int64_t>(std::clamp<double>((1 - k) / std::log(recall), tile, size));
  int64_t whole = std::max(size, n.integer("reduction_input_size_override", -1));
  int64_t halvings = llvm::Log2_64(whole / windows);
  if (halvings == 0)
    return size;
  halvings = std::min<int64_t>(halvings, llvm::Log2_64_Ceil(size / tile));
  return llvm::divideCeil(llvm::divideCeil(size, tile), int64_t{1} << halvings) * tile;
}

/// The exact answer, which is what XLA gives on all but TPUs.
Vals approximateTopK(const Node &n) {
  int64_t axis = normalizeAxis(n.integer("reduction_dimension", -1), n[0].rank());
  int64_t count =
      n.flag("aggregate_to_topk", true) ? n.integer("k") : candidateCount(n, n[0].shape()[axis]);
  Val x = moveAxis(n[0], axis, -1);
  bool isMax = n.flag("is_max_k", true);
  Vals best = topK(isMax ? x : -x, count);
  return {moveAxis(isMax ? best[0] : -best[0], -1, axis), moveAxis(best[1], -1, axis)};
}

/// The algorithm 2 is ThreeFry, and the others are Philox on a CPU.
Vals bits(const Node &n) {
  return randomBits(n.intOperand(0) == 2 ? BitGenerator::ThreeFry : BitGenerator::Philox, n[1],
                    n.resultType(1), n[2]);
}

/// Each word holds four levels, the first in its highest byte.
Val unpackedLevels(const Node &n) {
  n.choice("mode", {"MIN_COMBINED"});
  Val bytes = shiftRight(expandAxes(n[0], {-1}), intsConstant({24, 16, 8, 0}, DType::U32)) & 0xff;
  Val levels = reshape(cast(bytes, DType::I32), n[0].sizes().with(-1, n[0].size(-1) * 4));
  auto rounded = [](Val x) { return cast(cast(x, DType::BF16), DType::F32); };
  Val low = rounded(scalarOf(DType::F32, n.real("min_range")));
  Val scale = rounded(rounded(rounded(scalarOf(DType::F32, n.real("max_range"))) - low) / 255);
  Val y = cast(rounded(cast(levels, DType::F32) * scale) + low, DType::BF16);
  Ints backwards = range(y.rank());
  std::ranges::reverse(backwards);
  return n.flag("transpose_output") ? transpose(y, backwards) : y;
}

Val withSize(const Node &n) { return sliceAxis(n[0], n.intOperand(1), 0, Size(n[2])); }

/// The axis as it was before it got a size. Anywhere else, only XLA's compiler knows its bound.
Val withoutSize(const Node &n) {
  int64_t axis = normalizeAxis(n.intOperand(1), n[0].rank());
  mlir::Operation *source = n.op->getOperand(0).getDefiningOp();
  bool wasSized = source && source->getName().stripDialect() == "XlaSetDynamicDimensionSize";
  if (!wasSized && n[0].shape()[axis] != kUnknown)
    return n[0];
  // A slice of static size may have been merged with an earlier one.
  auto cut = n[0].getDefiningOp<SliceOp>();
  Val whole = wasSized && cut && cut.getLoc() == source->getLoc() && !n[0].isStatic()
                  ? Val(cut.getInput())
                  : Val();
  LATHE_REQUIRE(whole && whole.shape()[axis] != kUnknown,
                "it must come straight after an XlaSetDynamicDimensionSize that gives a static "
                "axis a size at run time");
  return slice(whole, Ints(whole.rank()), n[0].sizes().with(axis, whole.size(axis)));
}

/// How many blocks a tensor has along each axis, and how much padding behind.
std::pair<Ints, Ints> blocksOf(const Node &n, StringRef name, int64_t count) {
  int64_t rank = n[0].rank();
  Ints counts = n.integers(name), paddings = n.integers("paddings", Ints());
  LATHE_REQUIRE(counts.size() == rank && elementCount(counts) == count && count > 0 &&
                    (paddings.empty() || paddings.size() == rank),
                "'{0}' and 'paddings' do not fit {1} blocks of rank {2}", name, count, rank);
  paddings.resize(rank);
  return {counts, paddings};
}

Vals splitIntoBlocks(const Node &n) {
  auto [counts, paddings] = blocksOf(n, "num_splits", n.numResults());
  Vals blocks = pad(n[0], Ints(n[0].rank()), paddings);
  for (auto [axis, count] : llvm::enumerate(counts))
    for (Val block : std::exchange(blocks, {})) {
      Split parts = Split::evenly(block, axis, count);
      for (int64_t index : range(count))
        blocks.push_back(parts(index));
    }
  return blocks;
}

Val joinedBlocks(const Node &n) {
  auto [counts, paddings] = blocksOf(n, "num_concats", n.numOperands());
  Vals blocks = n.operands();
  for (int64_t axis = n[0].rank() - 1; axis >= 0; --axis) {
    Vals parts = std::exchange(blocks, {});
    for (ArrayRef<Val> rest = parts; !rest.empty(); rest = rest.drop_front(counts[axis])) {
      Val row = concat(rest.take_front(counts[axis]), axis);
      blocks.push_back(sliceAxis(row, axis, 0, row.size(axis) - paddings[axis]));
    }
  }
  return blocks[0];
}

/// A collective is its operand where the group is one device.
Val alone(Val x, const Size &members) {
  LATHE_REQUIRE(members == 1,
                "it exchanges values between devices, and the model is read as one program");
  return x;
}

/// The shape of a shard is that of the whole unless the sharding has several tiles.
Val soleShard(const Node &n) {
  auto sharding = messageOf<hlo::proto::Sharding>(n, "manual_sharding");
  return alone(n[0],
               elementCount(ArrayRef<int64_t>(intsOf(sharding.tiles())).take_front(n[0].rank())));
}

/// The size and the key of the group that holds a device.
Vals assignedGroup(const Node &n) {
  Val groups = n.ranked(0, 2), isMember = reduce(Combiner::Max, equal(groups, n[1]), {1});
  return {groups.size(1).val(), n[2] + argReduce(Combiner::Max, cast(isMember, DType::I32), 0)};
}

/// The place of "CPU" among the names, or their number.
Val deviceIndex(const Node &n) {
  SmallVector<StringRef> names = n.texts("device_names");
  return scalarOf(DType::I32, llvm::find(names, "CPU") - names.begin());
}

Val composedFunctions(const Node &n) {
  Val x = n[0];
  for (StringRef name : n.texts("op_names")) {
    auto found = tensorLowerings().find(name);
    LATHE_REQUIRE(found != tensorLowerings().end() && name != n.kind(), "it holds the op {0}",
                  quoted(name));
    x = found->second(Node(n.op, x)).front();
  }
  return x;
}

/// Without a mantissa there is no NaN, and TensorFlow gives infinity for it.
Val narrowed(const Node &n) {
  int64_t mantissa = n.integer("mantissa_bits");
  Val y = reducePrecision(n[0], n.integer("exponent_bits"), mantissa);
  return mantissa == 0 ? select(isNan(n[0]), kInfinity, y) : y;
}

} // namespace

Rows xlaRows() {
  return {
      {"XlaDot XlaDotV2", dot},
      {"XlaConv XlaConvV2", convolution},
      {"XlaGather", slices},
      {"XlaPad", padded},
      {"XlaBroadcastHelper", alignedRanks},
      {"XlaSort XlaKeyValueSort", sorted},
      {"ApproxTopK", approximateTopK},
      {"XlaRngBitGenerator", bits},
      {"XlaReducePrecision", narrowed},
      {"XlaDequantize", unpackedLevels},
      {"XlaSetDynamicDimensionSize", withSize},
      {"XlaRemoveDynamicDimensionSize", withoutSize},
      {"XlaSetBound", [](const Node &n) { return min(n[0], n[1]); }},
      {"XlaSplitND", splitIntoBlocks},
      {"XlaConcatND", joinedBlocks},
      {"XlaReplicaId", [](const Node &) { return scalarOf(DType::I32, 0); }},
      {"XlaAllReduce XlaReduceScatter",
       [](const Node &n) { return alone(n[0], n.ranked(1, 2).size(1)); }},
      {"CollectiveReduceV2", [](const Node &n) { return alone(n[0], Size(n[1])); }},
      {"XlaSpmdFullToShardShape XlaSpmdShardToFullShape", soleShard},
      {"CollectiveAssignGroupV2", assignedGroup},
      {"DeviceIndex", deviceIndex},
      {"_UnaryOpsComposition", composedFunctions},
  };
}

} // namespace lathe::tf
