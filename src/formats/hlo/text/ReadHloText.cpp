// HLO text is parsed into the proto that XLA would have saved in its place.
#include "formats/hlo/proto/ReadProto.h"
#include "formats/hlo/text/HloValues.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace lathe::hlo {
namespace {

/// The attributes that name computations, in the order that a proto has those.
constexpr StringRef kCallees[] = {
    "to_apply", "calls",   "called_computations", "branch_computations", "body", "condition",
    "select",   "scatter", "true_computation",    "false_computation"};

class HloParser {
public:
  explicit HloParser(StringRef text) : in(text) {}

  /// Without an ENTRY, the last computation is the entry.
  proto::Module parse() {
    if (in.takeWord("HloModule"))
      parseHeader();
    bool hasEntry = false;
    do {
      bool isEntry = in.takeWord("ENTRY");
      if (isEntry && std::exchange(hasEntry, true))
        in.fail("it has a second ENTRY");
      parseComputation(*module.add_computations());
      if (isEntry || !hasEntry)
        module.set_entry_computation_id(module.computations_size());
    } while (!in.isAtEnd());
    return std::move(module);
  }

  /// Of the devices, which a proto has no place for.
  std::map<StringRef, int64_t> counts;

private:
  using Ids = llvm::StringMap<int64_t>;

  void parseHeader() {
    if (!in.isAt(","))
      in.value();
    while (in.take(",")) {
      StringRef key = in.word();
      in.expect("=");
      if (key == "frontend_attributes")
        parseAnnotations();
      else if (key == "replica_count" || key == "num_partitions")
        counts[key == "replica_count" ? "mhlo.num_replicas" : "mhlo.num_partitions"] = in.integer();
      else
        in.value();
    }
    // Tables of source locations, whose rows are a number and a value.
    while (llvm::is_contained({"FileNames", "FunctionNames", "FileLocations", "StackFrames"},
                              in.peekWord())) {
      in.word();
      while (!in.peekWord().empty() && llvm::all_of(in.peekWord(), llvm::isDigit)) {
        in.word();
        in.value();
      }
    }
  }

  void parseAnnotations() {
    in.expect("{");
    in.list("}", [&] {
      proto::Annotations::Entry *entry = module.mutable_annotations()->add_entries();
      entry->set_key(in.word().str());
      in.expect("=");
      entry->set_value(in.isAt("\"") ? in.string() : in.value().str());
    });
  }

  void parseComputation(proto::Computation &computation) {
    StringRef name = in.word();
    computation.set_name(name.str());
    computation.set_id(module.computations_size());
    // The parameters and the root say the same as the signature.
    if (in.isAt("(")) {
      in.expect("(");
      in.list(")", [&] {
        in.word();
        in.expect(":");
        parseShape(in);
      });
      in.expect("->");
      parseShape(in);
    }
    in.expect("{");
    instructions.clear();
    bool hasRoot = false;
    do {
      bool isRoot = in.takeWord("ROOT");
      if (isRoot && std::exchange(hasRoot, true))
        in.fail(format("{0} has a second ROOT", quoted(name)));
      parseInstruction(*computation.add_instructions());
      if (isRoot || !hasRoot)
        computation.set_root_id(count);
    } while (!in.take("}"));
    while (in.take(","))
      in.value();
    define(computations, name, computation.id());
  }

  void parseInstruction(proto::Instruction &instruction) {
    if (++count > limits::kOperations)
      in.fail(format("it has more than {0} instructions", limits::kOperations));
    StringRef name = in.word();
    instruction.set_name(name.str());
    instruction.set_id(count);
    in.expect("=");
    *instruction.mutable_shape() = parseShape(in);
    StringRef opcode = in.word();
    instruction.set_opcode(opcode.str());
    in.expect("(");
    in.list(")", [&] {
      if (opcode == "parameter")
        return instruction.set_parameter_number(in.integer());
      if (opcode == "constant") {
        *instruction.mutable_literal() = parseLiteral(in, instruction.shape(), name);
        return;
      }
      if (isAtShape(in))
        parseShape(in);
      instruction.add_operand_ids(idOf(instructions));
    });
    if (opcode == "constant" && !instruction.has_literal())
      in.fail(format("the constant {0} has no value", quoted(name)));
    // The printer leaves these out.
    instruction.set_largest(true);
    instruction.set_api_version(1);
    instruction.mutable_solve()->set_transpose_a(1);
    parseAttributes(instruction);
    define(instructions, name, count);
  }

  void parseAttributes(proto::Instruction &instruction) {
    std::array<Ints, std::size(kCallees)> callees;
    llvm::StringSet<> seen;
    while (in.take(",")) {
      StringRef name = in.word();
      if (!seen.insert(name).second)
        in.fail(format("the attribute {0} is given twice", quoted(name)));
      in.expect("=");
      const auto *role = llvm::find(kCallees, name);
      auto addCallee = [&] { callees[role - std::begin(kCallees)].push_back(idOf(computations)); };
      if (role == std::end(kCallees))
        parseAttribute(in, name, instruction);
      else if (in.take("{"))
        in.list("}", addCallee);
      else
        addCallee();
    }
    for (const Ints &ids : callees)
      instruction.mutable_called_computation_ids()->Add(ids.begin(), ids.end());
  }

  void define(Ids &ids, StringRef name, int64_t id) const {
    if (!ids.try_emplace(name, id).second)
      in.fail(format("{0} is defined twice", quoted(name)));
  }

  int64_t idOf(const Ids &ids) {
    StringRef name = in.word();
    if (!ids.contains(name))
      in.fail(format("{0} is used before it is defined", quoted(name)));
    return ids.lookup(name);
  }

  HloScanner in;
  proto::Module module;
  Ids computations, instructions;
  int64_t count = 0;
};

} // namespace

bool isHloText(StringRef bytes) {
  StringRef first = HloScanner(bytes).peekWord();
  return first == "HloModule" || first == "ENTRY";
}

Outline outlineHloText(const Encoded &encoded) {
  return outlineModule(HloParser(encoded.bytes).parse());
}

Module decodeHloText(const Encoded &encoded, mlir::MLIRContext *context) {
  HloParser parser(encoded.bytes);
  proto::Module source = parser.parse();
  Module module = readModule(source, encoded, context);
  for (auto [name, count] : parser.counts)
    (*module)->setAttr(name, mlir::Builder(context).getI32IntegerAttr(
                                 static_cast<int32_t>(std::clamp<int64_t>(count, 0, INT32_MAX))));
  return module;
}

} // namespace lathe::hlo
