// HLO has no regions and one result for each instruction. A region becomes a computation, and
// several results a tuple.
#include "formats/hlo/Encode.h"
#include "formats/hlo/form/Elements.h"
#include "formats/hlo/form/Form.h"
#include "formats/hlo/proto/Attributes.h"
#include "formats/hlo/proto/Literals.h"
#include "formats/hlo/proto/Serialize.h"
#include "ir/dialect/Dialect.h"
#include "ir/dialect/Program.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::hlo {
namespace {

/// An instruction, and its type.
struct Node {
  proto::Instruction *instruction = nullptr;
  mlir::Type type;

  proto::Instruction *operator->() const { return instruction; }
};
using Nodes = SmallVector<Node>;
using Values = SmallVector<mlir::Value>;

/// What the computations of a module share.
struct Output {
  explicit Output(mlir::ModuleOp source) : symbols(source) {}

  mlir::SymbolTable symbols;
  proto::Module module;
  Payloads payloads;
  llvm::DenseMap<mlir::Operation *, int64_t> functions;
  int64_t nextId = 1;
};

/// Null unless a constant op defines the value.
Tensor constantOf(mlir::Value value) {
  mlir::Operation *op = value.getDefiningOp();
  bool isConstant = op && op->getName().getStringRef() == "stablehlo.constant";
  return isConstant ? toTensor(op->getAttr("value")) : Tensor();
}

/// What the regions of `op` use from outside, less the small constants, which they repeat.
Values capturesOf(mlir::Operation *op) {
  constexpr int64_t kRepeatedBytes = 1024;
  llvm::SetVector<mlir::Value> used;
  mlir::getUsedValuesDefinedAbove(op->getRegions(), used);
  used.remove_if([](mlir::Value value) {
    Tensor tensor = constantOf(value);
    return tensor && (tensor.byteSize() <= kRepeatedBytes || splatOf(tensor));
  });
  return Values(used.getArrayRef());
}

IntsRef shapeOf(mlir::Type type) {
  auto tensor = dyn_cast<mlir::RankedTensorType>(type);
  LATHE_REQUIRE(tensor, "a {0} stands where HLO needs a tensor", type);
  return tensor.getShape();
}

mlir::Type withShape(mlir::Type type, IntsRef shape) {
  return mlir::RankedTensorType::get(shape, mlir::getElementTypeOrSelf(type));
}

class ComputationWriter {
public:
  ComputationWriter(Output &output, int64_t depth) : output(output), depth(depth) {
    LATHE_REQUIRE(depth < limits::kNesting, "calls are nested more than {0} deep", depth);
  }

  /// Writes a function, or a region that uses nothing from outside, and gives its id.
  int64_t writeClosed(mlir::Block &block, StringRef name) {
    for (mlir::BlockArgument argument : block.getArguments()) {
      Node node = nodes[argument] = parameter(argument.getType());
      if (auto named = dyn_cast<mlir::NameLoc>(argument.getLoc()))
        node->mutable_metadata()->set_op_name(named.getName().str());
    }
    Nodes results = writeOps(block);
    return finish(results.size() == 1 ? results.front() : tuple(results), name);
  }

private:
  enum class Yield : uint8_t { Condition, State, Results };

  /// Writes a region whose one parameter is a tuple of its arguments and of `captures`.
  int64_t writeOpen(mlir::Block &block, const Values &captures, Yield yield) {
    Values all = join(Values(block.getArguments()), captures);
    spread(parameter(mlir::TupleType::get(context(), mlir::ValueRange(all).getTypes())), all);
    Nodes results = writeOps(block);
    if (yield == Yield::State)
      results.append(nodesOf(captures));
    bool isOne = yield == Yield::Condition && results.size() == 1;
    return finish(isOne ? results.front() : tuple(results), "region");
  }

  int64_t finish(Node root, StringRef name) {
    computation.set_id(output.nextId++);
    computation.set_name(format("{0}.{1}", name, computation.id()));
    computation.set_root_id(root->id());
    *computation.mutable_signature()->mutable_result() = root->shape();
    proto::Computation *added = output.module.add_computations();
    added->Swap(&computation);
    return added->id();
  }

  Nodes writeOps(mlir::Block &block) {
    for (mlir::Operation &op : llvm::drop_end(block)) {
      if (op.getName().getStringRef() == "stablehlo.constant")
        continue;
      scope = sourceName(op.getLoc());
      writeOp(&op);
    }
    return nodesOf(block.back().getOperands());
  }

