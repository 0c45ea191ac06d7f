// Several models as the signatures of one.
#pragma once

#include "format/Source.h"
#include "lathe/Options.h"

namespace lathe {

/// A choice of an input or an output is for the model KEY alone if its name is "KEY/NAME".
std::unique_ptr<Source> openSeveral(ArrayRef<NamedModel> models);

} // namespace lathe
