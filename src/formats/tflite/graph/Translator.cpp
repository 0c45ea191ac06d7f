#include "formats/tflite/graph/Translator.h"

#include "formats/tflite/graph/Composites.h"
#include "formats/tflite/graph/Kept.h"
#include "formats/tflite/graph/Sliding.h"
#include "formats/tflite/legalize/Guards.h"
#include "formats/tflite/schema/Origin.h"
#include "mlir/Transforms/RegionUtils.h"

namespace lathe::tflite::writer {
namespace {

/// Constants, and those stored in a smaller type, are written in each subgraph that reads them.
bool isWeight(mlir::Operation *op) {
  if (!op || !isa<ConstantOp, CastOp, DequantizeOp>(op))
    return false;
  return llvm::all_of(op->getOperands(), [](Val x) { return bool(x.getDefiningOp<ConstantOp>()); });
}

Vals capturedBy(mlir::Operation *op) {
  llvm::SetVector<mlir::Value> outside;
  mlir::getUsedValuesDefinedAbove(op->getRegions(), outside);
  llvm::SetVector<mlir::Value> captured;
  for (Val value : outside) {
    // A region takes the integers, so that its kernels can be integer ones.
    if (auto real = value.getDefiningOp<DequantizeOp>(); real && quantizationOf(real))
      value = real.getInput();
    if (!isWeight(value.getDefiningOp()))
      captured.insert(value);
  }
  return mlir::ValueRange(captured.getArrayRef());
}

/// The quantization with which all readers take a value that no kernel writes.
Quantization sharedQuantization(Val input) {
  Quantization shared;
  for (mlir::OpOperand &use : input.getUses()) {
    if (isa<ShapeOp>(use.getOwner()))
      continue;
    Quantization own = quantizationAt(use);
    if (!own || (shared && shared != own))
      return {};
    shared = own;
  }
  return shared;
}

/// Whether a kernel may find, only as it runs, that `output` has no elements.
bool mayComeOutEmpty(Val output, Function function) {
  while (llvm::isa_and_present<QuantizeOp, DequantizeOp>(output.getDefiningOp()))
    output = output.getDefiningOp()->getOperand(0);
  if (llvm::isa_and_present<UnaryOp, BinaryOp, ClampOp, ConvOp, DenseOp, PoolOp, SoftmaxOp,
                            RecurrentOp>(output.getDefiningOp()) ||
      isSizedByOperands(output.getDefiningOp()))
    return false;
  // These are sized as they run, even where the size is an input's.
  auto cut = output.getDefiningOp<SliceOp>();
  if (llvm::isa_and_present<BroadcastOp, IfOp, WhileOp>(output.getDefiningOp()) ||
      (cut && output.rank() > 0 && Val(cut.getInput()).dim(0) != output.dim(0)))
    return !output.isStatic();
  Dims given;
  for (Val input : function.getArguments())
    given.append(input.dims());
  return llvm::any_of(output.dims(), [&](const Dim &size) {
    return !size.isStatic() && !llvm::is_contained(given, size);
  });
}

/// The operators that gave the outputs of `function` in a TFLite source, by the outputs' names.
llvm::StringMap<Code> sourceWriters(Function function) {
  llvm::StringMap<Code> writers;
  if (auto model = origin::attachedTo<origin::ModelT>(function->getParentOp()))
    for (const auto &signature : model->signatures)
      if (signature->key == function.getName())
        for (const auto &port : signature->outputs)
          writers[port->name] = static_cast<Code>(port->writer);
  return writers;
}

bool mayChangeLength(WhileOp op) {
  mlir::Block &body = op.getBody().front();
  for (auto [before, after] : llvm::zip(Vals(body.getArguments()), Vals(body.back().getOperands())))
    if (before.rank() > 0 && before.dim(0) != after.dim(0))
      return true;
  return false;
}

/// Adds a last input to `region`, for a vector that holds a 1.
Id addSizeInput(Subgraph &region) {
  return region.inputs.emplace_back(region.add({region.name + "/one", DType::I32, {1}}));
}

/// Starts `region` with a FILL of the size that is passed in as `size`. Only running it tells the
/// shape of its result, so LiteRT prepares what follows only when it gets there.
void deferPreparing(Subgraph &region, Id size) {
  Id zero = region.addConstant(Tensor::scalar(DType::I32, 0), region.name + "/zero");
  Id filled = region.add({region.name + "/resizable", DType::I32, {kUnknown}});
  region.operators.insert(
      region.operators.begin(),
      {.code = Code::FILL, .inputs = {size, zero}, .outputs = {filled}, .hasEffect = true});
}

bool isDeferred(const Subgraph &region) {
  return !region.operators.empty() && region.operators.front().code == Code::FILL &&
         region.operators.front().hasEffect;
}

} // namespace

Id Translator::temporary(DType dtype, IntsRef shape) {
  return subgraph.add({name, dtype, Ints(shape)});
}

Id Translator::declare(Val value) {
  Id id = temporary(value.dtype(), value.shape());
  if (mlir::Operation *source = value.getDefiningOp();
      !source || isa<WhileOp, IfOp, ReadOp>(source))
    subgraph[id].quantization = sharedQuantization(value);
  return slots[value] = id;
}

Id Translator::slotOf(Val value) {
  if (!slots.contains(value)) {
    std::string reader = name;
    translateOp(value.getDefiningOp());
    name = reader;
  }
  return slots[value];
}

Id Translator::read(Val value, const Quantization &quantization) {
  Id id = slotOf(value);
  if (subgraph[id].quantization == quantization)
    return id;
  if (Tensor data = subgraph[id].data)
    return subgraph.addConstant(data, subgraph[id].name, quantization);
  return copy(id, quantization);
}

Ids Translator::readAll(mlir::ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Val value) { return read(value); });
}

