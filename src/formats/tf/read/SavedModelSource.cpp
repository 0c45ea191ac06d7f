// A SavedModel of TensorFlow 1 or 2. Both have a top-level graph that each signature names tensors
// of; in the second, that graph holds the variables and passes them to a function.
#include "formats/tf/read/GraphEnds.h"
#include "formats/tf/read/Message.h"
#include "formats/tf/read/OutlineNodes.h"
#include "formats/tf/read/SavedModel.pb.h"
#include "formats/tf/read/Sources.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/Path.h"

namespace lathe::tf {
namespace {

namespace fs = llvm::sys::fs;

constexpr StringRef kInitSignature = "__saved_model_init_op";

std::string inFolder(StringRef folder, StringRef name) {
  llvm::SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return path.str().str();
}

std::optional<std::string> modelIn(StringRef folder) {
  for (StringRef name : {"saved_model.pb", "saved_model.pbtxt"})
    if (fs::is_regular_file(inFolder(folder, name)))
      return inFolder(folder, name);
  return std::nullopt;
}

/// The model in the subfolder with the highest number, as TensorFlow Serving chooses.
std::optional<std::string> latestVersionIn(StringRef folder) {
  std::map<uint64_t, std::string> versions;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (uint64_t number = 0; llvm::to_integer(llvm::sys::path::filename(entry->path()), number, 10))
      if (std::optional<std::string> model = modelIn(entry->path()))
        versions[number] = std::max(versions[number], *model);
  return versions.empty() ? std::nullopt : std::optional(versions.rbegin()->second);
}

std::set<std::string> tagsOf(const proto::MetaGraph &graph) {
  return {graph.meta_info_def().tags().begin(), graph.meta_info_def().tags().end()};
}

std::vector<std::string> signatureKeys(const proto::MetaGraph &graph) {
  std::set<std::string> keys;
  for (const auto &signature : graph.signature_def())
    if (!StringRef(signature.key()).starts_with("__saved_model_"))
      keys.insert(signature.key());
  return {keys.begin(), keys.end()};
}

const proto::SignatureDef &signatureOf(const proto::MetaGraph &graph, StringRef key) {
  for (const auto &signature : graph.signature_def())
    if (signature.key() == key)
      return signature.value();
  return proto::SignatureDef::default_instance();
}

Terminals terminalsOf(const google::protobuf::RepeatedPtrField<proto::SignatureDef::Port> &ports,
                      const NodeGraph &top) {
  Terminals terminals;
  for (const proto::SignatureDef::Port &port : ports) {
    const auto &info = port.value();
    LATHE_REQUIRE(!info.name().empty(),
                  "the signature's {0} is a sparse or composite tensor\n"
                  "note: export a signature that has its parts as plain tensors",
                  quoted(port.key()));
    Edge edge = top.find(info.name());
    LATHE_REQUIRE(edge, "the signature's {0} is the tensor {1}, which the graph does not have",
                  quoted(port.key()), quoted(info.name()));
    terminals.push_back({port.key(), numberOf(edge)});
  }
  std::ranges::sort(terminals, {}, &Terminal::name);
  auto twice = std::ranges::adjacent_find(terminals, {}, &Terminal::name);
  LATHE_REQUIRE(twice == terminals.end(), "the signature has {0} twice", quoted(twice->name));
  return terminals;
}

Interface interfaceOf(const proto::MetaGraph &graph, const std::string &key, const NodeGraph &top) {
  const proto::SignatureDef &signature = signatureOf(graph, key);
  Interface interface{
      {key, terminalsOf(signature.inputs(), top), terminalsOf(signature.outputs(), top)}};
  for (const proto::SignatureDef::Port &port : signature.inputs())
    if (port.value().has_tensor_shape())
      if (std::optional<Ints> shape = decodeShape(port.value().tensor_shape()))
        interface.shapes[port.key()] = *shape;
  return interface;
}

/// Does what TensorFlow's loader does: it restores, and then runs the initializer.
void load(const proto::MetaGraph &graph, Variables &variables) {
  for (const proto::AssetFile &asset : graph.asset_file_def())
    variables.addAsset(asset.tensor_info().name(), asset.filename());
  for (const proto::MetaGraph::Collection &collection : graph.collection_def())
    if (collection.key() == "saved_model_assets")
      for (const auto &message : collection.value().any_list().value())
        if (proto::AssetFile asset; asset.ParseFromString(message.value()))
          variables.addAsset(asset.tensor_info().name(), asset.filename());
  variables.run(graph.saver_def().restore_op_name());
  for (const proto::SignatureDef::Port &port : signatureOf(graph, kInitSignature).outputs())
    variables.run(port.value().name());
  for (const proto::MetaGraph::Collection &collection : graph.collection_def())
    if (collection.key() == "saved_model_main_op" || collection.key() == "legacy_init_op")
      for (const std::string &node : collection.value().node_list().value())
        variables.run(node);
}

class SavedModelSource : public Source {
public:
  explicit SavedModelSource(FileRef from) : file(std::move(from)) {
    parseMessage(*file, "SavedModel", model);
    LATHE_REQUIRE(!model.meta_graphs().empty(), "the SavedModel {0} is truncated: it has no graph",
                  quoted(file->path()));
  }

