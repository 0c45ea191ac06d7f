#include "compat/Mlir2Ncnn.h"

#include "support/Refusal.h"

namespace lathe {

void runMlir2Ncnn(ArrayRef<StringRef> words, const Caller &caller) {
  constexpr const char *kUsage = "mlir2ncnn in.mlir [out.param out.bin]";
  if (llvm::is_contained(words, "--help") || llvm::is_contained(words, "-h")) {
    llvm::outs() << kUsage
                 << "\n\nConverts a model to ncnn.param and ncnn.bin, or to the files that are "
                    "named.\n";
    return;
  }
  // A flag would be taken for the name of a file to write.
  if (llvm::any_of(words, [](StringRef word) { return word.starts_with("-"); }))
    throw UsageError(format("mlir2ncnn takes no flags; `lathe convert` does\nnote: {0}", kUsage));
  if (words.size() != 1 && words.size() != 3)
    throw UsageError(format("mlir2ncnn takes one file or three\nnote: {0}", kUsage));
  ConvertOptions options;
  options.model = words[0];
  options.to = "ncnn";
  options.output = words.size() == 3 ? words[1] : "ncnn.param";
  options.ncnnWeights = words.size() == 3 ? words[2] : "ncnn.bin";
  caller.convert(options);
}

} // namespace lathe
