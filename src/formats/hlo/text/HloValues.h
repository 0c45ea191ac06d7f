// The shapes, literals and attributes of HLO text, as the protos that hold them.
#pragma once

#include "formats/hlo/proto/Hlo.pb.h"
#include "formats/hlo/text/HloScanner.h"

namespace lathe::hlo {

bool isAtShape(HloScanner &in);
proto::Shape parseShape(HloScanner &in, int64_t depth = 0);
/// `name` is the constant's, for messages.
proto::Literal parseLiteral(HloScanner &in, const proto::Shape &shape, StringRef name);

/// The value of an attribute that names no computation. One that the proto reader has no use for is
/// passed over.
void parseAttribute(HloScanner &in, StringRef name, proto::Instruction &instruction);

} // namespace lathe::hlo
