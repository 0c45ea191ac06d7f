#include "hlo/Format.h"
#include "support/Refusal.h"

std::unique_ptr<lathe::Target> lathe::hlo::createTarget(Encoding encoding) {
  refuse("the StableHLO writer is not built yet");
}
