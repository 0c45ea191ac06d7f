#include "formats/ncnn/read/Weights.h"

#include "formats/ncnn/Cells.h"
#include "support/Names.h"
#include "llvm/Support/Endian.h"

namespace lathe::ncnn {
namespace {

/// Float32 alone, or behind a tag for float32 or float16, or behind the tag for int8.
enum class Storage : uint8_t { Plain, Tagged, Levels };

struct Array {
  int64_t count;
  Storage storage = Storage::Plain;
};
using Arrays = SmallVector<Array, 4>;

Arrays layerArrays(const Node &node, int weightsId, int biasId) {
  int64_t outputs = node.count(0), scales = node.integer(kInt8Scales);
  Arrays arrays = {{node.count(weightsId), scales ? Storage::Levels : Storage::Tagged}};
  if (node.integer(biasId))
    arrays.push_back({outputs});
  bool isGrouped = StringRef(node.layer.type).contains("DepthWise");
  if (scales)
    arrays.append({{!isGrouped                   ? outputs
                    : scales % kRequantizes == 1 ? node.count(7, 1)
                                                 : 1},
                   {1}});
  if (scales > kRequantizes && node.layer.type != "InnerProduct")
    arrays.push_back({1});
  return arrays;
}

Arrays matrixArrays(const Node &node, int64_t count, int64_t biases) {
  Arrays arrays = {{count, node.integer(kInt8Matrix) ? Storage::Levels : Storage::Tagged}};
  if (biases)
    arrays.push_back({biases, Storage::Tagged});
  if (node.integer(kInt8Matrix))
    arrays.push_back({1});
  return arrays;
}

Arrays arraysOf(const Node &node) {
  using enum Storage;
  StringRef type = node.layer.type;
  if (type.starts_with("Convolution") && node.integer(kFilterIsBlob))
    return {};
  if (type.starts_with("Convolution") || type.starts_with("Deconvolution"))
    return layerArrays(node, 6, 5);
  if (type == "InnerProduct")
    return layerArrays(node, 2, 1);
  if (type == "Gemm")
    return matrixArrays(node, node.count(8) * node.count(9),
                        node.integer(10) == -1 ? 0 : node.count(8));
  if (type == "MultiHeadAttention") {
    Arrays arrays;
    for (int id : {0, 3, 4, 0})
      arrays.append({{node.count(0) * node.count(id, node.count(0)), Tagged}, {node.count(0)}});
    return arrays;
  }
  if (type == "Embed")
    return matrixArrays(node, node.count(0) * node.count(1), 0);
  if (type == "MemoryData")
    return {{elementCount(node.storedShape()), node.integer(21, 1) ? Plain : Tagged}};
  for (const CellLayer &kind : kCellLayers)
    if (type == kind.type) {
      int64_t units = node.count(0), rows = std::ssize(kind.gates) * units;
      return {{node.count(1), Tagged},
              {kind.cell == Cell::Gru ? rows + units : rows, Tagged},
              {elementCount({rows, units}), Tagged}};
    }
  if (type == "GroupNorm")
    return node.integer(3, 1) ? Arrays(2, {node.count(1)}) : Arrays();
  bool isAffine = type.ends_with("Norm") && node.integer(2, 1);
  size_t perChannel = llvm::StringSwitch<size_t>(type)
                          .Case("BatchNorm", 4)
                          .Cases({"InstanceNorm", "LayerNorm"}, isAffine ? 2 : 0)
                          .Case("RMSNorm", isAffine)
                          .Cases({"PReLU", "Dequantize"}, 1)
                          .Default(0);
  return perChannel ? Arrays(perChannel, {node.count(0, type == "Dequantize")}) : Arrays();
}

Tensor take(const FileRef &file, StringRef &rest, Array array) {
  auto next = [&](uint64_t size) {
    LATHE_REQUIRE(size <= rest.size(), "the .bin file is cut short");
    return std::exchange(rest, rest.substr(llvm::alignTo(size, 4))).take_front(size);
  };
  bool areLevels = array.storage == Storage::Levels;
  uint32_t tag =
      array.storage == Storage::Plain ? 0 : llvm::support::endian::read32le(next(4).data());
  LATHE_REQUIRE(areLevels ? tag == kInt8Tag : tag == 0 || tag == kFloat16Tag, "its weights are {0}",
                areLevels ? "not int8, though it has scales" : "neither float32 nor float16");
  DType dtype = areLevels ? DType::I8 : tag == 0 ? DType::F32 : DType::F16;
  return Tensor::mapped(dtype, array.count, file,
                        next(elementCount(array.count) * byteWidth(dtype)));
}

} // namespace

std::vector<LayerWeights> takeWeights(const Net &net, const FileRef &file, IntsRef needed,
                                      const Formulas &known) {
  std::vector<LayerWeights> all(net.layers.size());
  StringRef rest = file->bytes();
  bool addsUp = true;
  // Nothing checks a layer that is not read, so it may have other weights than it seems to.
  size_t unsure = all.size();
  for (auto [index, layer, weights] : llvm::enumerate(net.layers, all)) {
    bool isKnown = known.contains(layer.type);
    try {
      for (Array array : isKnown ? arraysOf(Node(layer)) : Arrays())
        weights.arrays.push_back(take(file, rest, array));
    } catch (const Refusal &refusal) {
      weights.whyNoMore = refusal.what();
      addsUp = false;
    }
    bool isSuspect = !weights.arrays.empty() || !weights.whyNoMore.empty();
    if (!isKnown || (isSuspect && !llvm::binary_search(needed, index)))
      unsure = std::min(unsure, index);
  }
  if (addsUp && rest.empty())
    return all;
  for (size_t index = unsure + 1; index < all.size(); ++index)
    all[index] = {{},
                  format("its weights follow those of the layer {0}, whose size is unclear",
                         quoted(net.blobs[net.layers[unsure].tops.front()]))};
  return all;
}

} // namespace lathe::ncnn
