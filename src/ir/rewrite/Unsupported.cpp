#include "ir/rewrite/Unsupported.h"

#include "ir/dialect/Ops.h"
#include "ir/dialect/Program.h"
#include "support/Names.h"
#include "llvm/Support/Format.h"

namespace lathe {

std::string signatureText(mlir::Operation *op) {
  auto list = [](mlir::TypeRange types) {
    auto text = [](mlir::Type type) { return typeText(Spec::of(type)); };
    return llvm::join(llvm::map_range(types, text), ", ");
  };
  return format("({0}) -> ({1})", list(op->getOperandTypes()), list(op->getResultTypes()));
}

void Unsupported::add(mlir::Operation *op, StringRef reason) {
  add({kindOf(op), sourceName(op->getLoc()), signatureText(op), reason.str()});
}

void Unsupported::refuseIfAny(StringRef form) const {
  if (entries.empty())
    return;
  // One source op may have become many alike, as in an unrolled loop.
  std::vector<Entry> distinct;
  llvm::StringSet<> seen;
  size_t kindWidth = 0, nameWidth = 0;
  auto widen = [](size_t &width, StringRef cell) {
    constexpr size_t kWidest = 100;
    width = cell.size() > kWidest ? width : std::max(width, cell.size());
  };
  for (const Entry &entry : entries) {
    if (!seen.insert(entry.kind + '\0' + entry.name + '\0' + entry.types).second)
      continue;
    distinct.push_back(entry);
    widen(kindWidth, printable(entry.kind));
    widen(nameWidth, quoted(entry.name));
  }
  std::string text;
  llvm::raw_string_ostream out(text);
  out << distinct.size() << (distinct.size() == 1 ? " operation has" : " operations have") << " no "
      << form;
  for (const Entry &entry : distinct) {
    out << "\n  " << llvm::left_justify(printable(entry.kind), kindWidth) << "  "
        << llvm::left_justify(quoted(entry.name), nameWidth) << "  " << entry.types;
    if (!entry.reason.empty())
      out << ": " << entry.reason;
  }
  for (const std::string &note : notes)
    out << "\nnote: " << note;
  throw UnsupportedOps(text, std::move(distinct), notes);
}

} // namespace lathe
