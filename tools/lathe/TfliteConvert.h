#pragma once

namespace lathe {

/// Runs TensorFlow's tflite_convert command line, whose flags follow `argv[0]`. Returns the exit
/// status.
int tfliteConvertMain(int argc, char **argv);

} // namespace lathe
