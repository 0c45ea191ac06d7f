// libFuzzer's entry points. `--target=NAME` chooses the subject, and other flags are libFuzzer's.
#include "Mutator.h"
#include "Subjects.h"
#include "llvm/Support/xxhash.h"

#include <csignal>
#include <filesystem>
#include <google/protobuf/stubs/logging.h>
#include <sys/time.h>

using namespace lathe;
using namespace lathe::fuzz;

namespace {

constexpr StringRef kSeparator = "\n--next part--\n";
/// Of processor time, which unlike libFuzzer's timeout does not depend on the machine's load.
constexpr int kMostSeconds = 10;

const Subject *subject = nullptr;
std::string folder;

Parts partsOf(const uint8_t *data, size_t size) {
  SmallVector<StringRef> pieces;
  llvm::toStringRef(ArrayRef(data, size)).split(pieces, kSeparator);
  Parts parts(pieces.begin(), pieces.end());
  parts.resize(subject->partCount);
  return parts;
}

/// Writes a mutation of `parts` to `out`, and returns its size.
size_t mutate(Parts parts, const Parts &donor, MutableArrayRef<uint8_t> out, unsigned seed) {
  Mutator mutator(seed);
  size_t part = subject->changing[mutator.below(subject->changing.size())];
  mutator.mutate(parts[part], donor[part]);
  if (subject->seal)
    subject->seal(parts);
  std::string joined = llvm::join(parts, kSeparator).substr(0, out.size());
  llvm::copy(joined, out.begin());
  return joined.size();
}

void setTimer(int seconds) {
  itimerval timer = {.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

} // namespace

extern "C" int LLVMFuzzerInitialize(int *argc, char ***argv) {
  for (StringRef word : ArrayRef(*argv, *argc))
    for (const Subject &one : subjects())
      if (word == "--target=" + one.name.str())
        subject = &one;
  if (!subject) {
    llvm::errs() << "error: --target=NAME takes one of:";
    for (const Subject &one : subjects())
      llvm::errs() << ' ' << one.name;
    llvm::errs() << '\n';
    std::exit(2);
  }
  folder = std::filesystem::temp_directory_path() / format("lathe-fuzz-{0}", getpid());
  std::atexit([] { std::filesystem::remove_all(folder); });
  google::protobuf::SetLogHandler(nullptr);
  std::signal(SIGPROF, [](int) {
    std::fputs("ERROR: the input takes too long\n", stderr);
    std::abort();
  });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  bool isKept = true;
  setTimer(kMostSeconds);
  try {
    subject->exercise(partsOf(data, size), folder);
  } catch (const Refusal &refusal) {
    // A pass turns any exception into a diagnostic, and so into a refusal.
    if (StringRef text = refusal.what(); text.empty() || text.contains("internal error"))
      throw;
    // What is made from a refused input is mostly refused for the same cause.
    isKept = llvm::xxh3_64bits(ArrayRef(data, size)) % 8 == 0;
  }
  setTimer(0);
  return isKept ? 0 : -1;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  Parts parts = partsOf(data, size);
  return mutate(parts, parts, {data, room}, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                            size_t otherSize, uint8_t *out, size_t room,
                                            unsigned seed) {
  return mutate(partsOf(data, size), partsOf(other, otherSize), {out, room}, seed);
}
