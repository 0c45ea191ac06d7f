// Partitioning: from a whole program to the one that each device of a mesh runs.
#pragma once

#include "ir/dialect/Mesh.h"
#include "ir/dialect/Program.h"

namespace lathe::spmd {

struct Request {
  Mesh mesh;
  /// Names or globs of inputs, outputs and weights, each with a layout.
  std::vector<std::pair<std::string, std::string>> layouts;
  /// Whether to search for further layouts.
  bool searches = false;
  /// The bytes that a device may hold.
  std::optional<int64_t> memory;
  /// Whether large constants become inputs, after all others.
  bool splitsWeights = false;
  /// How many of the last inputs and outputs are state, which must come back as it went in.
  size_t state = 0;
};

/// A tensor of the whole program, and where its parts are.
struct Placement {
  std::string name;
  DType dtype;
  Ints shape;
  Layout layout;
};

struct Transfer {
  std::string kind, name;
  Ints axes;
  /// Of the result on one device, each time that it runs.
  int64_t bytes;
};

struct Plan {
  int64_t transferredBytes() const;

  Mesh mesh;
  /// The inputs end with one for each of `weights`.
  std::vector<Placement> inputs, outputs;
  std::vector<Tensor> weights;
  /// What each op computes.
  std::vector<Placement> tensors;
  std::vector<Transfer> transfers;
  /// The ops that had to gather a divided operand.
  std::vector<std::string> gathering;
  /// On one device.
  double flops = 0;
  int64_t peakBytes = 0;
  /// The time that a device takes, in the units of Cost.h.
  double cost = 0;
  /// After a search, the share by which a plan could at most be cheaper by its estimate.
  std::optional<double> gap;
};

/// Turns a program with one function, static shapes and no variables into one device's.
Plan partition(mlir::ModuleOp program, const Request &request);

/// Turns what the model has written for each device into ops on whole tensors, and drops its
/// layouts, for a program that runs on one device.
void joinDevices(mlir::ModuleOp program);

/// Runs a partitioned program on each device in the interpreter. It takes and gives whole tensors,
/// less the weights, and refuses results on which replicas disagree.
Tensors simulate(mlir::ModuleOp program, const Plan &plan, ArrayRef<Tensor> inputs);

/// Writes each block of each weight as an entry "NAME#BLOCK" of a safetensors file.
void writeWeights(const Plan &plan, llvm::raw_ostream &out);

} // namespace lathe::spmd
