#include "quantize/LayerChoices.h"

#include "ir/dialect/Ops.h"
#include "quantize/activations/Roles.h"
#include "quantize/weights/FourBits.h"
#include "quantize/weights/Shrink.h"
#include "support/Names.h"

namespace lathe::quant {

static int64_t storedBytes(mlir::Operation *op, Mode mode, bool staysFloat) {
  int64_t bytes = 0;
  for (Val x : isa<ConstantOp>(op) ? Vals(op->getResults()) : Vals(op->getOperands()))
    if (Tensor tensor = x.dtype() == DType::F32 ? weightsOf(x) : Tensor()) {
      bool isWeighted = isLayer(op);
      bool isBias = isWeighted && x != op->getOperand(1);
      bool isWide = mode == Mode::Float16 || (mode == Mode::Int16 && !isWeighted);
      int64_t biasWidth = mode == Mode::Int16 ? 8 : 4;
      int64_t plain = tensor.size() * (staysFloat ? 4 : isBias ? biasWidth : isWide ? 2 : 1);
      bool isInBlocks = mode == Mode::Weights4 && takesBlocks(op) && !staysFloat && !isBias;
      bytes += isInBlocks ? plain / 2 + plain / kBlockSize * 2 : plain;
    }
  return bytes;
}

/// A clamp goes with the layer before it, which it is fused with.
void LayerChoices::find(bool maySpareOps, bool insistsOnDynamic) {
  all = scheme.findLayers(program, calibration);
  if (maySpareOps)
    scheme.spare(all, program, calibration, insistsOnDynamic);
  choices.clear();
  choiceOf.clear();
  for (mlir::Operation *op : all) {
    Val x = op->getNumOperands() > 0 ? Val(op->getOperand(0)) : Val();
    if (isa<ClampOp>(op) && x.hasOneUse() && choiceOf.contains(x.getDefiningOp())) {
      choiceOf.insert({op, choiceOf.at(x.getDefiningOp())});
    } else if (scheme.isChoice(op)) {
      choiceOf[op] = size();
      choices.push_back(op);
    }
  }
}

/// The layers of these choices, or with `isInverse` all other layers.
Layers LayerChoices::layersOf(IntsRef some, bool isInverse) const {
  llvm::DenseSet<int64_t> named(some.begin(), some.end());
  Layers found;
  if (!isInverse || some.size() < choices.size() || choices.empty())
    llvm::copy_if(all, std::back_inserter(found), [&](mlir::Operation *op) {
      return named.contains(choiceOf.lookup_or(op, -1)) != isInverse;
    });
  return found;
}

Program LayerChoices::allBut(IntsRef spared, bool staysReal) const {
  calibration.eightBits.clear();
  if (sparesToEightBits)
    calibration.eightBits.insert_range(layersOf(spared, false));
  return scheme.apply(program, sparesToEightBits ? all : layersOf(spared, true), calibration,
                      {options.inputType(), options.outputType(), staysReal});
}

Program LayerChoices::only(IntsRef some) const {
  calibration.eightBits.clear();
  return scheme.apply(program, layersOf(some, false), calibration,
                      {options.inputType(), options.outputType(), true});
}

int64_t LayerChoices::bytesOf(int64_t choice, bool isSpared) const {
  return isSpared && sparesToEightBits
             ? storedBytes(choices[choice], Mode::Dynamic, false)
             : storedBytes(choices[choice], options.mode.value(), isSpared);
}

Ints LayerChoices::prices() const {
  // Weights that others read too stay in the file.
  llvm::DenseSet<mlir::Operation *> sharers = findSharers(choices);
  Ints added;
  for (int64_t choice : range(size()))
    added.push_back(bytesOf(choice, true) -
                    (sharers.contains(choices[choice]) ? 0 : bytesOf(choice, false)));
  return added;
}

std::vector<LayerCost> LayerChoices::describe(ArrayRef<Harm> harms, IntsRef spared) const {
  llvm::DenseSet<int64_t> wide(spared.begin(), spared.end());
  std::vector<LayerCost> costs;
  for (int64_t choice : worstFirst(harms)) {
    mlir::Operation *op = choices[choice];
    bool isSpared = wide.contains(choice);
    costs.push_back({sourceName(op->getLoc()), kindOf(op), harms[choice].error,
                     bytesOf(choice, isSpared), isSpared && !sparesToEightBits, choice,
                     harms[choice].groupSize});
  }
  return costs;
}

} // namespace lathe::quant
