// The .bin file, which holds the weights of the layers one after another, and no sizes.
#pragma once

#include "formats/ncnn/read/Node.h"

namespace lathe::ncnn {

/// Those of each layer. `needed` are the layers that will be read, in their order.
std::vector<LayerWeights> takeWeights(const Net &net, const FileRef &file, IntsRef needed,
                                      const Formulas &known);

} // namespace lathe::ncnn
