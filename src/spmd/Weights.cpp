// The safetensors file of a partitioned model's weights.
#include "spmd/Blocks.h"
#include "spmd/Spmd.h"
#include "support/Names.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"

namespace lathe::spmd {

static constexpr StringRef kVersion = "1";

static std::string typeCode(const Placement &weight) {
  DType dtype = weight.dtype;
  LATHE_REQUIRE(dtype != DType::C128, "safetensors cannot hold {0}, which is complex128",
                quoted(weight.name));
  if (dtype == DType::Bool || dtype == DType::BF16)
    return dtype == DType::Bool ? "BOOL" : "BF16";
  return format("{0}{1}",
                isComplex(dtype)  ? "C"
                : isFloat(dtype)  ? "F"
                : isSigned(dtype) ? "I"
                                  : "U",
                bitWidth(dtype));
}

void writeWeights(const Plan &plan, llvm::raw_ostream &out) {
  const Mesh &mesh = plan.mesh;
  ArrayRef<Placement> placed = ArrayRef(plan.inputs).take_back(plan.weights.size());
  llvm::json::Object header{{"__metadata__", llvm::json::Object{{"lathe.version", kVersion},
                                                                {"lathe.mesh", mesh.text()}}}};
  int64_t offset = 0;
  for (const Placement &weight : placed) {
    Ints shape = mesh.localShape(weight.shape, weight.layout);
    int64_t bytes = elementCount(shape) * byteWidth(weight.dtype);
    for (int64_t block : range(mesh.count(axesOf(weight.layout)))) {
      header[llvm::json::ObjectKey(llvm::json::fixUTF8(format("{0}#{1}", weight.name, block)))] =
          llvm::json::Object{{"dtype", typeCode(weight)},
                             {"shape", llvm::json::Array(shape)},
                             {"data_offsets", {offset, offset + bytes}}};
      offset += bytes;
    }
  }
  std::string text = format("{0}", llvm::json::Value(std::move(header)));
  text.resize(llvm::alignTo(text.size(), 8), ' ');
  llvm::support::endian::write<uint64_t>(out, text.size(), llvm::endianness::little);
  out << text;
  for (auto [weight, tensor] : llvm::zip(placed, plan.weights)) {
    Tensor whole = tensor.resident();
    Ints holders = mesh.groups(axesOf(weight.layout)).front();
    for (int64_t device : holders)
      blockOf(whole, mesh, weight.layout, device, 0).withBytes([&](StringRef bytes) {
        out << bytes;
      });
  }
}

} // namespace lathe::spmd
