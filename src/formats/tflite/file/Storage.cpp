#include "formats/tflite/file/Storage.h"

namespace lathe::tflite::writer {
namespace {

using enum schema::BuiltinOperator;
using schema::TensorType;

bool fitsIn(const Tensor &levels, Packing packing) {
  // With this added, a level that fits has no higher bits.
  auto offset = static_cast<uint8_t>(isSigned(packing.dtype) ? 1 << (packing.bits - 1) : 0);
  uint8_t seen = 0;
  levels.streamBytes([&](StringRef piece) {
    for (uint8_t level : piece.bytes())
      seen |= static_cast<uint8_t>(level + offset);
  });
  return seen >> packing.bits == 0;
}

class SparseEncoder {
public:
  SparseEncoder(const Tensor &weights, const SparseLayout &layout)
      : dense(weights.dense()), width(byteWidth(dense.dtype())),
        levels(layout.levelsFor(dense.shape())), tree(std::make_shared<SparseTree>(layout)) {
    for (const SparseLevel &level : levels) {
      tree->ends.emplace_back(level.isCompressed ? 1 : 0, 0);
      tree->indices.emplace_back();
    }
    visit(0, 0);
  }

  int64_t count() const { return std::ssize(values) / width; }

  /// With indices of one byte, and the tables around them.
  int64_t bytes() const {
    constexpr int64_t kTables = 256;
    int64_t total = std::ssize(values) + kTables;
    for (auto [level, ends, indices] : llvm::zip(levels, tree->ends, tree->indices))
      total += 2 * std::ssize(ends) + std::ssize(indices) * (level.extent > UINT8_MAX + 1 ? 2 : 1);
    return total;
  }

  void applyTo(Slot &slot) const {
    slot.data = Tensor::fromBytes(dense.dtype(), count(), values);
    slot.sparsity = tree;
  }

private:
  StringRef elementAt(int64_t place) const {
    return {dense.data() + place * width, static_cast<size_t>(width)};
  }

  bool isBlank(size_t depth, int64_t place) const {
    if (depth == levels.size())
      return elementAt(place).find_first_not_of('\0') == StringRef::npos;
    return llvm::all_of(llvm::seq(levels[depth].extent), [&](int64_t i) {
      return isBlank(depth + 1, place + i * levels[depth].stride);
    });
  }

  void visit(size_t depth, int64_t place) {
    if (depth == levels.size()) {
      values += elementAt(place);
      return;
    }
    auto [extent, stride, isCompressed] = levels[depth];
    for (int64_t i = 0; i < extent; ++i) {
      if (isCompressed && isBlank(depth + 1, place + i * stride))
        continue;
      if (isCompressed)
        tree->indices[depth].push_back(static_cast<int32_t>(i));
      visit(depth + 1, place + i * stride);
    }
    if (isCompressed)
      tree->ends[depth].push_back(static_cast<int32_t>(tree->indices[depth].size()));
  }

  Tensor dense;
  int64_t width;
  SmallVector<SparseLevel> levels;
  std::shared_ptr<SparseTree> tree;
  std::string values;
};

auto keyOf(const origin::StorageT &one) {
  return std::tuple(one.code, one.position, one.result_type, one.type, one.shape, one.order,
                    one.blocked, one.blocks, one.compressed);
}

class Restorer {
public:
  explicit Restorer(ArrayRef<std::unique_ptr<origin::StorageT>> sources) {
    std::map<decltype(keyOf({})), origin::StorageT *> distinct;
    for (const auto &source : sources) {
      if (static_cast<TensorType>(source->type) == TensorType::FLOAT16 && source->order.empty()) {
        halfSizes.insert(elementCount(source->shape));
        continue;
      }
      auto [entry, isNew] = distinct.try_emplace(keyOf(*source), source.get());
      if (isNew)
        bySize[elementCount(source->shape)].push_back(source.get());
      else
        entry->second->values = std::max(entry->second->values, source->values);
      if (static_cast<Code>(source->code) == DENSIFY)
        densified.insert(static_cast<TensorType>(source->type));
    }
  }

