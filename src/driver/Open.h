#pragma once

#include "format/Target.h"

namespace lathe {

/// The model at `path`, whose format is told from its contents. Refuses anything else, and says
/// what to do with the kinds of file that are often taken for a model.
std::unique_ptr<Source> openModel(StringRef path);
/// The one or several that `options` name.
std::unique_ptr<Source> openModel(const ModelOptions &options);

/// The chosen part of a model, with its state edges tied into variables, and its constant inputs
/// fixed.
Program readProgram(Source &source, const ModelOptions &options, mlir::MLIRContext *context);

/// Empty if the file is damaged, which may be in a part that reading does not need.
Outline outlineIfAny(Source &source, const Selection &selection);

/// What `target` has staged. Null if no reader takes it.
std::unique_ptr<Source> openWritten(const Target &target, OutputFiles &files);
/// The signatures of `original` in what `target` has staged.
Program readBack(const Target &target, OutputFiles &files, mlir::ModuleOp original);

} // namespace lathe
