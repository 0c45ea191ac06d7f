// Shardy's attributes, from bytecode to the text that Shardy would print.
#include "formats/hlo/bytecode/EntryReader.h"

namespace lathe::hlo {
namespace {

enum Code : uint8_t {
  kManualAxes = 0,
  kMeshAxis = 1,
  kMesh = 2,
  kSubAxis = 3,
  kAxis = 4,
  kDimension = 5,
  kSharding = 6,
  kShardings = 7,
  kAxisList = 11,
  kAxisLists = 12,
  kAllToAll = 13,
  kAllToAllList = 14,
  kUnreducedSharding = 15,
  kUnreducedShardings = 16,
};

constexpr size_t kLongestText = 1 << 20;

std::string inQuotes(StringRef name) {
  std::string text = "\"";
  llvm::raw_string_ostream stream(text);
  llvm::printEscapedString(name, stream);
  return text + '"';
}

/// An attribute as it stands inside another: without its mnemonic.
std::string partText(mlir::Attribute part) {
  if (auto name = dyn_cast<mlir::StringAttr>(part))
    return inQuotes(name);
  if (auto symbol = dyn_cast<mlir::FlatSymbolRefAttr>(part))
    return format("{0}", symbol);
  auto opaque = dyn_cast<mlir::OpaqueAttr>(part);
  LATHE_REQUIRE(opaque, "a sharding holds an attribute of the wrong kind");
  StringRef text = opaque.getAttrData();
  if (text.starts_with("mesh<"))
    return text.str();
  return text.drop_while([](char c) { return llvm::isLower(c) || c == '_'; }).str();
}

std::string readParts(Cursor &cursor, EntryReader &entries) {
  std::string text;
  for (uint64_t left = cursor.count(); left > 0; --left) {
    text += partText(entries.attribute(cursor)) + (left > 1 ? ", " : "");
    LATHE_REQUIRE(text.size() <= kLongestText, "a sharding is too large");
  }
  return text;
}

/// `, name=<open>text<close>`, or nothing for no text.
std::string clause(const char *pattern, const std::string &text) {
  return text.empty() ? "" : format(pattern, text);
}

} // namespace

std::string readShardyAttribute(Cursor &cursor, EntryReader &entries) {
  auto parts = [&] { return readParts(cursor, entries); };
  auto number = [&] { return std::to_string(cursor.signedVarint()); };
  // The elements of a braced list are evaluated in order, unlike a call's arguments.
  auto text = [](std::initializer_list<std::string> pieces) { return llvm::join(pieces, ""); };
  switch (uint64_t code = cursor.varint()) {
  case kManualAxes:
    return text({"manual_axes{", parts(), "}"});
  case kMeshAxis:
    return text({inQuotes(entries.string(cursor)), "=", number()});
  case kMesh:
    return text({"mesh<[", parts(), "]",
                 clause(", device_ids=[{0}]", llvm::join(cursor.list(number), ", ")), ">"});
  case kSubAxis:
    return text({":(", number(), ")", number()});
  case kAxis: {
    std::string name = inQuotes(entries.string(cursor));
    mlir::Attribute subAxis = entries.optionalAttribute(cursor);
    return subAxis ? name + partText(subAxis) : name;
  }
  case kDimension: {
    std::string axes = parts();
    if (bool isClosed = cursor.byte(); !isClosed)
      axes += axes.empty() ? "?" : ", ?";
    auto [priority, hasPriority] = cursor.flagged();
    return text({"{", axes, "}", hasPriority ? format("p{0}", priority) : ""});
  }
  case kSharding:
  case kUnreducedSharding:
    return text({"sharding<", partText(entries.attribute(cursor)), ", [", parts(), "]",
                 clause(", replicated={{{0}}", parts()),
                 clause(", unreduced={{{0}}", code == kSharding ? "" : parts()), ">"});
  case kShardings:
  case kUnreducedShardings:
    return text({"sharding_per_value<[", parts(), "]>"});
  case kAxisList:
    return text({"axis_ref_list{", parts(), "}"});
  case kAxisLists:
    return text({"list_of_axis_ref_lists[", parts(), "]"});
  case kAllToAll:
    return text({"{", parts(), "}: ", number(), "->", number()});
  case kAllToAllList:
    return text({"all_to_all_param_list[", parts(), "]"});
  default: // Sharding rules and the like change no result.
    return format("unknown<{0}>", code);
  }
}

} // namespace lathe::hlo
