#include "format/read/Bookmark.h"

#include "ir/build/Emitter.h"

namespace lathe {

Bookmark::Bookmark() {
  mlir::OpBuilder &builder = Emitter::current().builder;
  mlir::Block::iterator here = builder.getInsertionPoint();
  previous = here == builder.getBlock()->begin() ? nullptr : &*std::prev(here);
}

mlir::Block::iterator Bookmark::first() const {
  return previous ? std::next(previous->getIterator())
                  : Emitter::current().builder.getBlock()->begin();
}

int64_t Bookmark::count() const {
  int64_t ops = 0;
  for (mlir::Operation &op :
       llvm::make_range(first(), Emitter::current().builder.getInsertionPoint()))
    op.walk([&](mlir::Operation *) { ++ops; });
  return ops;
}

std::unique_ptr<mlir::Block> Bookmark::cut() const {
  mlir::OpBuilder &builder = Emitter::current().builder;
  auto taken = std::make_unique<mlir::Block>();
  taken->getOperations().splice(taken->end(), builder.getBlock()->getOperations(), first(),
                                builder.getInsertionPoint());
  return taken;
}

} // namespace lathe
