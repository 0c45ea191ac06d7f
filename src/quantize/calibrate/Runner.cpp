#include "quantize/calibrate/Runner.h"

#include "support/Refusal.h"
#include "llvm/Support/Parallel.h"

namespace lathe::quant {

size_t waveWidth() { return llvm::parallel::strategy.compute_thread_count(); }

void Runner::run(mlir::ModuleOp program, IntsRef indices) const {
  SmallVector<Function> functions(program.getOps<Function>());
  size_t width = isSerial || hasState(program) ? 1 : waveWidth();
  std::vector<Interpreter> interpreters(width, Interpreter(program));
  for (size_t place = 0; observe && place < width; ++place)
    interpreters[place].observer = std::bind_front(observe, place);
  while (!indices.empty()) {
    // The kernels of a sample that runs alone use all cores, which beats a wave that is half empty.
    size_t count = 2 * indices.size() <= width ? 1 : std::min(width, indices.size());
    std::vector<Run> wave;
    for (int64_t index : indices.take_front(count))
      wave.push_back({index, functions[samples.signatureOf(index)], inputsOf(index)});
    indices = indices.drop_front(count);

    std::vector<std::exception_ptr> failures(count);
    auto call = [&](size_t place) {
      Run &run = wave[place];
      try {
        if (observe)
          for (auto [argument, input] : llvm::zip(run.function.getArguments(), run.inputs))
            observe(place, argument, input);
        run.outputs = interpreters[place].call(run.function, run.inputs);
      } catch (...) {
        failures[place] = std::current_exception();
      }
    };
    count == 1 ? call(0) : llvm::parallelFor(0, count, call);
    for (auto [run, failure] : llvm::zip(wave, failures))
      try {
        if (failure)
          std::rethrow_exception(failure);
      } catch (const Refusal &refusal) {
        refuse("on {0}: {1}", samples.nameOf(run.index), refusal.what());
      }
    finish(wave);
  }
}

} // namespace lathe::quant
