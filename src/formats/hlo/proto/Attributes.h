// Between an op's name and attributes and an instruction's opcode and fields, both ways.
#pragma once

#include "formats/hlo/form/OpTable.h"
#include "formats/hlo/proto/Hlo.pb.h"
#include "mlir/IR/Builders.h"

namespace lathe::hlo {

/// The key under which a module's annotations hold the name of a result, before its number.
constexpr StringRef kResultNameKey = "result_info_";

/// "stablehlo.dot_general" for "dot".
std::string opNameOf(StringRef opcode);
/// Refuses an op that HLO has no instruction for.
std::string opcodeOf(StringRef opName);

mlir::NamedAttrList readAttributes(const proto::Instruction &instruction, StringRef opName,
                                   mlir::Builder &builder);
void writeAttributes(mlir::Operation *op, proto::Instruction &instruction);

/// `path` names an integer field, as in "pad.axes.low". A repeated message gets one value each.
void setInts(google::protobuf::Message *message, StringRef path, IntsRef values);

/// As the attribute mhlo.sharding spells it.
std::string shardingText(const proto::Sharding &sharding);

} // namespace lathe::hlo
