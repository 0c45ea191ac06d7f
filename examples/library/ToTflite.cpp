// Converts and verifies a model through the library.
#include <iostream>
#include <lathe/Lathe.h>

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
    lathe::Report report = lathe::convert(options);
    std::cout << report.bytes << " bytes, for " << report.oldestRuntime << " or later\n";
    for (const lathe::TensorInfo &input : report.signatures[0].inputs)
      std::cout << "feed " << input.name << " as " << input.dtype << '\n';
    return 0;
  } catch (const lathe::UnsupportedOps &refusal) {
    for (const lathe::UnsupportedOp &op : refusal.ops)
      std::cerr << "in the way: " << op.kind << '\n';
    return 1;
  } catch (const lathe::Refusal &refusal) {
    std::cerr << refusal.what() << '\n';
    return 1;
  }
}
