#pragma once

#include "quantize/measure/SteadyOutputs.h"
#include "quantize/samples/Samples.h"

namespace lathe::quant {

/// The outputs of the float program, by the index of the sample.
using Expected = std::map<int64_t, Tensors>;

/// Some samples, and what the float program makes of them.
class Trial {
public:
  /// Runs `program` on those of `indices` whose outputs are not `known`. With `isSteady`, it
  /// judges the outputs of `withSteadyOutputs`.
  Trial(mlir::ModuleOp program, Samples &samples, Ints indices, const Expected &known,
        bool isSteady);

  int64_t size() const { return std::ssize(indices); }
  /// With the signature's key, if there are several.
  const std::string &nameOf(size_t output) const { return names[output]; }
  bool judges(StringRef name) const { return llvm::is_contained(names, name); }
  /// For each output of each signature, the root of its squared error over its squared values. An
  /// output that is a concatenation has the error of its worst part, so that large parts do not
  /// hide small ones.
  std::vector<double> errorsOf(mlir::ModuleOp quantized) const;

private:
  void run(mlir::ModuleOp program, IntsRef chosen,
           function_ref<void(int64_t, const Tensors &)> take) const;

  const Samples &samples;
  Ints indices;
  /// Empty unless it is steady.
  SteadyProgram steady;
  std::vector<std::string> names;
  /// Those of each signature.
  std::vector<Vals> outputs;
  /// Those of a steady trial end with the choices of the float program.
  std::map<int64_t, Tensors> inputs;
  Expected expected;
};

} // namespace lathe::quant