Ids Translator::slotsOf(ArrayRef<Val> values) {
  return llvm::map_to_vector<4>(values, [&](Val value) { return slotOf(value); });
}

Operator &Translator::add(Code code, Ids inputs, Ids outputs, OptionTable table) {
  return subgraph.operators.emplace_back(
      Operator{code, std::move(inputs), std::move(outputs), std::move(table)});
}

Operator &Translator::finish(mlir::Operation *op, Code code, Ids inputs, OptionTable table) {
  Ids outputs = llvm::map_to_vector<4>(op->getResults(), [&](Val y) { return declare(y); });
  return add(code, std::move(inputs), std::move(outputs), std::move(table));
}

Id Translator::reshaped(Id source, IntsRef shape, Id result) {
  subgraph.addReshape(source, shape, result, name);
  return result;
}

Id Translator::copy(Id source, const Quantization &quantization) {
  Ints shape = subgraph[source].shape;
  Id result =
      subgraph.add({subgraph[source].name, subgraph[source].dtype, shape, {}, quantization});
  if (isSpeltByConstant(shape))
    return reshaped(source, shape, result);
  add(Code::RESHAPE, {source, sizesOf(source, static_cast<int64_t>(shape.size()))}, {result});
  return result;
}

Id Translator::sizesOf(Id source, int64_t rank) {
  Id sizes = temporary(DType::I32, rank);
  add(Code::SHAPE, {source}, {sizes},
      optionsOf(schema::CreateShapeOptions, schema::TensorType::INT32));
  return sizes;
}

void Translator::translateOp(mlir::Operation *op) {
  name = sourceName(op->getLoc());
  if (name.empty())
    name = kindOf(op);
  llvm::TypeSwitch<mlir::Operation *>(op)
      .Case([&](ConstantOp op) {
        slots[op.getResult()] = subgraph.addConstant(Val(op.getResult()).constant(), name);
      })
      .Case([&](WhileOp op) { translateWhile(op); })
      .Case([&](IfOp op) { translateIf(op); })
      .Case([&](CustomOp op) { translateCustom(op); })
      .Case([&](ReadOp op) { translateRead(op); })
      .Case([&](AssignOp op) {
        assign(mlir::SymbolTable::lookupNearestSymbolFrom<VariableOp>(op, op.getVariableAttr()),
               slotOf(op.getValue()));
      })
      .Default([&](mlir::Operation *) { translateComputation(op); });
}

void Translator::translateOps(mlir::Block &block) {
  subgraph.operators.reserve(block.getOperations().size());
  for (mlir::Operation &op : block.without_terminator())
    if (!isWeight(&op))
      translateOp(&op);
}

void Translator::separateOutputs(bool passesInputs) {
  llvm::DenseSet<Id> taken(subgraph.inputs.begin(), subgraph.inputs.end());
  // XNNPACK drops a DEQUANTIZE of a constant even if its result is an output.
  for (const Operator &op : subgraph.operators)
    if (op.code == Code::DEQUANTIZE && subgraph[op.inputs[0]].data)
      taken.insert(op.outputs[0]);
  for (auto [position, id] : llvm::enumerate(subgraph.outputs)) {
    if (passesInputs && id == subgraph.inputs[position])
      continue;
    if (subgraph[id].data || !taken.insert(id).second)
      id = copy(id, subgraph[id].quantization);
  }
}

