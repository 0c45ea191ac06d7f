#pragma once

#include "format/read/FlatGraph.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {

/// What the tensors hold in one run through a part. `T` is Val, unless a format has other values
/// too, such as lists or handles.
template <typename T> class Scope {
public:
  using Values = SmallVector<T, 2>;

  /// `outer` is that of the node that runs a subgraph which captures tensors.
  Scope(const GraphPart &part, ArrayRef<T> inputs, const Scope *outer = nullptr)
      : part(part), outer(outer), fed(llvm::from_range, tensorsOf(part.inputs)) {
    LATHE_REQUIRE(inputs.size() == part.inputs.size(), "a subgraph of {0} inputs is given {1}",
                  part.inputs.size(), inputs.size());
    for (auto [input, value] : llvm::zip(part.inputs, inputs))
      set(input.tensor, value);
  }

  /// Null if it has no value yet.
  const T *find(int64_t tensor) const {
    if (auto found = values.find(tensor); found != values.end())
      return &found->second;
    auto captured = outer ? outer->part.graph->numberOf(part.graph->nameOf(tensor)) : std::nullopt;
    return captured ? outer->find(*captured) : nullptr;
  }

  /// An empty value for kNoTensor.
  T operator[](int64_t tensor) const {
    if (tensor == kNoTensor)
      return T();
    const T *value = find(tensor);
    LATHE_REQUIRE(value, "the file is damaged: the tensor {0} is used before it has a value",
                  quoted(part.graph->nameOf(tensor)));
    return *value;
  }
  Values operandsOf(int64_t node) const { return valuesOf(part.graph->nodes[node].operands); }
  Values outputs() const { return valuesOf(tensorsOf(part.outputs)); }

  /// Gives a node's results their values, but for those at which the graph is cut.
  void define(int64_t node, ArrayRef<T> results) {
    IntsRef tensors = part.graph->nodes[node].results;
    LATHE_REQUIRE(results.size() == tensors.size(), "it has {0} results, and should have {1}",
                  tensors.size(), results.size());
    for (auto [tensor, value] : llvm::zip(tensors, results))
      if (tensor != kNoTensor && !fed.contains(tensor))
        set(tensor, value);
  }
  void set(int64_t tensor, const T &value) { values[tensor] = value; }

private:
  Values valuesOf(IntsRef tensors) const {
    return llvm::map_to_vector<2>(tensors, [&](int64_t tensor) { return (*this)[tensor]; });
  }

  const GraphPart &part;
  const Scope *outer;
  const llvm::DenseSet<int64_t> fed;
  llvm::DenseMap<int64_t, T> values;
};

} // namespace lathe
