// One step of a streamed model, which is derived in a copy of the source's function.
//
// The sequence's axis is followed from op to op by their factors. A tensor that has it is a Flow,
// of which a step computes the new rows. One that has it twice, as the scores of attention do, is
// computed when an op sums over one of the two, which is then that of the keys.
#pragma once

#include "passes/stream/Masks.h"
#include "passes/stream/Memory.h"
#include "passes/stream/Stream.h"

namespace lathe::stream {

/// The sequence within a tensor.
struct Track : Place {
  /// Its rows in the source, and in a step.
  int64_t length, rows;
  /// The number of the first step's first row. Padding in front makes it positive. It is negative
  /// where row 0 needs later rows of the input, and the rows before that one mean nothing.
  int64_t lead = 0;
};

struct Flow {
  /// None for a summary, which needs all rows.
  SmallVector<Track, 2> tracks;
  /// This step's rows, or the summary so far. Null with two tracks.
  Val now;
  /// The `lead` rows that come before the first step's.
  Val before;
  /// The op that made a summary, or a lead negative.
  mlir::Operation *blamed = nullptr;
};

/// What all steps of a model share.
struct Plan {
  Style style;
  /// As in `derive`.
  bool isProved;
  /// The source's length, and the most rows of a step.
  int64_t length, mostRows;
  Proofs proofs;
  std::optional<int64_t> room;
};

class Step : private Picker {
public:
  /// `flows` has the inputs that are streamed. A step brings `rows` of each.
  Step(Function function, Plan &plan, Memory &memory, int64_t rows,
       llvm::DenseMap<mlir::Value, Flow> flows);

  /// Emits the step's ops among the source's, which are then of no use.
  void derive();
  /// A result of the source in this step. `along` gets the place of its rows.
  Val output(Val x, StringRef name, std::optional<Outcome::Along> &along);

private:
  // Step.cpp
  void computeOnce(ArrayRef<mlir::Operation *> ops);
  void follow(mlir::Operation *op);
  bool followReshape(ReshapeOp op);
  bool followFactors(mlir::Operation *op);
  void summarize(mlir::Operation *op);
  Val compute(Val x, const Picks &picks) override;
  const Flow *flowOf(Val x) const;
  void define(Val x, Flow flow, mlir::Operation *blamed = nullptr);
  Rows *rowsOf(Rows::Kind kind, const Track &track);
  /// The number of the first row of `track` in this step.
  Val firstOf(const Track &track);
  /// This step's rows, behind the `count` that came before them.
  Val withRecent(const Flow &flow, int64_t count);
  [[noreturn]] static void refuseAhead(mlir::Operation *op, StringRef why);

  // Attention.cpp
  void attend(mlir::Operation *op, Val scores, int64_t keyTrack, const Track &result);
  Rows *keysFor(const Track &track, int64_t window);
  Val cached(Val x, const Pick &pick);
  Val withoutLater(Val scores, const Picks &picks, double fill);
  Val computeScores(Val x, const Picks &picks);
  Val plainMask(mlir::Operation *op, const Picks &picks, ArrayRef<Picks> ofOperands);

  // Windows.cpp
  bool followAlong(mlir::Operation *op);
  bool followSliding(mlir::Operation *op, const Flow &flow);
  bool followSpreading(ConvTransposeOp op, Flow flow);
  bool followFrames(GatherOp op, const Flow &flow);
  bool followRepeats(ResizeOp op, const Flow &flow);
  bool followScan(ScanOp op, const Flow &flow);
  Flow behind(Flow flow, Val start, int64_t after);
  Flow padded(const Flow &flow, int64_t low, int64_t high, Val fill);
  void slide(mlir::Operation *op, const Flow &flow, int64_t reach, int64_t stride,
             function_ref<Val(Val, int64_t)> windows);

  // Loops.cpp
  bool followLoop(WhileOp loop);

  Function function;
  Plan &plan;
  Memory &memory;
  int64_t rows;
  llvm::DenseMap<mlir::Value, Flow> flows;
  /// What depends on inputs that are not streamed, or on chance.
  llvm::DenseSet<mlir::Value> given;
  Masks masks;
  std::map<std::tuple<Rows::Kind, int64_t, int64_t>, Rows> allRows;
  std::map<std::tuple<Rows *, Rows *, int64_t>, Val> bands;
  /// The step's scores and weights in which the later rows are sure to be hidden.
  llvm::DenseSet<mlir::Value> masked;
  /// How many earlier rows of the input the windows behind a value reach, and those of the op that
  /// is being followed.
  llvm::DenseMap<mlir::Value, int64_t> reaches;
  int64_t ownReach = 0;
  /// The lengths of all tracks.
  std::set<int64_t> lengths;
};

/// Brings the loops of `function` into the form in which their sequences and stacks are found.
void prepareLoops(Function function);

/// As in "softmax 'block/attention'".
std::string describe(mlir::Operation *op);

} // namespace lathe::stream
