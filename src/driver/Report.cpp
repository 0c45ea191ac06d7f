#include "driver/Report.h"

#include "support/Names.h"

namespace lathe {

llvm::json::Array portsJson(ArrayRef<Port> ports) {
  llvm::json::Array entries;
  for (const Port &port : ports) {
    llvm::json::Array shape;
    for (int64_t size : port.spec.sizes())
      shape.push_back(size == kUnknown ? llvm::json::Value(nullptr) : size);
    entries.push_back(llvm::json::Object{{"name", jsonText(port.name)},
                                         {"dtype", nameOf(port.spec.dtype)},
                                         {"shape", std::move(shape)}});
  }
  return entries;
}

std::string jsonFile(llvm::json::Value value) { return format("{0:2}\n", value); }

std::string portsText(StringRef role, ArrayRef<Port> ports) {
  std::string text;
  for (const Port &port : ports)
    text += format("  {0,-7} {1}  {2}\n", role, printable(port.name), typeText(port.spec));
  return text;
}

} // namespace lathe
