#include "formats/tflite/graph/Kept.h"

#include "formats/tflite/graph/Translator.h"
#include "formats/tflite/schema/Origin.h"
#include "ir/rewrite/Rewrite.h"

namespace lathe::tflite::writer {
namespace {

constexpr StringRef kSizedByOperands = "tflite.sized_by_operands";

Quantization quantizationIn(const origin::OperatorT &source, size_t position) {
  return position < source.grids.size() ? writer::quantizationIn(source.grids[position].get())
                                        : Quantization();
}

OptionTable optionsIn(const origin::OperatorT &source) {
  if (source.options_at >= source.options.size())
    return {};
  return {static_cast<schema::BuiltinOptions>(source.options_type),
          [bytes = source.options, start = source.options_at](auto &builder, const Operator &) {
            builder.PreAlign(bytes.size(), sizeof(int64_t));
            builder.PushBytes(bytes.data(), bytes.size());
            return flatbuffers::Offset<void>(builder.GetSize() - start);
          },
          static_cast<schema::BuiltinOptions2>(source.options_type_2)};
}

} // namespace

Quantization quantizationIn(const origin::GridT *grid) {
  if (!grid || grid->scales.size() != grid->zero_points.size())
    return {};
  return {grid->scales, grid->zero_points, grid->scales.size() > 1 ? grid->axis : 0};
}

Quantization sourceQuantization(mlir::Operation *op, size_t position) {
  std::optional<origin::OperatorT> source = origin::attachedTo<origin::OperatorT>(op);
  return source ? quantizationIn(*source, position) : Quantization();
}

void selectKeptOperators(mlir::ModuleOp program) {
  // Once it is a custom op, an unused one would stay.
  eraseDeadOps(program);
  program.walk([](KeptOp op) {
    mlir::Attribute source = op->getAttr(origin::kAttribute);
    if (!source)
      return;
    mlir::OpBuilder builder(op);
    auto made = CustomOp::create(builder, op.getLoc(), op.getResultTypes(),
                                 op.getValues().take_front(op.getArity()), op.getKind(),
                                 builder.getStringAttr(""));
    made->setAttr(origin::kAttribute, source);
    Dims given;
    for (Val x : made.getInputs())
      given.append(x.dims());
    auto isGiven = [&](const Dim &size) {
      return size.isStatic() || llvm::is_contained(given, size);
    };
    if (llvm::all_of(op.getResults(), [&](Val y) { return llvm::all_of(y.dims(), isGiven); }))
      made->setAttr(kSizedByOperands, builder.getUnitAttr());
    op.replaceAllUsesWith(made.getResults());
    op.erase();
  });
}

bool isSizedByOperands(mlir::Operation *op) { return op && op->hasAttr(kSizedByOperands); }

void revealKeptOperators(Subgraph &graph) {
  for (Operator &op : graph.operators)
    op.code = op.keptCode.value_or(op.code);
}

void Translator::translateForeign(CustomOp op) {
  std::optional<origin::OperatorT> source = origin::attachedTo<origin::OperatorT>(op);
  size_t position = 0;
  auto next = [&] { return source ? quantizationIn(*source, position++) : Quantization(); };
  Ids inputs;
  for (Val x : op.getInputs())
    inputs.push_back(read(x, next()));
  Operator &made = finish(op, Code::CUSTOM, inputs);
  for (Id id : made.outputs)
    subgraph[id].quantization = next();
  made.version = source ? source->version : 1;
  if (source && static_cast<Code>(source->code) != Code::CUSTOM) {
    made.keptCode = static_cast<Code>(source->code);
    made.options = optionsIn(*source);
    return;
  }
  made.hasEffect = true;
  made.customCode = op.getKind();
  made.customOptions = encodeCustomOptions(op.getOptions());
}

} // namespace lathe::tflite::writer
