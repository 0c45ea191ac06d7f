#pragma once

#include "formats/hlo/Encode.h"
#include "formats/hlo/proto/Hlo.pb.h"
#include "tensor/Tensor.h"
#include "llvm/ADT/DenseMap.h"

namespace lathe::hlo {

/// The elements of constants, by the ids of their instructions.
using Payloads = llvm::DenseMap<int64_t, Tensor>;

/// Writes `module` as if its literals held `payloads`, which are computed one at a time.
void serialize(proto::Module module, const Payloads &payloads, Opener open);

} // namespace lathe::hlo
