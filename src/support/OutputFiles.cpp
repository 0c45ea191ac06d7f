#include "support/OutputFiles.h"

#include "support/Job.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace fs = llvm::sys::fs;

namespace lathe {
namespace {

StringRef folderOf(StringRef path) {
  return llvm::sys::path::has_parent_path(path) ? llvm::sys::path::parent_path(path) : ".";
}

/// However they are spelled. Neither need exist.
bool isSamePlace(StringRef a, StringRef b) {
  return llvm::sys::path::filename(a) == llvm::sys::path::filename(b) &&
         fs::equivalent(folderOf(a), folderOf(b));
}

/// Such as /dev/stdout when it is sent to a file. Renaming would replace the system's link.
bool isLinkToStandardStream(StringRef path, const fs::file_status &target) {
  return fs::is_symlink_file(path) &&
         llvm::any_of(std::array{stdin, stdout, stderr}, [&](FILE *stream) {
           fs::file_status status;
           return !fs::status(fileno(stream), status) && fs::equivalent(status, target);
         });
}

#ifdef _WIN32
struct HeldSignals {};
#else
/// While one lives, a request to end waits. A mask would not do, as other threads take signals too.
class HeldSignals {
public:
  HeldSignals() {
    struct sigaction hold = {};
    hold.sa_handler = [](int signal) { pending = signal; };
    hold.sa_flags = SA_RESTART;
    for (auto [signal, former] : llvm::zip(kSignals, formers))
      sigaction(signal, &hold, &former);
  }
  HeldSignals(const HeldSignals &) = delete;
  ~HeldSignals() {
    for (auto [signal, former] : llvm::zip(kSignals, formers))
      sigaction(signal, &former, nullptr);
    if (int signal = pending.exchange(0))
      std::raise(signal);
  }

private:
  static constexpr std::array kSignals = {SIGHUP, SIGINT, SIGTERM};
  static inline std::mutex mutex;
  static inline std::atomic<int> pending = 0;
  std::scoped_lock<std::mutex> lock{mutex};
  std::array<struct sigaction, kSignals.size()> formers = {};
};
#endif

} // namespace

void OutputFiles::File::flush() {
  llvm::raw_fd_ostream &stream = temporary->stream;
  stream.flush();
  LATHE_REQUIRE(!stream.has_error(), "cannot write {0}: {1}", quoted(path),
                stream.error().message());
}

llvm::raw_fd_ostream &OutputFiles::create(StringRef path) {
  if (isRehearsal)
    throw Rehearsed();
  fs::file_status older;
  std::error_code error = fs::status(path, older);
  // A name that is too long must show now, and not once other outputs have been renamed.
  LATHE_REQUIRE(error != std::errc::filename_too_long, "cannot write {0}: {1}", quoted(path),
                error.message());
  LATHE_REQUIRE(!path.empty() &&
                    (error || (is_regular_file(older) && !isLinkToStandardStream(path, older))),
                "cannot write {0}: it is not a regular file", quoted(path));
  for (const File &file : files)
    if (isSamePlace(file.path, path))
      throw UsageError(
          format("two outputs are both named {0}, and must be different files", quoted(path)));
  auto temporary = TemporaryFile::create(folderOf(path), ".lathe-", fs::all_read | fs::all_write);
  LATHE_REQUIRE(temporary, "cannot write {0}: {1}", quoted(path), temporary.getError().message());
  // A private model stays private. Some file systems have no permissions to set.
  if (!error)
    std::ignore = fs::setPermissions((*temporary)->path, (older.permissions() & fs::all_all) |
                                                             fs::owner_read | fs::owner_write);
  return files.emplace_back(path.str(), std::move(*temporary)).temporary->stream;
}

std::string OutputFiles::staged(StringRef path) {
  auto file = llvm::find_if(files, [&](const File &file) { return file.path == path; });
  LATHE_REQUIRE(file != files.end(), "{0} has not been written", quoted(path));
  file->flush();
  return file->temporary->path;
}

std::vector<std::pair<std::string, std::string>> OutputFiles::allStaged() {
  std::vector<std::pair<std::string, std::string>> paths;
  for (const File &file : files)
    paths.emplace_back(file.path, staged(file.path));
  return paths;
}

void OutputFiles::commit() {
  Job::checkInterrupt(/*isLast=*/true);
  for (File &file : files) {
    Job::requireNoInput(file.path);
    file.flush();
  }
  // New layers beside old weights would be a wrong model.
  [[maybe_unused]] HeldSignals held;
  while (!files.empty()) {
    std::string path = files.front().path;
    std::error_code error = files.front().temporary->keepAs(path);
    files.pop_front();
    LATHE_REQUIRE(!error, "cannot write {0}: {1}", quoted(path), error.message());
  }
}

} // namespace lathe
