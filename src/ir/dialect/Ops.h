// The op classes of the lathe dialect. Code that only makes ops needs Build.h alone.
#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Computation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "ir/Ops.h.inc"

namespace lathe {

/// The op that computes `value` with `function`, or a null one.
UnaryOp definedBy(mlir::Value value, Unary function);
BinaryOp definedBy(mlir::Value value, Binary function);

} // namespace lathe
