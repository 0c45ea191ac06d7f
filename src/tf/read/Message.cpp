#include "tf/read/Message.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "tf/read/Cursor.h"
#include "tf/read/Graph.pb.h"
#include "llvm/Support/LEB128.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

namespace lathe::tf {
namespace {

namespace pb = google::protobuf;

/// Protobuf's own limit for binary messages.
constexpr int kDepth = 100;
constexpr size_t kCopiedBytes = 256;
enum Wire : uint8_t { Varint = 0, Fixed64 = 1, Sized = 2, Fixed32 = 5 };

StringRef withoutMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

/// Copies a binary message without the fields that the schema lacks, and without bulk data.
class Slimmer {
public:
  explicit Slimmer(StringRef file) : file(file) {}

  bool copy(StringRef bytes, const pb::Descriptor *type, int depth) {
    Cursor in{bytes};
    while (in.hasMore()) {
      const char *start = in.rest.data();
      uint64_t tag = in.varint();
      StringRef payload;
      if (tag % 8 == Varint)
        in.varint();
      else if (tag % 8 == Sized)
        payload = in.take(in.varint());
      else if (tag % 8 == Fixed32 || tag % 8 == Fixed64)
        in.take(tag % 8 == Fixed32 ? 4 : 8);
      else
        return false;
      isTruncated = !in.ok && depth == 0;
      if (!in.ok || tag < 8 || depth > kDepth)
        return false;
      const pb::FieldDescriptor *field = type->FindFieldByNumber(tag / 8);
      if (field == content && payload.size() > kCopiedBytes) {
        putField(proto::Tensor::kContentOffsetFieldNumber, payload.data() - file.data());
        putField(proto::Tensor::kContentSizeFieldNumber, payload.size());
      } else if (field && field->message_type() && tag % 8 == Sized) {
        if (!copyNested(tag, payload, field->message_type(), depth + 1))
          return false;
      } else if (field) {
        out.append(start, in.rest.data());
      }
    }
    return true;
  }

  std::string out;
  bool isTruncated = false;

private:
  void putVarint(uint64_t value) {
    uint8_t bytes[10];
    out.append(bytes, bytes + llvm::encodeULEB128(value, bytes));
  }

  void putField(int number, uint64_t value) {
    putVarint(number * 8 + Varint);
    putVarint(value);
  }

  /// The length is padded to a fixed width, so that it can be filled in afterwards.
  bool copyNested(uint64_t tag, StringRef bytes, const pb::Descriptor *type, int depth) {
    constexpr int kWidth = 5;
    putVarint(tag);
    size_t start = out.append(kWidth, 0).size();
    if (!copy(bytes, type, depth) || out.size() > INT32_MAX)
      return false;
    llvm::encodeULEB128(out.size() - start, reinterpret_cast<uint8_t *>(&out[start - kWidth]),
                        kWidth);
    return true;
  }

  StringRef file;
  const pb::FieldDescriptor *content =
      proto::Tensor::descriptor()->FindFieldByNumber(proto::Tensor::kTensorContentFieldNumber);
};

struct FirstError : pb::io::ErrorCollector {
  void AddError(int line, int column, const std::string &message) override {
    if (!text)
      text = format("line {0}: {1}", line + 1, printable(StringRef(message).take_front(200)));
  }
  std::optional<std::string> text;
};

} // namespace

StringRef firstTextField(StringRef bytes) {
  StringRef text = withoutMark(bytes).ltrim();
  // A binary graph starts with a line feed too, but its tags soon give it away.
  if (bytes.take_front(256).find_first_of("\x12\x1a") != StringRef::npos)
    return {};
  while (text.starts_with("#"))
    text = text.split('\n').second.ltrim();
  StringRef name = text.take_while([](char c) { return llvm::isLower(c) || c == '_'; });
  return text.drop_front(name.size()).ltrim().find_first_of(":{<") == 0 ? name : StringRef();
}

std::optional<std::string> parseTextMessage(StringRef text, pb::Message &message) {
  if (text.size() > INT32_MAX)
    return "text of more than 2 GB";
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kDepth);
  parser.RecordErrorsTo(&error);
  pb::io::ArrayInputStream stream(text.data(), text.size());
  if (parser.Parse(&stream, &message))
    return std::nullopt;
  return error.text.value_or("not a message");
}

void parseMessage(const MappedFile &file, StringRef kind, pb::Message &message) {
  StringRef bytes = file.bytes();
  LATHE_REQUIRE(!bytes.empty(), "the {0} {1} is empty", kind, quoted(file.path()));
  LATHE_REQUIRE(!bytes.starts_with("version https://git-lfs"),
                "{0} is a Git LFS pointer\nnote: fetch the file itself with git lfs pull",
                quoted(file.path()));
  if (!firstTextField(bytes).empty()) {
    std::optional<std::string> error = parseTextMessage(withoutMark(bytes), message);
    LATHE_REQUIRE(!error, "the {0} {1} is truncated or damaged: {2}", kind, quoted(file.path()),
                  *error);
  } else {
    Slimmer slimmer(bytes);
    LATHE_REQUIRE(slimmer.copy(bytes, message.GetDescriptor(), 0) &&
                      message.ParseFromString(slimmer.out),
                  "the {0} {1} is {2}\nnote: copy or export it again", kind, quoted(file.path()),
                  slimmer.isTruncated ? "truncated" : "damaged");
  }
  file.evict(bytes);
}

} // namespace lathe::tf
