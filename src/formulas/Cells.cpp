#include "formulas/Cells.h"

namespace lathe {

LstmStep lstmStep(function_ref<Val(StringRef, Val)> sumFor, Val memory,
                  const CellFunctions &functions) {
  LstmStep step = {.input = sumFor("input", memory),
                   .forget = functions.gate(sumFor("forget", memory)),
                   .candidate = functions.candidate(sumFor("cell", {}))};
  step.input = step.input ? functions.gate(step.input) : 1 - step.forget;
  step.memory = functions.limit(step.forget * memory + step.input * step.candidate);
  step.output = functions.gate(sumFor("output", step.memory));
  step.squashed = functions.memory(step.memory);
  step.hidden = step.output * step.squashed;
  return step;
}

GruStep gruStep(Val resetSum, Val updateSum, function_ref<Val(Val)> candidateSum, Val hidden,
                const CellFunctions &functions) {
  Val reset = functions.gate(resetSum), update = functions.gate(updateSum);
  Val candidate = functions.candidate(candidateSum(reset));
  return {reset, update, candidate, update * (hidden - candidate) + candidate};
}

Val gateOf(Val sums, ArrayRef<StringRef> gates, StringRef gate) {
  Size width = sums.size(-1) / gates.size();
  return sliceAxis(sums, -1, width * (llvm::find(gates, gate) - gates.begin()), width);
}

Vals stackingLoop(const Size &count, ArrayRef<Val> state, ArrayRef<Val> blanks,
                  function_ref<Vals(Val, ArrayRef<Val>)> step, bool backwards) {
  return forLoop(count, join(state, blanks), [&](Val trip, ArrayRef<Val> now) {
    Val index = backwards ? (count - 1).val() - trip : trip;
    Vals next = step(index, now.take_front(state.size()));
    for (auto [row, stack] : llvm::drop_begin(llvm::zip(next, now), state.size()))
      row = updateSlice(stack, reshape(row, stack.sizes().with(0, 1)),
                        Sizes(Ints(stack.rank(), 0)).with(0, Size(index)));
    return next;
  });
}

} // namespace lathe
