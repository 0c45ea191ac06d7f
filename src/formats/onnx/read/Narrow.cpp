#include "formats/onnx/read/Narrow.h"

#include "formats/onnx/Types.h"

namespace lathe::onnx {

using llvm::APFloat;

const Narrow *Narrow::of(int64_t dataType) {
  using enum DType;
  static const Narrow kAll[] = {{proto::INT4, 4, I8},
                                {proto::UINT4, 4, U8},
                                {proto::INT2, 2, I8},
                                {proto::UINT2, 2, U8},
                                {proto::FLOAT8E4M3FN, 8, F32, APFloat::Float8E4M3FN},
                                {proto::FLOAT8E4M3FNUZ, 8, F32, APFloat::Float8E4M3FNUZ},
                                {proto::FLOAT8E5M2, 8, F32, APFloat::Float8E5M2},
                                {proto::FLOAT8E5M2FNUZ, 8, F32, APFloat::Float8E5M2FNUZ},
                                {proto::FLOAT8E8M0, 8, F32, APFloat::Float8E8M0FNU},
                                {proto::FLOAT4E2M1, 4, F32, APFloat::Float4E2M1FN}};
  const Narrow *found = std::ranges::find(kAll, dataType, &Narrow::dataType);
  return found == std::end(kAll) ? nullptr : found;
}

std::pair<int64_t, int64_t> Narrow::levels() const {
  int64_t least = isSigned(holder) ? llvm::minIntN(bits) : 0;
  return {least, least + (1 << bits) - 1};
}

Tensor Narrow::unpack(const Tensor &bytes, IntsRef shape) const {
  LATHE_REQUIRE(bytes.size() == llvm::divideCeil(elementCount(shape) * bits, 8),
                "{0} bytes do not hold {1} {2}", bytes.size(), shapeText(shape),
                dataTypeName(dataType));
  SmallVector<float> values;
  for (uint64_t code = 0; code < 1 << bits; ++code)
    values.push_back(semantics ? APFloat(semantics(), llvm::APInt(bits, code)).convertToFloat()
                     : isSigned(holder) ? static_cast<float>(llvm::SignExtend64(code, bits))
                                        : static_cast<float>(code));
  Tensor table = Tensor::of<float>(values).cast(holder).dense();
  auto recipe = [table, bits = bits, shape = Ints(shape)](ArrayRef<Tensor> sources) {
    Tensor result = Tensor::empty(table.dtype(), shape);
    sources[0].withBytes([&](StringRef packed) {
      auto fill = [&]<typename T>(T *out, const T *from) {
        for (int64_t i = 0, count = result.size(); i < count; ++i)
          out[i] = from[packed.bytes_begin()[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1)];
      };
      if (isFloat(table.dtype()))
        fill(result.values<float>().data(), table.values<float>().data());
      else
        fill(result.data(), table.data());
    });
    return result;
  };
  // The widened values must count as stored, or no op on them would fit the budget of folding.
  return Tensor::deferred(holder, shape, Tensors(bitWidth(holder) / bits, bytes), recipe);
}

Val Narrow::round(Val x, bool saturates) const {
  if (!semantics) {
    Val whole = cast(x, DType::I32);
    return cast(floorMod(whole - levels().first, 1 << bits) + levels().first, holder);
  }
  const llvm::fltSemantics &type = semantics();
  LATHE_REQUIRE(APFloat::semanticsHasSignedRepr(type), "a cast to {0} is not supported",
                dataTypeName(dataType));
  constexpr int32_t kExponentBits = 0x7f800000;
  double most = APFloat::getLargest(type).convertToDouble();
  x = cast(x, DType::F32);
  Val power = bitcast(bitcast(x, DType::I32) & kExponentBits, DType::F32);
  Val step = clamp(power, std::ldexp(1, APFloat::semanticsMinExponent(type)), 2 * most) *
             std::ldexp(1, 1 - static_cast<int>(APFloat::semanticsPrecision(type)));
  Val y = lathe::round(x / step) * step;
  if (saturates || !APFloat::semanticsHasNaN(type))
    return min(max(y, -most), most);
  return select(greater(abs(y), most), y * (APFloat::semanticsHasInf(type) ? kInfinity : NAN), y);
}

} // namespace lathe::onnx
