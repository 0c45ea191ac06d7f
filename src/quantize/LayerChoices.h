#pragma once

#include "quantize/Quantize.h"
#include "quantize/measure/Search.h"

namespace lathe::quant {

/// The layers of a calibrated program of which each can be spared by itself. They are numbered in
/// program order. A spared layer stays in float, or has 8 bits in place of 4.
class LayerChoices {
public:
  LayerChoices(mlir::ModuleOp program, const Options &options, const Scheme &scheme,
               Calibration &calibration)
      : program(program), options(options), scheme(scheme), calibration(calibration) {}

  /// Finds them anew. Without `maySpareOps`, all that can be quantized is.
  void find(bool maySpareOps, bool insistsOnDynamic = false);
  int64_t size() const { return std::ssize(choices); }
  /// All that can be quantized, with the ops that go with their neighbours.
  const Layers &layers() const { return all; }

  Program allBut(IntsRef spared, bool staysReal = true) const;
  Program only(IntsRef some) const;
  /// What sparing each layer adds to the file.
  Ints prices() const;
  std::vector<LayerCost> describe(ArrayRef<Harm> harms, IntsRef spared) const;

  bool sparesToEightBits = false;

private:
  Layers layersOf(IntsRef some, bool isInverse) const;
  int64_t bytesOf(int64_t choice, bool isSpared) const;

  mlir::ModuleOp program;
  const Options &options;
  const Scheme &scheme;
  Calibration &calibration;
  Layers all, choices;
  llvm::DenseMap<mlir::Operation *, int64_t> choiceOf;
};

} // namespace lathe::quant