/// The region's arguments and then `captured` are the inputs. A loop's body gives all of them back.
int32_t Translator::translateRegion(mlir::Region &region, ArrayRef<Val> captured, StringRef role) {
  auto index = static_cast<int32_t>(graph.subgraphs.size());
  Subgraph &inner = graph.subgraphs.emplace_back();
  inner.name = format("{0}/{1}_{2}", name, role, index);
  Translator translator(graph, inner, options);
  translator.name = inner.name;
  for (Val input : region.getArguments())
    inner.inputs.push_back(translator.declare(input));
  for (Val input : captured) {
    inner.inputs.push_back(translator.declare(input));
    inner.slots.back().quantization = subgraph[slotOf(input)].quantization;
  }
  translator.translateOps(region.front());
  inner.outputs = translator.slotsOf(Vals(region.front().back().getOperands()));
  bool isBody = role == "body";
  if (isBody)
    llvm::append_range(inner.outputs, ArrayRef(inner.inputs).take_back(captured.size()));
  translator.separateOutputs(isBody);
  return index;
}

void Translator::translateWhile(WhileOp op) {
  Vals captured = capturedBy(op);
  int32_t conditionIndex = translateRegion(op.getCondition(), captured, "condition");
  int32_t bodyIndex = translateRegion(op.getBody(), captured, "body");
  Ids inputs = slotsOf(Vals(op.getInits())), outputs;
  inputs.append(slotsOf(captured));
  for (Val result : op.getResults())
    outputs.push_back(declare(result));
  for (Val value : captured)
    outputs.push_back(temporary(value.dtype(), value.shape()));

  // The kernel also misses a first size that goes from 0 to 1 or back, unless the body holds a
  // tensor whose shape is known only at run time.
  if (mayChangeLength(op) || needsGuardInBody(op)) {
    Subgraph &body = graph.subgraphs[bodyIndex];
    inputs.push_back(ints(1));
    outputs.push_back(temporary(DType::I32, {1}));
    addSizeInput(graph.subgraphs[conditionIndex]);
    deferPreparing(body, body.outputs.emplace_back(addSizeInput(body)));
  }
  add(Code::WHILE, inputs, outputs,
      optionsOf(schema::CreateWhileOptions, conditionIndex, bodyIndex))
      .hasEffect = true;
}

void Translator::translateIf(IfOp op) {
  Vals captured = capturedBy(op);
  int32_t whenTrue = translateRegion(op.getWhenTrue(), captured, "then");
  int32_t whenFalse = translateRegion(op.getWhenFalse(), captured, "else");
  Ids inputs{read(op.getPredicate())};
  inputs.append(slotsOf(captured));
  if (llvm::any_of(op->getRegions(), mayRejectSizes)) {
    inputs.push_back(ints(1));
    for (int32_t index : {whenTrue, whenFalse})
      deferPreparing(graph.subgraphs[index], addSizeInput(graph.subgraphs[index]));
  }
  finish(op, Code::IF, inputs, optionsOf(schema::CreateIfOptions, whenTrue, whenFalse)).hasEffect =
      true;
}

bool Translator::keepsSeeds(RandomOp op) {
  if (op.getSeed() == 0 && op.getSeed2() == 0)
    return true;
  if (!mayBeSeeded) {
    auto function = op->getParentOfType<Function>();
    auto findUnknown = [](mlir::Operation *each) {
      return llvm::all_of(Vals(each->getOperands()), std::mem_fn(&Val::isStatic))
                 ? mlir::WalkResult::advance()
                 : mlir::WalkResult::interrupt();
    };
    mayBeSeeded = origin::attachedTo<origin::ModelT>(function->getParentOp()) ||
                  !function.walk(findUnknown).wasInterrupted();
    if (!*mayBeSeeded)
      assume(op, "random ops ignore their seeds, since LiteRT would repeat their values where "
                 "sizes are unknown");
  }
  return *mayBeSeeded;
}

