#include "quantize/Samples.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/NumpyFile.h"
#include "llvm/Support/FileSystem.h"

namespace lathe::quant {
namespace {

std::vector<std::string> listFiles(StringRef path) {
  if (!llvm::sys::fs::is_directory(path))
    return {path.str()};
  std::vector<std::string> files;
  std::error_code error;
  for (llvm::sys::fs::directory_iterator at(path, error), end; !error && at != end;
       at.increment(error))
    if (at->path().ends_with(".npy") || at->path().ends_with(".npz"))
      files.push_back(at->path());
  LATHE_REQUIRE(!error, "cannot read {0}: {1}", quoted(path), error.message());
  LATHE_REQUIRE(!files.empty(), "there are no samples in {0}: it has no .npy or .npz file",
                quoted(path));
  llvm::sort(files);
  return files;
}

Tensor arrayFor(const Port &port, ArrayRef<NamedTensor> found, StringRef file) {
  const auto *entry = llvm::find_if(found, [&](const auto &e) { return e.name == port.name; });
  LATHE_REQUIRE(entry != found.end(), "{0} has no array for the input {1}\nnote: it has {2}",
                quoted(file), quoted(port.name),
                found.empty()
                    ? "none"
                    : quotedList(llvm::map_to_vector(found, [](const auto &e) { return e.name; })));
  Tensor array = entry->tensor;
  if (array.rank() == port.spec.rank())
    array = array.reshape(join(Ints{1}, array.shape()));
  // NumPy has no bfloat16.
  DType dtype =
      port.spec.dtype == DType::BF16 && array.dtype() == DType::F32 ? DType::BF16 : array.dtype();
  LATHE_REQUIRE(array.rank() > 0 && port.spec.fits(Spec::of(dtype, array.shape().drop_front())),
                "the array {0} in {1} is {2}\n"
                "note: it must be {3}, alone or behind an axis of samples",
                quoted(port.name), quoted(file), typeText(entry->tensor), typeText(port.spec));
  LATHE_REQUIRE(array.dim(0) > 0, "there are no samples in the array {0} in {1}", quoted(port.name),
                quoted(file));
  return array;
}

} // namespace

Samples::Samples(StringRef path, std::vector<Port> inputs)
    : ports(std::move(inputs)), files(listFiles(path)) {
  LATHE_REQUIRE(!ports.empty(), "the model has no inputs to calibrate with");
  for (size_t file = 0; file < files.size(); ++file) {
    load(file);
    ends.push_back((ends.empty() ? 0 : ends.back()) + arrays.front().dim(0));
  }
}

void Samples::load(size_t file) {
  if (loaded == file)
    return;
  StringRef path = files[file];
  bool isBare = path.ends_with(".npy");
  LATHE_REQUIRE(!isBare || ports.size() == 1,
                "{0} holds one array, and the model has {1} inputs\n"
                "note: save them by name in a .npz file",
                quoted(path), ports.size());
  std::vector<NamedTensor> found =
      isBare ? std::vector<NamedTensor>{{ports[0].name, readNpy(path)}} : readNpz(path);
  arrays.clear();
  for (const Port &port : ports) {
    arrays.push_back(arrayFor(port, found, path));
    LATHE_REQUIRE(arrays.back().dim(0) == arrays[0].dim(0),
                  "in {0}, the array {1} has {2} samples, and {3} has {4}", quoted(path),
                  quoted(port.name), arrays.back().dim(0), quoted(ports[0].name), arrays[0].dim(0));
  }
  loaded = file;
}

Tensors Samples::at(int64_t index) {
  size_t file = llvm::upper_bound(ends, index) - ends.begin();
  load(file);
  index -= file == 0 ? 0 : ends[file - 1];
  Tensors inputs;
  for (auto [port, array] : llvm::zip(ports, arrays)) {
    Tensor one = array.slice(0, index, 1).reshape(array.shape().drop_front());
    inputs.push_back(one.cast(port.spec.dtype).dense());
    array.evict();
    LATHE_REQUIRE(!isFloat(one.dtype()) || llvm::all_of(one.toVector<double>(),
                                                        [](double x) { return std::isfinite(x); }),
                  "sample {0} of the array {1} in {2} has NaN or infinity", index,
                  quoted(port.name), quoted(files[file]));
  }
  return inputs;
}

std::vector<Tensors> Samples::spread(int64_t count) {
  count = std::min(count, size());
  std::vector<Tensors> chosen;
  for (int64_t i : range(count))
    chosen.push_back(at(i * size() / count));
  return chosen;
}

} // namespace lathe::quant
