#include "SampleFiles.h"

#include "samples/Images.h"
#include "samples/Sounds.h"
#include "samples/Tables.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/Endian.h"

namespace lathe::fuzz {

/// There are 3 types, so a number of `shapes` that is no multiple of 3 gives all pairs.
static samples::Input inputFor(StringRef bytes, ArrayRef<Ints> shapes) {
  constexpr DType kTypes[] = {DType::F32, DType::I8, DType::I16};
  DType dtype = kTypes[bytes.size() % std::size(kTypes)];
  samples::Input input = {{"x", Spec::of(dtype, shapes[bytes.size() % shapes.size()])}};
  if (dtype == DType::I8)
    input.grid = {0.01, -3};
  return input;
}

void fitImage(const Parts &parts, const std::string &) {
  constexpr int64_t kMostToScale = 1 << 20;
  samples::Input input = inputFor(
      parts[0], {{1, 7, 5, 3}, {1, 1, 4, 40}, {3, 8, kUnknown}, {1, kUnknown, kUnknown, 1}});
  if (Tensor image = samples::readImage(parts[0], input); image.size() <= kMostToScale)
    samples::scalePixels(image, input, {0, 1}).dense();
}

void fitSound(const Parts &parts, const std::string &) {
  samples::Input input = inputFor(parts[0], {{1, 100}, {kUnknown}, {1, 2, 50}, {1, kUnknown, 2}});
  samples::readSound(parts[0], input, 8000).dense();
}

void fitTable(const Parts &parts, const std::string &) {
  samples::Input input =
      inputFor(parts[0], {{1, 3}, {kUnknown, kUnknown}, {1, kUnknown, 3}, {1, 2, 3}, {kUnknown}});
  std::vector inputs(parts[0].size() % 7 == 0 ? 2 : 1, input);
  for (const Tensor &table : samples::readTable(parts[0], inputs))
    table.dense();
}

void sealPng(Parts &parts) {
  std::string &file = parts[0];
  // After the signature, a chunk is a length, a name, its data, and the checksum of those two.
  for (size_t at = 8; at + 12 <= file.size();) {
    size_t length = llvm::support::endian::read32be(&file[at]), end = at + 8 + length;
    if (end + 4 > file.size())
      return;
    StringRef covered = StringRef(file).slice(at + 4, end);
    llvm::support::endian::write32be(&file[end], llvm::crc32(arrayRefFromStringRef(covered)));
    at = end + 4;
  }
}

} // namespace lathe::fuzz
