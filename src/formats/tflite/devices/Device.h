// Where a TFLite file will run. The target calls the methods in this order, and the defaults are
// those of LiteRT on the CPU.
#pragma once

#include "formats/tflite/legalize/Routes.h"
#include "lathe/Options.h"
#include "lathe/Report.h"

namespace lathe::tflite::writer {

class Device {
public:
  explicit Device(const ConvertOptions &options) : options(options) {}
  virtual ~Device() = default;

  virtual const Profile &profile() const { return kLiteRt; }
  /// Throws a UsageError for options that it cannot follow.
  virtual void checkOptions() const {}
  /// Changes the inputs and outputs of a program that was just read.
  virtual void adaptPorts(mlir::ModuleOp program) const {}
  /// Whether a composite op stays whole. Nothing for what the CPU does.
  virtual std::optional<bool> keepsWhole(mlir::Operation *op) const { return std::nullopt; }
  /// If not, the driver makes state into inputs and outputs.
  virtual bool keepsState() const { return true; }
  /// Adds an optimizer of its own, if it has one.
  virtual bool replacesOptimizer(mlir::OpPassManager &passes) const { return false; }
  /// Adds passes behind the optimizer.
  virtual void addPasses(mlir::OpPassManager &passes) const {}
  /// Rewrites the program after any quantization, before it is legalized.
  virtual void prepare(mlir::ModuleOp program) const {}
  /// Is asked ahead of the common judge, also when ops are taken apart for the quantizer.
  virtual Route route(mlir::Operation *op) const { return std::nullopt; }
  /// Rewrites the fused operators, before they are ordered and held against the profile.
  virtual void rewrite(Graph &graph) const {}
  /// Fits the finished graph into an arena, if the device has one, and returns its bytes.
  virtual std::optional<int64_t> planMemory(Graph &graph) const { return std::nullopt; }

  /// The verdict of `route`, or else that of the common judge for the profile.
  Verdict judge(mlir::Operation *op) const;

protected:
  const ConvertOptions &options;
};

/// The one that `options` name.
std::unique_ptr<Device> createDevice(const ConvertOptions &options);

std::unique_ptr<Device> createGpu(const ConvertOptions &options);
std::unique_ptr<Device> createMicro(const ConvertOptions &options);
std::unique_ptr<Device> createEthosU(const ConvertOptions &options);

} // namespace lathe::tflite::writer
