#include "formats/tf/read/Message.h"

#include "formats/hlo/Decode.h"
#include "formats/tf/read/Graph.pb.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/protobuf/ParseInPlace.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

namespace lathe::tf {
namespace {

namespace pb = google::protobuf;

/// Protobuf's own limit for binary messages.
constexpr int kDepth = 100;

StringRef withoutMark(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  return text;
}

bool staysInPlace(const pb::FieldDescriptor &field, StringRef bytes) {
  auto is = [&](const pb::Descriptor *type, int number) {
    return field.containing_type() == type && field.number() == number;
  };
  using Library = proto::Graph::Library;
  static const pb::Descriptor *tensor = proto::Tensor::descriptor(),
                              *library = Library::descriptor(),
                              *attribute = proto::Attribute::descriptor();
  return is(tensor, proto::Tensor::kTensorContentFieldNumber) ||
         is(library, Library::kFunctionFieldNumber) ||
         (is(attribute, proto::Attribute::kSFieldNumber) && hlo::isBytecode(bytes));
}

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

void refuseLfsPointer(const MappedFile &file, StringRef kind) {
  LATHE_REQUIRE(!file.bytes().starts_with("version https://git-lfs"),
                "the {0} {1} is a Git LFS pointer\nnote: fetch the file itself with git lfs pull",
                kind, quoted(file.path()));
}

void parseMessage(const MappedFile &file, StringRef kind, pb::Message &message) {
  StringRef bytes = file.bytes();
  LATHE_REQUIRE(!bytes.empty(), "the {0} {1} is empty", kind, quoted(file.path()));
  refuseLfsPointer(file, kind);
  if (firstTextField(bytes).empty())
    return parsePart(file, bytes, kind, message);
  std::optional<std::string> error = parseTextMessage(withoutMark(bytes), message);
  LATHE_REQUIRE(!error, "the {0} {1} is truncated or damaged: {2}", kind, quoted(file.path()),
                *error);
  file.evict(bytes);
}

void parsePart(const MappedFile &file, StringRef part, StringRef kind, pb::Message &message) {
  Parsed outcome = parseInPlace(file.bytes(), part, staysInPlace, message);
  LATHE_REQUIRE(outcome == Parsed::Whole, "the {0} {1} is {2}\nnote: copy or export it again", kind,
                quoted(file.path()), outcome == Parsed::Truncated ? "truncated" : "damaged");
  file.evict(part);
}

} // namespace lathe::tf
