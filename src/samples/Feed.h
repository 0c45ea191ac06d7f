#pragma once

#include "lathe/SampleFiles.h"
#include "samples/Folders.h"
#include "samples/Input.h"
#include "support/ScratchFile.h"

namespace lathe::samples {

/// The samples that some files hold for one input: an image each, a sound's clips, a table's rows.
/// They are read many times and may not fit in memory, so they are decoded once, into a file.
class Feed {
public:
  /// A feed for each input. Only tables can be for several.
  static std::vector<Feed> read(ArrayRef<Input> inputs, ArrayRef<File> files,
                                const SampleFiles &options);

  int64_t size() const { return parts.back().end; }
  /// How many samples the input takes at once, which may be unknown.
  int64_t batch() const { return hasBatch ? input.spec.sizes()[0] : 1; }
  const File &fileOf(int64_t index) const { return files[partOf(index)]; }
  /// The index after the last sample of the same file.
  int64_t fileEnd(int64_t index) const { return parts[partOf(index)].end; }
  /// As in "'cat.png'" or "'table.csv', number 3".
  std::string nameOf(int64_t index) const;

  /// A value for the input.
  Tensor take(int64_t first, int64_t count) const;

  const Input input;

private:
  /// The samples of one file.
  struct Part {
    int64_t end;
    DType dtype;
    Ints shape;
    uint64_t start, length;
  };

  Feed(Input input, ArrayRef<File> files, ArrayRef<double> normalize)
      : input(std::move(input)), files(files), normalize(normalize) {}

  /// Takes the samples of the next file.
  void append(const Tensor &samples, ScratchFile &scratch);
  size_t partOf(int64_t index) const;
  Tensor finish(const Tensor &stored, const File &file) const;

  std::vector<File> files;
  std::vector<double> normalize;
  std::vector<Part> parts;
  FileRef store;
  bool hasBatch = false;
};

/// Tensors one after another along their first axis, or nothing if their other sizes differ.
Tensor joinRows(ArrayRef<Tensor> parts);

} // namespace lathe::samples
