#pragma once

#include "quantize/Options.h"
#include "quantize/activations/LeastError.h"
#include "quantize/calibrate/LayerMeans.h"
#include "quantize/calibrate/Statistics.h"
#include "quantize/measure/Trial.h"
#include "quantize/weights/Weights.h"

#include <map>

namespace lathe::quant {

class FittedMatrix;

/// What to add to the bias of each layer.
using BiasShifts = llvm::DenseMap<mlir::Operation *, Tensor>;

struct Calibration {
  /// `fallback` for a value that was never computed.
  const Statistics &of(mlir::Value value) const;
  /// The `leastErrorGrid` of a value that has a range.
  Grid gridFor(mlir::Value value, DType dtype, const Demands &demands = {}) const;
  bool hasOneScale(mlir::Operation *layer) const;
  /// Its entry of `roundings`. Layers keep their levels, for as long as there is room.
  Rounding &roundingOf(mlir::Operation *layer) const;

  PerTensor perTensor = PerTensor::None;
  llvm::DenseMap<mlir::Value, Statistics> seen;
  Statistics fallback;
  /// Layers that gave finite results, which spares reading their weights to see that they are.
  llvm::DenseSet<mlir::Operation *> finite;
  /// By sample, for those that `calibrate` was asked for.
  std::map<int64_t, LayerMeans> means;
  /// The grids that the user chose.
  llvm::DenseMap<mlir::Value, Grid> given;
  /// They hold only while the ops are quantized that were when they were measured.
  BiasShifts biasShifts;
  /// In int8, the layers that find their input's grid at run time, and the tables before them.
  llvm::DenseSet<mlir::Operation *> dynamic;
  /// In weights4, the layers that have 8 bits.
  llvm::DenseSet<mlir::Operation *> eightBits;

  // A search quantizes the program many times, and these are its slowest parts.
  mutable llvm::DenseMap<mlir::Operation *, Rounding> roundings;
  mutable int64_t keptInMemory = 0, keptInFiles = 0;
  mutable llvm::DenseMap<mlir::Value, SmallVector<std::pair<Demands, Grid>, 1>> grids;
  /// By their readers.
  mutable std::map<std::pair<std::vector<mlir::Operation *>, Mode>,
                   std::shared_ptr<const FittedMatrix>>
      fitted;
};

enum class Detail : uint8_t {
  Values,
  /// Each value only as far out as the activation that reads it can tell.
  Saturated,
  /// Only the inputs of the model and of its layers with weights.
  Inputs,
  /// Only those of layers, and for dense ones the products of its channels too.
  Products,
};

/// Runs `program` on the samples at `indices`, and records each float32 value that is no constant.
/// The entries that `expected` has for those samples get their outputs. Those of
/// `withMeans` get their layers' means, unless the state that others leave would change them.
/// If it `isRough`, the values may be off by millionths.
Calibration calibrate(mlir::ModuleOp program, Samples &samples, IntsRef indices, Detail detail,
                      Expected &expected, IntsRef withMeans = {}, bool isRough = false);

} // namespace lathe::quant
