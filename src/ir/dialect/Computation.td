// The interface through which every pass, and the interpreter, knows an op.
#ifndef LATHE_COMPUTATION
#define LATHE_COMPUTATION

include "mlir/IR/OpBase.td"

def Computation : OpInterface<"Computation"> {
  let cppNamespace = "::lathe";
  let description = [{
    An op that computes tensors from tensors. It defines the static functions `infer`, its shape
    rule and verifier, and `evaluate`, its kernel; the other methods are optional. Those that return
    values write them with the current `Emitter`.
  }];
  let methods = [
    InterfaceMethod<"The results for these operands. Refuses operands that do not fit.",
      "::lathe::Specs", "inferResults", (ins "::llvm::ArrayRef<::lathe::Spec>":$operands),
      "return ConcreteOp::infer({operands, $_op});">,
    InterfaceMethod<"The reference kernel, which may outlive the op.",
      "::lathe::Kernel", "getKernel", (ins), [{
        return [attributes = typename ConcreteOp::Args({}, $_op)](
                   ::llvm::ArrayRef<::lathe::Tensor> operands, const ::lathe::Spec &result) {
          return ::lathe::Tensors{ConcreteOp::evaluate({operands, attributes}, result)};
        };
      }]>,
    InterfaceMethod<"The same results from fewer ops. It runs whenever the op is emitted.",
      "::lathe::Replacement", "simplify", (ins), "", "return {};">,
    InterfaceMethod<"The same results from simpler ops, for a target that lacks this one.",
      "::lathe::Replacement", "decompose", (ins), "", "return {};">,
    InterfaceMethod<"How the axes of operands and results belong together.",
      "::lathe::Factors", "getFactors", (ins), "", "return ::lathe::Factors($_op);">,
    InterfaceMethod<"The multiplications of an op that sums products. An unknown size counts as 1.",
      "double", "getMultiplications", (ins), "", "return 0;">,
    InterfaceMethod<[{
        For a kernel that does more than to read and write each element once, a bound on its time
        and memory, in steps of about one element. The shapes are static.
      }], "double", "getSteps",
      (ins "::llvm::ArrayRef<::lathe::Spec>":$operands, "const ::lathe::Spec &":$result), "",
      "return 0;">,
    InterfaceMethod<[{
        How many of the first operands hold data. The rest hold sizes, indices or scalars.
      }], "unsigned", "getNumDataOperands", (ins), "", "return $_op->getNumOperands();">,
    InterfaceMethod<[{
        This op over `data`: its data operands, brought to one rank and rearranged as `map` says.
        The results are arranged alike, and keep reduced axes. Only an op that can work along any
        axis has this.
      }], "::lathe::Replacement", "rearranged",
      (ins "::llvm::ArrayRef<::lathe::Val>":$data, "const ::lathe::AxisMap &":$map), "",
      "return {};">,
  ];
}

#endif
