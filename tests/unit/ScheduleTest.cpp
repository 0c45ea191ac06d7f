#include "formats/tflite/graph/Schedule.h"

#include <gtest/gtest.h>
#include <random>

namespace lathe::tflite::writer {
namespace {

constexpr int64_t kKiB = 1024;

/// Each operator writes one tensor, whose id is greater than those of its operands.
struct Builder {
  Builder() {
    graph.signatures.emplace_back();
    main.inputs = {main.add({"", DType::U8, {kKiB}})};
  }
  Id op(Ids inputs, int64_t kibibytes, Code code = Code::CONCATENATION) {
    Id result = main.add({"", DType::U8, {kibibytes * kKiB}});
    main.operators.push_back({.code = code, .inputs = std::move(inputs), .outputs = {result}});
    main.outputs = {result};
    return result;
  }
  int64_t peak() const { return *activationBytes(graph) / kKiB; }

  Graph graph;
  Subgraph &main = graph.subgraphs.emplace_back();
};

TEST(ScheduleTest, OneBranchEndsBeforeTheNextBegins) {
  Builder b;
  Ids wide = {b.op({0}, 100), b.op({0}, 100), b.op({0}, 100)};
  b.op({b.op({wide[0]}, 1), b.op({wide[1]}, 1), b.op({wide[2]}, 1)}, 3);
  EXPECT_EQ(b.peak(), 1 + 300 + 1);
  orderOperators(b.graph);
  EXPECT_EQ(b.peak(), 1 + 100 + 3);
}

TEST(ScheduleTest, AReshapeAndASumTakeTheBytesOfTheirOperand) {
  Builder b;
  Id view = b.op({b.op({0}, 100)}, 100, Code::RESHAPE);
  b.op({b.op({view, 0}, 100, Code::ADD)}, 1);
  EXPECT_EQ(b.peak(), 1 + 100 + 1);
}

TEST(ScheduleTest, AnUnknownSizeLeavesThePeakUnknown) {
  Builder b;
  b.main[b.op({0}, 1)].shape = {kUnknown};
  EXPECT_FALSE(activationBytes(b.graph));
}

TEST(ScheduleTest, RandomGraphsKeepTheirDependenciesAndNeedNoMore) {
  std::mt19937 random(0);
  int improved = 0;
  for (int round = 0; round < 200; ++round) {
    Builder b;
    for (Id count = 1; count <= 20; ++count) {
      auto earlier = [&] { return static_cast<Id>(random() % count); };
      b.op({earlier(), earlier()}, random() % 50 + 1);
      b.main.operators.back().hasEffect = random() % 8 == 0;
    }
    int64_t before = b.peak();
    orderOperators(b.graph);
    ASSERT_LE(b.peak(), before);
    improved += b.peak() < before;

    llvm::DenseSet<Id> written = {0};
    Ids effects;
    for (const Operator &op : b.main.operators) {
      ASSERT_TRUE(written.contains(op.inputs[0]) && written.contains(op.inputs[1]));
      written.insert(op.outputs[0]);
      if (op.hasEffect)
        effects.push_back(op.outputs[0]);
    }
    ASSERT_EQ(written.size(), 21U);
    ASSERT_EQ(b.main.operators.front().outputs[0], 1);
    ASSERT_TRUE(llvm::is_sorted(effects));
  }
  EXPECT_GT(improved, 0);
}

} // namespace
} // namespace lathe::tflite::writer