  std::string kind() const override { return "TensorFlow SavedModel"; }

  std::vector<std::string> signatures() const override {
    const proto::MetaGraph *graph = servingGraph();
    std::vector<std::string> keys = signatureKeys(graph ? *graph : model.meta_graphs(0));
    return keys.empty() ? Source::signatures() : keys;
  }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    const proto::MetaGraph &graph = chooseGraph(selection.tags);
    Library library(graph.graph_def(), file);
    for (const proto::OpDef &op : graph.meta_info_def().stripped_op_list().op())
      library.declare(op);
    NodeGraph top(graph.graph_def(), library);
    Variables variables(top, library);
    load(graph, variables);

    Importer importer(graph.graph_def(), top, library, &variables, context);
    std::vector<std::string> keys = signatureKeys(graph);
    LATHE_REQUIRE(!keys.empty() || !selection.outputs.empty(),
                  "the SavedModel has no signature\n"
                  "note: save it with signatures=..., or name tensors with --input and --output");
    // Outputs that are tensors of the graph need no signature to say what they depend on.
    bool namesTensors = !selection.outputs.empty() && selection.signatures.empty() &&
                        keys.size() > 1 && !llvm::is_contained(keys, kDefaultSignature);
    if (keys.empty() || namesTensors)
      importer.addSignature(graphInterface(top, selection), selection);
    else
      for (const std::string &key : chooseSignatures(selection, keys))
        importer.addSignature(interfaceOf(graph, key, top), selection);
    return variables.whileChecking([&] { return importer.finish(selection); });
  }

  /// The nodes that only save and restore belong to no signature.
  Outline outline(const Selection &selection) override {
    const proto::MetaGraph &graph = chooseGraph(selection.tags);
    Library library(graph.graph_def(), file);
    NodeGraph top(graph.graph_def(), library);
    std::vector<std::string> keys = signatureKeys(graph);
    std::vector<int> ends;
    if (!keys.empty())
      for (const auto &port : signatureOf(graph, chooseSignatures(selection, keys)[0]).outputs())
        if (Edge edge = top.find(port.value().name()))
          ends.push_back(edge.node);
    return outlineOf(top, library, ends);
  }

private:
  const proto::MetaGraph *graphTagged(const std::set<std::string> &tags) const {
    for (const proto::MetaGraph &graph : model.meta_graphs())
      if (tagsOf(graph) == tags)
        return &graph;
    return nullptr;
  }

  const proto::MetaGraph *servingGraph() const {
    return model.meta_graphs_size() == 1 ? &model.meta_graphs(0) : graphTagged({"serve"});
  }

  const proto::MetaGraph &chooseGraph(ArrayRef<std::string> tags) const {
    if (const auto *graph = tags.empty() ? servingGraph() : graphTagged({tags.begin(), tags.end()}))
      return *graph;
    auto sets = llvm::map_to_vector(model.meta_graphs(), [](const proto::MetaGraph &graph) {
      return llvm::join(tagsOf(graph), ",");
    });
    refuse("the SavedModel has no graph with the tags {0}; it has {1}\nnote: choose with --tag",
           quoted(tags.empty() ? "serve" : llvm::join(tags, ",")), quotedList(sets));
  }

  FileRef file;
  google::protobuf::Arena arena;
  proto::SavedModel &model = *google::protobuf::Arena::CreateMessage<proto::SavedModel>(&arena);
};

} // namespace

std::unique_ptr<Source> openSavedModel(StringRef path) {
  if (fs::is_directory(path)) {
    std::optional<std::string> model = modelIn(path);
    model = model ? model : latestVersionIn(path);
    return model ? std::make_unique<SavedModelSource>(MappedFile::open(*model)) : nullptr;
  }
  FileRef file = MappedFile::open(path);
  StringRef field = firstTextField(file->bytes());
  // A binary one starts with its schema's version, which is 1, and the tag of its first graph.
  if (field == "saved_model_schema_version" || field == "meta_graphs" ||
      file->bytes().starts_with("\x08\x01\x12"))
    return std::make_unique<SavedModelSource>(file);
  return nullptr;
}

} // namespace lathe::tf
