// What can be done with any op that has a shape rule and a kernel.
#pragma once

#include "ir/analysis/Factors.h"
#include "mlir/IR/OpDefinition.h"

namespace lathe {

/// Computes an op's results. `result` is what the shape rule gave for the first of them.
using Kernel = std::function<Tensors(ArrayRef<Tensor> operands, const Spec &result)>;

// OpBase.td says what each means.
template <typename Op> class Pointwise : public mlir::OpTrait::TraitBase<Op, Pointwise> {};
template <typename Op> class MovesElements : public mlir::OpTrait::TraitBase<Op, MovesElements> {};
template <typename Op> class GivesView : public mlir::OpTrait::TraitBase<Op, GivesView> {};
template <typename Op> class AlongAnyAxis : public mlir::OpTrait::TraitBase<Op, AlongAnyAxis> {};
template <typename Op> class Normalizes : public mlir::OpTrait::TraitBase<Op, Normalizes> {};
template <typename Op> class Orders : public mlir::OpTrait::TraitBase<Op, Orders> {};
template <typename Op> class SizesFromData : public mlir::OpTrait::TraitBase<Op, SizesFromData> {};
template <typename Op> class OnImages : public mlir::OpTrait::TraitBase<Op, OnImages> {};
template <typename Op> class SumsProducts : public mlir::OpTrait::TraitBase<Op, SumsProducts> {};
template <typename Op> class HasWeights : public mlir::OpTrait::TraitBase<Op, HasWeights> {};

} // namespace lathe

#include "ir/Computation.h.inc"

namespace lathe {

/// The shape rule's answer for the op's present operands, with the elements that can be tracked.
Specs inferSpecs(Computation op);

/// Checks the operands against the shape rule, and runs the kernel.
Tensors evaluate(Computation op, ArrayRef<Tensor> operands);

llvm::LogicalResult verifyComputation(Computation op);

/// The operands of any op that hold data, and not sizes, indices or scalars.
Vals dataOperandsOf(mlir::Operation *op);

/// "conv", or for an elementwise op its function, as in "add".
std::string kindOf(mlir::Operation *op);

} // namespace lathe
