// The outlines of the two kinds of graph that readers share.
#pragma once

#include "format/Outline.h"
#include "format/read/FlatGraph.h"

namespace lathe {

/// `amend` sees each graph's outline, in which the nodes have their own positions and the ports
/// follow. It tells the constants and their bytes.
Outline outlineOf(const FlatGraph &main,
                  function_ref<void(const FlatGraph &, Outline::Graph &)> amend);

/// For functions of any dialect, and those that they name. The ops of a region stand in the graph
/// around it. An op that `isWrapper` only gives what its region yields, and is left out.
Outline outlineOf(ArrayRef<Function> functions,
                  function_ref<bool(mlir::Operation *)> isWrapper = nullptr);

} // namespace lathe
