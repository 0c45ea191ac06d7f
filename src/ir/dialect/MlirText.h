// MLIR text, before MLIR's parser sees it. That parser trusts its input.
#pragma once

#include "support/LLVM.h"

namespace lathe {

/// Takes a comment, a string, a word with any sigil, an arrow or one character from `text`, which
/// must not be empty.
StringRef takeToken(StringRef &text);
/// Takes the next token that is no space and no comment. It is empty at the end.
StringRef takeSignificant(StringRef &text);

/// Refuses text on which the parser would overflow its stack, read out of bounds, or take time or
/// memory out of all proportion. What passes need not be valid.
void requireSafeText(StringRef text);

} // namespace lathe
