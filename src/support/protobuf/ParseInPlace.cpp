#include "support/protobuf/ParseInPlace.h"

#include "support/protobuf/WireCursor.h"
#include "llvm/Support/LEB128.h"

namespace lathe {
namespace {

namespace pb = google::protobuf;

/// Protobuf's own limit.
constexpr int kDepth = 100;
/// A field of up to this size is copied without a look inside.
constexpr size_t kShortBytes = 256;
constexpr int kLeftOffset = 1000, kLeftSize = 1001;
enum Wire : uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

struct Field {
  uint64_t tag;
  /// Empty unless it is sized.
  StringRef payload;
};

std::optional<Field> nextField(WireCursor &in) {
  Field field{in.varint()};
  if (field.tag % 8 == Varint)
    in.varint();
  else if (field.tag % 8 == Sized)
    field.payload = in.take(in.varint());
  else if (field.tag % 8 == Fixed32 || field.tag % 8 == Fixed64)
    in.take(field.tag % 8 == Fixed32 ? 4 : 8);
  else
    return std::nullopt;
  return in.ok && field.tag >= 8 ? std::optional(field) : std::nullopt;
}

/// Copies a message without the fields that stay in place, or that the schema lacks.
struct Slimmer {
  Parsed copy(StringRef bytes, const pb::Descriptor *type, int depth) {
    for (WireCursor in{bytes}; in.hasMore();) {
      const char *start = in.rest.data();
      std::optional<Field> field = nextField(in);
      if (!field || depth > kDepth)
        return !in.ok && depth == 0 ? Parsed::Truncated : Parsed::Damaged;
      const pb::FieldDescriptor *known = type->FindFieldByNumber(field->tag / 8);
      if (!known)
        continue;
      bool isLong = field->payload.size() > kShortBytes;
      if (isLong && stays(*known, field->payload)) {
        putField(kLeftOffset, field->payload.data() - file.data());
        putField(kLeftSize, field->payload.size());
      } else if (!isLong || !known->message_type()) {
        out.append(start, in.rest.data() - start);
      } else if (!copyNested(*field, known->message_type(), depth + 1)) {
        return Parsed::Damaged;
      }
    }
    return Parsed::Whole;
  }

  void putVarint(uint64_t value) {
    uint8_t bytes[10];
    out.append(reinterpret_cast<char *>(bytes), llvm::encodeULEB128(value, bytes));
  }

  void putField(int number, uint64_t value) {
    putVarint(number * 8 + Varint);
    putVarint(value);
  }

  /// The length is padded to a fixed width, so that it can be filled in afterwards.
  bool copyNested(const Field &field, const pb::Descriptor *type, int depth) {
    constexpr int kWidth = 5;
    putVarint(field.tag);
    size_t start = out.append(kWidth, 0).size();
    if (copy(field.payload, type, depth) != Parsed::Whole || out.size() > INT32_MAX)
      return false;
    llvm::encodeULEB128(out.size() - start, reinterpret_cast<uint8_t *>(&out[start - kWidth]),
                        kWidth);
    return true;
  }

  StringRef file;
  StaysInPlace stays;
  std::string out;
};

} // namespace

Parsed parseInPlace(StringRef file, StringRef bytes, StaysInPlace stays, pb::Message &message) {
  Slimmer slimmer{file, stays};
  Parsed outcome = slimmer.copy(bytes, message.GetDescriptor(), 0);
  if (outcome == Parsed::Whole && !message.ParseFromString(slimmer.out))
    return Parsed::Damaged;
  return outcome;
}

StringRef firstField(StringRef message, uint64_t number) {
  WireCursor in{message};
  while (std::optional<Field> field = nextField(in))
    if (field->tag == number * 8 + Sized)
      return field->payload;
  return {};
}

} // namespace lathe
