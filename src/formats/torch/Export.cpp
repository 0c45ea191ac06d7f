#include "formats/torch/Export.h"

#include "ir/build/Bounds.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

#include <nlohmann/json.hpp>

namespace lathe::torch {
namespace {

using Json = nlohmann::json;

constexpr int64_t kSchemaVersion = 8, kStrided = 7;

template <typename Read> auto parsed(StringRef text, Read read) {
  try {
    return read(Json::parse(text.begin(), text.end()));
  } catch (const Json::exception &error) {
    refuse("the file is damaged: {0}",
           printable(StringRef(error.what()).split("] ").second.take_front(200)));
  }
}

const std::string &textOf(const Json &json) { return json.get_ref<const std::string &>(); }
const Json::array_t &listOf(const Json &json) { return json.get_ref<const Json::array_t &>(); }
const Json::object_t &fieldsOf(const Json &json) { return json.get_ref<const Json::object_t &>(); }

/// A union is an object of one field.
std::pair<StringRef, const Json &> caseOf(const Json &json) {
  LATHE_REQUIRE(fieldsOf(json).size() == 1, "the file is damaged: a union has {0} cases",
                json.size());
  return {fieldsOf(json).begin()->first, fieldsOf(json).begin()->second};
}

std::optional<DType> dtypeFor(int64_t code) {
  using enum DType;
  constexpr std::pair<int64_t, DType> kCodes[] = {
      {1, U8},   {2, I8},    {3, I16},   {4, I32},   {5, I64},  {6, F16},  {7, F32}, {8, F64},
      {10, C64}, {11, C128}, {12, Bool}, {13, BF16}, {28, U16}, {34, U32}, {35, U64}};
  for (auto [own, dtype] : kCodes)
    if (own == code)
      return dtype;
  return std::nullopt;
}

/// A size that depends on data has no sample, and counts as 2.
int64_t sampleOf(const Json &size) {
  auto [kind, value] = caseOf(size);
  const Json &known = kind == "as_int" ? size : value.at("hint");
  int64_t sample = known.is_null() ? 2 : known.at("as_int").get<int64_t>();
  LATHE_REQUIRE(sample >= 0 && sample <= limits::kElements,
                "the file is damaged: a size or a stride is {0}", sample);
  return sample;
}

TensorInfo infoOf(const Json &json) {
  TensorInfo info = {.offset = sampleOf(json.at("storage_offset"))};
  if (json.at("layout") == kStrided)
    info.dtype = dtypeFor(json.at("dtype").get<int64_t>());
  for (const Json &size : listOf(json.at("sizes"))) {
    auto [kind, value] = caseOf(size);
    info.sampleShape.push_back(sampleOf(size));
    info.shape.push_back(kind == "as_int" ? info.sampleShape.back() : kUnknown);
    if (kind != "as_int") {
      info.formulas.resize(info.shape.size());
      info.formulas.back() = textOf(value.at("expr_str"));
    }
  }
  for (const Json &stride : listOf(json.at("strides")))
    info.strides.push_back(sampleOf(stride));
  info.strides.resize(info.shape.size());
  requireWithinLimits(info.sampleShape);
  return info;
}

Block blockOf(const Json &json, int64_t depth);

/// JSON has no infinity, so that is a text.
double realOf(const Json &json) {
  double value = 0;
  if (!json.is_string())
    return json.get<double>();
  LATHE_REQUIRE(llvm::to_float(textOf(json), value), "the file is damaged: {0} is no number",
                quoted(textOf(json)));
  return value;
}

Atom atomOf(StringRef kind, const Json &json, int64_t depth) {
  LATHE_REQUIRE(depth <= limits::kNesting, "its graphs are nested past the limit of {0}",
                limits::kNesting);
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") {
    auto [inner, value] = caseOf(json);
    if (inner != "as_name")
      return atomOf(inner, value, depth + 1);
    return {Atom::Symbol,
            kind.ends_with("bool")    ? DType::Bool
            : kind.ends_with("float") ? DType::F64
                                      : DType::I64,
            textOf(value)};
  }
  if (kind == "as_none")
    return {};
  if (kind == "as_tensor")
    return {.kind = Atom::Tensor, .text = textOf(json.at("name"))};
  if (kind == "as_string" || kind == "as_operator")
    return {.kind = Atom::Text, .text = textOf(json)};
  if (kind == "as_float")
    return {.kind = Atom::Number, .dtype = DType::F64, .real = realOf(json)};
  if (kind == "as_graph")
    return {.kind = Atom::Graph,
            .graph = std::make_shared<Block>(blockOf(json.at("graph"), depth + 1))};
  if (kind != "as_int" && kind != "as_bool")
    return {Atom::Other};
  int64_t value = json.is_boolean() ? json.get<bool>() : json.get<int64_t>();
  return {Atom::Number,
          kind == "as_int" ? DType::I64 : DType::Bool,
          {},
          value,
          static_cast<double>(value)};
}

void addAtoms(Atoms &atoms, const Json &argument, int64_t depth) {
  auto [kind, value] = caseOf(argument);
  if (!value.is_array())
    return atoms.push_back(atomOf(kind, value, depth));
  for (const Json &element : value)
    atoms.push_back(atomOf(kind.substr(0, kind.size() - 1), element, depth));
}

Atoms atomsOf(const Json &arguments, int64_t depth) {
  Atoms atoms;
  for (const Json &argument : listOf(arguments))
    addAtoms(atoms, argument, depth);
  return atoms;
}

Call callOf(const Json &json, int64_t depth) {
  StringRef op = textOf(json.at("target")), overload;
  if (op.consume_front("torch.ops.") && !op.starts_with("higher_order."))
    std::tie(op, overload) = op.rsplit('.');
  op.consume_front("aten.");
  Call call = {op.str(), overload.str(), {}, atomsOf(json.at("outputs"), depth)};
  for (const Json &input : listOf(json.at("inputs")))
    addAtoms(call.inputs.emplace_back(Argument{textOf(input.at("name"))}).atoms, input.at("arg"),
             depth);
  // Such an op is an assertion or is not supported, so its name is all that counts.
  if (call.op == "higher_order.with_effects" && call.inputs.size() > 1 &&
      call.inputs[1].atoms.size() == 1) {
    op = call.inputs[1].atoms[0].text;
    op.consume_front("torch.ops."), op.consume_front("aten.");
    return {op.rsplit('.').first.str(), "with_effects", {}, call.outputs};
  }
  return call;
}

Block blockOf(const Json &json, int64_t depth) {
  Block block = {atomsOf(json.at("inputs"), depth), atomsOf(json.at("outputs"), depth)};
  for (const Json &node : listOf(json.at("nodes")))
    block.calls.push_back(callOf(node, depth));
  for (const auto &[name, info] : fieldsOf(json.at("tensor_values")))
    block.tensors[name] = infoOf(info);
  return block;
}

Role roleOf(const Json &spec) {
  auto [kind, value] = caseOf(spec);
  if (kind == "user_input" || kind == "user_output" || kind == "constant_input")
    return {Role::User};
  if (kind == "user_input_mutation")
    return {Role::ChangedInput, textOf(value.at("user_input_name"))};
  for (const char *field : {"parameter_name", "buffer_name", "tensor_constant_name"})
    if (value.contains(field) && !kind.starts_with("gradient"))
      return {Role::Stored, textOf(value.at(field))};
  refuse("the program has a {0} among its ports, which is not supported", quoted(kind));
}

/// Takes the tokens out of `ports`. They only put ops with effects in order.
std::vector<Role> rolesOf(const Json &specs, Atoms &ports) {
  LATHE_REQUIRE(listOf(specs).size() == ports.size(),
                "the file is damaged: its signature does not fit its graph");
  std::vector<Role> roles;
  Atoms all = std::exchange(ports, {});
  for (auto [spec, port] : llvm::zip(listOf(specs), all))
    if (!spec.contains("token")) {
      roles.push_back(roleOf(spec));
      ports.push_back(port);
    }
  return roles;
}

/// The leaves of a tree of results, each by the keys and positions that lead to it.
void addLeaves(const Json &tree, const std::string &path, const Json &module,
               std::vector<std::string> &names, int64_t depth = 0) {
  LATHE_REQUIRE(depth <= limits::kNesting, "its results are nested past the limit of {0}",
                limits::kNesting);
  if (tree.at("type").is_null())
    return names.push_back(path.empty() ? "result0" : path);
  const Json &context = tree.at("context"), &children = tree.at("children_spec");
  Json keys = context.is_string() ? Json::parse(textOf(context), nullptr, false) : Json();
  if (tree.at("type") == "collections.namedtuple" && module.contains("treespec_namedtuple_fields"))
    keys = module.at("treespec_namedtuple_fields").at(textOf(context)).at("field_names");
  for (auto [at, child] : llvm::enumerate(listOf(children))) {
    bool hasKey = keys.is_array() && keys.size() == children.size() && keys[at].is_string();
    std::string key = hasKey ? textOf(keys[at]) : std::to_string(at);
    addLeaves(child,
              !path.empty() ? lathe::format("{0}_{1}", path, key)
              : hasKey      ? key
                            : "result" + key,
              module, names, depth + 1);
  }
}

void nameOutputs(std::vector<Role> &outputs, const Json &module) {
  std::vector<std::string> names;
  addLeaves(Json::parse(textOf(module.at("module_call_graph").at(0).at("signature").at("out_spec")))
                .at(1),
            "", module, names);
  auto own = llvm::make_filter_range(outputs, [](Role &role) { return role.kind == Role::User; });
  LATHE_REQUIRE(llvm::range_size(own) == names.size(),
                "the file is damaged: its outputs do not fit their tree");
  std::set<std::string> taken;
  for (auto [role, name] : llvm::zip(own, names)) {
    while (!taken.insert(name).second)
      name += "_";
    role.name = name;
  }
}

} // namespace

