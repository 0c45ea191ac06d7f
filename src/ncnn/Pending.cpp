#include "ncnn/Format.h"
#include "support/Refusal.h"

namespace lathe::ncnn {

// TODO: ncnn is not built yet.
std::unique_ptr<Source> open(StringRef) { return nullptr; }
std::unique_ptr<Source> openPair(StringRef, StringRef) { refuse("ncnn is not built yet"); }
std::string weightsPath(StringRef param) { return param.str(); }
std::unique_ptr<Target> createTarget(const Options &) { refuse("ncnn is not built yet"); }

} // namespace lathe::ncnn
