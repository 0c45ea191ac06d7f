#include "formats/tflite/devices/Device.h"

namespace lathe::tflite::writer {

Verdict Device::judge(mlir::Operation *op) const {
  bool isStatic = llvm::all_of(op->getResults(), [](Val y) { return y.isStatic(); });
  if (!isStatic && options.device != DeviceKind::Cpu)
    return Verdict::decompose("the size of its result depends on the data");
  Route own = route(op);
  return own ? *own : writer::judge(op, profile());
}

std::unique_ptr<Device> createDevice(const ConvertOptions &options) {
  switch (options.device) {
  case DeviceKind::Cpu:
    return std::make_unique<Device>(options);
  case DeviceKind::Gpu:
    return createGpu(options);
  case DeviceKind::Micro:
    return createMicro(options);
  case DeviceKind::EthosU:
    return createEthosU(options);
  }
}

} // namespace lathe::tflite::writer
