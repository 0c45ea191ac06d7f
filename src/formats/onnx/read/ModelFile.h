// A parsed model, whose large tensors stay in their files.
#pragma once

#include "formats/onnx/Types.h"
#include "tensor/Tensor.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::onnx {

class ModelFile {
public:
  /// Whether `file` begins as a model does.
  static bool recognizes(const MappedFile &file);
  /// `weights`, if it is given, stands in for each file of external data.
  explicit ModelFile(FileRef file, StringRef weights = {});

  /// A narrow type comes widened, as Narrow.h says.
  Tensor decode(const proto::Tensor &tensor);
  Tensor decode(const proto::SparseTensor &tensor);

  google::protobuf::Arena arena;
  proto::Model &model;

private:
  /// The file and the part of it that hold a tensor's bytes. A null file if the message has them.
  std::pair<FileRef, StringRef> bytesOf(const proto::Tensor &tensor);
  FileRef openBeside(StringRef location) const;

  FileRef file;
  std::string weights;
  llvm::StringMap<FileRef> external;
};

} // namespace lathe::onnx
