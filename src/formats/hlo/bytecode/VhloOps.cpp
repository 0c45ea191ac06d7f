#include "formats/hlo/bytecode/VhloOps.h"

namespace lathe::hlo {

static std::optional<ArrayRef<Field>> fieldsOf(StringRef op) {
  static const Field kFunction[] = {{"arg_attrs", Kind::Array},
                                    {"function_type", Kind::Other},
                                    {"res_attrs", Kind::Array},
                                    {"sym_name", Kind::Text},
                                    {"sym_visibility", Kind::Text}};
  static const Field kCall = {"callee", Kind::Symbol};
  if (op == "func.func")
    return kFunction;
  if (op == "func.call")
    return kCall;
  const OpRow *row = findOp(op);
  return row ? std::optional<ArrayRef<Field>>(row->fields) : std::nullopt;
}

int writtenVersion(StringRef op) {
  op.consume_front("stablehlo.");
  bool isSecond = llvm::is_contained({"all_gather", "all_reduce", "all_to_all", "dynamic_conv",
                                      "dynamic_gather", "gather", "scatter"},
                                     op);
  return isSecond ? 2 : 1;
}

std::optional<std::vector<Slot>> slotsOf(StringRef op, int version) {
  std::optional<ArrayRef<Field>> fields = fieldsOf(op);
  if (!fields)
    return std::nullopt;
  int newest = op == "stablehlo.composite" ? 2 : writtenVersion(op);
  std::vector<Slot> slots;
  for (const Field &field : *fields) {
    newest = std::max(newest, field.since);
    ArrayRef<Field> parts =
        field.kind == Kind::Struct ? structFields(field.type) : ArrayRef<Field>();
    if (field.since > version ||
        (op == "stablehlo.dynamic_conv" && version == 2 && field.name == "padding"))
      continue;
    if (field.type == "channel_handle") {
      slots.push_back({"channel_id", &parts[0], &field});
      if (op == "stablehlo.send" || op == "stablehlo.recv")
        slots.push_back({"channel_type", &parts[1], &field});
    } else if (parts.empty() || field.type == "result_accuracy") {
      slots.push_back({field.name, &field});
    } else {
      for (const Field &part : parts)
        if (part.since <= version)
          slots.push_back({part.name, &part, &field});
    }
  }
  if (version < 1 || version > newest)
    return std::nullopt;
  llvm::sort(slots, [](const Slot &a, const Slot &b) { return a.name < b.name; });
  return slots;
}

} // namespace lathe::hlo
