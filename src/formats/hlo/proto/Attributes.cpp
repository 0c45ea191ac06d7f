#include "formats/hlo/proto/Attributes.h"

#include "formats/hlo/form/Defaults.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// Opcodes that are not their op's name with dashes.
constexpr std::pair<StringRef, StringRef> kOpcodes[] = {
    {"broadcast", "stablehlo.broadcast_in_dim"},
    {"dot", "stablehlo.dot_general"},
    {"opt-barrier", "stablehlo.optimization_barrier"},
    {"topk", "chlo.top_k"},
};

/// Ops of the table that have no instruction, or none with the same operands.
constexpr StringRef kWithoutInstruction =
    "async_done async_start broadcast collective_reduce create_token cross-replica-sum dot "
    "dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape "
    "einsum infeed outfeed real_dynamic_slice recv send torch_index_select unary_einsum "
    "uniform_dequantize uniform_quantize";

/// Where an attribute is in an instruction, if not in the field of its name. A path may go through
/// one repeated message. A table has one for each column.
struct Place {
  StringRef attribute, path;
  /// Empty for every op.
  StringRef op;
};

constexpr Place kPlaces[] = {
    {"all_gather_dim", "dimensions"},
    {"broadcast_dimensions", "dimensions"},
    {"dimension", "dimensions"},
    {"iota_dimension", "dimensions"},
    {"permutation", "dimensions"},
    {"scatter_dimension", "dimensions"},
    {"split_dimension", "dimensions"},
    {"start_indices", "ranges.start"},
    {"limit_indices", "ranges.limit"},
    {"strides", "ranges.stride"},
    {"slice_sizes", "dynamic_slice_sizes", "stablehlo.dynamic_slice"},
    {"slice_sizes", "gather_slice_sizes"},
    {"dimension_numbers", "convolution", "stablehlo.convolution"},
    {"dimension_numbers", "gather"},
    {"edge_padding_low", "pad.axes.low"},
    {"edge_padding_high", "pad.axes.high"},
    {"interior_padding", "pad.axes.interior"},
    {"window_dimensions", "window.axes.size"},
    {"window_strides", "window.axes.stride"},
    {"window_dilations", "window.axes.dilation"},
    {"rhs_dilation", "window.axes.dilation"},
    {"base_dilations", "window.axes.base_dilation"},
    {"lhs_dilation", "window.axes.base_dilation"},
    {"window_reversal", "window.axes.reversal"},
    {"padding", "window.axes.low window.axes.high"},
    {"source_target_pairs", "pairs.source pairs.target"},
    {"precision_config", "precision.operands"},
    {"lower", "cholesky.lower", "stablehlo.cholesky"},
    {"lower", "solve.lower"},
    {"left_side", "solve.left_side"},
    {"unit_diagonal", "solve.unit_diagonal"},
    {"transpose_a", "solve.transpose_a"},
};

StringRef pathOf(StringRef op, const Field &field) {
  for (const Place &place : kPlaces)
    if (place.attribute == field.name && (place.op.empty() || place.op == op))
      return place.path;
  return field.name;
}

/// The first field of a path, or null.
const FieldDescriptor *firstField(const Message &message, StringRef path) {
  return message.GetDescriptor()->FindFieldByName(path.split('.').first.str());
}

Ints getInts(const Message &message, StringRef path) {
  const FieldDescriptor *field = firstField(message, path);
  LATHE_REQUIRE(field, "no instruction of HLO has the field {0}", path);
  const auto &access = *message.GetReflection();
  bool isList = field->is_repeated();
  Ints all;
  for (int i = 0, count = isList ? access.FieldSize(message, field) : 1; i < count; ++i)
    if (field->message_type())
      all.append(getInts(isList ? access.GetRepeatedMessage(message, field, i)
                                : access.GetMessage(message, field),
                         path.split('.').second));
    else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64)
      all.push_back(isList ? access.GetRepeatedInt64(message, field, i)
                           : access.GetInt64(message, field));
    else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32)
      all.push_back(isList ? access.GetRepeatedInt32(message, field, i)
                           : access.GetInt32(message, field));
    else
      all.push_back(access.GetBool(message, field));
  return all;
}

bool isString(const FieldDescriptor *field) {
  return field->cpp_type() == FieldDescriptor::CPPTYPE_STRING;
}

