#include "format/Format.h"

namespace lathe {

extern const Format onnxFormat = {};

} // namespace lathe
