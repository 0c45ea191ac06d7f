#pragma once

#include "ncnn/Net.h"
#include "llvm/Support/raw_ostream.h"

namespace lathe::ncnn {

/// Makes a net one that ncnn loads. It drops the layers that lead to none of `ports`, gives a blob
/// with several readers a Split, and makes names legal and unique, those of `ports` first.
void finish(Net &net, ArrayRef<Blob> ports);

void writeParam(const Net &net, llvm::raw_ostream &out);
/// With `float16`, tagged weights are halved unless one of their values is too large for that.
void writeWeights(const Net &net, bool float16, llvm::raw_ostream &out);

} // namespace lathe::ncnn
