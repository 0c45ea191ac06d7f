#include "formats/tflite/read/Reader.h"

#include "formats/tflite/read/Node.h"
#include "support/Names.h"

namespace lathe::tflite::reading {

Slots Reader::emit(const GraphPart &part, ArrayRef<Slot> inputs) {
  Frame frame(*this, part, inputs);
  budget.chargeRun(frame.subgraph.table);
  walk.run(part, [&](int64_t index) {
    Node node(frame, index);
    const Lowering *lowering = loweringFor(file, node.op);
    node.finish(lowering ? (*lowering)(node) : passThrough(node));
  });
  Slots outputs;
  for (const Terminal &output : part.outputs)
    outputs.push_back(frame.load(output.tensor));
  return outputs;
}

Slots Reader::call(int64_t subgraph, ArrayRef<Slot> inputs) {
  return emit(GraphPart(subgraphs[subgraph]), inputs);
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
  if (const Slot *known = find(index))
    return *known;

  TensorRef tensor(subgraph.table, index);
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
  LATHE_REQUIRE(elements || llvm::none_of(listOf(subgraph.table.operators()), isForEthos),
                "Vela has compiled this file for an Ethos-U, whose scratch tensors cannot be read\n"
                "note: convert the file that Vela was given");
  if (elements)
    set(index, {constant(elements)});
  return (*this)[index];
}

void Frame::update(int64_t index, Val value) {
  if (find(index))
    set(index, {value});
  else
    reader.variables.assign(variableFor({subgraph.table, index}), value);
}

} // namespace lathe::tflite::reading
