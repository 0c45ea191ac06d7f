// TFLite Micro, and what the devices that it drives share with it.
#pragma once

#include "formats/tflite/devices/Device.h"

namespace lathe::tflite::writer::micro {

class Microcontroller : public Device {
public:
  using Device::Device;

  void checkOptions() const override;
  void adaptPorts(mlir::ModuleOp program) const override;
  std::optional<bool> keepsWhole(mlir::Operation *op) const override;
  void addPasses(mlir::OpPassManager &passes) const override;
  void prepare(mlir::ModuleOp program) const override;
  void rewrite(Graph &graph) const override;
};

} // namespace lathe::tflite::writer::micro
