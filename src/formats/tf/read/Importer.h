// Turns a GraphDef's nodes and functions into a module of the tf dialect.
#pragma once

#include "format/Selection.h"
#include "formats/tf/graph/Flow.h"
#include "formats/tf/read/Variables.h"
#include "ir/dialect/Program.h"

namespace lathe::tf {

/// A tensor of the graph that is an input or an output.
struct Terminal {
  std::string name;
  Edge edge;
  /// Of an input, if its signature gives a rank.
  std::optional<Ints> shape;
};

struct Interface {
  std::string key;
  std::vector<Terminal> inputs, outputs;
};

class Importer {
public:
  /// `variables` is null where there is no checkpoint.
  Importer(const proto::Graph &source, const NodeGraph &top, const Library &library,
           Variables *variables, mlir::MLIRContext *context);

  /// Adds a public function for the model's own `interface`, with those of the chosen names that
  /// the top-level graph has as further inputs and outputs. `finish` does the rest.
  void addSignature(Interface interface, const Selection &selection);
  /// Adds the functions that are called, and lowers the module. `otherNames` are suggested too for
  /// a chosen name that is unknown.
  Program finish(const Selection &selection,
                 function_ref<std::vector<std::string>()> otherNames = nullptr);

private:
  mlir::Type inputType(const Terminal &input, const Selection &selection) const;
  Function addBody(StringRef name, mlir::TypeRange inputs, const NodeGraph &nodes, const Flow &flow,
                   const llvm::DenseMap<int, int> &argumentOfNode);
  void addCallee(const proto::Function &source);
  Values emitNode(const NodeGraph &nodes, int node, mlir::ValueRange operands,
                  mlir::OpBuilder &builder);
  void bindVariable(const proto::Node &source, mlir::OperationState &state);
  void noteCallees(mlir::Attribute attribute);

  const NodeGraph &top;
  const Library &library;
  Variables *variables;
  int producer;
  AttributeDecoder decoder;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  llvm::SetVector<const proto::Function *> callees;
  llvm::StringMap<mlir::Attribute> initialValues;
};

} // namespace lathe::tf