/// Null for an attribute that the instruction does not hold.
mlir::Attribute readField(const proto::Instruction &instruction, StringRef path, const Field &field,
                          mlir::Builder &builder) {
  const FieldDescriptor *first = firstField(instruction, path);
  if (!first)
    return {};
  if (isString(first)) {
    std::string text = instruction.GetReflection()->GetString(instruction, first);
    return text.empty() ? nullptr : builder.getStringAttr(text);
  }
  auto one = [&] {
    Ints values = getInts(instruction, path);
    LATHE_REQUIRE(values.size() == 1, "an instruction has {0} values for its {1}", values.size(),
                  field.name);
    return values.front();
  };
  switch (field.kind) {
  case Kind::Number:
    return builder.getF32FloatAttr(instruction.GetReflection()->GetFloat(instruction, first));
  case Kind::Flag:
  case Kind::Unit:
    return builder.getBoolAttr(one() != 0);
  case Kind::List:
  case Kind::Flags:
    return builder.getDenseI64ArrayAttr(getInts(instruction, path));
  case Kind::Enums:
    return builder.getI64ArrayAttr(getInts(instruction, path));
  case Kind::Table: {
    auto [left, right] = path.split(' ');
    SmallVector<Ints> rows;
    for (auto [a, b] : llvm::zip(getInts(instruction, left), getInts(instruction, right)))
      rows.push_back({a, b});
    return tableAttribute(rows, builder.getContext());
  }
  case Kind::Struct: {
    mlir::NamedAttrList parts;
    for (const Field &part : structFields(field.type))
      parts.set(part.name, readField(instruction, (path + "." + part.name).str(), part, builder));
    return parts.getDictionary(builder.getContext());
  }
  default: // A group count of zero is one that was left out.
    return builder.getI64IntegerAttr(field.otherwise == 1 ? std::max<int64_t>(one(), 1) : one());
  }
}

void writeField(mlir::Operation *op, Fields owner, const Field &field, StringRef path,
                proto::Instruction &instruction) {
  const FieldDescriptor *first = firstField(instruction, path);
  if (!first) {
    LATHE_REQUIRE(field.kind != Kind::Array || !owner.has(field.name),
                  "the {0} of {1} cannot be written as HLO", field.name, op->getName());
    return;
  }
  const auto &access = *instruction.GetReflection();
  if (isString(first))
    return access.SetString(&instruction, first, owner.text(field.name, "").str());
  Ints values;
  switch (field.kind) {
  case Kind::Number:
    return access.SetFloat(&instruction, first, static_cast<float>(owner.number(field.name)));
  case Kind::Table: {
    Ints seconds;
    for (const Ints &row : fullTable(op, field)) {
      LATHE_REQUIRE(row.size() == 2, "the rows of {0} must be pairs", field.name);
      values.push_back(row[0]);
      seconds.push_back(row[1]);
    }
    setInts(&instruction, path.split(' ').first, values);
    return setInts(&instruction, path.split(' ').second, seconds);
  }
  case Kind::Struct:
    for (const Field &part : structFields(field.type))
      writeField(op, owner.fields(field.name), part, (path + "." + part.name).str(), instruction);
    return;
  case Kind::Flag:
  case Kind::Unit:
    values = {owner.flag(field.name)};
    break;
  case Kind::List:
  case Kind::Flags:
    values = fullList(op, owner, field);
    break;
  case Kind::Enum:
    values = {findEnum(field.type)->numberOf(owner.text(field.name))};
    break;
  case Kind::Enums:
    if (auto names = llvm::cast_if_present<mlir::ArrayAttr>(owner.get(field.name)))
      for (StringRef name : names.getAsValueRange<mlir::StringAttr>())
        values.push_back(findEnum(field.type)->numberOf(name));
    values.resize(op->getNumOperands());
    break;
  default:
    values = {owner.integer(field.name, field.otherwise)};
  }
  setInts(&instruction, path, values);
}

SmallVector<Ints> readGroups(const proto::Instruction &instruction) {
  LATHE_REQUIRE(instruction.devices().iota().empty(), "replica groups as an iota are not read");
  SmallVector<Ints> groups;
  for (const proto::Group &group :
       instruction.has_devices() ? instruction.devices().groups() : instruction.groups())
    groups.emplace_back(group.ids().begin(), group.ids().end());
  return groups;
}

template <typename List> std::string commaSeparated(const List &list) {
  return format("{0:$[,]}", llvm::make_range(list.begin(), list.end()));
}

} // namespace

