#pragma once

namespace lathe {

/// MLIR uses what `malloc` gives unchecked, LLVM aborts, and neither can be unwound. So the program
/// ends where memory does, with its temporary files removed.
[[noreturn]] void endForWantOfMemory();

} // namespace lathe
