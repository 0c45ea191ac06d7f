// The program.
#include "CommandLine.h"
#include "OutOfMemory.h"
#include "driver/Tools.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <cstdio>
#include <mutex>

void lathe::endForWantOfMemory() {
  static std::mutex firstThread;
  firstThread.lock();
  llvm::sys::RunInterruptHandlers();
  for (StringRef text : std::array<StringRef, 3>{"error: ", kNoMemory, "\n"})
    std::fwrite(text.data(), 1, text.size(), stderr);
  std::_Exit(1);
}

/// LLVM starts its threads where no error can be caught, and each needs room for its stack.
static void onTermination() {
  try {
    if (std::exception_ptr pending = std::current_exception())
      std::rethrow_exception(pending);
  } catch (const std::system_error &fault) {
    if (fault.code() == std::errc::resource_unavailable_try_again)
      lathe::endForWantOfMemory();
  }
  std::abort();
}

int main(int argc, char **argv) {
#ifndef _WIN32
  // A closed pipe or a limit on file sizes is then an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  std::set_new_handler(lathe::endForWantOfMemory);
  std::set_terminate(onTermination);
  lathe::leaveMemoryToTheSystem();
  return lathe::runCommandLine({argv, argv + argc}, {});
}
