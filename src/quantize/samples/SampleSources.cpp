#include "quantize/samples/SampleSources.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "support/ScratchFile.h"
#include "tensor/Arrays.h"

namespace lathe::quant {
namespace {

/// A generator cannot be run twice, and its samples may not fit in memory, so they go to a file.
std::vector<SampleSource> givenSources(const Options &options, ArrayRef<std::string> signatures) {
  struct Stored {
    std::string name;
    DType dtype;
    Ints shape;
    uint64_t start, length;
  };
  ScratchFile scratch;
  auto file = std::make_shared<FileRef>();
  std::vector<SampleSource> sources;
  while (std::optional<Sample> sample = options.nextSample()) {
    if (!sample->signature.empty() && !llvm::is_contained(signatures, sample->signature))
      refuseUnknownName("signature", sample->signature, signatures);
    std::vector<Stored> stored;
    for (const Array &array : sample->arrays) {
      Tensor tensor = toTensor(array);
      stored.push_back({array.name, tensor.dtype(), Ints(tensor.shape()),
                        scratch.append(tensor.bytes()), array.bytes.size()});
    }
    auto read = [file, stored = std::move(stored)](function_ref<bool(StringRef)>) {
      std::vector<NamedTensor> arrays;
      arrays.reserve(stored.size());
      for (const auto &[name, dtype, shape, start, length] : stored)
        arrays.push_back(
            {name, Tensor::mapped(dtype, shape, *file, (*file)->bytes().substr(start, length))});
      // An array's own eviction leaves the pages that it shares with its neighbours.
      (*file)->evict((*file)->bytes());
      return arrays;
    };
    sources.push_back(
        {format("item {0} of the dataset", sources.size()), sample->signature, std::move(read)});
  }
  LATHE_REQUIRE(!sources.empty(), "there are no samples in the dataset");
  *file = scratch.map();
  return sources;
}

} // namespace

std::vector<SampleSource> findSampleSources(const Options &options, mlir::ModuleOp program) {
  auto signatures = llvm::map_to_vector(program.getOps<Function>(), samples::signatureOf);
  if (!options.nextSample)
    return samples::findSources(options.calibration, signatures);
  return givenSources(options, llvm::map_to_vector(signatures, [](auto &one) { return one.key; }));
}

} // namespace lathe::quant