void Translator::translateFunction(Function function) {
  subgraph.name = function.getName();
  Signature &signature = graph.signatures.emplace_back();
  for (auto [port, argument] : llvm::zip(inputsOf(function), function.getArguments())) {
    name = signature.inputs.emplace_back(port.name);
    subgraph.inputs.push_back(declare(argument));
  }
  translateOps(function.front());
  llvm::StringMap<Code> before = sourceWriters(function);
  std::vector<int> writers = subgraph.findWriters();
  auto isAsInSource = [&](const Port &port, Id id) {
    if (!before.contains(port.name) || id >= std::ssize(writers) || writers[id] < 0)
      return false;
    const Operator &op = subgraph.operators[writers[id]];
    return op.code != Code::RESHAPE && op.keptCode.value_or(op.code) == before.at(port.name);
  };
  for (auto [port, result] :
       llvm::zip(outputsOf(function), function.front().back().getOperands())) {
    // LiteRT's Python interface cannot return an empty tensor that a kernel sized as it ran. A copy
    // of it is sized beforehand.
    Id id = slotOf(result);
    bool isCopied = mayComeOutEmpty(result, function) && !isAsInSource(port, id);
    subgraph.outputs.push_back(isCopied ? copy(id, subgraph[id].quantization) : id);
  }
  separateOutputs(false);
  for (auto [port, id] : llvm::zip(outputsOf(function), subgraph.outputs))
    subgraph[id].name = signature.outputs.emplace_back(port.name);
}

/// The operators at which the results start that LiteRT may compute as it prepares `branch`.
static llvm::SetVector<Operator *> earlyRoots(Subgraph &branch) {
  using enum schema::BuiltinOperator;
  constexpr Code kFolded[] = {CONCATENATION, GATHER,  MUL,           RANGE,
                              REDUCE_PROD,   RESHAPE, STRIDED_SLICE, TILE};
  llvm::DenseMap<Id, Operator *> roots;
  auto isEarly = [&](Id id) { return id != kAbsent && (roots.contains(id) || branch[id].data); };
  for (Operator &op : branch.operators)
    if (op.code == SHAPE)
      roots[op.outputs[0]] = &op;
    else if (llvm::is_contained(kFolded, op.code) && llvm::all_of(op.inputs, isEarly)) {
      Operator *root = roots.lookup_or(op.inputs[0], &op);
      roots[op.outputs[0]] = root;
    }
  llvm::SetVector<Operator *> found;
  for (Id output : branch.outputs)
    if (roots.contains(output))
      found.insert(roots[output]);
  return found;
}

static void guardBranches(Graph &graph, Subgraph &caller, Operator &choice) {
  auto branches =
      llvm::map_to_vector(calledBy(choice), [&](int64_t i) { return &graph.subgraphs[i]; });
  bool givesShape = false;
  for (Subgraph *branch : branches) {
    if (isDeferred(*branch))
      return;
    for (Operator *root : earlyRoots(*branch)) {
      givesShape |= root->code == Code::SHAPE;
      if (root->code == Code::SHAPE)
        continue;
      Slot fixed = (*branch)[root->inputs[0]];
      choice.inputs.push_back(caller.add(fixed));
      fixed.data = {};
      for (Subgraph *each : branches)
        each->inputs.push_back(each->add(fixed));
      root->inputs[0] = branch->inputs.back();
    }
  }
  if (!givesShape)
    return;
  choice.inputs.push_back(caller.addInts(1, caller.name + "/one"));
  for (Subgraph *branch : branches)
    deferPreparing(*branch, addSizeInput(*branch));
}

void guardEarlyResults(Graph &graph) {
  for (Subgraph &caller : graph.subgraphs)
    for (Operator &op : caller.operators)
      if (op.code == Code::IF)
        guardBranches(graph, caller, op);
}

Graph translate(mlir::ModuleOp program, const Options &options) {
  Graph graph;
  auto functions = llvm::to_vector(program.getOps<Function>());
  graph.subgraphs.resize(functions.size());
  if (!llvm::all_of(program.getOps<VariableOp>(), isTensor)) {
    for (Subgraph &entry : graph.subgraphs)
      entry.operators.push_back(
          {.code = Code::CALL_ONCE,
           .options = optionsOf(schema::CreateCallOnceOptions, functions.size()),
           .hasEffect = true});
    Translator(graph, graph.subgraphs.emplace_back(), options).translateInitializer(program);
  }
  for (auto [index, function] : llvm::enumerate(functions))
    Translator(graph, graph.subgraphs[index], options).translateFunction(function);
  return graph;
}

} // namespace lathe::tflite::writer
