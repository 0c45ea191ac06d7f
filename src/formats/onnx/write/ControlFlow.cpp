// Loops, branches and random numbers.
#include "formats/onnx/write/Routes.h"
#include "llvm/Support/xxhash.h"

namespace lathe::onnx::writer {
namespace {

Specs yieldedBy(mlir::Region &region) {
  return typesOf(region.front().getTerminator()->getOperands());
}

void placeResults(Writer &w, mlir::Operation *op, StringRef kind, ArrayRef<Id> inputs,
                  Settings graphs) {
  for (auto [y, id] :
       llvm::zip(op->getResults(), w.node(kind, inputs, op->getNumResults(), graphs)))
    w.place(y, id);
}

/// Protobuf reads messages that are nested 100 deep, and a graph takes three levels.
template <typename Op> Verdict judgeNesting(Op op, Facts &) {
  constexpr int kDeepest = 30;
  int depth = 0;
  for (mlir::Operation *outer = op; !isa<Function>(outer); outer = outer->getParentOp())
    ++depth;
  return depth == kDeepest + 1
             ? Verdict::refuse(format("ONNX nests loops and branches only {0} deep", kDeepest))
             : Verdict::legal();
}

/// The body of a Loop takes a count and a flag before the values, and gives the next flag. So the
/// condition is written twice: before the loop, and at the end of the body.
void writeWhile(Writer &w, WhileOp op) {
  Ids inits = w.all(op.getInits());
  Id starts = w.translate(op.getCondition(), inits).front();
  Spec flag(Bool, {});
  Graph *body = w.graph(join(Specs{Spec(I64, {}), flag}, typesOf(op.getBody().getArguments())),
                        join(Specs{flag}, yieldedBy(op.getBody())), [&](ArrayRef<Id> inputs) {
                          Ids next = w.translate(op.getBody(), inputs.drop_front(2));
                          return Ids(join(w.translate(op.getCondition(), next), next));
                        });
  placeResults(w, op, "Loop", join(Ids{kAbsent, starts}, inits), {{"body", body}});
}

void writeIf(Writer &w, IfOp op) {
  auto branch = [&](mlir::Region &region) {
    return w.graph({}, yieldedBy(region), [&](ArrayRef<Id>) { return w.translate(region, {}); });
  };
  placeResults(
      w, op, "If", w[op.getPredicate()],
      {{"then_branch", branch(op.getWhenTrue())}, {"else_branch", branch(op.getWhenFalse())}});
}

bool isSeeded(RandomOp op) { return op.getSeed() != 0 || op.getSeed2() != 0; }

Verdict judgeRandom(RandomOp op, Facts &facts) {
  if (facts.opset > kLastWithRandomKernels)
    return Verdict::refuse(
        format("ONNX Runtime has random numbers only up to --opset {0}", kLastWithRandomKernels));
  if (isSeeded(op))
    assume(op, "random numbers come from the runtime's generator, so a seed gives other ones");
  return Verdict::legal();
}

void writeRandom(Writer &w, RandomOp op) {
  SmallVector<Setting, 1> settings;
  // The seed is a float, so it has 24 bits.
  std::array seeds = {op.getSeed(), op.getSeed2()};
  StringRef bytes(reinterpret_cast<const char *>(seeds.data()), sizeof(seeds));
  if (isSeeded(op))
    settings.push_back({"seed", static_cast<float>(llvm::xxh3_64bits(bytes) >> 40)});
  w.emit(op,
         op.getDistribution() == Distribution::Uniform ? "RandomUniformLike" : "RandomNormalLike",
         w.node("ConstantOfShape", w.longs(op.getShape())), settings);
}

} // namespace

void addControlFlow(Routes &routes) {
  routes.add(writeWhile, {}, judgeNesting);
  routes.add(writeIf, {}, judgeNesting);
  routes.add(writeRandom, {}, judgeRandom);
}

} // namespace lathe::onnx::writer
