#include "samples/Sources.h"

#include "samples/Feed.h"
#include "samples/Images.h"
#include "support/Counts.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "tensor/files/NumpyFile.h"

namespace lathe::samples {
namespace {

/// The input's name in "NAME=PATH", if any, and the path. A file's own name may have a = too.
std::pair<StringRef, StringRef> splitName(StringRef word) {
  auto [name, path] = word.split('=');
  if (path.empty() || llvm::sys::fs::exists(word))
    return {"", word};
  return {name, path};
}

bool holdsArrays(const File &file) { return file.kind == Kind::Arrays; }

std::string namesOf(const Signature &signature) {
  return quotedList(llvm::map_to_vector(signature.inputs, [](const Input &x) { return x.name; }));
}

Source arraySource(const File &file) {
  auto read = [path = file.path](function_ref<bool(StringRef)> isWanted) {
    bool isBare = isNpy(path) || (StringRef(path).ends_with_insensitive(".npy") &&
                                  !MappedFile::open(path)->bytes().starts_with("PK"));
    return isBare ? std::vector<NamedTensor>{{"", readNpy(path)}} : readNpz(path, isWanted);
  };
  return {quoted(file.path), file.signature, read,
          [path = file.path] { return std::vector{path}; }};
}

/// The files of each input of a signature.
using Lists = std::vector<std::vector<File>>;

void requireEqualCounts(const Signature &signature, IntsRef counts, const char *noun) {
  for (auto [input, count] : llvm::zip(signature.inputs, counts))
    LATHE_REQUIRE(count == counts[0], "the input {0} has {1}, and the input {2} has {3}",
                  quoted(signature.inputs[0].name), counted(counts[0], noun), quoted(input.name),
                  count);
}

/// The first .npy file of each input makes one source, the second another, and so on.
void addNamedArrays(const Signature &signature, const Lists &lists, std::vector<Source> &sources) {
  requireEqualCounts(signature,
                     llvm::map_to_vector(lists, [](auto &list) -> int64_t { return list.size(); }),
                     "file");
  for (auto [index, first] : llvm::enumerate(lists[0])) {
    std::vector<std::pair<std::string, std::string>> paths;
    for (auto [input, list] : llvm::zip(signature.inputs, lists))
      paths.emplace_back(input.name, list[index].path);
    Source &source = sources.emplace_back(arraySource(first));
    source.label = quotedList(llvm::to_vector(llvm::make_second_range(paths)));
    source.signature = signature.key;
    source.read = [paths](function_ref<bool(StringRef)>) {
      std::vector<NamedTensor> arrays;
      for (const auto &[name, path] : paths)
        arrays.push_back({name, readNpy(path)});
      return arrays;
    };
  }
}

/// How many samples from `first` on go into one call.
int64_t batchAt(ArrayRef<Feed> feeds, int64_t first) {
  const Feed *fixed = llvm::find_if(feeds, [](const Feed &f) { return f.batch() != kUnknown; });
  if (fixed == feeds.end()) {
    // The rows of a table may be the steps of one sequence, so they stay together.
    auto isTable = [&](const Feed &feed) { return feed.fileOf(first).kind == Kind::Table; };
    return llvm::all_of(feeds, isTable) ? feeds[0].fileEnd(first) - first : 1;
  }
  int64_t batch = fixed->batch();
  for (const Feed &feed : feeds)
    LATHE_REQUIRE(feed.batch() == kUnknown || feed.batch() == batch,
                  "the inputs take different numbers of samples at a time: {0}, and {1}\n"
                  "note: give them as arrays in a .npz file",
                  fixed->input.text(), feed.input.text());
  LATHE_REQUIRE(batch > 0 && fixed->size() % batch == 0,
                "the files hold {0}, and {1}, which takes {2} at a time",
                counted(fixed->size(), "sample"), fixed->input.text(), batch);
  return batch;
}

/// `all` has a feed for each input.
void addCalls(const Signature &signature, std::vector<Feed> all, std::vector<Source> &sources) {
  auto feeds = std::make_shared<std::vector<Feed>>(std::move(all));
  requireEqualCounts(signature, llvm::map_to_vector(*feeds, std::mem_fn(&Feed::size)), "sample");
  const Feed &lead = feeds->front();
  for (int64_t first = 0, count = 0; first < lead.size(); first += count) {
    count = batchAt(*feeds, first);
    auto read = [=](function_ref<bool(StringRef)>) {
      std::vector<NamedTensor> arrays;
      for (const Feed &feed : *feeds)
        arrays.push_back({feed.input.name, feed.take(first, count)});
      return arrays;
    };
    auto files = [=] {
      std::vector<std::string> paths;
      for (int64_t index : range(first, first + count))
        paths.push_back(feeds->front().fileOf(index).path);
      return paths;
    };
    sources.push_back({count == 1 ? lead.nameOf(first) : "the batch from " + lead.nameOf(first),
                       signature.key, read, files});
  }
}

/// For files that come without an input's name, and hold no arrays.
void addUnnamed(ArrayRef<File> files, ArrayRef<Signature> signatures, const SampleFiles &options,
                std::vector<Source> &sources) {
  const File &first = files[0];
  auto takers = llvm::filter_to_vector(signatures, [&](const Signature &signature) {
    return !signature.inputs.empty() &&
           (first.signature.empty() || first.signature == signature.key);
  });
  LATHE_REQUIRE(!takers.empty(), "the model has no input for {0}", quoted(first.path));
  LATHE_REQUIRE(takers.size() == 1,
                "the model has several signatures, so it is not clear which takes {0}\n"
                "note: write NAME=PATH for each input, or give each signature a folder",
                quoted(first.path));
  size_t inputs = takers[0].inputs.size();
  for (const File &file : files)
    LATHE_REQUIRE(inputs == 1 || file.kind == Kind::Table,
                  "the model has the inputs {0}, so it is not clear which takes {1}\n"
                  "note: write NAME=PATH for each",
                  namesOf(takers[0]), quoted(file.path));
  addCalls(takers[0], Feed::read(takers[0].inputs, files, options), sources);
}

std::vector<Feed> feedsOf(const Signature &signature, const Lists &lists,
                          const SampleFiles &options) {
  std::vector<Feed> feeds;
  for (auto [input, list] : llvm::zip(signature.inputs, lists))
    feeds.push_back(std::move(Feed::read(input, list, options).front()));
  return feeds;
}

/// They serve each signature that finds all its inputs among them.
std::vector<Source> namedSources(const SampleFiles &given, ArrayRef<Signature> signatures) {
  std::vector<std::string> known;
  for (const Signature &signature : signatures)
    for (const Input &input : signature.inputs)
      known.push_back(input.name);
  std::vector<Lists> all(signatures.size());
  for (StringRef word : given.paths) {
    auto [name, path] = splitName(word);
    if (name.empty())
      throw UsageError(format("{0} has no NAME= before it, and another path has", quoted(word)));
    std::vector<File> files;
    for (auto [signature, lists] : llvm::zip(signatures, all)) {
      StringRef bare = name;
      bare.consume_front(signature.key + "/");
      for (auto [index, input] : llvm::enumerate(signature.inputs))
        if (llvm::is_contained({bareName(name), bareName(bare)}, bareName(input.name))) {
          files = findFiles(path.str(), {});
          lists.resize(signature.inputs.size());
          llvm::append_range(lists[index], files);
        }
    }
    if (files.empty()) {
      LATHE_REQUIRE(llvm::sys::fs::exists(path), "there is no file or folder {0}, nor {1}",
                    quoted(word), quoted(path));
      refuseUnknownName("input", name, known);
    }
  }

  std::vector<Source> sources;
  std::string lacking;
  for (auto [signature, lists] : llvm::zip(signatures, all)) {
    auto empty = llvm::find_if(lists, [](const auto &list) { return list.empty(); });
    if (empty != lists.end())
      lacking = signature.inputs[empty - lists.begin()].name;
    else if (llvm::any_of(lists, [](auto &list) { return !llvm::all_of(list, holdsArrays); }))
      addCalls(signature, feedsOf(signature, lists, given), sources);
    else if (!lists.empty())
      addNamedArrays(signature, lists, sources);
  }
  LATHE_REQUIRE(!sources.empty(), "there are no files for the input {0}\nnote: add {1}=PATH",
                quoted(lacking), printable(lacking));
  return sources;
}

} // namespace

std::vector<Source> findSources(const SampleFiles &given, ArrayRef<Signature> signatures) {
  checkNormalization(given.normalize);
  if (given.sampleRate.value_or(1) <= 0)
    throw UsageError("--sample-rate takes a number above 0");
  if (llvm::any_of(given.paths, [](StringRef word) { return !splitName(word).first.empty(); }))
    return namedSources(given, signatures);

  auto keys = llvm::map_to_vector(signatures, [](const Signature &one) { return one.key; });
  std::vector<File> files;
  for (const std::string &path : given.paths)
    llvm::append_range(files, findFiles(path, keys));
  std::vector<Source> sources;
  for (ArrayRef<File> rest = files; !rest.empty();) {
    ArrayRef<File> alike = rest.take_while([&](const File &file) {
      return file.kind == rest[0].kind && file.signature == rest[0].signature;
    });
    if (holdsArrays(alike[0]))
      llvm::append_range(sources, llvm::map_range(alike, arraySource));
    else
      addUnnamed(alike, signatures, given, sources);
    rest = rest.drop_front(alike.size());
  }
  return sources;
}

bool hasImages(const SampleFiles &given) {
  return llvm::any_of(given.paths, [](StringRef word) {
    return llvm::any_of(findFiles(splitName(word).second.str(), {}),
                        [](const File &file) { return file.kind == Kind::Image; });
  });
}

} // namespace lathe::samples
