// Each computation becomes a function. Where StableHLO has a region, the region calls or repeats
// that function.
#include "formats/hlo/proto/ReadProto.h"

#include "formats/hlo/form/Form.h"
#include "formats/hlo/form/Normalize.h"
#include "formats/hlo/form/Snippets.h"
#include "formats/hlo/proto/Attributes.h"
#include "formats/hlo/proto/Literals.h"
#include "ir/dialect/Dialect.h"
#include "ir/dialect/Program.h"
#include "mlir/IR/TypeUtilities.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"
#include "support/protobuf/ParseInPlace.h"
#include "support/protobuf/WireCursor.h"

namespace lathe::hlo {
namespace {

/// The calling convention whose options are a dictionary in MLIR's syntax.
constexpr int kTypedFfi = 4;

using Values = SmallVector<mlir::Value>;

/// One reference to a tuple or to a computation can become many ops, but in a real module the
/// shapes beside it take more bytes than that.
constexpr int64_t kLeastBudget = 1 << 16, kOpsPerByte = 2;

/// The first field `wanted` of a message, as much of it as there is. It gives up at a field that no
/// module has.
StringRef wireField(StringRef message, uint64_t wanted) {
  constexpr int kFieldsBeforeComputations = 16, kVarint = 0, kDelimited = 2;
  WireCursor in{message};
  for (int seen = 0; seen < kFieldsBeforeComputations && in.hasMore(); ++seen) {
    uint64_t tag = in.varint(), size = in.varint();
    if ((tag & 7) == kVarint)
      continue;
    if ((tag & 7) != kDelimited || !in.ok)
      break;
    if (tag >> 3 == wanted)
      return in.rest.take_front(size);
    in.take(size);
  }
  return {};
}

/// A TensorFlow node has fields of the same numbers, but its third is a name and no message.
bool isModule(StringRef message) {
  StringRef computation = wireField(message, proto::Module::kComputationsFieldNumber);
  return message.starts_with("\n") && computation.starts_with("\n") &&
         wireField(computation, proto::Computation::kInstructionsFieldNumber).starts_with("\n");
}

SmallVector<mlir::Type> flatTypes(mlir::Type type) {
  SmallVector<mlir::Type> leaves;
  if (auto tuple = dyn_cast<mlir::TupleType>(type))
    tuple.getFlattenedTypes(leaves);
  else
    leaves.push_back(type);
  return leaves;
}

/// The op that makes a tuple of the types of its operands, or null.
mlir::Operation *tupleOp(mlir::Value value) {
  mlir::Operation *op = value.getDefiningOp();
  auto tuple = dyn_cast<mlir::TupleType>(value.getType());
  bool isTuple = op && tuple && op->getName().getStringRef() == "stablehlo.tuple";
  return isTuple && llvm::equal(op->getOperandTypes(), tuple.getTypes()) ? op : nullptr;
}

/// Newer releases put the computation's number in the upper half of some ids.
uint32_t localId(int64_t id) { return static_cast<uint32_t>(id); }

class ProtoReader {
public:
  ProtoReader(mlir::ModuleOp module, const Encoded &encoded)
      : module(module), encoded(encoded), builder(module.getContext()),
        budget(kLeastBudget +
               std::min(2 * limits::kOperations, kOpsPerByte * std::ssize(encoded.bytes))) {}

