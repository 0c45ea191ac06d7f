// The new entry has new outer tables, in front of all the old bytes, into which they point. So
// whatever lies deeper is kept without being understood.
#include "formats/tflite/file/Metadata.h"

#include "tflite/Metadata_generated.h"

namespace lathe::tflite::writer {
namespace {

using flatbuffers::Offset;
using flatbuffers::voffset_t;
using Ports = flatbuffers::Vector<Offset<metadata::Port>>;

class Editor {
public:
  explicit Editor(StringRef entry) : old(entry.begin(), entry.end()) {
    // The strictest alignment in the format.
    constexpr size_t kAlignment = 16;
    old.resize(llvm::alignTo(old.size(), kAlignment));
    builder.TrackMinAlign(kAlignment);
    builder.PushBytes(old.data(), old.size());
  }

  std::string edit(int64_t index, const PortChanges &inputs, const PortChanges &outputs) {
    using metadata::Subgraph;
    flatbuffers::Verifier verifier(old.data(), old.size());
    const metadata::Model *model =
        metadata::VerifyModelBuffer(verifier) ? metadata::GetModel(old.data()) : nullptr;
    if (!model || !model->subgraphs() || index < 0 || index >= model->subgraphs()->size())
      return "";
    const Subgraph *subgraph = model->subgraphs()->Get(index);
    Fields fields = {{Subgraph::VT_INPUTS, edit(subgraph->inputs(), inputs)},
                     {Subgraph::VT_OUTPUTS, edit(subgraph->outputs(), outputs)}};
    // These concern all inputs, or all outputs, together.
    if (!inputs.keepsAll())
      fields.insert({{Subgraph::VT_INPUT_PROCESS_UNITS, 0}, {Subgraph::VT_INPUT_GROUPS, 0}});
    if (!outputs.keepsAll())
      fields.insert({{Subgraph::VT_OUTPUT_PROCESS_UNITS, 0},
                     {Subgraph::VT_OUTPUT_GROUPS, 0},
                     {Subgraph::VT_CUSTOM, 0}});
    auto only = copy(subgraph, Subgraph::VT_CUSTOM, fields);
    metadata::FinishModelBuffer(
        builder, copy(model, metadata::Model::VT_MIN_PARSER_VERSION,
                      {{metadata::Model::VT_SUBGRAPHS, builder.CreateVector(&only, 1).Union()}}));
    return {reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize()};
  }

private:
  /// A null offset leaves a field out.
  using Fields = std::map<voffset_t, Offset<void>>;

  /// All fields up to `last` are offsets.
  template <typename T> Offset<T> copy(const T *source, voffset_t last, const Fields &changed) {
    const auto *table = reinterpret_cast<const flatbuffers::Table *>(source);
    flatbuffers::uoffset_t start = builder.StartTable();
    for (voffset_t field = flatbuffers::FieldIndexToOffset(0); field <= last;
         field += sizeof(field))
      if (changed.contains(field))
        builder.AddOffset(field, changed.at(field));
      else if (const auto *target = table->GetPointer<const uint8_t *>(field))
        builder.AddOffset(field, Offset<void>(old.data() + old.size() - target));
    return builder.EndTable(start);
  }

  Offset<void> edit(const Ports *described, const PortChanges &changes) {
    using metadata::Port;
    if (!described)
      return 0;
    std::vector<Offset<Port>> ports;
    for (const auto &[name, position, isRetyped] : changes.ports)
      if (position < 0 || position >= described->size())
        ports.push_back(metadata::CreatePort(builder, builder.CreateString(name)));
      else
        // The statistics are of the stored values. All else is about the real ones.
        ports.push_back(copy(described->Get(position), Port::VT_ASSOCIATED_FILES,
                             isRetyped ? Fields{{Port::VT_STATS, 0}} : Fields()));
    return builder.CreateVector(ports).Union();
  }

  std::vector<uint8_t> old;
  flatbuffers::FlatBufferBuilder builder;
};

} // namespace

bool PortChanges::keepsAll() const {
  return std::ssize(ports) == countBefore &&
         llvm::all_of(ports, [](const Port &port) { return port.position >= 0; });
}

bool PortChanges::isNone() const {
  return keepsAll() && llvm::none_of(ports, [](const Port &port) { return port.isRetyped; });
}

std::string editPortMetadata(StringRef entry, int64_t subgraph, const PortChanges &inputs,
                             const PortChanges &outputs) {
  return entry.empty() ? "" : Editor(entry).edit(subgraph, inputs, outputs);
}

} // namespace lathe::tflite::writer
