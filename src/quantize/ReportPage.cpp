#include "quantize/Quantize.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe::quant {
namespace {

constexpr StringRef kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Quantization report</title>
<style>
:root { color-scheme: light dark; font: 15px system-ui, sans-serif }
body { max-width: 70em; margin: 2em auto; padding: 0 1em }
table { width: 100%; border-collapse: collapse }
th, td { padding: .25em .6em; text-align: left; border-bottom: 1px solid #8884; white-space: nowrap }
td:first-child { white-space: normal; overflow-wrap: anywhere }
.number { text-align: right; font-variant-numeric: tabular-nums }
.bar { width: 18% }
.bar div { height: .9em }
.error div { background: #d55e00 }
.bytes div { background: #0072b2 }
</style>
)";

std::string escaped(StringRef name) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::printHTMLEscaped(printable(name), out);
  return text;
}

std::string bar(StringRef kind, StringRef label, double value, double most) {
  return format(R"(<td class="number">{0}<td class="bar {1}"><div style="width:{2:F1}%"></div>)",
                label, kind,
                value == 0      ? 0
                : value >= most ? 100
                                : 100 * value / most);
}

} // namespace

std::string reportPage(const Outcome &outcome, StringRef title) {
  std::string page = format("{0}<h1>{1}</h1>\n", kHead, escaped(title));
  for (const std::string &warning : outcome.warnings)
    page += format("<p><strong>Warning:</strong> {0}\n", escaped(warning));
  page += "<h2>Outputs</h2>\n<ul>\n";
  for (const auto &[name, error] : outcome.errors)
    page += format("<li>{0}: {1:P2} error\n", escaped(name), error);
  page += "</ul>\n<h2>Layers, the worst first</h2>\n"
          "<p>A layer's error is that of the worst output when that layer alone is quantized.\n"
          "<table>\n<tr><th>Layer<th>Op<th>Precision<th colspan=2>Error<th colspan=2>Bytes\n";
  double worst = 0, largest = 0;
  for (const LayerCost &layer : outcome.layers) {
    worst = std::max(worst, layer.error);
    largest = std::max(largest, static_cast<double>(layer.bytes));
  }
  for (const LayerCost &layer : outcome.layers)
    page += format(
        "<tr><td>{0}<td>{1}<td>{2}{3}{4}\n", escaped(layer.name), layer.kind,
        layer.staysFloat ? "float" : "quantized",
        bar("error", format("{0:P2}", layer.error), layer.error, worst),
        bar("bytes", format("{0:N}", layer.bytes), static_cast<double>(layer.bytes), largest));
  return page + "</table>\n</html>\n";
}

} // namespace lathe::quant
