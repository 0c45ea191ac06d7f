// The static program.
#include "CommandLine.h"

#include <csignal>
#include <malloc.h>

int main(int argc, char **argv) {
  // A closed pipe or a limit on file sizes is then an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Tensors come and go by the megabyte. Keeping their memory spares a fault for each page.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  return lathe::runCommandLine({argv, argv + argc}, {llvm::outs(), llvm::errs()});
}
