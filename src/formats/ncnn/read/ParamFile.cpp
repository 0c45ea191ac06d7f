#include "formats/ncnn/read/ParamFile.h"

#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::ncnn {
namespace {

StringRef withoutMark(StringRef text) {
  text.consume_front("\xef\xbb\xbf");
  return text;
}

/// ncnn itself reads 15 characters of a number.
constexpr size_t kLongestNumber = 64;

int64_t toCount(StringRef word) {
  int32_t count = 0;
  LATHE_REQUIRE(!word.getAsInteger(10, count) && count >= 0, "{0} is no count", quoted(word));
  return count;
}

/// `id=1`, `id=1.5,2`, or with an array's id its length and then its elements.
void parseParam(StringRef word, Params &params) {
  auto [key, list] = word.split('=');
  int id = 0;
  LATHE_REQUIRE(!key.getAsInteger(10, id) && !list.empty(), "{0} is no parameter", quoted(word));
  Param param;
  param.isArray = id <= kArrayBase || list.contains(',');
  for (StringRef text : llvm::split(list, ','))
    LATHE_REQUIRE(text.size() <= kLongestNumber && !text.getAsDouble(param.values.emplace_back()),
                  "the parameter {0} is not a number", quoted(word));
  if (id <= kArrayBase) {
    LATHE_REQUIRE(param.values.front() + 1 == static_cast<double>(param.values.size()),
                  "the array {0} has another length than it says", quoted(word));
    param.values.erase(param.values.begin());
    id = kArrayBase - id;
  }
  params[id] = param;
}

void parseLayer(ArrayRef<StringRef> words, Net &net, llvm::StringMap<Blob> &blobs) {
  LATHE_REQUIRE(words.size() >= 4, "it is cut short");
  int64_t bottoms = toCount(words[2]), tops = toCount(words[3]);
  Layer &layer = net.layers.emplace_back(Layer{words[0].str()});
  words = words.drop_front(4);
  LATHE_REQUIRE(tops > 0 && words.size() >= bottoms + tops, "it lacks blobs");
  for (StringRef name : words.take_front(bottoms)) {
    LATHE_REQUIRE(blobs.contains(name), "no layer before it makes the blob {0}", quoted(name));
    layer.bottoms.push_back(blobs[name]);
  }
  for (StringRef name : words.slice(bottoms, tops)) {
    layer.tops.push_back(std::ssize(net.blobs));
    LATHE_REQUIRE(blobs.try_emplace(name, layer.tops.back()).second, "two blobs are named {0}",
                  quoted(name));
    net.blobs.push_back(name.str());
  }
  for (StringRef word : words.drop_front(bottoms + tops))
    parseParam(word, layer.params);
}

} // namespace

bool isParamFile(StringRef text) { return withoutMark(text).starts_with(kMagic); }

Net parseParamFile(StringRef text) {
  Net net;
  llvm::StringMap<Blob> blobs;
  int64_t number = 0, declared = -1;
  for (StringRef line : llvm::split(withoutMark(text), '\n')) {
    SmallVector<StringRef> words;
    llvm::SplitString(line, words);
    if (++number == 1 || words.empty())
      continue;
    try {
      if (declared < 0)
        declared = toCount(words.front());
      else
        parseLayer(words, net, blobs);
    } catch (const Refusal &refusal) {
      refuse("line {0} of the .param file is malformed: {1}", number, refusal.what());
    }
  }
  LATHE_REQUIRE(net.layers.size() == declared, "the .param file is cut short or has extra lines");
  return net;
}

} // namespace lathe::ncnn
