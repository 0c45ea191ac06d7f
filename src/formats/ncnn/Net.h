// An ncnn model in memory, and the numbers that its layers are described with.
#pragma once

#include "tensor/Tensor.h"
#include "llvm/ADT/DenseMap.h"

#include <map>

namespace lathe::ncnn {

constexpr StringRef kMagic = "7767517";
/// A blob has at most this many axes, which ncnn calls c, d, h and w from the outside in.
constexpr int64_t kBlobRank = 4;
/// In a list of a tensor's axes, one of size 1 that the tensor lacks.
constexpr int64_t kUnit = -1;
/// As padding, TensorFlow's SAME. As the end of a crop, the end of the axis.
constexpr int64_t kAutomatic = -233;
/// An array's id in the file is this, less its own.
constexpr int kArrayBase = -23300;
constexpr uint32_t kFloat16Tag = 0x01306B47, kInt8Tag = 0x000D4B38;
/// The parameter that makes a layer int8: in convolutions and InnerProduct, and in Gemm and Embed.
/// A scale is the reciprocal of a step.
constexpr int kInt8Scales = 8, kInt8Matrix = 18;
/// Added to `kInt8Scales` for a convolution whose result is int8 too.
constexpr int64_t kRequantizes = 100;

/// Parameters of any layer. ncnn ignores the first three, by which `open` restores the tensors.
enum CommonId : uint8_t { kPortShape = 20, kPortAxes = 21, kIsInteger = 22, kFeatureMask = 31 };
/// Feature masks, which keep a layer out of both kinds of half precision, out of one, or from
/// Winograd's method.
constexpr int64_t kFullPrecision = 7, kNoBfloat16 = 4, kNoWinograd = 64;
/// With no parameters, it passes its blob on in float32.
constexpr StringRef kWidener = "Tile";
/// The parameter that tells a layer the shape of its result.
constexpr int kShapeHint = 30;
/// That of a convolution whose filter and bias are blobs.
constexpr int kFilterIsBlob = 19;
/// What a convolution pads with, which for an int8 one is a level.
constexpr int kPadValue = 18;
/// The parameter of a layer with weights that names the activation after it.
constexpr int kActivation = 9;

// clang-format off
enum class UnaryCode : uint8_t {
  Abs, Neg, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Log, Sin, Cos, Tan, Asin, Acos, Atan,
  Reciprocal, Tanh, Log10, Round, Trunc
};
enum class BinaryCode : uint8_t { Add, Sub, Mul, Div, Max, Min, Pow, RSub, RDiv, RPow, Atan2, RAtan2 };
enum class ActivationCode : uint8_t { None, Relu, Leaky, Clip, Sigmoid, Mish, HardSwish };
enum class ReductionCode : uint8_t { Sum = 0, Mean = 3, Max, Min, Prod };
// clang-format on

/// The ids of a parameter that has a value for each spatial axis, from the innermost out.
using SpatialIds = std::array<int, 3>;
struct WindowIds {
  SpatialIds extent, stride, low, high;
};
constexpr WindowIds kConvolutionIds = {{1, 11, 21}, {3, 13, 23}, {4, 14, 24}, {15, 16, 17}};
constexpr WindowIds kPoolingIds = {{1, 11, 21}, {2, 12, 22}, {3, 13, 23}, {14, 15, 16}};
constexpr SpatialIds kDilationIds = {2, 12, 22}, kOutputPaddingIds = {18, 19, 20};

/// The ids of a blob's sizes in Input, MemoryData and Reshape, from the outermost in.
inline ArrayRef<int> shapeIds(int64_t rank) {
  static constexpr int kFour[] = {2, 11, 1, 0}, kFewer[] = {2, 1, 0};
  return rank == kBlobRank ? ArrayRef(kFour) : ArrayRef(kFewer).take_back(rank);
}

/// A number or an array. Its spelling in the file decides whether ncnn takes it for a float.
struct Param {
  Param() = default;
  template <typename T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  Param(T value) : values{static_cast<double>(static_cast<int64_t>(value))} {}
  Param(double value) : values{value}, isFloat(true) {}
  Param(const Ints &list) : values(list.begin(), list.end()), isArray(true) {}
  static Param floats(ArrayRef<double> list) {
    Param param;
    param.values.assign(list);
    param.isFloat = param.isArray = true;
    return param;
  }

  SmallVector<double, 1> values;
  bool isFloat = false, isArray = false;
};
using Params = std::map<int, Param>;

struct Weight {
  Tensor values;
  /// Whether a tag before it names its type. If not, it is float32.
  bool isTagged = false;
  /// Whether they are stored as int8, for a layer with scales.
  bool areLevels = false;
  /// The largest finite magnitude, once they have been written.
  float peak = 0;
};

using Blob = int64_t;

/// What decides whether a layer may run in half precision.
struct Needs {
  /// Whether it fails in 16 bits, or makes much of its operands' last bits.
  bool isFragile = false;
  /// Whether it is not linear.
  bool bends = false;
  bool isConvolution = false, failsInBfloat16 = false, failsInWinograd = false;
  double multiplications = 0, elements = 0;
};

/// Whether float16 has the range for a blob's values. By default it has if it has for the operands.
enum class Magnitude : uint8_t { Inherited, Ordinary, Wide };

struct Layer {
  std::string type;
  SmallVector<Blob, 2> bottoms, tops;
  Params params;
  SmallVector<Weight, 0> weights;
  Needs needs;
  bool mayHaveFourAxes = false;
};

inline bool hasLevels(const Layer &layer) {
  return !layer.weights.empty() && layer.weights[0].areLevels;
}

inline bool isFullPrecision(const Layer &layer) {
  auto mask = layer.params.find(kFeatureMask);
  return mask != layer.params.end() &&
         (static_cast<int64_t>(mask->second.values.front()) & kFullPrecision) == kFullPrecision;
}

struct Net {
  /// Each follows those that it reads.
  std::vector<Layer> layers;
  /// The name of each blob.
  std::vector<std::string> blobs;
  llvm::DenseMap<Blob, Magnitude> magnitudes;
};

} // namespace lathe::ncnn
