// Sequences and optionals, which exist only while a model is read.
#include "formats/onnx/read/ops/Rows.h"
#include "formulas/Rearranging.h"
#include "ir/build/Bounds.h"

namespace lathe::onnx {
namespace {

Items sequenceOf(Vals tensors) { return {Item::sequenceOf(std::move(tensors))}; }

/// A position from 0 to `last`, which is the default.
int64_t positionIn(const Node &n, size_t index, int64_t last) {
  int64_t given = n.has(index) ? n.fixedInt(index) : last;
  int64_t position = given < 0 ? given + std::ssize(n.sequence(0)) : given;
  LATHE_REQUIRE(position >= 0 && position <= last, "a sequence of {0} has no position {1}",
                n.sequence(0).size(), given);
  return position;
}

Val element(const Node &n) {
  const Vals &all = n.sequence(0);
  if (n[1].ints())
    return all[positionIn(n, 1, std::ssize(all) - 1)];
  Val position = cast(fromFront(n.scalar(1), all.size()), DType::I32);
  return switchCase(position, std::ssize(all), [&](int64_t at) { return Vals(all[at]); })[0];
}

Items inserted(const Node &n) {
  Vals all = n.sequence(0);
  LATHE_REQUIRE(all.size() < kLongestSequence, "a sequence has more than {0} tensors", all.size());
  all.insert(all.begin() + positionIn(n, 2, std::ssize(all)), n[1]);
  return sequenceOf(all);
}

Items erased(const Node &n) {
  Vals all = n.sequence(0);
  all.erase(all.begin() + positionIn(n, 1, std::ssize(all) - 1));
  return sequenceOf(all);
}

Items divided(const Node &n) {
  Val x = n[0];
  int64_t axis = n.axis(x.rank(), 0), total = x.shape()[axis];
  Sizes lengths = n.has(1) ? n.sizes(1) : Sizes{1};
  if (!n.has(1) || n[1].rank() == 0) {
    int64_t each = lengths.pop_back_val().value();
    LATHE_REQUIRE(total != kUnknown && each > 0,
                  "the number of its parts must be known; fix the shapes with --input");
    requireFewToUnroll(total / each, "tensors in a sequence");
    for (int64_t left = total; left > 0; left -= each)
      lengths.push_back(std::min(left, each));
  }
  Vals parts = llvm::map_to_vector(range(std::ssize(lengths)), Split::byLengths(x, axis, lengths));
  for (Val &part : parts)
    part = n.has(1) || n.flag("keepdims", true) ? part : squeeze(part, axis);
  return sequenceOf(parts);
}

Items mapped(const Node &n) {
  Items results(n.numOutputs(), Item::sequenceOf({}));
  for (size_t at = 0; at < n.sequence(0).size(); ++at) {
    Items inputs = n.items;
    for (Item &input : inputs)
      if (input.sequence) {
        LATHE_REQUIRE(input.sequence->size() == n.sequence(0).size(),
                      "its sequences differ in length");
        input = Val((*input.sequence)[at]);
      }
    for (auto [all, one] : llvm::zip(results, n.run("body", inputs))) {
      LATHE_REQUIRE(one.tensor, "its body should give tensors");
      all.sequence->push_back(one.tensor);
    }
  }
  return results;
}

Items same(const Node &n) { return {n.items.empty() ? Item() : n.items[0]}; }

} // namespace

Rows sequenceRows() {
  return {
      {"Identity Optional OptionalGetElement", same},
      {"OptionalHasElement", [](const Node &n) { return scalarOf(DType::Bool, n.has(0)); }},
      {"SequenceEmpty", [](const Node &) { return sequenceOf({}); }},
      {"SequenceConstruct", [](const Node &n) { return sequenceOf(n.all()); }},
      {"SequenceLength",
       [](const Node &n) { return scalarOf(DType::I64, std::ssize(n.sequence(0))); }},
      {"SequenceAt", element},
      {"SequenceInsert", inserted},
      {"SequenceErase", erased},
      {"SequenceMap", mapped},
      {"SplitToSequence", divided},
      {"ConcatFromSequence",
       [](const Node &n) {
         return (n.flag("new_axis") ? stack : concat)(n.sequence(0), n.integer("axis"));
       }},
  };
}

} // namespace lathe::onnx
