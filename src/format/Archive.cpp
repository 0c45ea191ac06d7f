#include "format/Archive.h"

#include "support/Names.h"
#include "support/archive/Unpack.h"
#include "llvm/Support/Path.h"

namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

namespace lathe {
namespace {

/// Removes its files when it goes. Those that are mapped stay readable.
struct TemporaryFolder {
  TemporaryFolder() {
    // LLVM's own function would replace each % in TMPDIR too.
    paths::system_temp_directory(/*ErasedOnReboot=*/true, path);
    paths::append(path, "lathe-XXXXXX");
    LATHE_REQUIRE(mkdtemp(const_cast<char *>(path.c_str())),
                  "cannot make a temporary folder: {0}\nnote: choose another place with TMPDIR",
                  llvm::errnoAsErrorCode().message());
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::ignore = fs::remove_directories(path); }

  std::string pathOf(StringRef name) const { return (path + "/" + name).str(); }

  llvm::SmallString<128> path;
};

/// SavedModels if there are any, as their folders hold other .pb files, and else model files.
std::vector<std::string> modelsAmong(ArrayRef<std::string> names, ArrayRef<StringRef> suffixes) {
  std::set<std::string> folders, files;
  for (StringRef name : names) {
    StringRef folder = paths::parent_path(name), file = paths::filename(name);
    // The versions in a serving folder are one model.
    if (!folder.empty() && llvm::all_of(paths::filename(folder), llvm::isDigit))
      folder = paths::parent_path(folder);
    if (file == "saved_model.pb" || file == "saved_model.pbtxt")
      folders.insert(folder.str());
    else if (llvm::any_of(suffixes, [&](StringRef end) { return name.ends_with_insensitive(end); }))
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
  Outline outline(const Selection &selection) override { return inner->outline(selection); }

  TemporaryFolder folder;
  std::unique_ptr<Source> inner;
};

} // namespace

std::unique_ptr<Source> openArchive(StringRef path, ArrayRef<StringRef> suffixes,
                                    function_ref<std::unique_ptr<Source>(StringRef)> openModel) {
  FileRef file = MappedFile::open(path);
  if (!isArchive(file->bytes()))
    return nullptr;
  auto source = std::make_unique<ArchivedSource>();
  try {
    std::vector<std::string> names = unpack(*file, source->folder.path);
    std::vector<std::string> models = modelsAmong(names, suffixes);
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
