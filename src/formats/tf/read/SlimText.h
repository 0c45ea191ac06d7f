// Keeps the digits of large constants in the file, and away from MLIR's parser.
#pragma once

#include "formats/tf/dialect/Dialect.h"

namespace lathe::tf {

class SlimText {
public:
  explicit SlimText(FileRef file);

  /// Gives its value to a large constant of the parsed text, or to a quantized one, which the text
  /// holds as a TensorProto.
  void decode(ConstOp constant) const;

  /// The file's text, in which the value of each large tf.Const is a tensor_proto that holds only a
  /// mark and a position in `digits`.
  std::string text;

private:
  FileRef file;
  std::vector<StringRef> digits;
};

} // namespace lathe::tf
