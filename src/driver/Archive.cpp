#include "driver/Archive.h"

#include "support/Names.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Path.h"

#include <archive.h>
#include <archive_entry.h>
#include <clocale>

namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

namespace lathe {
namespace {

/// An archive may hold this many times its size, or else this many bytes, in this many entries.
constexpr int64_t kExpansion = 200, kFreeBytes = 128 << 20, kEntries = 10'000;

constexpr StringRef kModelSuffixes[] = {".tflite", ".pb",     ".pbtxt", ".jax",
                                        ".mlir",   ".mlirbc", ".param"};

bool isArchive(StringRef bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("\x1f\x8b") ||
         bytes.substr(257).starts_with("ustar");
}

/// What macOS adds beside each file.
bool isResourceFork(StringRef name) { return paths::filename(name).starts_with("._"); }

/// Removes its files when it goes. Those that are mapped stay readable.
struct TemporaryFolder {
  TemporaryFolder() {
    std::error_code error = fs::createUniqueDirectory("lathe", path);
    LATHE_REQUIRE(!error, "cannot make a temporary folder: {0}", error.message());
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::ignore = fs::remove_directories(path); }

  std::string pathOf(StringRef name) const { return (path + "/" + name).str(); }

  llvm::SmallString<128> path;
};

/// Writes the plain files of an archive below `folder`, and returns their names. Links are left
/// out, so nothing is read or written elsewhere.
std::vector<std::string> unpack(StringRef bytes, const TemporaryFolder &folder) {
  std::unique_ptr<archive, int (*)(archive *)> reader(archive_read_new(), archive_read_free);
  auto require = [&](bool holds) {
    const char *cause = archive_error_string(reader.get());
    LATHE_REQUIRE(holds, "it is damaged, or no .zip or .tar.gz: {0}",
                  printable(cause ? cause : "it is cut short"));
  };
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_tar(reader.get());
  archive_read_support_format_zip(reader.get());
  require(archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) == ARCHIVE_OK);

  int64_t room = std::max<int64_t>(kExpansion * bytes.size(), kFreeBytes);
  std::vector<std::string> names;
  std::vector<char> buffer(1 << 20);
  archive_entry *entry = nullptr;
  for (int status = 0, count = 0;
       (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    require(status >= ARCHIVE_WARN && archive_entry_pathname(entry));
    LATHE_REQUIRE(++count <= kEntries, "it has more than {0} entries", kEntries);
    llvm::SmallString<128> name(archive_entry_pathname(entry));
    paths::remove_dots(name, /*remove_dot_dot=*/true);
    LATHE_REQUIRE(!paths::is_absolute(name) && !name.starts_with("../") && name != "..",
                  "its entry {0} lies outside of it", quoted(name.str()));
    bool isKept = archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry) &&
                  !isResourceFork(name);
    std::string path = folder.pathOf(name);
    OutputFiles files;
    if (isKept)
      std::ignore = fs::create_directories(paths::parent_path(path));
    llvm::raw_ostream &out = isKept ? files.create(path) : llvm::nulls();
    for (la_ssize_t size = 0;
         (size = archive_read_data(reader.get(), buffer.data(), buffer.size())) != 0;) {
      require(size > 0);
      room -= size;
      LATHE_REQUIRE(room >= 0, "it holds more than {0} times its size", kExpansion);
      out.write(buffer.data(), size);
    }
    files.commit();
    if (isKept)
      names.emplace_back(name);
  }
  return names;
}

/// SavedModels if there are any, as their folders hold other .pb files, and else model files.
std::vector<std::string> modelsAmong(ArrayRef<std::string> names) {
  std::set<std::string> folders, files;
  for (StringRef name : names) {
    StringRef folder = paths::parent_path(name), file = paths::filename(name);
    // The versions in a serving folder are one model.
    if (!folder.empty() && llvm::all_of(paths::filename(folder), llvm::isDigit))
      folder = paths::parent_path(folder);
    if (file == "saved_model.pb" || file == "saved_model.pbtxt")
      folders.insert(folder.str());
    else if (llvm::is_contained(kModelSuffixes, paths::extension(name).lower()))
      files.insert(name.str());
  }
  const std::set<std::string> &models = folders.empty() ? files : folders;
  return {models.begin(), models.end()};
}

class ArchivedSource : public Source {
public:
  std::string kind() const override { return inner->kind(); }
  std::vector<std::string> signatures() const override { return inner->signatures(); }
  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    return inner->read(selection, context);
  }

  TemporaryFolder folder;
  std::unique_ptr<Source> inner;
};

} // namespace

std::unique_ptr<Source> openArchive(StringRef path,
                                    function_ref<std::unique_ptr<Source>(StringRef)> openModel) {
  FileRef file = MappedFile::open(path);
  if (!isArchive(file->bytes()))
    return nullptr;
  // libarchive gives names in the locale's encoding, and drops those that it cannot.
  std::unique_ptr<__locale_struct, void (*)(locale_t)> unicode(
      newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr), freelocale);
  llvm::scope_exit restore([former = uselocale(unicode.get())] { uselocale(former); });
  auto source = std::make_unique<ArchivedSource>();
  try {
    std::vector<std::string> names = unpack(file->bytes(), source->folder);
    std::vector<std::string> models = modelsAmong(names);
    LATHE_REQUIRE(!models.empty(), "it holds no model, but {0}",
                  names.empty() ? "nothing" : quotedList(names));
    LATHE_REQUIRE(models.size() == 1, "it holds several models, {0}\nnote: unpack it, and name one",
                  quotedList(models));
    source->inner = openModel(source->folder.pathOf(models.front()));
  } catch (const Refusal &refusal) {
    refuse("cannot read the archive {0}: {1}", quoted(path), refusal.what());
  }
  return source;
}

} // namespace lathe
