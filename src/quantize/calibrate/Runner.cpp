#include "quantize/calibrate/Runner.h"

#include "quantize/calibrate/Stages.h"
#include "support/Refusal.h"

namespace lathe::quant {
namespace {

/// Samples of one signature, which go through its stages together.
class Wave {
public:
  Wave(const Runner &runner, Function function, const Interpreter &fresh)
      : runner(runner), function(function), shared(fresh) {}

  /// Takes samples from the front of `indices`, as many as are worth the memory of their outputs.
  /// The first stands for all, which are read only when they start.
  void fill(IntsRef &indices, size_t most) {
    constexpr double kMostBytes = 32 << 20;
    size_t signature = runner.samples.signatureOf(indices.front());
    first = runner.inputsOf(indices.front());
    stretch = stretchOf(function, first);
    for (double bytes = 0; !indices.empty() && members.size() < most &&
                           (bytes < kMostBytes || members.size() % coreCount() != 0) &&
                           runner.samples.signatureOf(indices.front()) == signature;) {
      members.push_back({indices.consume_front(), shared});
      for (Val y : function.front().back().getOperands())
        bytes += bytesOf(y, stretch);
    }
  }

  /// Gives the interpreter of the last sample, with the state that it has left.
  Interpreter run(bool isStaged) {
    std::vector<Interpreter::Ops> stages = {function.front().without_terminator()};
    if (isStaged)
      stages = findStages(function, std::ssize(members), stretch, runner.isRough);
    size_t width = runner.isSerial ? 1 : coreCount();
    for (Interpreter::Ops &stage : stages) {
      shared.holdWeights(stage);
      for (MutableArrayRef<Member> left = members; !left.empty();) {
        // The kernels of a sample that runs alone use all cores, which beats half of them idle.
        size_t count = 2 * left.size() <= width ? 1 : std::min(width, left.size());
        advance(left.take_front(count), stage, &stage == &stages.front());
        left = left.drop_front(count);
      }
      if (stages.size() > 1)
        shared.dropWeights(stage);
    }
    for (Member &member : members)
      runner.finish(member.index, member.interpreter.end(function));
    return members.back().interpreter;
  }

private:
  struct Member {
    int64_t index;
    Interpreter interpreter;
    Tensors inputs;
  };

  void advance(MutableArrayRef<Member> some, Interpreter::Ops stage, bool isFirst) {
    for (Member &member : isFirst ? some : MutableArrayRef<Member>())
      member.inputs =
          &member == &members.front() ? std::move(first) : runner.inputsOf(member.index);
    onAllCores(some.size(), [&](size_t place) {
      auto &[index, interpreter, inputs] = some[place];
      try {
        if (runner.observe)
          interpreter.observer = std::bind_front(runner.observe, Run{index, place});
        if (isFirst)
          interpreter.begin(function, inputs);
        for (auto [argument, input] : llvm::zip(function.getArguments(), inputs))
          if (runner.observe)
            interpreter.observer(argument, input);
        inputs.clear();
        for (mlir::Operation &op : stage)
          interpreter.step(op);
      } catch (const Refusal &refusal) {
        refuse("on {0}: {1}", runner.samples.nameOf(index), refusal.what());
      }
    });
    if (runner.pause)
      runner.pause();
  }

  const Runner &runner;
  Function function;
  /// All copies share its weights.
  Interpreter shared;
  std::vector<Member> members;
  Tensors first;
  double stretch = 1;
};

} // namespace

void Runner::run(mlir::ModuleOp program, IntsRef indices) const {
  // So many share the cost of computing the weights.
  constexpr size_t kWave = 16;
  SmallVector<Function> functions(program.getOps<Function>());
  bool isStateless = !hasState(program);
  for (Interpreter interpreter(program, isRough); !indices.empty();) {
    Wave wave(*this, functions[samples.signatureOf(indices.front())], interpreter);
    wave.fill(indices, isStateless ? llvm::alignTo(kWave, coreCount()) : 1);
    interpreter = wave.run(isStateless);
  }
}

} // namespace lathe::quant
