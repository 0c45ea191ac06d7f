#pragma once

#include "quantize/samples/SampleArray.h"
#include "quantize/samples/SampleSources.h"

namespace lathe::quant {

/// Calibration inputs for all signatures of a program. They stay on disk until they are wanted.
class Samples {
public:
  /// Reads them all once, and refuses any that does not fit.
  Samples(mlir::ModuleOp program, const Options &options);

  int64_t size() const { return groups.back().first + groups.back().count; }
  /// The position of the sample's function in the program.
  size_t signatureOf(int64_t index) const { return groupOf(index).signature; }
  /// A tensor for each input.
  Tensors at(int64_t index);
  /// As in "sample 3 of 'samples.npz'".
  std::string nameOf(int64_t index) const;
  /// The indices of at most `count` samples of each signature, evenly spaced, in order.
  Ints spread(int64_t count) const;

private:
  /// The samples of one signature in one source.
  struct Group {
    size_t source, signature;
    int64_t first = 0, count = 1;
  };
  struct Signature {
    Function function;
    std::vector<Port> ports;
    /// Whether an open first axis is a batch, once that has been tried.
    std::optional<bool> hasBatch;
  };

  const Group &groupOf(int64_t index) const;
  void readSource(size_t source);
  /// Makes `arrays` those of `group`, and counts its samples.
  int64_t load(const Group &group);
  bool shouldSplitRows(Signature &signature);
  void add(Group group);

  std::vector<Signature> signatures;
  std::vector<SampleSource> sources;
  std::vector<Group> groups;
  std::optional<size_t> sourceRead;
  std::vector<NamedTensor> found;
  std::optional<std::pair<size_t, size_t>> loaded;
  std::vector<SampleArray> arrays;
};

/// Whether a call may depend on those before it, through variables or random numbers.
bool hasState(mlir::ModuleOp program);

} // namespace lathe::quant
