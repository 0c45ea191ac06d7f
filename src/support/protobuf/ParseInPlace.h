// Binary protocol buffers whose bulk stays in the file.
#pragma once

#include "support/LLVM.h"

#include <google/protobuf/message.h>

namespace lathe {

/// Whether a long field is left where it is. Its message then has the fields `left_offset = 1000`
/// and `left_size = 1001`, which say where.
using StaysInPlace = function_ref<bool(const google::protobuf::FieldDescriptor &, StringRef bytes)>;

enum class Parsed : uint8_t { Whole, Truncated, Damaged };

/// Fills `message` from `bytes`, a part of `file`, from whose start the offsets count.
Parsed parseInPlace(StringRef file, StringRef bytes, StaysInPlace stays,
                    google::protobuf::Message &message);

/// The bytes of the first field `number` of a message. They are empty if it has none.
StringRef firstField(StringRef message, uint64_t number);

} // namespace lathe