  /// Folding widens small float16 weights.
  void narrow(Subgraph &graph) const {
    auto isHalf = [&](Id id) {
      const Tensor &data = graph[id].data;
      return data && data.dtype() == DType::F32 && halfSizes.contains(data.size()) &&
             data.cast(DType::F16).cast(DType::F32).dense().bytes() == data.dense().bytes();
    };
    // Below this, the operator takes more bytes than it saves.
    constexpr int64_t kLeastElements = 96;
    llvm::DenseMap<Id, Id> widened;
    for (Operator &op : std::exchange(graph.operators, {})) {
      auto isChosen = [&](Id id) {
        return id != kAbsent && op.code != CUSTOM && isHalf(id) &&
               graph[id].data.size() >= kLeastElements;
      };
      SmallVector<Id *> chosen;
      if (!isWeights(op, 1) || op.code == DEQUANTIZE) {
        for (Id &id : op.inputs)
          if (isChosen(id))
            chosen.push_back(&id);
      } else if (isChosen(op.inputs[1])) {
        // Old runtimes read a layer's bias as float16 if its filter is.
        size_t bias = op.code == TRANSPOSE_CONV ? 3 : 2;
        if (bias >= op.inputs.size() || op.inputs[bias] == kAbsent)
          chosen = {&op.inputs[1]};
        else if (isHalf(op.inputs[bias]))
          chosen = {&op.inputs[1], &op.inputs[bias]};
      }
      for (Id *id : chosen) {
        auto [entry, isNew] = widened.try_emplace(*id);
        if (isNew)
          entry->second = graph.addWidened(graph[*id].data.cast(DType::F16), graph[*id].name);
        *id = entry->second;
      }
      graph.operators.push_back(std::move(op));
    }
  }

  void restore(Subgraph &graph) {
    // By the dense slot, and the source or else null.
    std::map<std::pair<Id, const origin::StorageT *>, Id> made;
    std::vector<Operator> operators;
    for (Operator &op : graph.operators) {
      for (auto [position, id] : llvm::enumerate(op.inputs)) {
        if (id == kAbsent || !graph[id].data || graph[id].data.size() == 0 ||
            graph[id].blockScales != kAbsent || graph[id].packedAs || op.outputs.empty())
          continue;
        SmallVector<const origin::StorageT *> sources = bySize.lookup(graph[id].data.size());
        llvm::erase_if(sources, [&](auto *source) { return !suits(*source, graph, op, position); });
        if (isWeights(op, position) && densified.contains(tensorTypeFor(graph[id].dtype)))
          sources.push_back(nullptr);
        for (const origin::StorageT *source : sources) {
          auto [entry, isNew] = made.try_emplace({id, source});
          if (isNew)
            entry->second = store(graph, id, source, operators);
          if (entry->second == kAbsent)
            continue;
          id = entry->second;
          if (graph[id].data)
            op.version = std::max(op.version, versionFor(op, graph[id], *source));
          break;
        }
      }
      operators.push_back(std::move(op));
    }
    graph.operators = std::move(operators);
    graph.dropUnusedSlots();
  }

private:
  static bool isWeights(const Operator &op, size_t position) {
    return op.code == DEQUANTIZE ||
           (position == 1 &&
            llvm::is_contained({CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV},
                               op.code));
  }

