// The page has no script and loads nothing, and its policy holds it to that.
#include "quantize/Quantize.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe::quant {
namespace {

constexpr StringRef kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; color: #1c1e21;
  background: #fff; --dim: #60666d; --line: #dfe2e6; --panel: #f4f5f7; --error: #c8500a;
  --bytes: #0b6fb3; --float: #8a9199 }
@media (prefers-color-scheme: dark) { :root { color: #e4e6e9; background: #16181b; --dim: #9ba2ab;
  --line: #33373d; --panel: #212429; --error: #f58b45; --bytes: #56b0ee; --float: #6d747d } }
body { max-width: 68em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin: 0 }
h2 { font-size: 1.15em; margin: 1.8em 0 .2em }
p { margin: .2em 0 .8em; color: var(--dim) }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(7.5em, 1fr)); gap: .7em }
dl div, .warning { background: var(--panel); padding: .7em 1em; border-radius: 6px }
dt, small, th, figcaption { color: var(--dim); font-size: .87em; font-weight: normal }
dd { margin: 0; font-size: 1.35em; font-weight: 600 }
.warning { color: inherit; border-left: 4px solid var(--error) }
figure { margin: .8em 0 }
figcaption { display: flex; justify-content: space-between; gap: 1em }
svg { display: block; width: 100%; height: 5.5em; border: solid var(--line); border-width: 1px 0 }
svg a:hover { opacity: .6 }
.error { --bar: var(--error) }
.bytes { --bar: var(--bytes) }
.float { --bar: var(--float) }
.shared { opacity: .45 }
rect { fill: var(--bar) }
table, tbody, thead { display: block }
tr { display: grid; grid-template-columns: minmax(0, 5fr) 3fr 3fr; gap: .1em 1.2em;
  align-items: center; padding: .3em 0; border-bottom: 1px solid var(--line) }
tr:target { background: var(--panel); outline: 2px solid var(--bytes) }
th, td { padding: 0; text-align: left }
td + td { display: grid; grid-template-columns: 5.6em 1fr; gap: .6em; align-items: center;
  text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
th + th { padding-left: 7.1em }
td div { height: .8em; border-radius: 0 2px 2px 0; background: var(--bar) }
small { white-space: nowrap; margin-left: .4em }
small.float { color: inherit; border: 1px solid var(--bar); border-radius: 1em; padding: 0 .5em }
summary { margin: .7em 0; color: var(--bytes); cursor: pointer }
@media (max-width: 44em) {
  tr { grid-template-columns: 1fr 1fr; column-gap: .5em }
  tr > :first-child { grid-column: 1 / -1 }
  th:first-child { display: none }
  th + th { padding-left: 1.5em }
  td + td { grid-template-columns: 4.8em 1fr; font-size: .9em }
}
</style>
)";

std::string escaped(StringRef name) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::printHTMLEscaped(printable(name), out);
  return text;
}

std::string bytesText(double bytes) { return roundedCount(bytes) + "B"; }

/// As a percentage of `most`.
double shareOf(double value, double most) {
  return value == 0 ? 0 : value >= most ? 100 : 100 * value / most;
}

std::string barCell(StringRef classes, StringRef label, double share) {
  return format(R"(<td><span>{0}</span><div class="{1}" style="width:{2:F1}%"></div>)", label,
                classes, share);
}

/// One quantity of the layers, as both the columns and the rows show it.
struct Series {
  Series(ArrayRef<LayerCost> layers, bool isError) : isError(isError) {
    for (const LayerCost &layer : layers)
      if (std::isfinite(valueOf(layer)))
        most = std::max(most, valueOf(layer));
  }

  double valueOf(const LayerCost &layer) const {
    return isError ? layer.error : static_cast<double>(layer.bytes);
  }
  std::string text(double value) const { return isError ? errorText(value) : bytesText(value); }
  std::string labelOf(const LayerCost &layer) const {
    return (isError && layer.groupSize > 1 ? "&le; " : "") + text(valueOf(layer));
  }
  std::string classesOf(const LayerCost &layer) const {
    return format("{0}{1}",
                  layer.staysFloat ? "float"
                  : isError        ? "error"
                                   : "bytes",
                  isError && layer.groupSize > 1 ? " shared" : "");
  }

  std::string cell(const LayerCost &layer) const {
    if (!isError && layer.bytes == 0)
      return "<td>";
    return barCell(classesOf(layer), labelOf(layer), shareOf(valueOf(layer), most));
  }

