// The layouts that Shardy's attributes and mhlo.sharding ask for. One that --shard cannot express
// is left out, which changes no result.
#pragma once

#include "ir/dialect/ModelLayout.h"
#include "ir/dialect/Program.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::hlo {

class Shardings {
public:
  explicit Shardings(mlir::ModuleOp module);

  /// `x`, which stands for an op's result or a function's argument, in the layout of that.
  Val layOut(mlir::Value source, Val x) const;
  /// What `block` returns, in the layouts of its function's results.
  Vals layOutResults(mlir::Block &block, Vals results) const;

private:
  Val apply(Val x, mlir::Attribute shardy, mlir::Attribute tiling, bool isConstraint,
            unsigned place = 0) const;
  std::optional<ModelLayout> parseShardy(StringRef text) const;
  /// One for each value that the attribute speaks of, or one for all of them.
  ArrayRef<std::optional<ModelLayout>> layoutsOf(mlir::Attribute attribute) const;

  /// The text of each sdy.mesh.
  llvm::StringMap<StringRef> meshes;
  mutable llvm::DenseMap<mlir::Attribute, std::vector<std::optional<ModelLayout>>> parsed;
  bool isForSeveralDevices;
};

} // namespace lathe::hlo
