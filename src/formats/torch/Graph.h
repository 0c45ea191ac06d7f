// An exported graph in which no tensor changes, as the readers' kit wants it.
//
// An op that writes in place becomes the op that does not. If its target is a view, the result is
// written back, view by view, and any other view of the same storage is taken again before it is
// next read. What no output needs of all that is pruned.
#pragma once

#include "format/read/FlatGraph.h"
#include "formats/torch/Export.h"

namespace lathe::torch {

class Graph : public FlatGraph {
public:
  struct Step {
    /// A WriteBack has the operands of its view's call, and then the view's new value.
    enum Kind : uint8_t { Op, WriteBack, Load, Store };
    Kind kind;
    const Call *call = nullptr;
    const Block *block = nullptr;
    /// Which of the call's results is written back.
    size_t result = 0;
    /// The payload of a Load or a Store.
    StringRef stored;
  };

  explicit Graph(const Export &program);
  explicit Graph(const Block &block);

  Declaration declared(int64_t tensor) const override;
  std::string kindOf(int64_t node) const override;
  std::string whyUnsupported(int64_t node) const override;
  SmallVector<const FlatGraph *> subgraphsOf(int64_t node) const override;
  /// Null for a number.
  const TensorInfo *infoOf(int64_t tensor) const { return types[tensor].info; }

  std::vector<Step> steps;
  llvm::DenseMap<const Block *, std::unique_ptr<Graph>> subgraphs;

private:
  struct Type {
    const TensorInfo *info;
    DType number;
  };
  /// A tensor as PyTorch sees it: it owns its storage, or is a result of `node` that views `base`.
  struct Object {
    int64_t tensor, node = 0;
    size_t result = 0;
    Object *base = nullptr, *owner = this;
    /// An owner counts its writes. A view has the count at which `tensor` was taken.
    int64_t writes = 0, depth = 0;
    /// Whether it may share its storage with another owner, so that a write cannot be followed.
    bool isPinned = false;
  };
  using Objects = SmallVector<Object *>;

  Object *addObject(const Block &block, const Atom &atom);
  int64_t addLike(int64_t tensor);
  int64_t addStep(Step step, Links links);
  /// Adds the calls, and gives the outputs. Those that are no values are null.
  Objects addBlock(const Block &block, ArrayRef<Object *> inputs);
  Objects addCall(const Block &block, const Call &call, ArrayRef<Object *> operands);
  bool isView(const Call &call, const Object &base, const Object &result) const;
  int64_t read(Object &object);
  void write(Object &object, int64_t value);
  void requireUnchanged(const Object &input) const;

  std::deque<Object> objects;
  std::vector<Type> types;
};

} // namespace lathe::torch
