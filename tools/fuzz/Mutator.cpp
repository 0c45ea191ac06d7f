#include "Mutator.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

namespace lathe::fuzz {
namespace {

using google::protobuf::UnknownField;

void mutateBlindly(std::string &bytes) {
  size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(bytes.data()), size, bytes.size()));
}

bool isText(StringRef bytes) {
  return llvm::all_of(bytes.take_front(64),
                      [](char c) { return llvm::isPrint(c) || llvm::isSpace(c); });
}

/// The longest runs of characters that `belongs` accepts.
SmallVector<StringRef> runsOf(StringRef text, function_ref<bool(char)> belongs) {
  SmallVector<StringRef> runs;
  while (!(text = text.drop_until(belongs)).empty()) {
    runs.push_back(text.take_while(belongs));
    text = text.drop_front(runs.back().size());
  }
  return runs;
}

} // namespace

uint64_t Mutator::numberFor(uint64_t old) {
  constexpr int kBits[] = {5, 6, 7, 8, 15, 16, 20, 24, 30, 31, 31, 32, 40, 62, 63, 63};
  uint64_t edge = (uint64_t{1} << kBits[below(std::size(kBits))]) - below(2);
  uint64_t choices[] = {0,       below(8), below(8), below(256), -1 - below(3),
                        old + 1, old - 1,  edge,     edge,       -edge};
  return choices[below(std::size(choices))];
}

void Mutator::mutate(std::string &bytes, const std::string &donor) {
  Fields fields, donated;
  if (bytes.empty() || below(8) == 0) {
    mutateBlindly(bytes);
  } else if (isText(bytes)) {
    mutateText(bytes, donor);
  } else if (fields.ParseFromString(bytes) && !fields.empty()) {
    donated.ParseFromString(donor);
    mutateMessage(fields, donated);
    fields.SerializeToString(&bytes);
  } else {
    mutateWord(bytes);
  }
}

void Mutator::mutateMessage(Fields &fields, const Fields &donor) {
  // Of two fields the longer is taken, since there is more in it.
  auto length = [&](int at) {
    const UnknownField &field = fields.field(at);
    return field.type() == UnknownField::TYPE_LENGTH_DELIMITED ? field.GetLengthDelimitedSize() : 0;
  };
  int index = below(fields.field_count()), second = below(fields.field_count());
  if (length(second) > length(index))
    index = second;
  UnknownField &field = *fields.mutable_field(index);
  SmallVector<const UnknownField *> peers;
  for (int i = 0; i < donor.field_count(); ++i)
    if (donor.field(i).number() == field.number() && donor.field(i).type() == field.type())
      peers.push_back(&donor.field(i));
  const UnknownField *peer = peers.empty() ? nullptr : peers[below(peers.size())];

  size_t choice = below(24);
  if (choice == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (choice == 1 && !donor.empty()) {
    fields.AddField(donor.field(below(donor.field_count())));
  } else if (choice == 2) {
    fields.AddVarint(1 + below(12), numberFor(0));
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    field.set_varint(numberFor(field.varint()));
  } else if (field.type() == UnknownField::TYPE_FIXED32) {
    field.set_fixed32(numberFor(field.fixed32()));
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    std::string &bytes = *field.mutable_length_delimited();
    std::string other = peer ? peer->length_delimited() : "";
    Fields inner, donated;
    if (choice > 4 && inner.ParseFromString(bytes) && !inner.empty()) {
      donated.ParseFromString(other);
      mutateMessage(inner, donated);
      inner.SerializeToString(&bytes);
    } else if (peer && choice % 2 == 0) {
      bytes = other;
    } else {
      mutate(bytes, other);
    }
  }
}

void Mutator::mutateText(std::string &text, StringRef donor) {
  // Numbers, words, items of lists, and lines.
  constexpr bool (*kPieces[])(char) = {
      llvm::isDigit, llvm::isDigit, [](char c) { return llvm::isAlnum(c) || c == '_'; },
      [](char c) { return !StringRef(" ,\n()[]{}<>").contains(c); },
      [](char c) { return c != '\n'; }};
  auto *belongs = kPieces[below(std::size(kPieces))];
  SmallVector<StringRef> pieces = runsOf(text, belongs),
                         others = runsOf(below(2) ? donor : StringRef(text), belongs);
  if (pieces.empty() || others.empty())
    return mutateBlindly(text);
  std::string old = pieces[below(pieces.size())].str(), with = others[below(others.size())].str();
  if (belongs == llvm::isDigit)
    with = std::to_string(static_cast<int64_t>(numberFor(std::strtoull(old.c_str(), nullptr, 10))));
  else if (size_t choice = below(6); choice < 2)
    with = choice == 0 ? "" : old + (belongs(',') ? "\n" : ", ") + with;

  // A type or a name is spelled many times, and a parser takes it only if all agree.
  llvm::erase_if(pieces, [&](StringRef piece) { return piece != old; });
  if (below(2))
    pieces = {pieces[below(pieces.size())]};
  std::string changed = text;
  for (StringRef piece : llvm::reverse(pieces))
    changed.replace(piece.data() - text.data(), piece.size(), with);
  text = changed;
}

void Mutator::mutateWord(std::string &bytes) {
  constexpr size_t kWidths[] = {1, 1, 1, 2, 4, 4, 4, 8};
  size_t width = std::min(kWidths[below(std::size(kWidths))], bytes.size());
  auto anywhere = [&] { return &bytes[below(bytes.size() / width) * width]; };
  char *word = anywhere();
  uint64_t value = 0;
  bool copies = below(4) == 0;
  std::memcpy(&value, copies ? anywhere() : word, width);
  if (!copies)
    value = numberFor(value);
  std::memcpy(word, &value, width);
}

} // namespace lathe::fuzz
