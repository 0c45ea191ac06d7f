// The layouts that Shardy's attributes and mhlo.sharding ask for. One that is not understood is
// left out, which changes no result.
#pragma once

#include "ir/dialect/ModelLayout.h"
#include "ir/dialect/Program.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::hlo {

/// `blocks` devices in the order `deviceOf`, as runs of evenly spaced ones. Each is written
/// BLOCKS@STRIDE. Empty if the devices are in no such order.
std::string runsOf(function_ref<int64_t(int64_t)> deviceOf, int64_t blocks);

/// From "{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}".
std::optional<ModelLayout> parseTiling(StringRef text);

/// `x` in the layout of such a text, which leaves the dimensions `open` undecided.
Val applyTiling(Val x, StringRef text, IntsRef open = {});

class Shardings {
public:
  explicit Shardings(mlir::ModuleOp module);

  /// `x`, which stands for an op's result or a function's argument, in the layout of that.
  Val layOut(mlir::Value source, Val x) const;
  /// What `block` returns, in the layouts of its function's results.
  Vals layOutResults(mlir::Block &block, Vals results) const;
  /// The layouts of a manual computation's inputs or results, over its `manualAxes` alone.
  std::vector<std::optional<ModelLayout>> blocksOf(mlir::Attribute attribute,
                                                   mlir::Attribute manualAxes) const;

private:
  Val apply(Val x, mlir::Attribute shardy, mlir::Attribute tiling, mlir::Operation *op = nullptr,
            unsigned place = 0) const;
  std::optional<ModelLayout> parseShardy(StringRef text,
                                         std::optional<ArrayRef<StringRef>> onlyAxes = {}) const;
  /// One for each value that the attribute speaks of, or one for all of them.
  ArrayRef<std::optional<ModelLayout>> layoutsOf(mlir::Attribute attribute) const;

  /// The text of each sdy.mesh.
  llvm::StringMap<StringRef> meshes;
  mutable llvm::DenseMap<mlir::Attribute, std::vector<std::optional<ModelLayout>>> parsed;
  bool isForSeveralDevices;
};

} // namespace lathe::hlo
