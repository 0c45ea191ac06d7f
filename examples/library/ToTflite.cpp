// Converts and verifies a model through the library.
#include "driver/Convert.h"
#include "support/Refusal.h"

#include <iostream>

int main(int argc, char **argv) {
  if (argc != 3) {
    std::cerr << "usage: to-tflite MODEL OUT.tflite\n";
    return 2;
  }
  lathe::ConvertOptions options;
  options.model = argv[1];
  options.output = argv[2];
  options.verify = lathe::VerifyOptions();
  try {
    std::cout << lathe::convert(options);
    return 0;
  } catch (const lathe::Refusal &refusal) {
    std::cerr << refusal.what() << '\n';
    return 1;
  }
}
