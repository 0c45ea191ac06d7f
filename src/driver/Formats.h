#pragma once

#include "format/Format.h"

namespace lathe {

ArrayRef<const Format *> formats();
/// Those with a suffix first.
SmallVector<TargetKind> targetKinds();

/// The one that --to or the output's suffix names.
TargetKind targetKindOf(const ConvertOptions &options);
/// The target that the options name, which has checked them.
std::unique_ptr<Target> createTarget(const ConvertOptions &options);

} // namespace lathe
