// One row for each builtin operator, with what LiteRT's kernel for it can do. A Profile says how
// much of that another runtime has.
#pragma once

#include "formats/tflite/schema/Schema.h"
#include "support/LLVM.h"
#include "support/Limits.h"

#include <bit>

namespace lathe::tflite {

using Code = schema::BuiltinOperator;

class TypeSet {
public:
  constexpr TypeSet(std::initializer_list<DType> types) {
    for (DType type : types)
      bits |= 1U << static_cast<unsigned>(type);
  }
  static constexpr TypeSet all() { return TypeSet(~0U); }

  constexpr bool has(DType type) const { return (bits >> static_cast<unsigned>(type) & 1) != 0; }
  constexpr TypeSet operator|(TypeSet other) const { return TypeSet(bits | other.bits); }
  constexpr TypeSet operator&(TypeSet other) const { return TypeSet(bits & other.bits); }

private:
  constexpr explicit TypeSet(unsigned bits) : bits(bits) {}

  unsigned bits = 0;
};

/// The types of quantized tensors.
constexpr TypeSet kBytes{DType::I8, DType::U8}, kSigned{DType::I8, DType::I16};

/// XNNPACK takes some operators whatever their rank, and then fails on more axes than this.
constexpr int64_t kXnnpackRank = 6;

/// The tensors without quantization on which a kernel computes what its op in the hub does.
struct Plain {
  TypeSet types = {};
  /// An elementwise kernel has this limit only where it broadcasts.
  int64_t maxRank = limits::kRank;
};

/// What an integer kernel asks of its result's quantization.
enum class Result : uint8_t {
  /// The inputs', and it rounds nothing, so it needs no QUANTIZE after it.
  Exact,
  Same,
  Any,
  /// One that covers `low` to `high`.
  Fixed,
  /// Any, and its second input holds weights.
  Weighted,
};

/// The kernel for quantized tensors.
struct Integer {
  Result result = Result::Any;
  TypeSet types = {};
  float low = 0, high = 0;
};

/// The inputs that hold data, and not sizes, indices or weights.
struct Data {
  bool has(size_t position) const { return (bits >> std::min<size_t>(position, 31) & 1) != 0; }
  size_t first() const { return std::countr_zero(bits); }

  unsigned bits = 0b1;
};

/// The kernel can apply an activation to its result.
struct Fuses {};

/// On which tensors XNNPACK takes an operator.
enum class Xnnpack : uint8_t {
  Never,
  Floats,
  /// 8-bit tensors too.
  Bytes,
  /// The same, but all operands except the data must be in the file.
  Stored,
};

/// When an operator of a TFLite source is left open to the optimizer, and not kept as it is. The
/// optimizer gains from seeing these, and where one is lowered to one op it comes back as one.
enum class Opens : uint8_t {
  Never,
  /// It costs nothing, fuses with its neighbours, or has effects.
  Always,
  /// On float32, int32 and quantized tensors.
  Usually,
  /// The same, if only its first operand is computed.
  WithConstants,
  /// On float32 and int32, as in the counters of loops.
  Unquantized,
  OnFloats,
};

/// The version in which a kernel came to take each type, and tensors of more than four axes.
struct Versions {
  int8_t int8 = 1, int16 = 1, boolean = 1, int32 = 1, int64 = 1, highRank = 1;
};

/// A version that TensorFlow Lite 2.14 lacks, and the N of the TensorFlow 2.N that brought it. An
/// operator that is kept from a TFLite source may have any version.
struct Arrival {
  int8_t version = 0, release = 0;
};

struct Builtin {
  /// Each of `facts` sets the member of its type.
  template <typename... Facts> constexpr explicit Builtin(Code code, Facts... facts) : code(code) {
    (set(facts), ...);
  }

  Code code;
  Plain plain;
  Integer integer;
  Data data;
  bool fuses = false;
  Xnnpack xnnpack = Xnnpack::Never;
  Opens opens = Opens::Never;
  Versions versions;
  std::array<Arrival, 4> arrivals = {};

private:
  constexpr void set(Plain fact) { plain = fact; }
  constexpr void set(Integer fact) { integer = fact; }
  constexpr void set(Data fact) { data = fact; }
  constexpr void set(Fuses) { fuses = true; }
  constexpr void set(Xnnpack fact) { xnnpack = fact; }
  constexpr void set(Opens fact) { opens = fact; }
  constexpr void set(Versions fact) { versions = fact; }
  constexpr void set(Arrival fact) { *std::ranges::find(arrivals, 0, &Arrival::release) = fact; }
};

/// A builtin without a row has the defaults.
const Builtin &builtinOf(Code code);

} // namespace lathe::tflite
