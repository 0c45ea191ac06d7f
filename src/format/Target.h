#pragma once

#include "format/Placement.h"
#include "format/Source.h"
#include "lathe/Options.h"
#include "lathe/Report.h"
#include "mlir/Pass/PassManager.h"
#include "passes/legalize/types/Float64.h"
#include "passes/stream/Stream.h"
#include "quantize/Quantize.h"

namespace lathe {

/// One conversion to a format. The driver calls the methods in this order. Only `name`, `legalize`
/// and `write` have no default.
class Target {
public:
  explicit Target(const ConvertOptions &options) : options(options) {}
  virtual ~Target() = default;

  /// For people, as in "TFLite".
  virtual std::string name() const = 0;
  /// Throws a UsageError for options that it cannot follow. By default those are --mesh,
  /// --quantize,
  /// --random custom and those of ONNX.
  virtual void checkOptions() const;
  /// Whether converting `source` only writes it anew, so that all its signatures should stay.
  virtual bool rewrites(const Source &source) const { return false; }

  /// Whether the file can say how the image that `program` takes is normalized.
  virtual bool describesImage(mlir::ModuleOp program) const { return false; }
  /// Whether such a file then normalizes the image itself, from `adaptPorts` on.
  virtual bool takesPixels() const { return false; }
  /// Changes what goes in and out of a program that was just read. --verify starts from the result.
  virtual void adaptPorts(mlir::ModuleOp program) const {}

  virtual Float64Support float64() const { return Float64Support::Computes; }
  /// Whether a composite op stays whole. The others are decomposed before they are optimized.
  virtual bool keepsWhole(mlir::Operation *op) const { return false; }
  /// Adds the optimizer for `program`. By default that is all passes that know no runtime.
  virtual void addPasses(mlir::OpPassManager &passes, mlir::ModuleOp program) const;

  /// Quantizes an optimized program. Nothing if the mode is one that `write` sees to.
  virtual std::optional<quant::Outcome> quantize(mlir::ModuleOp program,
                                                 const quant::Options &wanted) const {
    return std::nullopt;
  }

  /// Moves a source that is quantized already to grids that the runtime's integer kernels have.
  /// Returns whether it has done so, and --verify then starts from the result.
  virtual bool regrid(mlir::ModuleOp program) const { return false; }

  virtual stream::Style streamStyle() const { return {}; }
  /// If not, the driver makes state into inputs and outputs.
  virtual bool keepsState() const { return false; }
  /// Rewrites an optimized program into ops that `write` takes, and returns those with no route.
  virtual Unsupported legalize(mlir::ModuleOp program) = 0;
  /// For a legal program.
  virtual std::optional<Forecast> forecast(mlir::ModuleOp program) const { return std::nullopt; }
  /// Writes `path` and any files beside it, and makes no file before it has refused what it will.
  /// `report` has the signatures. It gets its `contents`, and whatever else the format can tell.
  virtual void write(mlir::ModuleOp program, StringRef path, OutputFiles &files,
                     Report &report) = 0;

  // These look at what was written, before it is committed.
  virtual std::string weightsPath() const { return options.output; }
  /// Where a runtime or a reader can load the output.
  virtual std::string loadablePath(OutputFiles &files) const {
    return files.staged(options.output);
  }
  /// The operators that stayed in float under a mode with integer activations.
  virtual Unsupported findFloatOperators(OutputFiles &files) const { return {}; }
  /// It is asked only if the options name a page.
  virtual Placement placement() const { return {}; }
  /// Null if the output is one file, which a reader will know.
  virtual std::unique_ptr<Source> reopen(OutputFiles &files) const { return nullptr; }

protected:
  /// If not, passes leave out what would widen the range of a tensor or round it more often.
  bool staysFloat() const {
    return options.quantization.mode.value_or(quant::Mode::Float16) == quant::Mode::Float16;
  }
  // The parts of the default `checkOptions`.
  void forbidMesh() const;
  void forbidQuantization() const;
  void forbidCustomRandom() const;
  void forbidOnnxOptions() const;

  const ConvertOptions &options;
};

} // namespace lathe