  void read(proto::Module &source) {
    names.insert("main");
    for (proto::Computation &computation : *source.mutable_computations())
      readComputation(computation, computation.id() == source.entry_computation_id());
    auto main = module.lookupSymbol<Function>("main");
    LATHE_REQUIRE(main, "the HLO module has no entry computation");
    SmallVector<mlir::DictionaryAttr> resultNames(main.getNumResults());
    for (const proto::Annotations::Entry &entry : source.annotations().entries()) {
      StringRef key = entry.key();
      unsigned index = 0;
      if (key.consume_front(kResultNameKey) && !key.getAsInteger(10, index) &&
          index < main.getNumResults())
        resultNames[index] = dictionaryOf("jax.result_info", entry.value());
    }
    main.setAllResultAttrs(resultNames);
  }

private:
  void readComputation(proto::Computation &computation, bool isEntry) {
    std::string name = isEntry ? "main" : computation.name();
    while (!isEntry && (name.empty() || !names.insert(name).second))
      name += format(".{0}", names.size());
    builder.setInsertionPointToEnd(module.getBody());
    auto function =
        Function::create(builder, builder.getUnknownLoc(), name, builder.getFunctionType({}, {}));
    if (!isEntry)
      function.setPrivate();
    mlir::Block *body = function.addEntryBlock();
    builder.setInsertionPointToEnd(body);
    values.clear();
    shapes.clear();
    for (const proto::Instruction &instruction : computation.instructions())
      shapes[localId(instruction.id())] = &instruction.shape();
    SmallVector<mlir::DictionaryAttr> shardings = readParameters(computation, function);
    for (proto::Instruction &instruction : *computation.mutable_instructions())
      if (instruction.opcode() != "parameter")
        values[localId(instruction.id())] = readInstruction(instruction);
    mlir::Value root = valueOf(computation.root_id());
    Values results = isEntry ? flatten(root) : Values{root};
    create("func.return", results, {});
    function.setType(
        builder.getFunctionType(body->getArgumentTypes(), mlir::ValueRange(results).getTypes()));
    function.setAllArgAttrs(shardings);
    functions[computation.id()] = function;
  }

  mlir::DictionaryAttr dictionaryOf(StringRef name, StringRef text) {
    return builder.getDictionaryAttr(builder.getNamedAttr(name, builder.getStringAttr(text)));
  }

  /// Gives the attributes of each, or null.
  SmallVector<mlir::DictionaryAttr> readParameters(const proto::Computation &computation,
                                                   Function function) {
    SmallVector<mlir::DictionaryAttr> shardings;
    std::multimap<int64_t, const proto::Instruction *> parameters;
    for (const proto::Instruction &instruction : computation.instructions())
      if (instruction.opcode() == "parameter")
        parameters.emplace(instruction.parameter_number(), &instruction);
    for (auto [number, parameter] : parameters) {
      LATHE_REQUIRE(number == function.front().getNumArguments(),
                    "the parameters of {0} are not numbered from 0", quoted(computation.name()));
      const std::string &name = parameter->metadata().op_name();
      values[localId(parameter->id())] = function.front().addArgument(
          readShape(parameter->shape(), context()),
          name.empty() ? builder.getUnknownLoc() : nameLocation(context(), name));
      shardings.push_back(parameter->has_sharding()
                              ? dictionaryOf("mhlo.sharding", shardingText(parameter->sharding()))
                              : nullptr);
    }
    return shardings;
  }

  mlir::Value readInstruction(proto::Instruction &instruction) {
    StringRef opcode = instruction.opcode();
    const std::string &scope = instruction.metadata().op_name();
    location = nameLocation(context(), scope.empty() ? instruction.name() : scope);
    mlir::Type type = readShape(instruction.shape(), context());
    Values operands;
    for (int64_t id : instruction.operand_ids())
      operands.push_back(valueOf(id));
    SmallVector<Function> callees;
    for (int64_t id : instruction.called_computation_ids()) {
      LATHE_REQUIRE(functions.contains(id), "{0} calls a computation that does not precede it",
                    quoted(instruction.name()));
      callees.push_back(functions[id]);
    }

    if (opcode == "constant")
      return readLiteral(*instruction.mutable_literal());
    if (llvm::is_contained({"copy", "domain", "add-dependency"}, opcode) && !operands.empty())
      return operands.front();
    if ((opcode == "call" || opcode == "fusion") && callees.size() == 1)
      return mlir::func::CallOp::create(builder, *location, callees.front(), operands).getResult(0);
    if (opcode == "tuple" || opcode == "get-tuple-element")
      return create(opNameOf(opcode), operands, type,
                    readAttributes(instruction, opNameOf(opcode), builder))
          ->getResult(0);
    if (opcode == "bitcast" && operands.size() == 1)
      if (mlir::Value same = readBitcast(
              operands[0], *shapes.at(localId(instruction.operand_ids(0))), instruction.shape()))
        return same;
    if (opcode == "conditional")
      return readConditional(type, operands, callees);
    return readPlain(instruction, type, operands, callees);
  }