  /// Whether `op` can take an operand as `source` was stored: it is the same kernel, or one that
  /// unpacks anything.
  static bool suits(const origin::StorageT &source, const Subgraph &graph, const Operator &op,
                    size_t position) {
    const Slot &weights = graph[op.inputs[position]];
    auto code = static_cast<Code>(source.code);
    auto type = static_cast<TensorType>(source.type);
    bool isSameKernel =
        code == op.code && source.position == position &&
        static_cast<TensorType>(source.result_type) == tensorTypeFor(graph[op.outputs[0]].dtype);
    bool isSameShape = IntsRef(source.shape) == IntsRef(weights.shape);
    if (std::optional<Packing> packing = packingOf(type))
      return source.order.empty() && packing->dtype == weights.dtype &&
             ((isSameKernel && isSameShape) || op.code == DEQUANTIZE);
    return dtypeFor(type) == weights.dtype && isSameShape &&
           (isSameKernel || (code == DENSIFY && isWeights(op, position)));
  }

  static int32_t versionFor(const Operator &op, const Slot &weights,
                            const origin::StorageT &source) {
    if (op.code != DEQUANTIZE)
      return source.version;
    return weights.packedAs == TensorType::INT4 ? 6 : weights.packedAs == TensorType::INT2 ? 7 : 8;
  }

  /// The slot to read in place of `id`, or none if its values do not lend themselves to it. Without
  /// a source, they are compressed along their last axis if that saves a quarter.
  static Id store(Subgraph &graph, Id id, const origin::StorageT *source,
                  std::vector<Operator> &operators) {
    Slot slot = graph[id];
    if (auto packing = source ? packingOf(static_cast<TensorType>(source->type)) : std::nullopt) {
      if (!fitsIn(slot.data, *packing))
        return kAbsent;
      slot.packedAs = static_cast<TensorType>(source->type);
      slot.data = packed(slot.data, packing->bits);
      return graph.add(slot);
    }
    int64_t rank = slot.data.rank();
    SparseLayout layout = {.order = range(rank), .compressed = {rank - 1}};
    if (source)
      layout = {Ints(IntsRef(source->order)), Ints(IntsRef(source->blocked)),
                Ints(IntsRef(source->blocks)), Ints(IntsRef(source->compressed))};
    if (layout.levelsFor(slot.shape).empty())
      return kAbsent;
    SparseEncoder encoder(slot.data, layout);
    // LiteRT takes a tensor without bytes for no constant.
    if (encoder.count() == 0 || (source ? encoder.count() > source->values
                                        : encoder.bytes() > slot.data.byteSize() * 3 / 4))
      return kAbsent;
    encoder.applyTo(slot);
    Id sparse = graph.add(slot);
    if (source && static_cast<Code>(source->code) != DENSIFY)
      return sparse;
    Id whole = graph.add({slot.name, slot.dtype, slot.shape, {}, slot.quantization});
    operators.push_back({DENSIFY, {sparse}, {whole}});
    return whole;
  }

  /// By the number of elements.
  llvm::DenseMap<int64_t, SmallVector<const origin::StorageT *>> bySize;
  llvm::DenseSet<int64_t> halfSizes;
  /// The types of the weights that the source expanded as it loaded.
  std::set<TensorType> densified;
};

} // namespace

Tensor packed(const Tensor &levels, int64_t bits) {
  int64_t count = llvm::divideCeilSigned(levels.size() * bits, 8);
  return Tensor::deferred(DType::U8, count, levels, [=](ArrayRef<Tensor> sources) {
    Tensor dense = sources[0].dense(), bytes = Tensor::zeros(DType::U8, count);
    const char *all = dense.data();
    char *out = bytes.data();
    for (int64_t i = 0, size = dense.size(); i < size; ++i)
      out[i * bits >> 3] |= static_cast<char>((all[i] & ((1 << bits) - 1)) << (i * bits & 7));
    return bytes;
  });
}

void restoreStorage(Graph &graph, ArrayRef<std::unique_ptr<origin::StorageT>> sources) {
  if (sources.empty())
    return;
  Restorer restorer(sources);
  for (Subgraph &subgraph : graph.subgraphs) {
    restorer.narrow(subgraph);
    restorer.restore(subgraph);
  }
}

} // namespace lathe::tflite::writer
