#pragma once

#include "mlir/IR/Block.h"

namespace lathe {

/// Remembers where the current Emitter stands, so that an attempt can be taken back.
class Bookmark {
public:
  Bookmark();
  /// How many ops were emitted since, with those inside them.
  int64_t count() const;
  /// Takes out the ops that were emitted since. They are erased with the block.
  std::unique_ptr<mlir::Block> cut() const;

private:
  mlir::Block::iterator first() const;

  mlir::Operation *previous;
};

} // namespace lathe
