// Converts through the C++ library: MODEL [SAMPLES] OUTPUT. With samples it quantizes to int8.
#include <iostream>
#include <lathe/Lathe.h>

int main(int argc, char **argv) {
  if (argc < 3)
    return 2;
  lathe::ConvertOptions options;
  options.model = argv[1];
  options.output = argv[argc - 1];
  if (argc > 3) {
    options.quantization.mode = lathe::quant::Mode::Int8;
    options.quantization.calibration = argv[2];
  }
  try {
    lathe::convert(options);
  } catch (const lathe::Refusal &refusal) {
    std::cerr << refusal.what() << '\n';
    return 1;
  }
}
