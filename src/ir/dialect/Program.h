// A program is a module of variables and of one function for each signature, with no calls.
// Arguments and results carry the source's names, and locations the names of its ops.
#pragma once

#include "ir/build/Val.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace lathe {

using Program = mlir::OwningOpRef<mlir::ModuleOp>;
using Function = mlir::func::FuncOp;

/// The key of a model's only or usual signature.
constexpr StringRef kDefaultSignature = "serving_default";

/// Marks a program whose layers with quantized weights may round their inputs as they run.
constexpr StringRef kDynamicRange = "lathe.dynamic_range";

/// An input or an output.
struct Port {
  std::string name;
  Spec spec;
};

/// An empty program. It loads the dialects that it needs.
Program createProgram(mlir::MLIRContext *context);

/// Adds a function with an empty body, to be filled under an Emitter.
Function addFunction(mlir::ModuleOp program, StringRef signature, ArrayRef<Port> inputs);
/// Ends the body, in place of any end that it has.
void setOutputs(Function function, ArrayRef<std::string> names, ArrayRef<Val> values);
/// Appends inputs. Each call makes the function's type anew.
Vals addInputs(Function function, ArrayRef<Port> inputs);
/// Makes the function's type agree with its body.
void updateType(Function function);

std::vector<Port> inputsOf(Function function);
std::vector<Port> outputsOf(Function function);

/// Adds a variable, which may take values of `type`.
void addVariable(mlir::ModuleOp program, StringRef name, const Spec &type, const Tensor &initial);

/// Records, once, a way in which the program that holds `op` may depart from its source.
void assume(mlir::Operation *op, StringRef assumption);
std::vector<std::string> assumptionsOf(mlir::ModuleOp program);

mlir::Location nameLocation(mlir::MLIRContext *context, StringRef name);
/// The source's name in a location, or else its file and line, or else nothing.
std::string sourceName(mlir::Location location);

} // namespace lathe
