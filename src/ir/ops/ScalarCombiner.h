#pragma once

#include "ir/dialect/Dialect.h"
#include "ir/ops/Scalars.h"

namespace lathe {

/// The function that takes one more value into a running result. A mean is summed.
template <typename T> auto scalarCombiner(Combiner combiner) -> T (*)(T, T) {
  if constexpr (!kIsComplex<T>)
    if (combiner == Combiner::Max || combiner == Combiner::Min)
      return combiner == Combiner::Max ? scalar::max<T> : scalar::min<T>;
  if (combiner == Combiner::Replace)
    return [](T, T next) { return next; };
  return combiner == Combiner::Prod ? scalar::mul<T> : scalar::add<T>;
}

} // namespace lathe
