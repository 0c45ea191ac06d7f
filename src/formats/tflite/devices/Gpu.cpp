#include "formats/tflite/devices/Device.h"

namespace lathe::tflite::writer {

std::unique_ptr<Device> createGpu(const ConvertOptions &) {
  throw UsageError("--device gpu is not available yet");
}

} // namespace lathe::tflite::writer
