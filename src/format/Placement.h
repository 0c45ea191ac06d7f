// How a runtime will place a written model, for the HTML report.
#pragma once

#include "lathe/Errors.h"

#include <cstdint>

namespace lathe {

/// The memory for activations while one signature runs.
struct MemoryChart {
  struct Step {
    /// The operator that runs.
    std::string kind, name;
    /// What is in use meanwhile.
    int64_t bytes = 0;
  };
  /// A tensor whose place is planned, from its first step to its last.
  struct Block {
    std::string name;
    int64_t first, last, offset, bytes;
  };

  /// What the figures are, as a sentence.
  std::string method;
  std::vector<Step> steps;
  std::vector<Block> blocks;
};

struct Placement {
  /// One for each signature, or none if the target does not know.
  std::vector<MemoryChart> memory;
  /// As in "XNNPACK". Empty if the runtime hands nothing over.
  std::string delegate;
  int64_t partitions = 0;
  /// The operators that the delegate leaves to the runtime.
  std::vector<UnsupportedOp> outside;
};

} // namespace lathe
