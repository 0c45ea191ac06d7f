#include "tflite/Format.h"

// TODO: the TFLite reader is not built yet.
std::unique_ptr<lathe::Source> lathe::tflite::open(StringRef path) { return nullptr; }
