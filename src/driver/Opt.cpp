#include "driver/Formats.h"
#include "driver/Optimize.h"
#include "driver/Tools.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "support/Job.h"
#include "support/OutputFiles.h"
#include "llvm/Support/CommandLine.h"

namespace lathe {

int optMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<LatheDialect, mlir::func::FuncDialect>();
  for (const Format *format : formats())
    if (format->registerDialects)
      format->registerDialects(registry);
  registerAllPasses();

  llvm::cl::opt<std::string> input(llvm::cl::Positional, llvm::cl::desc("<FILE.mlir>"),
                                   llvm::cl::init("-"));
  llvm::cl::opt<std::string> output("o", llvm::cl::desc("Where to write"), llvm::cl::init("-"));
  mlir::MlirOptMainConfig::registerCLOptions(registry);
  mlir::registerAsmPrinterCLOptions();
  mlir::registerMLIRContextCLOptions();
  mlir::registerPassManagerCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();
  if (!llvm::cl::ParseCommandLineOptions(argc, argv, "Runs passes over MLIR text\n", &llvm::errs()))
    return 2;

  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> given = mlir::openInputFile(input, &error);
  LATHE_REQUIRE(given, "{0}", error);
  LATHE_REQUIRE(!given->getBuffer().starts_with("ML\xefR"),
                "opt takes text, and not bytecode\nnote: convert reads StableHLO bytecode");
  std::string modern = given->getBuffer().str();
  for (const Format *format : formats())
    if (format->modernizeText)
      modern = format->modernizeText(modern);
  auto text = llvm::MemoryBuffer::getMemBufferCopy(modern, given->getBufferIdentifier());
  Job job;
  OutputFiles files;
  llvm::raw_ostream &out = output == "-" ? llvm::outs() : files.create(output);
  if (llvm::failed(mlir::MlirOptMain(out, std::move(text), registry,
                                     mlir::MlirOptMainConfig::createFromCLOptions())))
    return 1;
  files.commit();
  return 0;
}

} // namespace lathe
