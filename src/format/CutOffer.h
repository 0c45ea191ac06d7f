// A refusal that knows which part of the model could be read.
#pragma once

#include "lathe/Errors.h"
#include "lathe/Selection.h"

namespace lathe {

class CutOffer : public UnsupportedOps {
public:
  CutOffer(const UnsupportedOps &refusal, Selection part, std::string flags)
      : UnsupportedOps(refusal), part(std::move(part)), flags(std::move(flags)) {}

  Selection part;
  /// The same for a shell.
  std::string flags;
};

} // namespace lathe
