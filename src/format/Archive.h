// Models in .zip and .tar.gz files, as model hubs give them.
#pragma once

#include "format/Source.h"

namespace lathe {

/// If `path` is an archive, unpacks it to a temporary folder and opens the one model in it,
/// which is a SavedModel or has one of `suffixes`.
std::unique_ptr<Source> openArchive(StringRef path, ArrayRef<StringRef> suffixes,
                                    function_ref<std::unique_ptr<Source>(StringRef)> openModel);

} // namespace lathe
