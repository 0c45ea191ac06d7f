#include "formats/tflite/graph/Composites.h"

#include "formats/tflite/graph/Kept.h"
#include "formats/tflite/graph/Recurrent.h"
#include "formats/tflite/graph/Translator.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::tflite::writer {
namespace {

constexpr StringRef kIsTensor = "tflite.is_tensor";

/// The custom operator that an op other than a recurrent one is.
std::pair<StringRef, mlir::DictionaryAttr> customOperatorFor(mlir::Operation *op) {
  mlir::Builder builder(op);
  mlir::NamedAttrList options;
  auto set = [&]<typename T>(StringRef name, T value) {
    if constexpr (std::is_same_v<T, bool>)
      options.set(name, builder.getBoolAttr(value));
    else if constexpr (std::is_integral_v<T>)
      options.set(name, builder.getI64IntegerAttr(value));
    else
      options.set(name, builder.getF32FloatAttr(static_cast<float>(value)));
  };
  StringRef kind = "TFLite_Detection_PostProcess";
  if (auto own = dyn_cast<SpectrogramOp>(op)) {
    kind = "AudioSpectrogram";
    set("window_size", own.getWindow());
    set("stride", own.getStride());
    set("magnitude_squared", own.getSquared());
  } else if (auto own = dyn_cast<MfccOp>(op)) {
    kind = "Mfcc";
    set("lower_frequency_limit", own.getLowest());
    set("upper_frequency_limit", own.getHighest());
    set("filterbank_channel_count", own.getBands());
    set("dct_coefficient_count", own.getCoefficients());
  } else {
    auto detect = llvm::cast<DetectOp>(op);
    for (auto [axis, scale] : llvm::zip(StringRef("yxhw"), detect.getScales()))
      set(format("{0}_scale", axis), scale);
    set("num_classes", detect.getClasses());
    set("max_detections", detect.getCount());
    set("max_classes_per_detection", detect.getLabels());
    set("detections_per_class", detect.getPerClass());
    set("use_regular_nms", detect.getByClass());
    set("nms_score_threshold", detect.getMinScore());
    set("nms_iou_threshold", detect.getMaxOverlap());
  }
  return {kind, options.getDictionary(op->getContext())};
}

} // namespace

void selectCompositeKernels(mlir::ModuleOp program) {
  selectKeptOperators(program);
  eraseDeadOps(program);
  llvm::DenseSet<mlir::Operation *> inPlace = findInPlaceState(program);
  for (VariableOp variable : program.getOps<VariableOp>())
    variable->setAttr(kIsTensor,
                      mlir::BoolAttr::get(program.getContext(), inPlace.contains(variable)));
  expandComposites(program, [&](mlir::Operation *op) {
    return isa<RecurrentOp>(op) ? inPlace.contains(op)
                                : !isa<KeptOp>(op) && Val(op->getOperand(0)).dtype() == DType::F32;
  });
}

bool isTensor(VariableOp variable) {
  auto flag = variable->getAttrOfType<mlir::BoolAttr>(kIsTensor);
  return flag && flag.getValue();
}

Quantization quantizationAt(mlir::OpOperand &use) {
  mlir::Operation *op = use.getOwner();
  if (isa<DequantizeOp>(op))
    return quantizationOf(op);
  if (auto own = dyn_cast<RecurrentOp>(op)) {
    RecurrentLayer layer = RecurrentLayer::of(own);
    return quantizationFor(layer, layer.operands[use.getOperandNumber()].first);
  }
  return sourceQuantization(op, use.getOperandNumber());
}

void Translator::translateComposite(mlir::Operation *op) {
  if (auto layer = dyn_cast<RecurrentOp>(op))
    return translate(layer);
  Ids inputs = readAll(op->getOperands());
  if (isa<DetectOp>(op)) {
    // The kernel takes uint8 scores, and uint8 offsets if the anchors are uint8 too.
    for (const Ints &positions : {Ints{0, 2}, Ints{1}}) {
      auto source = [&](int64_t at) { return op->getOperand(at).getDefiningOp<DequantizeOp>(); };
      if (llvm::all_of(positions, [&](int64_t at) {
            return source(at) && Val(source(at).getInput()).dtype() == DType::U8 &&
                   quantizationOf(source(at)).isPerTensor();
          }))
        for (int64_t at : positions)
          inputs[at] = read(source(at).getInput(), quantizationOf(source(at)));
    }
  }
  auto [kind, options] = customOperatorFor(op);
  Operator &made = finish(op, Code::CUSTOM, inputs);
  made.customCode = kind;
  made.customOptions = encodeCustomOptions(options);
}

} // namespace lathe::tflite::writer
