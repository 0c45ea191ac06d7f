// The types, shapes, tensors and attributes in TensorFlow's messages.
#pragma once

#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/read/Graph.pb.h"
#include "tensor/Tensor.h"

namespace lathe::tf {

/// As in "float32". A reference has the name of what it refers to. Refuses an unsupported type.
StringRef typeName(int dataType);
/// The type that holds the elements, or a quantized type's integers. Absent for strings and
/// handles.
std::optional<DType> storageType(int dataType);

/// With kUnknown for an unknown size. Absent for an unknown rank.
std::optional<Ints> decodeShape(const proto::Shape &shape);
/// A tensor type, which is unranked if there are no sizes.
mlir::TensorType tensorType(const std::optional<Ints> &sizes, mlir::Type element);

/// A tensor of numbers, of a message that was parsed from `file`. Refuses any other.
Tensor decodeTensor(const proto::Tensor &tensor, const FileRef &file);

/// Null if the node does not have it.
const proto::Attribute *findAttribute(const proto::Node &node, StringRef name);
/// The same, with an empty attribute for one that is absent.
const proto::Attribute &attributeOf(const proto::Node &node, StringRef name);

struct AttributeDecoder {
  /// A string that stayed in the file becomes its offset and size.
  mlir::Attribute decode(const proto::Attribute &attribute) const;
  mlir::Attribute decode(const proto::Tensor &tensor) const;
  mlir::Attribute decode(const proto::Shape &shape) const;
  mlir::Attribute decode(const proto::Attribute::Function &function) const;
  mlir::Attribute decode(const proto::Attribute::List &list) const;
  mlir::NamedAttrList
  decode(const google::protobuf::RepeatedPtrField<proto::Attribute::Entry> &entries) const;
  mlir::Type element(int dataType) const { return elementTypeNamed(typeName(dataType), context); }

  mlir::MLIRContext *context;
  FileRef file;
};

} // namespace lathe::tf
