// Windows that slide over channels-last images.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// With no padding. Refuses steps that are not positive.
Window windowWithSteps(IntsRef strides, IntsRef dilations);
/// `window` with its SAME padding spelled out for `image`, as far as the sizes are known.
Window settled(const Window &window, Val image, IntsRef extent);

/// The transpose of the convolution by `window` over an image of the spatial `sizes`. `isExact`
/// promises that `x` has the sizes that such a convolution gives.
Val convTransposeTo(Val x, Val filter, Window window, const Sizes &sizes, bool isExact,
                    int64_t groups = 1, Val bias = {});

/// The gradient of a convolution's filter as [taps, inputs / groups, groups, outputs / groups], for
/// the gradient `dy` of its result.
Val filterGradient(Val x, Val dy, IntsRef extent, const Window &window, int64_t groups);

/// The mean of each window, in which the padding counts as zeros or not at all.
Val averagePool(Val x, IntsRef extent, const Window &window, bool countsPadding);
/// The greatest element of each window, and the element of `places` where it first is. Those are
/// int32, and must grow along each axis.
Vals maxPoolWithPlaces(Val x, Val places, IntsRef extent, const Window &window);

} // namespace lathe
