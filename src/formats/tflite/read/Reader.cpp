#include "formats/tflite/read/Reader.h"

#include "formats/tflite/read/Node.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/ScopeExit.h"

namespace lathe::tflite::reading {

namespace {

/// A refusal that names its operator, so that the operators that called it need not.
struct PlacedRefusal : Refusal {
  using Refusal::Refusal;
};

SmallVector<TensorRef> tensorsAt(const schema::SubGraph &subgraph,
                                 const flatbuffers::Vector<int32_t> *indices) {
  SmallVector<TensorRef> tensors;
  for (int64_t index : intsOf(indices))
    if (index != -1)
      tensors.emplace_back(subgraph, index);
  return tensors;
}

/// An operator goes by the name of its first result.
std::string operatorName(const schema::SubGraph &subgraph, const schema::Operator &op) {
  SmallVector<TensorRef> results = tensorsAt(subgraph, op.outputs());
  return results.empty() ? "" : results[0].name();
}

std::string typesOf(const schema::SubGraph &subgraph, const schema::Operator &op) {
  auto list = [&](const flatbuffers::Vector<int32_t> *indices) {
    auto text = [](const TensorRef &tensor) { return tensor.typeText(); };
    return llvm::join(llvm::map_to_vector(tensorsAt(subgraph, indices), text), ", ");
  };
  return format("({0}) -> ({1})", list(op.inputs()), list(op.outputs()));
}

const Lowering *loweringFor(const ModelFile &file, const schema::Operator &op) {
  if (file.codeOf(op) == schema::BuiltinOperator::CUSTOM) {
    auto found = lowerings().custom.find(file.kindOf(op));
    return found == lowerings().custom.end() ? nullptr : &found->second;
  }
  auto found = lowerings().builtin.find(file.codeOf(op));
  return found == lowerings().builtin.end() ? nullptr : &found->second;
}

void emitOperator(Frame &frame, const schema::Operator &op) {
  const ModelFile &file = frame.reader.file;
  std::string name = operatorName(frame.subgraph, op);
  Emitter named(nameLocation(Emitter::current().context(), name.empty() ? file.kindOf(op) : name));
  try {
    Node node(frame, op);
    const Lowering *lowering = loweringFor(file, op);
    node.finish(lowering ? (*lowering)(node) : passThrough(node));
  } catch (const PlacedRefusal &) {
    throw;
  } catch (const Refusal &refusal) {
    throw PlacedRefusal(format("cannot read {0} {1}: {2}", printable(file.kindOf(op)), quoted(name),
                               refusal.what()));
  }
}

} // namespace

std::string Reader::whyUnsupported(const schema::SubGraph &subgraph,
                                   const schema::Operator &op) const {
  for (const auto *indices : {op.inputs(), op.outputs()})
    for (const TensorRef &tensor : tensorsAt(subgraph, indices))
      if (!tensor.heldType() && !tensor.isHandle())
        return "it works on a type that is not supported";
  if (loweringFor(file, op))
    return "";
  if (file.codeOf(op) != schema::BuiltinOperator::CUSTOM)
    return "this builtin is not supported";
  return allowCustomOps ? "" : "it is a custom op";
}

void Reader::requireSupported(ArrayRef<Part> parts) const {
  Unsupported unsupported;
  std::vector<Part> pending = parts;
  std::set<int64_t> seen;
  bool hasCustomOps = false;
  for (size_t i = 0; i < pending.size(); ++i) {
    const schema::SubGraph &subgraph = *pending[i].subgraph;
    for (const schema::Operator *op : neededOperators(file, pending[i])) {
      if (std::string reason = whyUnsupported(subgraph, *op); !reason.empty()) {
        unsupported.add(
            {file.kindOf(*op), operatorName(subgraph, *op), typesOf(subgraph, *op), reason});
        hasCustomOps |= file.codeOf(*op) == schema::BuiltinOperator::CUSTOM;
      }
      for (int64_t called : calledSubgraphs(file, *op))
        if (seen.insert(called).second)
          pending.push_back(Part::whole(file.subgraph(called)));
    }
  }
  unsupported.notes.emplace_back(
      "to leave an operation out, name its result with --input, or its operand with --output");
  if (hasCustomOps && !allowCustomOps)
    unsupported.notes.emplace_back("--allow-custom-ops keeps custom ops in a TFLite output");
  unsupported.refuseIfAny("Tensorlathe form");
}

Slots Reader::emit(const Part &part, ArrayRef<Slot> inputs) {
  LATHE_REQUIRE(!llvm::is_contained(running, part.subgraph),
                "a subgraph calls itself, and recursion is not supported");
  LATHE_REQUIRE(running.size() < limits::kNesting, "subgraphs call each other more than {0} deep",
                limits::kNesting);
  running.push_back(part.subgraph);
  llvm::scope_exit leave([&] { running.pop_back(); });
  LATHE_REQUIRE(inputs.size() == part.inputs.size(), "a subgraph of {0} inputs is given {1}",
                part.inputs.size(), inputs.size());
  emitted += 1 + lengthOf(part.subgraph->operators());
  LATHE_REQUIRE(emitted <= limits::kOperations, "the model has more than {0} operations",
                limits::kOperations);
  budget.chargeRun(*part.subgraph);

  Frame frame(*this, *part.subgraph);
  for (auto [tensor, slot] : llvm::zip(part.inputs, inputs))
    frame.given[tensor] = slot;
  for (const schema::Operator *op : neededOperators(file, part))
    emitOperator(frame, *op);
  Slots outputs;
  for (int64_t tensor : part.outputs)
    outputs.push_back(frame.load(tensor));
  return outputs;
}

Slots Reader::call(int64_t subgraph, ArrayRef<Slot> inputs) {
  return emit(Part::whole(file.subgraph(subgraph)), inputs);
}

void Reader::initialize(const schema::Operator &callOnce) {
  int64_t subgraph = optionsOf<schema::CallOnceOptions>(callOnce).init_subgraph_index();
  variables.initializeOnce(subgraph, [&] {
    // Only the values are wanted, so the ops go into a program that is thrown away.
    Program scratch = createProgram(Emitter::current().context());
    Emitter aside(&addFunction(*scratch, "initialize", {}).front(), Emitter::current().location);
    call(subgraph, {});
  });
}

std::string Frame::variableFor(const TensorRef &tensor) {
  return reader.variables.nameFor(
      format("tensor {0} {1}", static_cast<const void *>(&subgraph), tensor.index), tensor.name());
}

Slot Frame::load(int64_t index) {
  for (const auto *known : {&slots, &given})
    if (auto found = known->find(index); found != known->end())
      return found->second;

  TensorRef tensor(subgraph, index);
  Emitter named(nameLocation(Emitter::current().context(), tensor.name()));
  if (tensor->is_variable()) {
    // LiteRT clears int8 state to its zero point, and all other state to 0.
    std::optional<Encoding> encoding = Encoding::of(reader.file, tensor);
    Tensor blank = encoding && tensor.dtype() == DType::I8 && encoding->blockSize == 0
                       ? encoding->zeroPoint
                       : Tensor::scalar(tensor.dtype(), 0);
    return {reader.variables.read(variableFor(tensor), blank.broadcast(tensor.shape()))};
  }
  Tensor elements = reader.file.constantOf(tensor);
  auto isForEthos = [&](const schema::Operator *op) {
    return reader.file.kindOf(*op) == "ethos-u";
  };
  LATHE_REQUIRE(elements || llvm::none_of(listOf(subgraph.operators()), isForEthos),
                "Vela has compiled this file for an Ethos-U, whose scratch tensors cannot be read\n"
                "note: convert the file that Vela was given");
  LATHE_REQUIRE(elements, "the file is damaged: the tensor {0} is used before it has a value",
                quoted(tensor.name()));
  return slots[index] = {constant(elements)};
}

void Frame::define(int64_t tensor, Slot slot) {
  if (!given.contains(tensor))
    slots[tensor] = std::move(slot);
}

void Frame::update(int64_t index, Val value) {
  if (slots.contains(index) || given.contains(index))
    slots[index] = {value};
  else
    reader.variables.assign(variableFor({subgraph, index}), value);
}

} // namespace lathe::tflite::reading
