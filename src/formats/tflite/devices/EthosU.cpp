#include "formats/tflite/devices/Device.h"

namespace lathe::tflite::writer {

std::unique_ptr<Device> createEthosU(const ConvertOptions &) {
  throw UsageError("--device ethos-u is not available yet");
}

} // namespace lathe::tflite::writer
