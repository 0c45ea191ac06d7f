// Reports for people.
#include "lathe/Lathe.h"
#include "quantize/Quantize.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "verify/Errors.h"
#include "verify/Verify.h"

namespace lathe {
namespace {

std::string axesText(const std::vector<std::string> &axes) {
  return axes.empty() ? "_" : llvm::join(axes, "+");
}

/// A line for each, as in "  input   image  1x224x224x3 float32".
std::string tensorsText(StringRef role, ArrayRef<TensorInfo> tensors) {
  std::string text;
  for (const TensorInfo &one : tensors) {
    text +=
        format("  {0,-7} {1}  {2} {3}", role, printable(one.name), shapeText(one.shape), one.dtype);
    if (one.sharding)
      text += format("  as [{0}]  {1} on a device",
                     llvm::join(llvm::map_range(one.sharding->axes, axesText), ","),
                     shapeText(one.sharding->localShape));
    text += '\n';
  }
  return text;
}

std::string portsText(const SignatureInfo &signature) {
  return tensorsText("input", signature.inputs) + tensorsText("output", signature.outputs) +
         tensorsText("state", signature.state);
}

std::string meshText(const MeshInfo &mesh) {
  std::string text =
      format("  each of {0} devices: {1}FLOP, {2}B at the peak, {3}B in {4}\n",
             llvm::product_of(llvm::make_second_range(mesh.axes), int64_t{1}),
             roundedCount(mesh.flops), roundedCount(mesh.peakBytes),
             roundedCount(mesh.transferredBytes), counted(mesh.collectives.size(), "collective"));
  if (mesh.gap)
    text += *mesh.gap == 0 ? "  the search has proved this plan the cheapest\n"
                           : format("  another plan may cost up to {0:P3} less\n", *mesh.gap);
  for (const std::string &op : mesh.gathering)
    text += format("  {0} gathers an operand\n", op);
  return text;
}

/// Keeps the summary to a screen.
template <typename T>
std::string firstLines(size_t count, const std::vector<T> &all, StringRef rest, auto line) {
  std::string text;
  for (const T &item : ArrayRef(all).take_front(count))
    text += format("  {0}\n", line(item));
  if (all.size() > count)
    text += format("  {0} more {1}; --report lists them\n", all.size() - count, rest);
  return text;
}

std::string quantizationText(const Report &report) {
  std::string text;
  std::set<std::string> kinds;
  for (const OpName &op : report.floatOps)
    kinds.insert(op.kind);
  if (!kinds.empty())
    text += format("  in float: {0} ({1})\n", report.floatOps.size(), llvm::join(kinds, ", "));
  if (report.keptInFloat)
    text += firstLines(12, *report.keptInFloat, "are kept in float", [](const OpName &layer) {
      return format("kept in float: {0} {1}", layer.kind, quoted(layer.name));
    });
  for (const SignatureInfo &signature : report.signatures)
    for (const TensorInfo &output : signature.outputs)
      if (output.error)
        text += format("  error   {0}{1}  {2}\n",
                       report.signatures.size() > 1 ? printable(signature.key) + "/" : "",
                       printable(output.name), quant::errorText(*output.error));
  return text;
}

std::string indented(StringRef text) { return llvm::join(llvm::split(text, '\n'), "\n    "); }

std::string forecastText(const Forecast &forecast) {
  /// For each kind of operator, how many, and the first one's name.
  std::map<StringRef, std::pair<int64_t, StringRef>> kinds;
  for (const OpName &op : forecast.outside)
    ++kinds.try_emplace(op.kind, 0, op.name).first->second.first;
  std::string text;
  if (forecast.activationBytes)
    text += format("  {0,-7} {1}B of activations at most\n", forecast.runtime,
                   roundedCount(*forecast.activationBytes));
  text +=
      format("  {0,-7} {1}, {2}\n", forecast.delegate, counted(forecast.partitions, "partition"),
             kinds.empty() ? "with every operator" : "without:");
  for (const auto &[kind, first] : kinds)
    text += format("    {0} {1}  {2}{3}\n", first.first, kind, quoted(first.second),
                   first.first > 1 ? ", ..." : "");
  return text;
}

/// The commonest first.
std::string countsText(const std::map<std::string, int64_t> &counts) {
  std::vector<std::pair<std::string, int64_t>> ops(counts.begin(), counts.end());
  llvm::sort(ops, [](const auto &a, const auto &b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  auto countText = [](const auto &op) { return format("{0} {1}", op.second, printable(op.first)); };
  return llvm::join(llvm::map_to_vector(ops, countText), ", ");
}

std::string surveyText(const Survey &survey) {
  std::string text = format("signature {0}\n", printable(survey.key));
  std::string file =
      survey.fileOps.empty() ? "" : format("  file    {0}\n", countsText(survey.fileOps));
  if (!survey.refusal.empty()) {
    text += format("{0}  cannot be read: {1}\n", file, indented(survey.refusal));
    for (const Survey &rest : survey.behindCut)
      text += "without the strings, " + surveyText(rest);
    return text;
  }
  text +=
      format("{0}{1}  ops     {2}\n  weights {3}B\n  work    {4}FLOP\n", portsText(survey), file,
             countsText(survey.ops), roundedCount(survey.weightBytes), roundedCount(survey.flops));
  for (const Survey::Outlook &outlook : survey.targets)
    text += format("  to {0}: {1}\n", outlook.target,
                   outlook.refusal.empty() ? "converts" : indented(outlook.refusal));
  for (const Survey::Outlook &outlook : survey.devices) {
    std::optional<int64_t> arena = outlook.forecast ? outlook.forecast->arenaBytes : std::nullopt;
    text += format("  on {0}: {1}{2}\n", outlook.device,
                   outlook.refusal.empty() ? "runs" : indented(outlook.refusal),
                   arena ? format(", in an arena of {0} bytes", *arena) : "");
  }
  for (const Survey::Outlook &outlook : survey.targets)
    if (outlook.forecast)
      text += forecastText(*outlook.forecast);
  return text;
}

/// As in "x 1x3x8x8 float32 = image 1x8x8x3 int8 (by shape, axes 0,2,3,1)".
std::string pairText(const PortPair &pair) {
  auto portText = [](const TensorInfo &port) {
    return format("{0} {1} {2}", printable(port.name), shapeText(port.shape), port.dtype);
  };
  std::vector<std::string> remarks;
  if (pair.basis != "name" && pair.basis != "choice")
    remarks.push_back("paired by " + pair.basis);
  if (llvm::any_of(std::array{&pair.a, &pair.b},
                   [](auto *port) { return port->levels && isFloat(*dtypeNamed(port->dtype)); }))
    remarks.emplace_back("the floats are levels");
  if (!pair.perm.empty())
    remarks.push_back(
        format("axes {0:$[,]}", llvm::make_range(pair.perm.begin(), pair.perm.end())));
  std::string text = portText(pair.a);
  if (text != portText(pair.b))
    text += " = " + portText(pair.b);
  return remarks.empty() ? text : format("{0} ({1})", text, llvm::join(remarks, ", "));
}

std::string errorsText(const OutputPair &pair) {
  if (!pair.error)
    return "it depends on random numbers";
  if (!std::isfinite(*pair.worst))
    return kIncomparable;
  if (!std::isfinite(*pair.error))
    return "A's is all zeros, and B's is not";
  return format("error {0:e1}, worst {1:e1}", *pair.error, *pair.worst);
}

std::string partingText(const Parting &parting) {
  std::string text = "they part";
  if (parting.error && std::isfinite(*parting.error))
    text += format(", by an error of about {0:e1}", *parting.error);
  text += ", at\n";
  for (auto [letter, op, last] :
       {std::tuple("A", parting.a, parting.lastInA), std::tuple("B", parting.b, parting.lastInB)})
    text += format("  {0}  {1}{2}\n", letter,
                   op ? format("{0} {1}", printable(op->kind), quoted(op->name))
                      : "no tensor that the other lacks",
                   last.empty() ? "" : ", after " + quoted(last));
  return text;
}

} // namespace

std::string toText(const Difference &difference) {
  std::string text = format("A {0}\nB {1}\n", printable(difference.a), printable(difference.b));
  for (const PortPair &pair : difference.inputs)
    text += format("  input   {0}\n", pairText(pair));
  for (const OutputPair &pair : difference.outputs)
    text += format("  {0} {1}  {2}\n",
                   !pair.error   ? "skipped"
                   : pair.agrees ? "matches"
                                 : "differs",
                   pairText(pair), errorsText(pair));
  text += tensorsText("only A", difference.onlyInA) + tensorsText("only B", difference.onlyInB);
  if (difference.parting)
    text += partingText(*difference.parting);
  std::vector<std::string> bounds;
  if (difference.tolerance)
    bounds.push_back(format("--tolerance {0}", llvm::format("%g", *difference.tolerance)));
  if (difference.maxError)
    bounds.push_back(format("--max-error {0}", llvm::format("%g", *difference.maxError)));
  return text + format("the models {0}, with {1}\n", difference.agrees ? "agree" : "differ",
                       llvm::join(bounds, " and "));
}

std::string toText(const Report &report) {
  std::string text = format("wrote {0}: {1}, {2}, {3}B\n", printable(report.path), report.format,
                            report.contents, roundedCount(report.bytes));
  for (const SignatureInfo &signature : report.signatures) {
    if (report.signatures.size() > 1)
      text += format("signature {0}\n", printable(signature.key));
    text += portsText(signature);
  }
  if (report.mesh)
    text += meshText(*report.mesh);
  for (const std::string &note : report.notes)
    text += format("  {0}\n", note);
  if (!report.statePath.empty())
    text += format("  initial state in {0}\n", printable(report.statePath));
  if (report.mesh && !report.meshWeightsPath.empty())
    text += format("  {0} weights in {1}\n", report.mesh->weights.size(),
                   printable(report.meshWeightsPath));
  text += quantizationText(report);
  text += firstLines(4, report.warnings, "warnings",
                     [](const std::string &warning) { return "warning: " + warning; });
  if (!report.pagePath.empty())
    text += format("  report in {0}\n", printable(report.pagePath));
  for (const std::string &assumption : report.assumptions)
    text += format("  assumes: {0}\n", printable(assumption));
  for (const Comparison &comparison : report.comparisons)
    text += comparisonLine(comparison);
  if (!report.otherSignatures.empty())
    text += format("  without the signatures {0}; see --signature and --all-signatures\n",
                   quotedList(report.otherSignatures));
  return text;
}

std::string toText(const Inspection &inspection) {
  if (!inspection.mesh)
    return format("{0}: {1}\n{2}", printable(inspection.path), inspection.kind,
                  llvm::join(llvm::map_to_vector(inspection.signatures, surveyText), ""));
  const MeshInfo &mesh = *inspection.mesh;
  std::string text = portsText(inspection.signatures.at(0)) + meshText(mesh) +
                     tensorsText("weight", mesh.weights) + tensorsText("tensor", mesh.tensors);
  for (const auto &[kind, name, axes, bytes] : mesh.collectives)
    text += format("  {0} over {1}  {2}  {3}B\n", kind, axesText(axes), printable(name),
                   roundedCount(bytes));
  return text;
}

std::string toText(const Results &results) {
  std::string text = results.path.empty() ? "" : format("wrote {0}\n", printable(results.path));
  for (const Array &output : results.outputs)
    text += tensorsText("output", TensorInfo{output.name, output.dtype, output.shape});
  if (int64_t first = 0; results.files.size() > 1)
    for (const auto &[path, count] : results.files) {
      text += count == 1 ? format("  sample {0}", first)
                         : format("  samples {0} to {1}", first, first + count - 1);
      text += format("  {0}\n", printable(path));
      first += count;
    }
  return text;
}

} // namespace lathe
