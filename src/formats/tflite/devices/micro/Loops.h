// Recurrent layers and loops in the forms that take the least memory on Micro.
#pragma once

#include "ir/dialect/CompositeOps.h"
#include "mlir/Pass/PassManager.h"

namespace lathe::tflite::writer::micro {

/// Whether Micro has a kernel that computes `op`, or each of its directions.
bool hasKernel(RecurrentOp op, bool isQuantized);

/// Adds an optimizer that unrolls only the loops whose shapes or weights need it.
void buildOptimizerForMemory(mlir::OpPassManager &passes, bool isQuantized, bool fusesLstms);

} // namespace lathe::tflite::writer::micro
