// Turns a GraphDef's nodes and functions into a module of the tf dialect.
#pragma once

#include "format/read/Boundary.h"
#include "formats/tf/graph/Flow.h"
#include "formats/tf/read/Variables.h"

namespace lathe::tf {

/// The number of a tensor of the top-level graph, for a Terminal.
inline int64_t numberOf(Edge edge) { return int64_t{edge.node} << 32 | edge.port; }

/// A signature of the model.
struct Interface : Boundary {
  /// Of the inputs for which it gives a rank.
  llvm::StringMap<Ints> shapes;
};

class Importer {
public:
  /// `variables` is null where there is no checkpoint.
  Importer(const proto::Graph &source, const NodeGraph &top, const Library &library,
           Variables *variables, mlir::MLIRContext *context);

  /// Adds a public function for the model's own `interface`, with those of the chosen names that
  /// the top-level graph has as further inputs and outputs. `finish` does the rest.
  void addSignature(Interface interface, const Selection &selection);
  /// Adds the functions that are called, and lowers the module.
  Program finish(const Selection &selection);

private:
  mlir::Type inputType(const Terminal &input, const Interface &interface) const;
  Function addBody(StringRef name, mlir::TypeRange inputs, const NodeGraph &nodes, const Flow &flow,
                   const llvm::DenseMap<int, int> &argumentOfNode);
  void addCallee(const proto::Function &source);
  Values emitNode(const NodeGraph &nodes, int node, mlir::ValueRange operands,
                  mlir::OpBuilder &builder);
  void bindVariable(const proto::Node &source, mlir::OperationState &state);
  void loadTable(const proto::Node &source, mlir::Operation *table, mlir::OpBuilder &builder);
  void noteCallees(mlir::Attribute attribute);

  const NodeGraph &top;
  const Library &library;
  Variables *variables;
  /// For the tables of a graph that has no loader.
  std::optional<Variables> initializers;
  /// Whether a signature takes strings. A refusal then needs shapes, to say where to cut.
  bool takesText = false;
  bool knowsTables = false;
  int producer;
  AttributeDecoder decoder;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  llvm::SetVector<const proto::Function *> callees;
  llvm::StringMap<mlir::Attribute> initialValues;
};

} // namespace lathe::tf