  mlir::Value readPlain(const proto::Instruction &instruction, mlir::Type type, Values operands,
                        SmallVector<Function> callees) {
    StringRef opcode = instruction.opcode();
    std::string name =
        opcode == "topk" && !instruction.largest() ? "stablehlo.bottomk" : opNameOf(opcode);
    mlir::NamedAttrList attributes = readAttributes(instruction, name, builder);
    if (auto tensor = dyn_cast<mlir::RankedTensorType>(type); tensor && opcode == "rng")
      operands.push_back(constant(Tensor::of<int64_t>(tensor.getShape())));
    if (opcode == "while") // HLO has the body first.
      std::ranges::reverse(callees);
    if (opcode == "custom-call") {
      SmallVector<mlir::Attribute> symbols;
      for (Function callee : std::exchange(callees, {}))
        symbols.push_back(callee.getSymNameAttr());
      attributes.set("called_computations", builder.getArrayAttr(symbols));
      if (instruction.api_version() == kTypedFfi && !instruction.backend_config().empty())
        attributes.set("mhlo.backend_config",
                       attributeFromText(instruction.backend_config(), builder.getContext()));
    }

    if (opcode == "while" || opcode == "opt-barrier")
      operands = flatten(operands);

    mlir::Operation *op = create(name, operands, flatTypes(type), attributes, callees.size());
    for (auto [region, callee] : llvm::zip(op->getRegions(), callees)) {
      mlir::OpBuilder::InsertionGuard guard(builder);
      mlir::Block *block = builder.createBlock(&region);
      Values arguments;
      for (mlir::Type argument : callee.getArgumentTypes()) {
        Values leaves;
        for (mlir::Type leaf : flatTypes(argument))
          leaves.push_back(block->addArgument(leaf, *location));
        spend(leaves.size());
        arguments.push_back(assemble(argument, leaves));
      }
      returnCall(callee, arguments);
    }
    return assemble(type, op->getResults());
  }

  /// A compiled module's bitcast keeps the order of the elements in memory. Null if that is
  /// unknown.
  mlir::Value readBitcast(mlir::Value x, const proto::Shape &from, const proto::Shape &to) {
    auto input = dyn_cast<mlir::RankedTensorType>(x.getType());
    auto output = dyn_cast<mlir::RankedTensorType>(readShape(to, context()));
    std::optional<Ints> before = memoryOrder(from), after = memoryOrder(to);
    if (!input || !output || !before || !after || before->size() != input.getRank() ||
        from.element_type() != to.element_type())
      return {};
    auto transposed = [&](mlir::Value y, IntsRef perm) {
      auto type = llvm::cast<mlir::RankedTensorType>(y.getType());
      return create("stablehlo.transpose", y, type.clone(pick(type.getShape(), perm)),
                    builder.getNamedAttr("permutation", builder.getDenseI64ArrayAttr(perm)))
          ->getResult(0);
    };
    mlir::Operation *stored = create("stablehlo.reshape", transposed(x, *before),
                                     output.clone(pick(output.getShape(), *after)));
    return transposed(stored->getResult(0), inversePermutation(*after));
  }

  /// The operands are the selector, and then the argument of each branch.
  mlir::Value readConditional(mlir::Type type, const Values &operands,
                              ArrayRef<Function> branches) {
    LATHE_REQUIRE(operands.size() == branches.size() + 1, "a conditional lacks an operand");
    bool isIf = mlir::getElementTypeOrSelf(operands.front()).isInteger(1);
    mlir::Operation *op = create(isIf ? "stablehlo.if" : "stablehlo.case", operands.front(),
                                 flatTypes(type), {}, branches.size());
    for (auto [index, region] : llvm::enumerate(op->getRegions())) {
      mlir::OpBuilder::InsertionGuard guard(builder);
      builder.createBlock(&region);
      returnCall(branches[index], operands[index + 1]);
    }
    return assemble(type, op->getResults());
  }

