// The hub's scatter for a runtime that has neither it nor loops: each place fetches its updates.
#pragma once

#include "ir/build/Build.h"

namespace lathe {

/// Constant indices cost the result's size for each time that the busiest place is met. Others are
/// compared with every place. Refuses if that makes a tensor of more than `mostElements`, in which
/// an unknown size counts as 1.
Val scatterByGathering(Combiner combiner, Val x, Val indices, Val updates, bool areDistinct,
                       double mostElements);

} // namespace lathe
