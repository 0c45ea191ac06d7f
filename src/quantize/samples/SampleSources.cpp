#include "quantize/samples/SampleSources.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "support/ScratchFile.h"
#include "tensor/Arrays.h"
#include "tensor/files/NumpyFile.h"
#include "llvm/Support/Path.h"

namespace lathe::quant {
namespace {

SampleSource fileSource(const std::string &path, StringRef signature) {
  return {quoted(path), signature.str(), [path](function_ref<bool(StringRef)> isWanted) {
            bool isBare = isNpy(path) || (StringRef(path).ends_with_insensitive(".npy") &&
                                          !MappedFile::open(path)->bytes().starts_with("PK"));
            return isBare ? std::vector<NamedTensor>{{"", readNpy(path)}} : readNpz(path, isWanted);
          }};
}

/// By name, with 2 before 10.
std::vector<std::string> listFolder(StringRef folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error))
    if (!llvm::sys::path::filename(at->path()).starts_with("."))
      paths.push_back(at->path());
  LATHE_REQUIRE(!error, "cannot read {0}: {1}", quoted(folder), error.message());
  llvm::sort(paths, [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  return paths;
}

bool isSampleFile(StringRef path) {
  return (path.ends_with_insensitive(".npy") || path.ends_with_insensitive(".npz")) &&
         !llvm::sys::fs::is_directory(path);
}

std::vector<SampleSource> folderSources(StringRef folder, ArrayRef<std::string> signatures) {
  std::vector<SampleSource> sources;
  for (const std::string &path : listFolder(folder)) {
    StringRef name = llvm::sys::path::filename(path);
    if (isSampleFile(path))
      sources.push_back(fileSource(path, ""));
    else if (llvm::is_contained(signatures, name) && llvm::sys::fs::is_directory(path))
      for (const std::string &inner : listFolder(path))
        if (isSampleFile(inner))
          sources.push_back(fileSource(inner, name));
  }
  LATHE_REQUIRE(!sources.empty(), "there are no samples in {0}: it has no .npy or .npz file",
                quoted(folder));
  return sources;
}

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

std::vector<SampleSource> findSampleSources(const Options &options,
                                            ArrayRef<std::string> signatures) {
  if (options.nextSample)
    return givenSources(options, signatures);
  if (llvm::sys::fs::is_directory(options.calibration))
    return folderSources(options.calibration, signatures);
  return {fileSource(options.calibration, "")};
}

} // namespace lathe::quant
