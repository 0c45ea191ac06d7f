#pragma once

#include "formats/ncnn/Net.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe::ncnn {

/// Drops the layers that lead to none of `ports`.
void dropUnusedLayers(Net &net, ArrayRef<Blob> ports);
/// Makes a net one that ncnn loads. It gives a blob with several readers a Split, and makes names
/// legal and unique, those of `ports` first.
void finish(Net &net, ArrayRef<Blob> ports);

void writeParam(const Net &net, llvm::raw_ostream &out);
/// Finds their peaks too. With `float16`, tagged weights are halved if that has the range for them.
void writeWeights(Net &net, bool float16, llvm::raw_ostream &out);

} // namespace lathe::ncnn