  /// Ends a region. A small computation, as a reduction's is, is repeated so that it can be
  /// matched.
  void returnCall(Function callee, mlir::ValueRange arguments) {
    constexpr unsigned kRepeatedOps = 64;
    LATHE_REQUIRE(llvm::equal(arguments.getTypes(), callee.getArgumentTypes()) &&
                      callee.getNumResults() == 1,
                  "{0} is called with the wrong types", quoted(callee.getName()));
    mlir::Block &body = callee.front();
    mlir::Value result;
    if (llvm::hasNItemsOrLess(body, kRepeatedOps) &&
        llvm::none_of(body, [](mlir::Operation &op) { return op.getNumRegions(); })) {
      mlir::IRMapping mapping;
      mapping.map(body.getArguments(), arguments);
      for (mlir::Operation &op : body.without_terminator())
        spend(builder.clone(op, mapping));
      result = mapping.lookup(body.back().getOperand(0));
    } else {
      result = mlir::func::CallOp::create(builder, *location, callee, arguments).getResult(0);
    }
    create("stablehlo.return", flatten(result), {});
    if (mlir::Operation *maker = tupleOp(result);
        maker && maker->use_empty() && maker->getBlock() == builder.getBlock())
      maker->erase();
  }

  mlir::Value readLiteral(proto::Literal &literal) {
    mlir::Type type = readShape(literal.shape(), context());
    if (!isa<mlir::TupleType>(type))
      return constant(takeElements(literal, encoded));
    Values elements;
    for (proto::Literal &element : *literal.mutable_elements())
      elements.push_back(readLiteral(element));
    return create("stablehlo.tuple", elements, type)->getResult(0);
  }

  mlir::Value constant(const Tensor &tensor) {
    mlir::NamedAttrList attributes;
    attributes.set("value", toAttribute(tensor, context()));
    mlir::Type type =
        mlir::RankedTensorType::get(tensor.shape(), toElementType(tensor.dtype(), context()));
    return create("stablehlo.constant", {}, type, attributes)->getResult(0);
  }

  /// The tensors in some values. HLO has a tuple wherever StableHLO has several values.
  Values flatten(mlir::ValueRange wholes) {
    Values leaves;
    spend(wholes.size());
    for (mlir::Value whole : wholes)
      if (mlir::Operation *maker = tupleOp(whole))
        leaves.append(flatten(maker->getOperands()));
      else if (auto tuple = dyn_cast<mlir::TupleType>(whole.getType()))
        for (int32_t index = 0; index < tuple.size(); ++index)
          leaves.append(
              flatten(create("stablehlo.get_tuple_element", whole, tuple.getType(index),
                             builder.getNamedAttr("index", builder.getI32IntegerAttr(index)))
                          ->getResults()));
      else
        leaves.push_back(whole);
    return leaves;
  }

  /// The inverse of `flatten`.
  mlir::Value assemble(mlir::Type type, mlir::ValueRange leaves) {
    auto tuple = dyn_cast<mlir::TupleType>(type);
    if (!tuple)
      return leaves.front();
    Values elements;
    for (mlir::Type element : tuple) {
      elements.push_back(assemble(element, leaves));
      leaves = leaves.drop_front(flatTypes(element).size());
    }
    return create("stablehlo.tuple", elements, type)->getResult(0);
  }

  mlir::Operation *create(StringRef name, mlir::ValueRange operands, mlir::TypeRange types,
                          ArrayRef<mlir::NamedAttribute> attributes = {}, size_t regions = 0) {
    mlir::OperationState state(location.value_or(builder.getUnknownLoc()), name, operands, types,
                               attributes);
    for (; regions > 0; --regions)
      state.addRegion();
    return spend(builder.create(state));
  }

