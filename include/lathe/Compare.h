// Two models on the same inputs. The first is called A, and the second B.
#pragma once

#include "lathe/Options.h"
#include "lathe/Report.h"

namespace lathe {

/// `model` is A. A choice in `selection` or `constants` is for both models, unless its name starts
/// with "A/" or "B/".
struct CompareOptions : ModelOptions {
  /// The same as `model` and `origin`, for B.
  std::string other, otherOrigin;
  /// For the inputs of either model. None for seeded ones.
  Inputs inputs;
  uint64_t seed = 0;
  /// Inputs or outputs that belong together, by their names in A and in B.
  std::vector<std::pair<std::string, std::string>> pairs;
  /// Bounds on each output's `worst` and `error`. With neither, the models' precision chooses one.
  std::optional<double> tolerance, maxError;
};

/// An input or an output of A, and the one of B that it goes with.
struct PortPair {
  TensorInfo a, b;
  /// What they are paired by: "choice", "name", "shape", "order" or "values".
  std::string basis;
  /// The order in which B has A's axes. Empty if it is the same.
  std::vector<int64_t> perm;
};

struct OutputPair : PortPair {
  /// The root of the squared difference over the squared values. It is infinite if the shapes do
  /// not fit, and absent for an output that depends on random numbers.
  std::optional<double> error;
  /// The greatest difference of one element, as VerifyOptions::tolerance measures it.
  std::optional<double> worst;
  bool agrees = true;
};

/// Where two models stop computing the same.
struct Parting {
  /// The first tensor that differs, by the op that gives it. One may be absent, where only the
  /// other model does something.
  std::optional<OpName> a, b;
  /// An estimate of their relative error, if they have as many elements.
  std::optional<double> error;
  /// The tensor before them, which both models have. Empty if there is none.
  std::string lastInA, lastInB;
};

/// What `compare` found.
struct Difference {
  /// The models' paths.
  std::string a, b;
  /// Whether each output has a partner, and is within the bounds.
  bool agrees = true;
  /// The bounds that were applied.
  std::optional<double> tolerance, maxError;
  std::vector<PortPair> inputs;
  std::vector<OutputPair> outputs;
  /// Outputs without a partner.
  std::vector<TensorInfo> onlyInA, onlyInB;
  std::optional<Parting> parting;
};

} // namespace lathe
