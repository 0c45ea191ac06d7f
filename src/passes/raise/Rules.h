// Each gives a value that broadcasts to the float `root` and equals it, or a null one.
#pragma once

#include "ir/build/Val.h"

namespace lathe::raising {

// Activations.cpp
Val raiseClamp(Val root);
/// PReLU and ELU.
Val raisePiecewise(Val root);
Val raiseSigmoid(Val root);
Val raiseSoftplus(Val root);
/// x times a gate of x: both GELUs, swish and hard swish.
Val raiseGated(Val root);

// EmptyRows.cpp, for the result of a matmul.
Val raiseEmptyRows(Val root);

// Erfc.cpp
Val raiseErfc(Val root);

// Statistics.cpp
Val raiseMean(Val root);
Val raiseSoftmax(Val root);
Val raiseNorm(Val root);

} // namespace lathe::raising
