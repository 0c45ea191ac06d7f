#include "formulas/Spoiling.h"

#include "support/Names.h"

namespace lathe {

Val spoiled(Val y, Val isMisused, StringRef name) {
  DType dtype = y.dtype();
  LATHE_REQUIRE(dtype != DType::Bool,
                "the output {0} is bool, and so could not show that a call is past the model's "
                "limits\nnote: cast it to a float",
                quoted(name));
  if (isInteger(dtype))
    return select(isMisused,
                  constant(isSigned(dtype) ? Tensor::lowest(dtype) : Tensor::highest(dtype)), y);
  return y +
         cast(gather(constant(Tensor::of<float>({0, NAN})), cast(isMisused, DType::I32)), dtype);
}

} // namespace lathe
