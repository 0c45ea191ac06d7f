#include "driver/Quantize.h"

#include "driver/Report.h"
#include "support/Names.h"
#include "tflite/Format.h"
#include "tflite/Quantization.h"

namespace lathe {

Quantization::Quantization(const ConvertOptions &options, const TargetKind &kind)
    : options(options), wanted(options.quantization) {
  wanted.measuresLayers = StringRef(options.report).ends_with(".html");
  quant::check(wanted);
  if (!wanted.mode || kind.name == "tflite")
    return;
  if (kind.name != "ncnn" || wanted.mode != quant::Mode::Float16 || !wanted.calibration.empty())
    throw UsageError("--quantize is for TFLite; ncnn takes only float16, without --calibration");
  // ncnn's writer narrows the weights itself.
  wanted.mode.reset();
}

bool Quantization::apply(Program &program) {
  if (!wanted.mode)
    return false;
  if (quant::hasIntegerActivations(*wanted.mode))
    quant::simplifyFakeQuantization(*program);
  tflite::expandForQuantization(*program);
  outcome = quant::quantizeProgram(*program, wanted);
  program = std::move(outcome.program);
  if (wanted.mode == quant::Mode::Dynamic || wanted.mode == quant::Mode::Weights4)
    (*program)->setAttr(tflite::kDynamicRange, mlir::UnitAttr::get(program->getContext()));
  return true;
}

void Quantization::describe(OutputFiles &files, llvm::json::Object &report,
                            std::vector<std::string> &lines) {
  if (!wanted.mode)
    return;
  if (quant::hasIntegerActivations(*wanted.mode)) {
    Unsupported floats = tflite::findFloatOperators(files.staged(options.output));
    floats.notes.emplace_back("without --io, such operations stay in float");
    if (wanted.io != quant::Io::Float)
      floats.refuseIfAny("int8 form");
    std::set<std::string> kinds;
    for (const Unsupported::Entry &entry : floats.entries)
      kinds.insert(entry.kind);
    if (!floats.empty())
      lines.push_back(
          format("in float: {0} ({1})", floats.entries.size(), llvm::join(kinds, ", ")));
  }
  for (const quant::LayerCost &layer : outcome.layers)
    if (layer.staysFloat)
      lines.push_back(format("kept in float: {0} {1}", layer.kind, quoted(layer.name)));
  for (auto [entry, measured] : llvm::zip(*report.getArray("outputs"), outcome.errors)) {
    auto [name, error] = measured;
    lines.push_back(format("error   {0}  {1:P2}", printable(name), error));
    (*entry.getAsObject())["error"] = std::isfinite(error) ? llvm::json::Value(error) : nullptr;
  }
  for (const std::string &warning : outcome.warnings)
    lines.push_back("warning: " + warning);
  if (writesPage())
    files.create(options.report) << quant::reportPage(outcome, options.output);
}

} // namespace lathe
