#include "Mlir2Ncnn.h"

#include "driver/Convert.h"
#include "support/Refusal.h"

namespace lathe {

int mlir2ncnnMain(int argc, char **argv) {
  constexpr const char *kUsage = "mlir2ncnn in.mlir [out.param out.bin]";
  if (argc == 2 && llvm::is_contained<StringRef>({"--help", "-h"}, argv[1])) {
    llvm::outs() << kUsage
                 << "\n\nConverts a model to ncnn.param and ncnn.bin, or to the files "
                    "that are named.\n";
    return 0;
  }
  if (argc != 2 && argc != 4)
    throw UsageError(format("mlir2ncnn takes one file or three\nnote: {0}", kUsage));
  ConvertOptions options;
  options.model = argv[1];
  options.to = "ncnn";
  options.output = argc == 4 ? argv[2] : "ncnn.param";
  options.ncnnWeights = argc == 4 ? argv[3] : "ncnn.bin";
  llvm::outs() << convert(options);
  return 0;
}

} // namespace lathe