  void spend(size_t count) {
    budget -= static_cast<int64_t>(count);
    LATHE_REQUIRE(
        budget >= 0,
        "the HLO module has too many operations once its tuples and computations are spelled out");
  }
  mlir::Operation *spend(mlir::Operation *made) {
    constexpr size_t kOperandsPerOp = 8;
    spend(std::max(made->getNumResults(), 1U) + made->getNumOperands() / kOperandsPerOp);
    return made;
  }

  mlir::Value valueOf(int64_t id) const {
    auto found = values.find(localId(id));
    LATHE_REQUIRE(found != values.end(), "instruction {0} is used before it is defined", id);
    return found->second;
  }

  mlir::MLIRContext *context() const { return builder.getContext(); }

  mlir::ModuleOp module;
  const Encoded &encoded;
  mlir::OpBuilder builder;
  std::optional<mlir::Location> location;
  llvm::StringSet<> names;
  std::unordered_map<int64_t, Function> functions;
  std::unordered_map<uint32_t, mlir::Value> values;
  std::unordered_map<uint32_t, const proto::Shape *> shapes;
  /// How many more ops and values may be made.
  int64_t budget;
};

StringRef moduleIn(StringRef bytes) {
  return isModule(bytes) ? bytes : wireField(bytes, proto::Snapshot::kModuleFieldNumber);
}

} // namespace

bool isProto(StringRef bytes) { return bytes.starts_with("\n") && isModule(moduleIn(bytes)); }

static proto::Snapshot parse(const Encoded &encoded) {
  proto::Snapshot snapshot;
  google::protobuf::Message &root = isModule(encoded.bytes)
                                        ? *snapshot.mutable_module()
                                        : static_cast<google::protobuf::Message &>(snapshot);
  auto holdsElements = [](const google::protobuf::FieldDescriptor &field, StringRef) {
    return field.containing_type() == proto::Literal::descriptor() &&
           field.type() == google::protobuf::FieldDescriptor::TYPE_BYTES;
  };
  LATHE_REQUIRE(parseInPlace(encoded.bytes, encoded.bytes, holdsElements, root) == Parsed::Whole,
                "the HLO proto is damaged or cut short\nnote: copy or export it again");
  if (encoded.file)
    encoded.file->evict(encoded.bytes);
  return snapshot;
}

Module decodeProto(const Encoded &encoded, mlir::MLIRContext *context) {
  return readModule(*parse(encoded).mutable_module(), encoded, context);
}

Outline outlineProto(const Encoded &encoded) { return outlineModule(parse(encoded).module()); }

Outline outlineModule(const proto::Module &source) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  Module dialects = createModule(&context);
  Outline outline;
  for (const proto::Computation &computation : llvm::reverse(source.computations())) {
    Outline::Graph &graph = outline.graphs.emplace_back(computation.name());
    for (const proto::Instruction &one : computation.instructions()) {
      const std::string &scope = one.metadata().op_name();
      Outline::Node node = {.kind = one.opcode(),
                            .name = scope.empty() ? one.name() : scope,
                            .writes = {localId(one.id())}};
      for (int64_t id : one.operand_ids())
        node.reads.push_back(localId(id));
      mlir::Type type = readShape(one.shape(), &context);
      Spec spec = isDataType(type) ? Spec::of(type) : Spec();
      node.type = spec ? typeText(spec) : "";
      if (node.kind == "parameter")
        node.role = Outline::Role::Input;
      if (node.kind == "constant") {
        node.role = Outline::Role::Constant;
        node.bytes =
            spec && spec.isStatic() ? elementCount(spec.sizes()) * byteWidth(spec.dtype) : 0;
      }
      graph.nodes.push_back(std::move(node));
    }
  }
  return outline;
}

Module readModule(proto::Module &source, const Encoded &encoded, mlir::MLIRContext *context) {
  Module module = createModule(context);
  ProtoReader(*module, encoded).read(source);
  normalize(*module);
  return module;
}

} // namespace lathe::hlo
