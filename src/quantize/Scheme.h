// What a target lets the quantizer do. Decisions are made on the float program, which does not
// change once it is conditioned, and carried out on its copies.
#pragma once

#include "quantize/Options.h"
#include "quantize/calibrate/Calibrate.h"

namespace lathe::quant {

/// Ops of the float program.
using Layers = std::vector<mlir::Operation *>;

struct Ports {
  Io inputs = Io::Float, outputs = Io::Float;
  /// Whether they only round as those types would, so that the program can run on the samples.
  bool staysReal = false;
};

/// The quantizer calls the methods in this order.
class Scheme {
public:
  virtual ~Scheme() = default;

  /// It is false if all layers will be dynamic.
  virtual bool needsRanges(mlir::ModuleOp program) const { return true; }
  /// Respells ops before their ranges are taken.
  virtual void prepare(mlir::ModuleOp program) const {}
  /// Changes the program so that integer activations lose less. It `mayClip` values that are
  /// beyond all that the samples had.
  virtual void condition(mlir::ModuleOp program, const Calibration &calibration,
                         bool mayClip) const {}
  /// The ops that can be quantized, in program order.
  virtual Layers findLayers(mlir::ModuleOp program, const Calibration &calibration) const = 0;
  /// Takes out those that are better left in float, and notes in `calibration` which are dynamic.
  virtual void spare(Layers &layers, mlir::ModuleOp program, Calibration &calibration,
                     bool insistsOnDynamic) const {}
  /// Whether `layer` can be kept in float by itself. If not, it goes with its neighbours.
  virtual bool isChoice(mlir::Operation *layer) const { return true; }
  /// What to add to the biases of int8 layers, so that their means on `samples` stay as they are.
  virtual BiasShifts matchMeans(Function function, const Layers &chosen,
                                const Calibration &calibration,
                                const std::map<int64_t, Tensors> &samples) const {
    return BiasShifts();
  }
  /// A copy of `program` in which the `chosen` layers are quantized.
  virtual Program apply(mlir::ModuleOp program, const Layers &chosen,
                        const Calibration &calibration, const Ports &ports) const = 0;
};

class KernelRules;

/// For a runtime whose integer kernels hand integers to each other. `rules` must outlive it.
std::unique_ptr<Scheme> schemeFor(Mode mode, const KernelRules &rules);

} // namespace lathe::quant
