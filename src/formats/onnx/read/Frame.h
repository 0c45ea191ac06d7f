// One reading of a model, and one run through a graph within that.
#pragma once

#include "format/read/Scope.h"
#include "formats/onnx/read/Graph.h"
#include "formats/onnx/read/ModelFile.h"
#include "formats/onnx/read/Node.h"
#include "formulas/Levels.h"

namespace lathe::onnx {

class Reader {
public:
  Reader(ModelFile &file, const Graphs &graphs, const Selection &selection);

  /// Emits a part of one of `graphs`. `outer` holds what it captures, and `caller` is the node that
  /// called the function which it lies in.
  Items run(const GraphPart &part, ArrayRef<Item> inputs, const Scope<Item> *outer = nullptr,
            const Node *caller = nullptr);

  Item constantFor(const proto::Tensor &tensor);
  Item constantFor(const proto::SparseTensor &tensor) { return constant(file.decode(tensor)); }

  ModelFile &file;
  const Graphs &graphs;
  /// Whether layers work on levels, and whether their weights are unsigned.
  const bool isIntegerNetwork, hasUnsignedWeights;
  InputRounding rounding;
  /// How often each graph in an attribute has been read.
  llvm::DenseMap<const proto::Attribute *, int64_t> readings;

private:
  Items emit(const Frame &frame, int64_t index);

  FlatWalk walk;
};

struct Frame {
  Reader &reader;
  const Graph &graph;
  Scope<Item> scope;
  const Node *caller;
};

} // namespace lathe::onnx
