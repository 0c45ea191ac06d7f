// Reads each encoding into the form of form/Form.h. The tests of what a file is look at little of
// it, and pass for a damaged file too, so that the error is about the damage.
#pragma once

#include "format/Outline.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/MappedFile.h"

namespace lathe::hlo {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

struct Encoded {
  StringRef bytes;
  /// The file that `bytes` lie in, for constants to point into. Without one they are copied.
  FileRef file;
};

bool isText(StringRef bytes);
Module decodeText(const Encoded &encoded, mlir::MLIRContext *context);
Outline outlineText(const Encoded &encoded);

bool isBytecode(StringRef bytes);
Module decodeBytecode(const Encoded &encoded, mlir::MLIRContext *context);

/// What `jax.export.Exported.serialize` gives.
bool isExport(StringRef bytes);
Module decodeExport(const Encoded &encoded, mlir::MLIRContext *context);

/// An HloModuleProto or an HloProto.
bool isProto(StringRef bytes);
Module decodeProto(const Encoded &encoded, mlir::MLIRContext *context);
Outline outlineProto(const Encoded &encoded);

/// What XLA prints for a module.
bool isHloText(StringRef bytes);
Module decodeHloText(const Encoded &encoded, mlir::MLIRContext *context);
Outline outlineHloText(const Encoded &encoded);

struct Decoder {
  /// For people, as in "HLO proto".
  StringRef kind;
  bool (*recognizes)(StringRef bytes);
  Module (*decode)(const Encoded &encoded, mlir::MLIRContext *context);
  /// Null if the ops have the file's own names once they are decoded.
  Outline (*outline)(const Encoded &encoded) = nullptr;
};

/// Null for bytes in none of these encodings.
const Decoder *findDecoder(StringRef bytes);

} // namespace lathe::hlo
