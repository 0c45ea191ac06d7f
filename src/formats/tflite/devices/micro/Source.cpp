#include "formats/tflite/devices/micro/Source.h"

#include "format/Outputs.h"
#include "formats/tflite/devices/micro/Arena.h"
#include "formats/tflite/devices/micro/Kernels.h"
#include "llvm/Support/Path.h"

namespace lathe::tflite::writer::micro {
namespace {

constexpr StringRef kNotice =
    "// Written by Tensorlathe. Changes are lost when it is converted again.\n";

/// The file's stem as an identifier. Its ending keeps it from being a keyword.
std::string namespaceFor(StringRef path) {
  SmallVector<std::string> words = {""};
  for (char letter : llvm::sys::path::stem(path))
    if (llvm::isAlnum(letter))
      words.back() += letter;
    else
      words.emplace_back();
  llvm::erase(words, "");
  if (words.empty() || words.back() != "model")
    words.emplace_back("model");
  return (llvm::isDigit(words[0][0]) ? "m" : "") + llvm::join(words, "_");
}

/// Octal escapes leave nothing that could end the string or form a trigraph.
std::string literalOf(StringRef text) {
  std::string literal;
  llvm::raw_string_ostream out(literal);
  for (unsigned char letter : text)
    if (llvm::isAlnum(static_cast<char>(letter)) ||
        StringRef(" _-.:/").contains(static_cast<char>(letter)))
      out << letter;
    else
      out << llvm::format("\\%03o", letter);
  return '"' + literal + '"';
}

/// In the order of the interpreter's.
void writePorts(llvm::raw_ostream &out, StringRef array, const Subgraph &graph, const Ids &ids,
                ArrayRef<std::string> names, IntsRef order) {
  if (ids.empty())
    return;
  out << "constexpr Port " << array << "[] = {\n";
  for (int64_t position : order.empty() ? range(std::ssize(ids)) : Ints(order)) {
    const Quantization &grid = graph[ids[position]].quantization;
    out << "    {" << literalOf(names[position])
        << llvm::format(", %.8ef, ", grid ? grid.scales[0] : 0.0) << (grid ? grid.zeroPoints[0] : 0)
        << "},\n";
  }
  out << "};\n";
}

void writeHeader(llvm::raw_ostream &out, const Graph &graph, size_t size, int64_t arenaBytes,
                 StringRef space) {
  std::set<StringRef> kernels;
  for (const Subgraph &subgraph : graph.subgraphs)
    for (const Operator &op : subgraph.operators)
      kernels.insert(kernelName(op));
  out << kNotice << "#pragma once\n\n#include <stddef.h>\n\nnamespace " << space << " {\n\n"
      << "// For tflite::GetModel.\nconstexpr size_t kSize = " << size << ";\n"
      << "alignas(16) extern const unsigned char kData[kSize];\n\n"
      << "// For an arena that is aligned to 16 bytes.\n#ifdef CMSIS_NN\n"
      << "constexpr size_t kArenaSize = " << arenaBytes + cmsisBytes(graph) << ";\n#else\n"
      << "constexpr size_t kArenaSize = " << arenaBytes << ";\n#endif\n\n"
      << "// For tflite::MicroResourceVariables::Create, unless it is 0.\n"
      << "constexpr int kVariableCount = " << countVariables(graph) << ";\n\n"
      << "// A value stands for scale * (value - zero_point), unless the scale is 0.\n"
      << "struct Port {\n  const char *name;\n  float scale;\n  int zero_point;\n};\n";
  const Subgraph &main = graph.subgraphs[0];
  const Signature &signature = graph.signatures[0];
  writePorts(out, "kInputs", main, main.inputs, signature.inputs, signature.inputOrder);
  writePorts(out, "kOutputs", main, main.outputs, signature.outputs, signature.outputOrder);
  out << "\n// Fills a tflite::MicroMutableOpResolver<kOperatorCount>, and says whether it could.\n"
      << "constexpr unsigned kOperatorCount = " << kernels.size() << ";\n"
      << "template <typename Resolver> bool AddOperators(Resolver &resolver) {\n  return true";
  for (StringRef name : kernels)
    out << " &&\n         resolver.Add" << name << "() == 0";
  out << ";\n}\n\n} // namespace " << space << "\n";
}

} // namespace

std::string writeSource(const Graph &graph, StringRef bytes, int64_t arenaBytes, OutputFiles &files,
                        StringRef path) {
  constexpr size_t kBytesInLine = 20;
  std::string space = namespaceFor(path), header = fileBeside(path, ".h");
  llvm::raw_ostream &out = files.create(path);
  out << kNotice << "namespace " << space << " {\n\nalignas(16) extern const unsigned char kData["
      << bytes.size() << "] = {";
  for (auto [index, byte] : llvm::enumerate(bytes.bytes()))
    out << (index % kBytesInLine == 0 ? "\n    " : "") << static_cast<unsigned>(byte) << ',';
  out << "\n};\n\n} // namespace " << space << "\n";
  writeHeader(files.create(header), graph, bytes.size(), arenaBytes, space);
  return header;
}

} // namespace lathe::tflite::writer::micro
