// TFLite's fused recurrent operators, in the terms of the dialect's recurrent op.
#pragma once

#include "formats/tflite/schema/Schema.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::tflite {

struct RecurrentOperator {
  schema::BuiltinOperator code;
  Cell cell;
  bool isSequence, isBidirectional;
  /// Of the operands. If "auxiliary" has no weights, it is "backward.input".
  std::vector<std::string> roles;
};

ArrayRef<RecurrentOperator> recurrentOperators();

/// The role of an operator's intermediate tensor.
inline std::string innerRole(int64_t index) { return format("inner.{0}", index); }

// The two list the same activations in the same order.
static_assert(static_cast<int>(Squash::SignBit) ==
              static_cast<int>(schema::ActivationFunctionType::SIGN_BIT));

} // namespace lathe::tflite
