#include "support/OutputFiles.h"

#include "support/InputFiles.h"
#include "support/Interrupt.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/Support/Path.h"

namespace fs = llvm::sys::fs;

namespace lathe {

OutputFiles::File::File(StringRef path, fs::TempFile file)
    : path(path), temporary(std::move(file)), stream(temporary.FD, /*shouldClose=*/false) {}

void OutputFiles::File::flush() {
  stream.flush();
  LATHE_REQUIRE(!stream.has_error(), "cannot write {0}: {1}", quoted(path),
                stream.error().message());
}

OutputFiles::~OutputFiles() {
  for (File &file : files) {
    file.stream.flush();
    file.stream.clear_error();
    llvm::consumeError(file.temporary.discard());
  }
}

llvm::raw_fd_ostream &OutputFiles::create(StringRef path) {
  LATHE_REQUIRE(!fs::exists(path) || fs::is_regular_file(path),
                "cannot write {0}: it is not a regular file", quoted(path));
  LATHE_REQUIRE(llvm::none_of(files, [&](const File &file) { return file.path == path; }),
                "two outputs are both named {0}", quoted(path));
  llvm::SmallString<128> pattern(llvm::sys::path::parent_path(path));
  llvm::sys::path::append(pattern, ".lathe-%%%%%%%%");
  auto temporary = fs::TempFile::create(pattern);
  LATHE_REQUIRE(temporary, "cannot write {0}: {1}", quoted(path),
                llvm::toString(temporary.takeError()));
  return files.emplace_back(path, std::move(*temporary)).stream;
}

std::string OutputFiles::staged(StringRef path) {
  auto file = llvm::find_if(files, [&](const File &file) { return file.path == path; });
  LATHE_REQUIRE(file != files.end(), "{0} has not been written", quoted(path));
  file->flush();
  return file->temporary.TmpName;
}

void OutputFiles::commit() {
  InterruptScope::check(/*isLast=*/true);
  for (File &file : files) {
    InputFiles::requireOther(file.path);
    file.flush();
  }
  while (!files.empty()) {
    std::string path = files.front().path;
    llvm::Error error = files.front().temporary.keep(path);
    files.pop_front();
    LATHE_REQUIRE(!error, "cannot write {0}: {1}", quoted(path), llvm::toString(std::move(error)));
  }
}

} // namespace lathe
