#include "samples/Folders.h"

#include "samples/decode/Picture.h"
#include "samples/decode/Wav.h"
#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Path.h"

namespace lathe::samples {
namespace {

namespace fs = llvm::sys::fs;

constexpr const char *kKinds = "the kinds that are read are .npz, .npy, PNG, JPEG, WAV and CSV";

std::optional<Kind> kindByName(StringRef path) {
  std::string suffix = llvm::sys::path::extension(path).lower();
  return llvm::StringSwitch<std::optional<Kind>>(suffix)
      .Cases({".npy", ".npz"}, Kind::Arrays)
      .Cases({".png", ".jpg", ".jpeg", ".jpe", ".jfif"}, Kind::Image)
      .Cases({".wav", ".wave"}, Kind::Sound)
      .Cases({".csv", ".tsv"}, Kind::Table)
      .Default(std::nullopt);
}

/// For a file that the user has named, which may have any suffix.
Kind kindOf(StringRef path) {
  if (std::optional<Kind> kind = kindByName(path))
    return *kind;
  FileRef file = MappedFile::open(path);
  StringRef bytes = file->bytes();
  if (isPng(bytes) || isJpeg(bytes))
    return Kind::Image;
  if (isWav(bytes))
    return Kind::Sound;
  if (path.ends_with_insensitive(".txt"))
    return Kind::Table;
  bool isWorkbook = path.ends_with_insensitive(".xlsx") || path.ends_with_insensitive(".ods");
  LATHE_REQUIRE(!isWorkbook && (bytes.starts_with("PK") || bytes.starts_with("\x93NUMPY")),
                "{0} is no file of samples\nnote: {1}", quoted(path), kKinds);
  return Kind::Arrays;
}

/// Without hidden files, such as the ._photo.jpg that macOS puts beside a photo.
std::vector<std::string> listFolder(StringRef folder) {
  Job::checkInterrupt();
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
    if (!llvm::sys::path::filename(at->path()).starts_with("."))
      paths.push_back(at->path());
  LATHE_REQUIRE(!error, "cannot read {0}: {1}", quoted(folder), error.message());
  llvm::sort(paths, [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  return paths;
}

class Search {
public:
  std::vector<File> below(StringRef folder, StringRef signature) {
    std::vector<File> files;
    for (const std::string &path : listFolder(folder))
      if (kindByName(path) == Kind::Arrays && !fs::is_directory(path))
        files.push_back({path, Kind::Arrays, signature.str()});
    if (!files.empty())
      return files;
    walk(folder, signature, files);
    std::map<Kind, int64_t> counts;
    for (const File &file : files)
      ++counts[file.kind];
    auto most = llvm::max_element(counts, llvm::less_second());
    llvm::erase_if(files, [&](const File &file) { return file.kind != most->first; });
    return files;
  }

  /// The suffixes of the files that are of no kind.
  std::set<std::string> others;

private:
  void walk(StringRef folder, StringRef signature, std::vector<File> &files) {
    // Links may lead in a circle.
    if (fs::UniqueID id; fs::getUniqueID(folder, id) || !seen.insert({signature.str(), id}).second)
      return;
    for (const std::string &path : listFolder(folder)) {
      if (fs::is_directory(path))
        walk(path, signature, files);
      else if (std::optional<Kind> kind = kindByName(path))
        files.push_back({path, *kind, signature.str()});
      else
        others.insert(llvm::sys::path::extension(path).lower());
    }
  }

  std::set<std::pair<std::string, fs::UniqueID>> seen;
};

} // namespace

std::vector<File> findFiles(const std::string &path, ArrayRef<std::string> signatures) {
  if (!fs::is_directory(path))
    return {{path, kindOf(path)}};
  Search search;
  std::vector<File> files;
  for (const std::string &inner : listFolder(path)) {
    StringRef name = llvm::sys::path::filename(inner);
    if (!fs::is_directory(inner) && kindByName(inner) == Kind::Arrays)
      files.push_back({inner, Kind::Arrays});
    else if (fs::is_directory(inner) && llvm::is_contained(signatures, name))
      llvm::append_range(files, search.below(inner, name));
  }
  if (files.empty())
    files = search.below(path, "");
  search.others.erase("");
  std::vector<std::string> others(search.others.begin(), search.others.end());
  LATHE_REQUIRE(!files.empty(), "there are no samples in {0}{1}\nnote: {2}", quoted(path),
                others.empty() ? "" : ", whose files end in " + quotedList(others), kKinds);
  return files;
}

} // namespace lathe::samples
