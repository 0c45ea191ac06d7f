#include "formats/tflite/read/ops/Families.h"

#include "formats/tflite/Format.h"

namespace lathe::tflite::reading {

const Lowerings &lowerings() {
  static const Lowerings all = [] {
    Lowerings table;
    for (auto add :
         {addElementwise, addShapes, addMovement, addIndexing, addReductions, addLayers,
          addRecurrent, addControlFlow, addStablehlo, addDetection, addSignal, addRandom})
      add(table);
    return table;
  }();
  return all;
}

Val activate(Val x, Activation activation) {
  switch (activation) {
  case Activation::NONE:
    return x;
  case Activation::RELU:
    return relu(x);
  case Activation::RELU_N1_TO_1:
    return clamp(x, -1, 1);
  case Activation::RELU6:
    return clamp(x, 0, 6);
  default:
    refuse("its fused activation is none of the ReLUs, and LiteRT would not apply it");
  }
}

Val ofRank(Val x, int64_t rank, StringRef what) {
  LATHE_REQUIRE(x, "it has no {0}", what);
  LATHE_REQUIRE(x.rank() == rank, "its {0} is {1}, and should have rank {2}", what,
                typeText(x.spec()), rank);
  return x;
}

} // namespace lathe::tflite::reading

namespace lathe::tflite {

std::vector<std::string> supportedOps() {
  std::vector<std::string> names;
  for (reading::Code code : llvm::make_first_range(reading::lowerings().builtin))
    names.emplace_back(schema::EnumNameBuiltinOperator(code));
  llvm::append_range(names, llvm::make_first_range(reading::lowerings().custom));
  llvm::sort(names);
  return names;
}

} // namespace lathe::tflite
