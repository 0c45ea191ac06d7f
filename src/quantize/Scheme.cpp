#include "quantize/Scheme.h"

#include "ir/rewrite/Rewrite.h"
#include "quantize/activations/Activations.h"
#include "quantize/condition/Condition.h"
#include "quantize/weights/Shrink.h"

namespace lathe::quant {
namespace {

Program changedCopy(mlir::ModuleOp program, function_ref<void(const mlir::IRMapping &)> change) {
  mlir::IRMapping copies;
  Program result = llvm::cast<mlir::ModuleOp>(program->clone(copies));
  change(copies);
  levelMaskedScores(*result);
  eraseDeadOps(*result);
  inferShapes(*result);
  return result;
}

class WeightScheme : public Scheme {
public:
  explicit WeightScheme(Mode mode) : mode(mode) {}

  Layers findLayers(mlir::ModuleOp program, const Calibration &) const override {
    Layers layers;
    program.walk([&](mlir::Operation *op) {
      if (hasShrinkableWeights(op, mode))
        layers.push_back(op);
    });
    return layers;
  }

  Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
                const Ports &) const override {
    return changedCopy(program,
                       [&](auto &copies) { shrinkWeights(chosen, copies, calibration, mode); });
  }

private:
  Mode mode;
};

class ActivationScheme : public Scheme {
public:
  explicit ActivationScheme(const Integers &integers) : integers(integers) {}

  bool needsRanges(mlir::ModuleOp program) const override {
    if (!integers.mayMix())
      return true;
    Layers layers = findIntegerOps(program, integers, nullptr);
    OpSet dynamic = spareFloatOps(layers, program, Calibration(), integers);
    return dynamic.empty() || dynamic.size() < layers.size();
  }

  void prepare(mlir::ModuleOp program) const override {
    preferIntegerKernels(program, integers.dtype);
  }

  void condition(mlir::ModuleOp program, const Calibration &calibration,
                 bool mayClip) const override {
    shrinkMasks(program, calibration, integers.dtype);
    if (integers.dtype == DType::I8)
      equalize(program, calibration, mayClip);
  }

  Layers findLayers(mlir::ModuleOp program, const Calibration &calibration) const override {
    return findIntegerOps(program, integers, &calibration);
  }

  void spare(Layers &layers, mlir::ModuleOp program, Calibration &calibration,
             bool insistsOnDynamic) const override {
    calibration.dynamic = spareFloatOps(layers, program, calibration, integers, insistsOnDynamic);
  }

  /// An op that only moves activations is integer if its neighbours are.
  bool isChoice(mlir::Operation *layer) const override {
    return integers.roleOf(layer) != Role::Moves || Val(layer->getOperand(0)).constant();
  }

  BiasShifts matchMeans(Function function, const Layers &chosen, const Calibration &calibration,
                        const std::map<int64_t, Tensors> &samples) const override {
    Layers fixed = chosen;
    llvm::erase_if(fixed, [&](mlir::Operation *op) { return calibration.dynamic.contains(op); });
    return quant::matchMeans(function, fixed, calibration, integers, samples);
  }

  Program apply(mlir::ModuleOp program, const Layers &chosen, const Calibration &calibration,
                const Ports &ports) const override {
    Layers fixed, dynamic;
    for (mlir::Operation *op : chosen)
      (calibration.dynamic.contains(op) ? dynamic : fixed).push_back(op);
    Program result = changedCopy(program, [&](auto &copies) {
      shrinkWeights(dynamic, copies, calibration, Mode::Dynamic);
      if (!fixed.empty() || calibration.dynamic.empty())
        quantizeActivations(program, copies, fixed, calibration, integers, ports);
    });
    if (!dynamic.empty())
      (*result)->setAttr(kDynamicRange, mlir::UnitAttr::get(program.getContext()));
    return result;
  }

private:
  Integers integers;
};

} // namespace

std::unique_ptr<Scheme> schemeFor(Mode mode, const KernelRules &rules) {
  if (!hasIntegerActivations(mode))
    return std::make_unique<WeightScheme>(mode);
  return std::make_unique<ActivationScheme>(
      Integers{rules, mode == Mode::Int16 ? DType::I16 : DType::I8});
}

} // namespace lathe::quant
