// Which inputs and outputs of two models belong together, and how a tensor goes from one to the
// other.
#pragma once

#include "lathe/Compare.h"
#include "verify/Subject.h"

namespace lathe {

/// Pairs of names, in A and in B.
using Chosen = ArrayRef<std::pair<std::string, std::string>>;

/// The inputs of both models for one call.
struct Feed {
  Tensors a, b;
};

class Pairing {
public:
  /// Pairs the inputs by choice, name, shape and order. Refuses if one is left over.
  Pairing(const Subject &a, const Subject &b, Chosen chosen);

  /// From values for the inputs of one model. Those of a quantized input may be reals.
  Feed feed(ArrayRef<Tensor> values, bool areForA) const;
  /// What reads each call that `given` holds inputs of either model for. All may not fit in memory.
  std::vector<std::function<Feed()>> read(const Inputs &given) const;
  /// As `seededInputs`, with sizes and values that both models can take.
  Feed seeded(int64_t batch, int64_t extent, uint64_t seed) const;

  /// Pairs the outputs by choice and name, and the rest by their values in the first call. Gives
  /// all of a Difference that needs no bounds, with the greatest errors of all calls.
  Difference compare(ArrayRef<Feed> results, Chosen pairs) const;

private:
  struct Link {
    size_t a, b;
    StringRef basis;
  };

  const Subject &a, &b;
  std::vector<Link> inputs;
};

/// The reals that levels stand for.
Tensor realsOf(const Tensor &levels, const quant::Grid &grid);
/// The nearest levels, as `dtype`.
Tensor levelsOf(const Tensor &reals, const quant::Grid &grid, DType dtype);

} // namespace lathe
