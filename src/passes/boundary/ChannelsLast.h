#pragma once

#include "ir/dialect/Program.h"

namespace lathe {

/// An argument's or a result's attribute: the order in which it has the source's axes.
constexpr StringRef kPortOrder = "lathe.perm";

/// Moves axis 1 to the end in each input and output that is an image with its channels first: one
/// whose last axis is, and whose axis 1 is not, an axis that a convolution or the like slides
/// along.
void moveChannelsLast(Function function);

} // namespace lathe
