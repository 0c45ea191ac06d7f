// A GraphDef, binary or text.
#include "formats/tf/read/GraphEnds.h"
#include "formats/tf/read/Message.h"
#include "formats/tf/read/OutlineNodes.h"
#include "formats/tf/read/Sources.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/protobuf/WireCursor.h"

namespace lathe::tf {
namespace {

/// Whether the first node starts with a name and an op, however the file goes on.
bool startsLikeGraphDef(StringRef bytes) {
  constexpr uint64_t kFirst = 0x0a, kSecond = 0x12, kVersions = 0x22;
  WireCursor in{bytes};
  uint64_t tag = in.varint();
  // The library and the versions usually follow the nodes, but need not.
  for (; in.ok && (tag == kSecond || tag == kVersions); tag = in.varint())
    in.take(in.varint());
  in.varint();
  auto isWord = [&](uint64_t wanted) {
    StringRef word = in.varint() == wanted ? in.take(in.varint()) : StringRef();
    return !word.empty() && llvm::all_of(word, llvm::isPrint);
  };
  return tag == kFirst && isWord(kFirst) && isWord(kSecond);
}

class GraphDefSource : public Source {
public:
  explicit GraphDefSource(FileRef from) : file(std::move(from)) {
    parseMessage(*file, "GraphDef", graph);
    LATHE_REQUIRE(!graph.node().empty(), "the GraphDef {0} has no nodes", quoted(file->path()));
  }

  std::string kind() const override { return "TensorFlow GraphDef"; }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    LATHE_REQUIRE(selection.tags.empty(), "a GraphDef has no tags to choose from");
    Library library(graph, file);
    NodeGraph top(graph, library);
    Importer importer(graph, top, library, nullptr, context);
    importer.addSignature(graphInterface(top, selection), selection);
    return importer.finish(selection);
  }

  Outline outline(const Selection &) override {
    Library library(graph, file);
    return outlineOf(NodeGraph(graph, library), library);
  }

private:
  FileRef file;
  google::protobuf::Arena arena;
  proto::Graph &graph = *google::protobuf::Arena::CreateMessage<proto::Graph>(&arena);
};

} // namespace

std::unique_ptr<Source> openGraphDef(const FileRef &file) {
  StringRef field = firstTextField(file->bytes());
  if (field == "node" || field == "library" || field == "versions" ||
      startsLikeGraphDef(file->bytes()))
    return std::make_unique<GraphDefSource>(file);
  return nullptr;
}

} // namespace lathe::tf