  /// A column for each layer, in program order, which links to its row.
  std::string chart(ArrayRef<LayerCost> layers) const {
    constexpr size_t kFewestColumns = 8, kMostWithGaps = 200;
    StringRef title = isError ? "Error" : "Bytes";
    std::string svg = format(
        R"(<figure><figcaption><span>{0}</span><span>up to {1}</span></figcaption>)"
        R"(<svg role="img" aria-label="{0} by layer" viewBox="0 0 {2} 100" preserveAspectRatio="none">)",
        title, text(most), std::max(layers.size(), kFewestColumns));
    for (const LayerCost &layer : layers)
      if (double height = shareOf(valueOf(layer), most); height > 0)
        svg +=
            format(R"(<a href="#l{0}" tabindex="-1"><rect class="{1}" x="{0}" y="{2:F1}" )"
                   R"(width="{3}" height="100"><title>{4}: {5}</title></rect></a>)"
                   "\n",
                   layer.position, classesOf(layer), 100 - height,
                   layers.size() > kMostWithGaps ? "1" : ".8", escaped(layer.name), labelOf(layer));
    return svg + "</svg></figure>\n";
  }

  bool isError;
  double most = 0;
};

std::string overview(const Outcome &outcome, const Options &options, uint64_t bytes) {
  double worst = 0;
  for (double error : llvm::make_second_range(outcome.errors))
    worst = std::max(worst, error);
  StringRef mode =
      llvm::find_if(kModes, [&](auto row) { return row.second == options.mode; })->first;
  std::string html = format("<p>Quantized to {0}. The outputs' errors are measured on {1} of {2} "
                            "samples.\n<dl>",
                            mode, outcome.trialSamples, outcome.samples);
  auto add = [&](StringRef term, StringRef value) {
    html += format("<div><dt>{0}<dd>{1}</div>\n", term, value);
  };
  add("Size", bytesText(static_cast<double>(bytes)));
  add("Worst error", errorText(worst));
  if (options.maxError)
    add("Budget", errorText(*options.maxError));
  size_t kept = llvm::count_if(outcome.layers, [](const auto &layer) { return layer.staysFloat; });
  if (options.maxError)
    add("Kept in float", format("{0} of {1}", kept, outcome.layers.size()));
  else
    add("Layers", std::to_string(outcome.layers.size()));
  html += "</dl>\n";
  for (const std::string &warning : outcome.warnings)
    html += format("<p class=\"warning\"><strong>Warning:</strong> {0}\n", escaped(warning));
  html += "<h2>Outputs</h2>\n<p>The size of an output's difference from the float model's, "
          "relative to the output. A concatenation has that of its worst part.\n"
          "<table id=\"outputs\">\n";
  for (const auto &[name, error] : outcome.errors)
    html += format("<tr><td><bdi>{0}</bdi>{1}\n", escaped(name),
                   barCell("error", errorText(error), shareOf(error, worst)));
  return html + "</table>\n";
}

std::string rows(ArrayRef<LayerCost> layers, const Series &errors, const Series &bytes) {
  std::string html = "<table class=\"layers\">\n<thead><tr><th>Layer<th>Error<th>Bytes<tbody>\n";
  for (const LayerCost &layer : layers)
    html += format(R"(<tr id="l{0}"><td><bdi>{1}</bdi> <small>{2}</small>{3}{4}{5})"
                   "\n",
                   layer.position, escaped(layer.name), escaped(layer.kind),
                   layer.staysFloat ? R"( <small class="float">kept in float</small>)" : "",
                   errors.cell(layer), bytes.cell(layer));
  return html + "</table>\n";
}

} // namespace

std::string errorText(double error) {
  if (!std::isfinite(error))
    return "infinite";
  return format(error >= 10 || error == 0 ? "{0:P0}" : error >= 1e-3 ? "{0:P2}" : "{0:P4}", error);
}

std::string reportPage(const Outcome &outcome, const Options &options, StringRef title,
                       uint64_t bytes) {
  constexpr size_t kFirstRows = 25;
  std::string page = format("{0}<title>Quantization of {1}</title>\n<h1>{1}</h1>\n{2}", kHead,
                            escaped(title), overview(outcome, options, bytes));
  ArrayRef<LayerCost> layers = outcome.layers;
  if (layers.empty())
    return page + "<h2>Layers</h2>\n<p>No layer was quantized.\n</html>\n";
  Series errors(layers, true), sizes(layers, false);
  page += "<h2>Layers, from input to output</h2>\n"
          "<p>A layer's error is that of the worst output when that layer alone is quantized.";
  if (llvm::any_of(layers, [](const LayerCost &layer) { return layer.groupSize > 1; }))
    page += " A pale bar, marked &le;, is the error of several neighbours together.";
  if (llvm::any_of(layers, [](const LayerCost &layer) { return layer.staysFloat; }))
    page += " Layers in grey are kept in float, and so cause none.";
  page += "\n" + errors.chart(layers) + sizes.chart(layers) + "<h2>Layers, the worst first</h2>\n" +
          rows(layers.take_front(kFirstRows), errors, sizes);
  if (layers.size() > kFirstRows)
    page += format("<details><summary>{0} more</summary>\n{1}</details>\n",
                   layers.size() - kFirstRows, rows(layers.drop_front(kFirstRows), errors, sizes));
  return page + "</html>\n";
}

} // namespace lathe::quant