  void writeOp(mlir::Operation *op) {
    StringRef name = op->getName().stripDialect();
    if (name == "call" || name == "composite")
      return writeCall(op, Fields(op).text(name == "call" ? "callee" : "decomposition"));
    if (name == "while" || name == "if" || name == "case")
      return name == "while" ? writeLoop(op) : writeConditional(op);
    if (name == "optimization_barrier") {
      Node state = tuple(nodesOf(op->getOperands()));
      return spread(add("opt-barrier", state.type, state), op->getResults());
    }
    if (name == "all_to_all")
      return writeAllToAll(op);
    StringRef target = name == "custom_call" ? Fields(op).text("call_target_name") : "";
    if (target == "mhlo.erf")
      return bind(op, add("erf", resultType(op), nodesOf(op->getOperands())));
    if (target == "mhlo.topk" || name == "top_k") {
      Node node = add("topk", resultType(op), nodesOf(op->getOperands()));
      Fields options = target.empty() ? Fields(op) : Fields(op).fields("mhlo.attributes");
      node->set_k(options.integer("k"));
      node->set_largest(options.flag("largest", true));
      return bind(op, node);
    }
    writePlain(op, name);
  }

  void writePlain(mlir::Operation *op, StringRef name) {
    std::string opcode = opcodeOf(op->getName().getStringRef());
    mlir::Type type = resultType(op);
    Nodes operands = nodesOf(op->getOperands().drop_back(name == "rng" ? 1 : 0));
    if (name == "select" || name == "clamp") // Only StableHLO lets some of these be scalars.
      for (Node &operand : operands)
        operand = broadcastScalar(operand, shapeOf(type));
    if (name == "convert" && !isa<mlir::ComplexType>(mlir::getElementTypeOrSelf(type)))
      if (auto complex = dyn_cast<mlir::ComplexType>(mlir::getElementTypeOrSelf(operands[0].type)))
        operands[0] = add("real", withShape(complex.getElementType(), shapeOf(type)), operands[0]);

    Node node = add(opcode, type, operands);
    writeAttributes(op, *node.instruction);
    if (name == "sort")
      node->set_dimensions(
          0, normalizeAxis(node->dimensions(0), std::ssize(shapeOf(operands[0].type))));
    if (name == "convolution") {
      IntsRef kernel = shapeOf(operands[1].type);
      for (auto [axis, position] : llvm::zip(*node->mutable_window()->mutable_axes(),
                                             node->convolution().kernel_spatial_dimensions()))
        axis.set_size(kernel[normalizeAxis(position, std::ssize(kernel))]);
    }
    for (mlir::Region &region : op->getRegions())
      node->add_called_computation_ids(inner().writeClosed(region.front(), "region"));
    if (auto callees = op->getAttrOfType<mlir::ArrayAttr>("called_computations"))
      for (auto callee : callees.getAsRange<mlir::FlatSymbolRefAttr>())
        node->add_called_computation_ids(functionId(callee.getValue()));
    bind(op, node);
  }

  void writeCall(mlir::Operation *op, StringRef callee) {
    Node node = add("call", resultType(op), nodesOf(op->getOperands()));
    node->add_called_computation_ids(functionId(callee));
    bind(op, node);
  }

  void writeLoop(mlir::Operation *op) {
    Values captures = capturesOf(op);
    Node state = tuple(join(nodesOf(op->getOperands()), nodesOf(captures)));
    Node loop = add("while", state.type, state);
    loop->add_called_computation_ids(
        inner().writeOpen(op->getRegion(1).front(), captures, Yield::State));
    loop->add_called_computation_ids(
        inner().writeOpen(op->getRegion(0).front(), captures, Yield::Condition));
    spread(loop, op->getResults());
  }

  void writeConditional(mlir::Operation *op) {
    Values captures = capturesOf(op);
    Nodes operands(op->getNumRegions() + 1, tuple(nodesOf(captures)));
    operands.front() = nodeOf(op->getOperand(0));
    Node node = add("conditional", mlir::TupleType::get(context(), op->getResultTypes()), operands);
    for (mlir::Region &branch : op->getRegions())
      node->add_called_computation_ids(inner().writeOpen(branch.front(), captures, Yield::Results));
    spread(node, op->getResults());
  }

  /// HLO's joins the pieces along the axis that it split, so they are moved afterwards.
  void writeAllToAll(mlir::Operation *op) {
    Fields fields(op);
    for (auto [operand, result] : llvm::zip(op->getOperands(), op->getResults())) {
      Ints shape(shapeOf(operand.getType()));
      int64_t rank = std::ssize(shape), count = std::max<int64_t>(fields.integer("split_count"), 1);
      int64_t split = normalizeAxis(fields.integer("split_dimension"), rank);
      int64_t concat = normalizeAxis(fields.integer("concat_dimension"), rank);
      Node node = add("all-to-all", operand.getType(), nodeOf(operand));
      writeAttributes(op, *node.instruction);
      shape[split] /= count;
      shape.insert(shape.begin() + split, count);
      Ints perm = movingAxis(rank + 1, split, concat);
      node = add("reshape", withShape(node.type, shape), node);
      node = add("transpose", withShape(node.type, pick(shape, perm)), node);
      node->mutable_dimensions()->Add(perm.begin(), perm.end());
      nodes[result] = add("reshape", result.getType(), node);
    }
  }

