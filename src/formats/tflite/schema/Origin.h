// The tables of Origin.fbs as attributes.
#pragma once

#include "mlir/IR/Operation.h"
#include "support/Refusal.h"
#include "tflite/Origin_generated.h"

namespace lathe::tflite::origin {

/// A program may have a Model, and a custom or kept op an Operator.
constexpr StringRef kAttribute = "tflite.origin";

template <typename Object> void attach(mlir::Operation *op, const Object &object) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(Object::TableType::Pack(builder, &object));
  StringRef bytes(reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize());
  op->setAttr(kAttribute, mlir::StringAttr::get(op->getContext(), bytes));
}

/// Nothing if `op` has none.
template <typename Object> std::optional<Object> attachedTo(mlir::Operation *op) {
  auto text = op->getAttrOfType<mlir::StringAttr>(kAttribute);
  if (!text)
    return std::nullopt;
  // The copy is aligned.
  std::vector<uint8_t> bytes(text.begin(), text.end());
  using Table = typename Object::TableType;
  LATHE_REQUIRE(flatbuffers::Verifier(bytes.data(), bytes.size()).VerifyBuffer<Table>(nullptr),
                "the attribute {0} is damaged", kAttribute);
  Object object;
  flatbuffers::GetRoot<Table>(bytes.data())->UnPackTo(&object);
  return object;
}

} // namespace lathe::tflite::origin
