#include "formats/ncnn/write/File.h"

#include "support/Refusal.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Format.h"

namespace lathe::ncnn {
namespace {

void insertSplits(Net &net) {
  std::vector<SmallVector<Blob *, 1>> readers(net.blobs.size());
  std::vector<SmallVector<Layer, 0>> splits(net.layers.size());
  for (Layer &layer : net.layers)
    for (Blob &bottom : layer.bottoms)
      readers[bottom].push_back(&bottom);
  for (auto [layer, following] : llvm::zip(net.layers, splits))
    for (Blob top : layer.tops) {
      if (readers[top].size() < 2)
        continue;
      Layer &split = following.emplace_back(Layer{"Split", {top}});
      // An unmarked Split would round a float32 blob.
      bool isWidener = layer.type == kWidener && layer.params.empty();
      if (isFullPrecision(layer) || layer.bottoms.empty() || isWidener)
        split.params[kFeatureMask] = kFullPrecision;
      for (Blob *reader : readers[top]) {
        split.tops.push_back(*reader = std::ssize(net.blobs));
        net.blobs.push_back(net.blobs[top]);
      }
    }
  std::vector<Layer> all;
  for (auto [layer, following] : llvm::zip(net.layers, splits)) {
    all.push_back(std::move(layer));
    llvm::append_range(all, following);
  }
  net.layers = std::move(all);
}

void nameBlobs(Net &net, ArrayRef<Blob> ports) {
  constexpr size_t kLongest = 200; // ncnn reads 255 characters.
  llvm::SetVector<Blob> order(ports.begin(), ports.end());
  for (const Layer &layer : net.layers)
    order.insert_range(layer.tops);
  llvm::StringMap<int64_t> taken;
  for (Blob blob : order) {
    std::string &name = net.blobs[blob];
    std::string stem = name.empty() ? "blob" : StringRef(name).take_back(kLongest).str();
    for (char &c : stem)
      c = llvm::isPrint(c) && c != ' ' ? c : '_';
    for (name = stem; !taken.try_emplace(name, 0).second;)
      name = format("{0}_{1}", stem, ++taken[stem]);
  }
}

void writeNumber(double value, bool isFloat, llvm::raw_ostream &out) {
  constexpr double kLargest =
      std::numeric_limits<float>::max(); // There is no spelling of infinity.
  if (isFloat) {
    out << llvm::format("%.8e", double{static_cast<float>(std::clamp(value, -kLargest, kLargest))});
    return;
  }
  out << static_cast<int64_t>(value);
}

/// The largest finite magnitude among float32 bytes. Magnitudes are ordered as their bits are.
float peakOf(StringRef bytes) {
  constexpr int32_t kInfinite = 0x7F800000;
  int32_t peak = 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    auto size =
        static_cast<int32_t>(llvm::support::endian::read32le(bytes.data() + at) & INT32_MAX);
    peak = std::max(peak, size < kInfinite ? size : 0);
  }
  return std::bit_cast<float>(peak);
}

void writeWeight(Weight &weight, bool float16, llvm::raw_ostream &out) {
  constexpr float kLargestHalf = 65504, kLeastNormalHalf = 0x1p-14;
  Tensor values = weight.areLevels || weight.values.dtype() == DType::F32
                      ? weight.values
                      : weight.values.cast(DType::F32);
  bool isHalved = float16 && weight.isTagged && !weight.areLevels;
  if (isHalved) {
    weight.peak = peakOf((values = values.dense()).bytes());
    isHalved = weight.peak == 0 || (weight.peak >= kLeastNormalHalf && weight.peak <= kLargestHalf);
  }
  if (uint32_t tag = weight.areLevels ? kInt8Tag : isHalved ? kFloat16Tag : 0; weight.isTagged)
    out.write(reinterpret_cast<const char *>(&tag), sizeof(tag));
  values = isHalved ? values.cast(DType::F16) : values;
  values.streamBytes([&](StringRef bytes) {
    if (values.dtype() == DType::F32)
      weight.peak = std::max(weight.peak, peakOf(bytes));
    out << bytes;
  });
  out.write_zeros(static_cast<uint64_t>(-values.byteSize()) % 4);
  weight.values.evict();
}

} // namespace

void dropUnusedLayers(Net &net, ArrayRef<Blob> ports) {
  llvm::DenseSet<Blob> needed(ports.begin(), ports.end());
  std::vector<Layer> kept;
  for (Layer &layer : llvm::reverse(net.layers))
    if (llvm::any_of(layer.tops, [&](Blob top) { return needed.contains(top); })) {
      needed.insert_range(layer.bottoms);
      kept.push_back(std::move(layer));
    }
  std::ranges::reverse(kept);
  net.layers = std::move(kept);
}

void finish(Net &net, ArrayRef<Blob> ports) {
  insertSplits(net);
  nameBlobs(net, ports);
}

void writeParam(const Net &net, llvm::raw_ostream &out) {
  size_t blobs = 0;
  for (const Layer &layer : net.layers)
    blobs += layer.tops.size();
  out << kMagic << '\n' << net.layers.size() << ' ' << blobs << '\n';
  for (const Layer &layer : net.layers) {
    out << llvm::left_justify(layer.type, 16) << ' ' << net.blobs[layer.tops.front()] << ' '
        << layer.bottoms.size() << ' ' << layer.tops.size();
    for (Blob blob : join(layer.bottoms, layer.tops))
      out << ' ' << net.blobs[blob];
    for (const auto &[id, param] : layer.params) {
      if (param.values.empty())
        continue;
      out << ' ' << (param.isArray ? kArrayBase - id : id) << '=';
      if (param.isArray)
        out << param.values.size();
      for (double value : param.values)
        writeNumber(value, param.isFloat, out << (param.isArray ? "," : ""));
    }
    out << '\n';
  }
}

void writeWeights(Net &net, bool float16, llvm::raw_ostream &out) {
  for (Layer &layer : net.layers)
    for (Weight &weight : layer.weights)
      writeWeight(weight, float16, out);
}

} // namespace lathe::ncnn