bool TensorInfo::isContiguous() const {
  return llvm::all_of(llvm::zip(sampleShape, strides, rowMajorStrides(sampleShape)), [](auto axis) {
    auto [size, stride, plain] = axis;
    return size == 1 || stride == plain;
  });
}

SmallVector<const Block *, 2> Call::blocks() const {
  SmallVector<const Block *, 2> found;
  for (const Argument &input : inputs)
    for (const Atom &atom : input.atoms)
      if (atom.graph)
        found.push_back(atom.graph.get());
  return found;
}

Export parseExport(StringRef text) {
  return parsed(text, [](const Json &json) {
    auto version = json.at("schema_version").at("major").get<int64_t>();
    LATHE_REQUIRE(version == kSchemaVersion,
                  "the program has schema version {0}, and only {1} is read", version,
                  kSchemaVersion);
    const Json &module = json.at("graph_module"), &signature = module.at("signature");
    Export result = {blockOf(module.at("graph"), 0)};
    result.inputs = rolesOf(signature.at("input_specs"), result.main.inputs);
    result.outputs = rolesOf(signature.at("output_specs"), result.main.outputs);
    nameOutputs(result.outputs, module);
    result.guards = json.value("guards_code", result.guards);
    for (const auto &[symbol, bounds] : fieldsOf(json.at("range_constraints"))) {
      auto bound = [&](const char *key, int64_t otherwise) {
        return bounds.at(key).is_null() ? otherwise : bounds.at(key).get<int64_t>();
      };
      // PyTorch lets the sizes 0 and 1 pass wherever it lets 2.
      int64_t least = bound("min_val", 0);
      result.ranges[symbol] = {least > 2 ? least : 0, bound("max_val", kMaxSize)};
    }
    return result;
  });
}

void parsePayloads(StringRef text, StringRef folder, llvm::StringMap<Payload> &payloads) {
  parsed(text, [&](const Json &json) {
    for (const auto &[name, own] : fieldsOf(json.at("config"))) {
      bool isPickled = own.at("use_pickle").get<bool>();
      payloads[name] = {folder.str() + textOf(own.at("path_name")), isPickled,
                        isPickled ? TensorInfo() : infoOf(own.at("tensor_meta"))};
    }
  });
}

std::vector<Argument> parseArguments(StringRef text) {
  return parsed(text, [](const Json &json) {
    std::vector<Argument> arguments;
    for (const auto &[name, value] : fieldsOf(json))
      addAtoms(arguments.emplace_back(Argument{name}).atoms, value, 0);
    return arguments;
  });
}

} // namespace lathe::torch
