// Ragged tensors, and the ops that count or cross the ids in rows of any kind.
#include "formulas/Ragged.h"
#include "formats/tf/lower/ops/Rows.h"
#include "formulas/Hashes.h"
#include "formulas/Segments.h"
#include "formulas/Sparse.h"
#include "support/Names.h"

namespace lathe::tf {
namespace {

Val splitsAt(const Node &n, int64_t index) { return cast(n.ranked(index, 1), DType::I32); }

/// The operands but for the last `skipped`.
Vals nestedSplits(const Node &n, int64_t skipped) {
  LATHE_REQUIRE(n.numOperands() > skipped, "a ragged tensor needs splits");
  return llvm::map_to_vector(range(n.numOperands() - skipped),
                             [&](int64_t index) { return splitsAt(n, index); });
}

/// With the type that the node declares for each.
Vals asDeclared(const Node &n, Vals results) {
  LATHE_REQUIRE(results.size() == n.numResults(), "it should have {0} results", results.size());
  for (auto [index, result] : llvm::enumerate(results))
    result = cast(result, n.resultType(index));
  return results;
}

/// A scalar index gives one row, which has one ragged axis less.
Vals gathered(const Node &n) {
  Val rows = n[n.numOperands() - 1];
  Vals results = gatherRagged(nestedSplits(n, 2), n[n.numOperands() - 2], rows);
  if (rows.rank() == 0)
    results.erase(results.begin());
  return asDeclared(n, results);
}

/// An axis may be given by the row of each value. Before the first such is the number of rows.
Val padded(const Node &n) {
  Vals splits;
  std::optional<Size> count;
  int64_t next = 3;
  for (StringRef kind : n.texts("row_partition_types")) {
    int64_t index = next++;
    if (kind == "FIRST_DIM_SIZE" && index == 3) {
      count = Size(n[index]);
    } else if (kind == "ROW_SPLITS") {
      splits.push_back(splitsAt(n, index));
      count = Size(pickAt(splits.back(), 0, splits.back().size(0) - 1));
    } else {
      LATHE_REQUIRE(kind == "VALUE_ROWIDS" && count, "its rows cannot be given as {0}",
                    quoted(kind));
      splits.push_back(splitsOfLengths(segmentSizes(n.ranked(index, 1), *count)));
      count = n[index].size(0);
    }
  }
  LATHE_REQUIRE(!splits.empty() && n[1].rank() > 0, "it has no rows");
  int64_t rank = splits.size() + n[1].rank();
  Sizes sizes = n[0].rank() == 0 ? Sizes(Ints(rank, -1)) : n.sizesOperand(0, rank);
  return raggedToDense(splits, n[1], sizes, n[2]);
}

Vals emptyRowsFilled(const Node &n) {
  FilledRows rows(n.ranked(0, 1), Size(n[2]));
  return {rows.merged(n[0], rows.added), rows.merged(n.ranked(1, 1), n[3]), rows.isEmpty,
          rows.places};
}

Val rowsOfValues(const Node &n) { return RaggedPlaces(splitsAt(n, 0), n[1].size(0)).rows; }

Val binsCounted(const Node &n) {
  return binCountsByRow(n.ranked(1, 1), rowsOfValues(n), n[0].size(0) - 1, Size(n[2]), n[3],
                        n.flag("binary_output"));
}

/// An entry for each id that a row has. Without `rows` there is no axis for them.
Vals countedSparsely(const Node &n, Val ids, Val rows, const Size &height) {
  Val weights = flatten(n[n.numOperands() - 1]);
  ids = cast(flatten(ids), DType::I64);
  int64_t limit = n.integer("maxlength", -1);
  Val width = limit >= 0 ? scalarOf(DType::I64, limit)
                         : max(longestOf(ids) + 1, n.integer("minlength", -1));
  Sparse all{stack({broadcast(cast(rows ? rows : iota(1), DType::I64), ids.sizes()), ids}, 1),
             padAxis(weights, 0, 0, ids.size(0) - weights.size(0), 1),
             stack({height.val(DType::I64), width}, 0)};
  if (limit >= 0)
    all = all.where(less(ids, limit));
  all = (rows ? all : all.collapsed({0}, false)).merged(Combiner::Sum);
  if (n.flag("binary_output"))
    all.values = broadcast(scalarOf(weights.dtype(), 1), all.values.sizes());
  return all.parts();
}

Vals denseCounted(const Node &n) {
  if (n[0].rank() == 1)
    return countedSparsely(n, n[0], {}, 1);
  Val ids = n.ranked(0, 2);
  return countedSparsely(n, ids, flatten(broadcast(iota(ids.size(0), 0, 2), ids.sizes())),
                         ids.size(0));
}

Vals sparseCounted(const Node &n) {
  Sparse ids{n[0], n[1], n[2]};
  return countedSparsely(n, n[1], ids.rank() == 1 ? Val() : ids.column(0),
                         Size(pickAt(n[2], 0, 0)));
}

IdRows idsIn(Val rows, Val ids, Val shape) {
  return {splitsOfLengths(segmentSizes(rows, Size(pickAt(shape, 0, 0)))), ids};
}

/// For each entry of a sparse feature, the highest row so far. That is its own if they are in
/// order.
Val rowsReached(Val indices) {
  return scan(Combiner::Max, cast(pickAt(indices, 1, 0), DType::I32), 0);
}

/// The rows of the entries, and -1 from the first that is out of order, where SparseCross stops.
Val rowsWhileOrdered(Val indices) {
  Val rows = cast(pickAt(indices, 1, 0), DType::I32);
  Val strays = scan(Combiner::Sum, cast(less(rows, rowsReached(indices)), DType::I32), 0);
  return select(equal(strays, 0), rows, -1);
}

IdRows crossed(const Node &n, ArrayRef<IdRows> features) {
  LATHE_REQUIRE(n.flag("hashed_output"), "only a cross that is hashed can be converted");
  IdRows rows = crossHashes(features, n.integer("hash_key"));
  int64_t buckets = n.integer("num_buckets");
  rows.ids = bucketOf(rows.ids, buckets > 0 ? buckets : std::numeric_limits<int64_t>::max());
  return rows;
}

/// The operands are all indices, all values, all shapes, and the dense features.
Vals sparseCross(const Node &n) {
  int64_t count = llvm::count_if(n.operands(), [](Val x) { return x.rank() == 1; }) / 2;
  SmallVector<IdRows> features;
  for (int64_t i : range(count))
    features.push_back(idsIn(rowsWhileOrdered(n.ranked(i, 2)), n[count + i], n[2 * count + i]));
  for (int64_t i : range(3 * count, n.numOperands()))
    features.push_back(IdRows::ofMatrix(n.ranked(i, 2)));
  IdRows rows = crossed(n, features);
  Vals parts = raggedToSparse(rows.splits, rows.ids);
  if (Size height = rows.splits.size(0) - 1; rows.width)
    parts[2] = cast(Sizes{height, *rows.width * smaller(height, 1)}.vector(), DType::I64);
  return parts;
}

/// `input_order` has a letter for the kind of each feature, and the operands come kind by kind.
Vals raggedCross(const Node &n) {
  StringRef order = n.text("input_order");
  int64_t ragged = order.count('R'), sparse = order.count('S');
  int64_t r = 0, s = 2 * ragged, d = s + 3 * sparse;
  SmallVector<IdRows> features;
  for (char kind : order)
    if (kind == 'R') {
      features.push_back({splitsAt(n, ragged + r), n.ranked(r, 1)});
      ++r;
    } else if (kind == 'S') {
      features.push_back(
          idsIn(rowsReached(n.ranked(s, 2)), n.ranked(s + sparse, 1), n[s + 2 * sparse]));
      ++s;
    } else {
      features.push_back(IdRows::ofMatrix(n.ranked(d++, 2)));
    }
  IdRows rows = crossed(n, features);
  return asDeclared(n, {rows.ids, rows.splits});
}

} // namespace

Rows raggedRows() {
  return {
      {"RaggedRange", [](const Node &n) { return asDeclared(n, raggedRanges(n[0], n[1], n[2])); }},
      {"RaggedGather", gathered},
      {"RaggedTensorToTensor", padded},
      {"RaggedTensorToSparse",
       [](const Node &n) { return raggedToSparse(nestedSplits(n, 1), n[n.numOperands() - 1]); }},
      {"RaggedFillEmptyRows", emptyRowsFilled},
      {"RaggedBincount", binsCounted},
      {"DenseCountSparseOutput", denseCounted},
      {"SparseCountSparseOutput", sparseCounted},
      {"RaggedCountSparseOutput",
       [](const Node &n) { return countedSparsely(n, n[1], rowsOfValues(n), n[0].size(0) - 1); }},
      {"SparseCross", sparseCross},
      {"RaggedCross", raggedCross},
  };
}

} // namespace lathe::tf
