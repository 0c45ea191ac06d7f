#include "samples/Feed.h"

#include "run/Cores.h"
#include "samples/Images.h"
#include "samples/Sounds.h"
#include "samples/Tables.h"
#include "samples/decode/Picture.h"
#include "samples/decode/Wav.h"
#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/files/NumpyFile.h"

namespace lathe::samples {
namespace {

auto naming(StringRef path, auto read) {
  try {
    return read();
  } catch (const Refusal &refusal) {
    refuse("cannot use {0}: {1}", quoted(path), refusal.what());
  }
}

/// An array beside images, sounds or tables, as samples along a first axis.
Tensor asSamples(const Tensor &array, const Input &input) {
  Ints sizes = input.spec.sizes();
  bool hasBatch = sizes.size() > 1 || sizes == Ints{1} || sizes == Ints{kUnknown};
  IntsRef sample = IntsRef(sizes).drop_front(hasBatch);
  for (IntsRef one : {IntsRef(sizes), sample})
    for (int64_t outer : {0, 1}) {
      if (array.size() == 0 || array.rank() != std::ssize(one) + outer)
        continue;
      IntsRef own = array.shape().take_back(sample.size());
      if (Spec::of(array.dtype(), sample).fits(Spec::of(array.dtype(), own)))
        return array.reshape(join(Ints{array.size() / elementCount(own)}, own));
    }
  refuse("it is {0}, and {1}", typeText(array), input.text());
}

/// The samples of each input.
Tensors decode(const MappedFile &file, Kind kind, ArrayRef<Input> inputs,
               std::optional<int64_t> sampleRate) {
  StringRef bytes = file.bytes();
  Tensor array = kind == Kind::Arrays ? readNpy(file.path()) : Tensor();
  return naming(file.path(), [&]() -> Tensors {
    LATHE_REQUIRE(!bytes.empty(), "it is empty");
    switch (kind) {
    case Kind::Arrays:
      return {asSamples(array, inputs[0])};
    case Kind::Image:
      LATHE_REQUIRE(isPng(bytes) || isJpeg(bytes), "it is no PNG or JPEG file, whatever its name");
      return {readImage(bytes, inputs[0])};
    case Kind::Sound:
      LATHE_REQUIRE(isWav(bytes), "it is no WAV file of the usual kind, which starts with RIFF");
      return {readSound(bytes, inputs[0], sampleRate)};
    case Kind::Table:
      return readTable(bytes, inputs);
    }
    llvm_unreachable("all kinds are handled");
  });
}

} // namespace

std::vector<Feed> Feed::read(ArrayRef<Input> inputs, ArrayRef<File> files,
                             const SampleFiles &options) {
  std::vector<Feed> feeds;
  feeds.reserve(inputs.size());
  for (const Input &input : inputs)
    feeds.push_back({input, files, options.normalize});
  ScratchFile scratch;
  for (size_t done = 0, wave = 8 * coreCount(); done < files.size(); done += wave) {
    Job::checkInterrupt();
    Job::reportProgress("decoding files", done, files.size());
    ArrayRef<File> some = files.drop_front(done).take_front(wave);
    // The job hears of the files that are opened on its own thread.
    auto opened = llvm::map_to_vector(some, [](const File &f) { return MappedFile::open(f.path); });
    std::vector<Tensors> decoded(some.size());
    onAllCores(some.size(), [&](size_t at) {
      decoded[at] =
          decode(*std::exchange(opened[at], nullptr), some[at].kind, inputs, options.sampleRate);
    });
    for (const Tensors &ofFile : decoded)
      for (auto [feed, samples] : llvm::zip_equal(feeds, ofFile))
        feed.append(samples, scratch);
  }
  Job::reportProgress("decoding files", files.size(), files.size());
  FileRef store = scratch.map();
  for (Feed &feed : feeds)
    feed.store = store;
  return feeds;
}

void Feed::append(const Tensor &samples, ScratchFile &scratch) {
  if (parts.empty())
    hasBatch = finish(samples.slice(0, 0, 1), files[0]).rank() == input.spec.rank();
  samples.withBytes([&](StringRef bytes) {
    // Samples that are not aligned would be copied to be read.
    scratch.append(std::string(-scratch.append("") % alignof(std::max_align_t), '\0'));
    parts.push_back({(parts.empty() ? 0 : size()) + samples.dim(0), samples.dtype(),
                     Ints(samples.shape()), scratch.append(bytes), bytes.size()});
  });
}

/// Images are stored as bytes, which take a quarter of the room.
Tensor Feed::finish(const Tensor &stored, const File &file) const {
  if (file.kind != Kind::Image)
    return stored;
  return naming(file.path, [&] { return scalePixels(stored, input, normalize); });
}

size_t Feed::partOf(int64_t index) const {
  return llvm::partition_point(parts, [&](const Part &part) { return part.end <= index; }) -
         parts.begin();
}

std::string Feed::nameOf(int64_t index) const {
  const Part &part = parts[partOf(index)];
  std::string file = quoted(fileOf(index).path);
  return part.shape[0] == 1
             ? file
             : format("number {0} of {1}", index - part.end + part.shape[0] + 1, file);
}

Tensor Feed::take(int64_t first, int64_t count) const {
  Tensors pieces;
  for (int64_t index = first; index < first + count; index += pieces.back().dim(0)) {
    const auto &[end, dtype, shape, start, length] = parts[partOf(index)];
    Tensor piece = Tensor::mapped(dtype, shape, store, store->bytes().substr(start, length))
                       .slice(0, index - end + shape[0], std::min(end, first + count) - index);
    pieces.push_back(finish(piece, fileOf(index)));
  }
  Tensor all = joinRows(pieces);
  LATHE_REQUIRE(all, "{0} and the {1} after it differ in size, and are one batch: {2}",
                nameOf(first), count - 1, input.text());
  const Part &last = parts[partOf(first + count - 1)];
  store->evict(store->bytes().slice(parts[partOf(first)].start, last.start + last.length));
  return hasBatch ? all : all.reshape(all.shape().drop_front());
}

Tensor joinRows(ArrayRef<Tensor> parts) {
  Ints shape(parts[0].shape());
  shape[0] = 0;
  for (const Tensor &part : parts) {
    if (part.dtype() != parts[0].dtype() ||
        part.shape().drop_front() != IntsRef(shape).drop_front())
      return {};
    shape[0] += part.dim(0);
  }
  Tensor all = Tensor::empty(parts[0].dtype(), shape);
  int64_t row = 0;
  for (const Tensor &part : parts)
    all.slice(0, std::exchange(row, row + part.dim(0)), part.dim(0)).assign(part);
  return all;
}

} // namespace lathe::samples