  int64_t functionId(StringRef name) {
    auto function = output.symbols.lookup<Function>(name);
    LATHE_REQUIRE(function, "there is no function {0}", quoted(name));
    if (!output.functions.contains(function)) {
      int64_t id = inner().writeClosed(function.front(), name);
      output.functions[function] = id;
    }
    return output.functions[function];
  }

  ComputationWriter inner() const { return {output, depth + 1}; }
  mlir::MLIRContext *context() const { return output.symbols.getOp()->getContext(); }

  mlir::Type resultType(mlir::Operation *op) const {
    return op->getNumResults() == 1 ? op->getResult(0).getType()
                                    : mlir::TupleType::get(context(), op->getResultTypes());
  }

  void bind(mlir::Operation *op, Node node) {
    if (op->getNumResults() == 1)
      nodes[op->getResult(0)] = node;
    else
      spread(node, op->getResults());
  }

  /// Binds `values` to the first elements of a tuple.
  void spread(Node whole, mlir::ValueRange values) {
    for (auto [index, value] : llvm::enumerate(values)) {
      Node element = nodes[value] = add("get-tuple-element", value.getType(), whole);
      element->set_index(static_cast<int64_t>(index));
    }
  }

  /// A constant is written where it is first used.
  Node nodeOf(mlir::Value value) {
    if (Node known = nodes.lookup(value); known.instruction)
      return known;
    Tensor tensor = constantOf(value);
    LATHE_REQUIRE(tensor,
                  "HLO cannot hold a {0} that a scalar region takes from outside, or that "
                  "is a constant of that type",
                  value.getType());
    Tensor one = splatOf(tensor), stored = one ? one : tensor;
    Node node = add("constant", withShape(value.getType(), stored.shape()), {});
    *node->mutable_literal()->mutable_shape() = node->shape();
    if (bytesField(stored.dtype()))
      output.payloads[node->id()] = stored;
    else
      writeIntegers(stored, *node->mutable_literal());
    return nodes[value] = broadcastScalar(node, tensor.shape());
  }

  Nodes nodesOf(mlir::ValueRange values) {
    return llvm::map_to_vector(values, [&](mlir::Value value) { return nodeOf(value); });
  }

  Node broadcastScalar(Node node, IntsRef shape) {
    return shapeOf(node.type) == shape ? node : add("broadcast", withShape(node.type, shape), node);
  }

  Node tuple(ArrayRef<Node> elements) {
    auto types = llvm::map_to_vector(elements, [](Node node) { return node.type; });
    return add("tuple", mlir::TupleType::get(context(), types), elements);
  }

  Node parameter(mlir::Type type) {
    proto::Signature &signature = *computation.mutable_signature();
    Node node = add("parameter", type, {});
    node->set_parameter_number(signature.parameters_size());
    *signature.add_parameters() = node->shape();
    signature.add_parameter_names(node->name());
    return node;
  }

  Node add(StringRef opcode, mlir::Type type, ArrayRef<Node> operands) {
    Node node{computation.add_instructions(), type};
    node->set_id(output.nextId++);
    node->set_name(format("{0}.{1}", opcode, node->id()));
    node->set_opcode(opcode.str());
    *node->mutable_shape() = writeShape(type);
    if (!scope.empty())
      node->mutable_metadata()->set_op_name(scope);
    for (Node operand : operands)
      node->add_operand_ids(operand->id());
    return node;
  }

  Output &output;
  int64_t depth;
  proto::Computation computation;
  llvm::DenseMap<mlir::Value, Node> nodes;
  /// The source's name of the op that is being written.
  std::string scope;
};

} // namespace

void encodeProto(mlir::ModuleOp module, Opener open) {
  Output output(module);
  auto main = output.symbols.lookup<Function>("main");
  LATHE_REQUIRE(main, "there is no function 'main'");
  proto::Module &written = output.module;
  written.set_entry_computation_id(ComputationWriter(output, 0).writeClosed(main.front(), "main"));
  const proto::Computation &entry = *written.computations().rbegin();
  written.set_name("main");
  written.set_entry_computation_name(entry.name());
  *written.mutable_signature() = entry.signature();
  for (unsigned index = 0; index < main.getNumResults(); ++index)
    if (auto name = main.getResultAttrOfType<mlir::StringAttr>(index, "jax.result_info")) {
      proto::Annotations::Entry *annotation = written.mutable_annotations()->add_entries();
      annotation->set_key(format("{0}{1}", kResultNameKey, index));
      annotation->set_value(name.str());
    }
  serialize(std::move(written), output.payloads, open);
}

} // namespace lathe::hlo
