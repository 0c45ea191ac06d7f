#include "support/Refusal.h"
#include "tflite/Format.h"

std::unique_ptr<lathe::Target> lathe::tflite::createTarget(const Options &options) {
  refuse("the TFLite writer is not built yet");
}
