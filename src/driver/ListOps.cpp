#include "driver/Formats.h"
#include "driver/Tools.h"

namespace lathe {

namespace {

/// A paragraph of the names.
std::string wrapped(ArrayRef<std::string> names) {
  constexpr size_t kWidth = 116;
  std::string text, line;
  for (const std::string &name : names) {
    if (!line.empty() && line.size() + name.size() > kWidth)
      text += std::exchange(line, "") + "\n";
    line += format("{0}`{1}`", line.empty() ? "" : " ", name);
  }
  return text + line + "\n";
}

} // namespace

std::string listOps(bool asJson) {
  llvm::json::Object json;
  std::string page =
      "# Supported ops\n\nThe ops that each reader takes. `lathe inspect MODEL` says "
      "which targets take a given model.\n"
      "This page is the output of `lathe ops`.\n";
  for (const Format &listing : llvm::make_pointee_range(llvm::reverse(formats()))) {
    if (!listing.supportedOps)
      continue;
    std::vector<std::string> names = listing.supportedOps();
    llvm::sort(names);
    json[listing.key] = names;
    page += format("\n## {0}: {1} ops\n\n{2}", listing.title, names.size(), wrapped(names));
    if (listing.remarksOnOps)
      page += "\n" + listing.remarksOnOps();
  }
  return asJson ? format("{0:2}\n", llvm::json::Value(std::move(json))) : page;
}

} // namespace lathe
