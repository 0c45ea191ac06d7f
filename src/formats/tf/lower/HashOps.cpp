// Hashes of integers, which TensorFlow takes by way of their text.
#include "formats/tf/lower/Walk.h"
#include "formulas/Hashes.h"
#include "mlir/IR/TypeUtilities.h"

namespace lathe::tf {

/// The integers that the op's operand is the plain decimal text of, or null.
static const Item *integersBehind(const Visit &visit) {
  mlir::Operation *text = sourceOf(visit.op->getOperand(0));
  if (!text || text->getName().getStringRef() != "tf.AsString" ||
      !mlir::getElementTypeOrSelf(text->getOperand(0)).isInteger())
    return nullptr;
  auto width = text->getAttrOfType<mlir::IntegerAttr>("width");
  return width && width.getValue().sgt(1) ? nullptr : visit.walk.itemOf(text->getOperand(0));
}

static Handler hashing(Val (*hash)(const Node &, Val ids)) {
  return {Handler::Kind::Routes, [=](Visit &visit) {
            const Item *ids = integersBehind(visit);
            if (!ids)
              return Items{visit.walk.fail(visit, "only the text of integers can be hashed")};
            visit.operands = {*ids};
            auto lower = [&](Visit &) {
              Node node = visit.node();
              return Items{bucketOf(hash(node, visit.tensor(0)), node.integer("num_buckets"))};
            };
            return visit.walk.compute(visit, lower, 0);
          }};
}

void addHashOps(Handlers &table) {
  table["StringToHashBucketFast"] =
      hashing([](const Node &, Val ids) { return fingerprintOfDecimal(ids); });
  table["StringToHashBucketStrong"] = hashing([](const Node &node, Val ids) {
    Ints key = node.integers("key");
    LATHE_REQUIRE(key.size() == 2, "the key must be two integers");
    return sipHashOfDecimal(ids, key[0], key[1]);
  });
}

} // namespace lathe::tf