void setInts(Message *message, StringRef path, IntsRef values) {
  const FieldDescriptor *field = firstField(*message, path);
  const auto &access = *message->GetReflection();
  StringRef rest = path.split('.').second;
  bool isList = field->is_repeated();
  if (field->message_type() && !isList)
    return setInts(access.MutableMessage(message, field), rest, values);
  for (int i = 0; i < values.size(); ++i) {
    auto narrow = static_cast<int32_t>(values[i]);
    if (field->message_type())
      setInts(i < access.FieldSize(*message, field)
                  ? access.MutableRepeatedMessage(message, field, i)
                  : access.AddMessage(message, field),
              rest, values[i]);
    else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64)
      isList ? access.AddInt64(message, field, values[i])
             : access.SetInt64(message, field, values[i]);
    else if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32)
      isList ? access.AddInt32(message, field, narrow) : access.SetInt32(message, field, narrow);
    else
      access.SetBool(message, field, values[i] != 0);
  }
}

std::string opNameOf(StringRef opcode) {
  for (auto [known, name] : kOpcodes)
    if (known == opcode)
      return name.str();
  std::string name = opcode.str();
  llvm::replace(name, '-', '_');
  return (!findOp("stablehlo." + name) && findOp("chlo." + name) ? "chlo." : "stablehlo.") + name;
}

std::string opcodeOf(StringRef opName) {
  for (auto [opcode, known] : kOpcodes)
    if (known == opName)
      return opcode.str();
  StringRef name = opName;
  LATHE_REQUIRE(findOp(opName) && name.consume_front("stablehlo.") &&
                    !llvm::is_contained(llvm::split(kWithoutInstruction, ' '), name),
                "{0} cannot be written as HLO", opName);
  std::string opcode = name.str();
  llvm::replace(opcode, '_', '-');
  return opcode;
}

mlir::NamedAttrList readAttributes(const proto::Instruction &instruction, StringRef opName,
                                   mlir::Builder &builder) {
  mlir::NamedAttrList attributes;
  const OpRow *row = findOp(opName);
  for (const Field &field : row ? ArrayRef(row->fields) : ArrayRef<Field>())
    if (field.name == "replica_groups")
      attributes.set(field.name, tableAttribute(readGroups(instruction), builder.getContext()));
    else if (mlir::Attribute value = readField(instruction, pathOf(opName, field), field, builder))
      attributes.set(field.name, value);
  if (instruction.channel_id() != 0) {
    mlir::Attribute handle = builder.getI64IntegerAttr(instruction.channel_id());
    attributes.set("channel_handle",
                   builder.getDictionaryAttr(builder.getNamedAttr("handle", handle)));
  }
  if (opName == "stablehlo.all_to_all") {
    SmallVector<Ints> groups = readGroups(instruction);
    LATHE_REQUIRE(!groups.empty(), "an all-to-all must name its replicas");
    attributes.set("concat_dimension", attributes.get("split_dimension"));
    attributes.set("split_count", builder.getI64IntegerAttr(std::ssize(groups.front())));
  }
  if (instruction.has_sharding())
    attributes.set("mhlo.sharding", builder.getStringAttr(shardingText(instruction.sharding())));
  return attributes;
}

void writeAttributes(mlir::Operation *op, proto::Instruction &instruction) {
  StringRef name = op->getName().getStringRef();
  for (const Field &field : findOp(name)->fields)
    writeField(op, op, field, pathOf(name, field), instruction);
  for (const Ints &ids : Fields(op).table("replica_groups")) {
    proto::Group *group = instruction.add_groups();
    for (int64_t id : ids)
      if (id >= 0)
        group->add_ids(id);
  }
  instruction.set_channel_id(Fields(op).fields("channel_handle").integer("handle", 0));
}

std::string shardingText(const proto::Sharding &sharding) {
  if (!sharding.text().empty())
    return sharding.text();
  auto typeName = [](int type) { return StringRef(proto::Sharding::Type_Name(type)).lower(); };
  std::string text;
  if (sharding.type() == proto::Sharding::TUPLE) {
    text = llvm::join(llvm::map_range(sharding.elements(), shardingText), ", ");
  } else if (sharding.type() == proto::Sharding::MAXIMAL) {
    text = "maximal device=" + commaSeparated(sharding.devices());
  } else if (sharding.type() != proto::Sharding::TILED) {
    text = typeName(sharding.type());
  } else {
    text =
        "devices=[" + commaSeparated(sharding.tiles()) + "]" + commaSeparated(sharding.devices());
    if (!sharding.iota_shape().empty())
      text += "<=[" + commaSeparated(sharding.iota_shape()) + "]";
    if (sharding.iota_permutation().size() > 1)
      text += "T(" + commaSeparated(sharding.iota_permutation()) + ")";
    if (sharding.replicates_last_tile())
      text += " last_tile_dim_replicate";
    if (!sharding.last_tile_types().empty())
      text += " last_tile_dims={" +
              llvm::join(llvm::map_range(sharding.last_tile_types(), typeName), ", ") + "}";
  }
  return "{" + text + "}";
}

} // namespace lathe::hlo
