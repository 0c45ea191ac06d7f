// The accelerator sees each tensor as [batch, height, width, channels], and its operators disagree
// on where the axes of a shorter shape go. So all tensors but the ports get four axes.
#include "formats/tflite/devices/gpu/Routes.h"
#include "formats/tflite/graph/Accelerator.h"

namespace lathe::tflite::writer::gpu {
namespace {

using enum DType;
using enum schema::BuiltinOperator;

/// `values` behind as many of `fill` as make four.
Ints four(IntsRef values, int64_t fill = 1) {
  return join(Ints(std::max<int64_t>(4 - std::ssize(values), 0), fill), values);
}

/// What `field` gives of the options of `op`.
template <typename Table, typename Field>
Field optionOf(const Operator &op, Field (Table::*field)() const) {
  flatbuffers::FlatBufferBuilder builder;
  flatbuffers::Offset<Table> table(op.options.write(builder, op).o);
  return (flatbuffers::GetTemporaryPointer(builder, table)->*field)();
}

/// The real values of a constant.
Tensor realsOf(const Slot &stored) {
  const Quantization &grid = stored.quantization;
  Tensor reals = stored.data.cast(F32).dense();
  if (!grid)
    return reals;
  int64_t run =
      elementCount(IntsRef(stored.shape).drop_front(grid.isPerTensor() ? 0 : grid.axis + 1));
  for (auto [place, value] : llvm::enumerate(reals.values<float>())) {
    size_t channel = place / run % grid.scales.size();
    value = (value - static_cast<float>(grid.zeroPoints[channel])) * grid.scales[channel];
  }
  return reals;
}

class Former {
public:
  explicit Former(Subgraph &graph) : graph(graph) {}

  void run() {
    for (Operator &op : std::exchange(graph.operators, {}))
      visit(op);
    for (Id id : graph.outputs)
      if (Id holder = holderOf(id); holder != id)
        reshape(computed(holder), id);
    graph.prune();
  }

private:
  /// The slot that has the elements of `id`, in any shape.
  Id holderOf(Id id) const { return holders.lookup_or(id, id); }
  int64_t addedAxes(Id id) const { return 4 - std::ssize(graph[id].shape); }
  Ints valuesOf(Id id) const { return graph[id].data.toVector<int64_t>(); }
  Id ints(IntsRef values) { return graph.addInts(values, "ints"); }

  Id like(Id model, IntsRef shape) {
    return graph.add(
        {graph[model].name, graph[model].dtype, Ints(shape), {}, graph[model].quantization});
  }
  Id emit(Code code, Ids inputs, Id result, OptionTable options = {}) {
    graph.operators.push_back({code, std::move(inputs), {result}, std::move(options)});
    return result;
  }
  Id reshape(Id source, Id result) {
    graph.addReshape(source, graph[result].shape, result, graph[result].name);
    return result;
  }

  /// The elements of `id` in `shape`.
  Id read(Id id, const Ints &shape) {
    Id holder = holderOf(id);
    if (auto stored = widened.find(holder); stored != widened.end())
      holder = holders[id] = widen(stored->second, holder);
    if (graph[holder].shape == shape)
      return holder;
    auto [view, isNew] = views.try_emplace({holder, shape});
    if (isNew)
      view->second = graph[holder].data
                         ? graph.addConstant(graph[holder].data.reshape(shape), graph[holder].name,
                                             graph[holder].quantization)
                         : reshape(holder, like(holder, shape));
    return view->second;
  }
  Id read(Id id) { return read(id, four(graph[id].shape)); }

  /// The slot to write the elements of `id` to, in `shape`.
  Id write(Id id, IntsRef shape) {
    return IntsRef(graph[id].shape) == shape ? id : holders[id] = like(id, shape);
  }

  /// The values of the constant `stored`. They stay small in the file if an operator can widen
  /// them.
  Id widen(Id stored, Id real) {
    const Slot &slot = graph[stored];
    if (slot.quantization.isPerTensor() && slot.shape.size() <= 4)
      return emit(DEQUANTIZE, {read(stored)}, like(real, four(slot.shape)));
    return graph.addConstant(realsOf(slot), slot.name);
  }

  /// Most operators take no constant for their data. SELECT_V2 does.
  Id computed(Id id) {
    if (!graph[id].data)
      return id;
    if (!graph[id].quantization && !TypeSet{F32, I32, Bool}.has(graph[id].dtype))
      return emit(CAST, {computed(graph.addConstant(realsOf(graph[id]), graph[id].name))},
                  like(id, four(graph[id].shape)));
    Id always = graph.addConstant(Tensor::scalar(Bool, true).reshape(four({})), "true");
    return emit(SELECT_V2, {always, read(id), read(id)}, like(id, four(graph[id].shape)));
  }

  void formBinary(Operator &op) {
    Ints shape = four(graph[op.outputs[0]].shape);
    Ids operands = {read(op.inputs[0]), read(op.inputs[1])};
    for (int side : {0, 1}) {
      const Slot &own = graph[operands[side]], &other = graph[operands[1 - side]];
      if (!own.data)
        continue;
      // One integer is passed as a float. The result gets the shape of the other operand.
      bool isExact = own.dtype == F32 || own.quantization ||
                     (own.dtype == I32 && own.data.size() == 1 &&
                      std::abs(valuesOf(operands[side])[0]) < 1 << 24);
      // A base of 3 would be taken for the exponent.
      if (!isExact || other.data || other.shape != shape || (op.code == POW && side == 0))
        operands[side] = computed(operands[side]);
    }
    op.inputs = operands;
  }

  /// Only the condition broadcasts, and a branch of one element that has at most one axis.
  void formSelect(Operator &op) {
    Ints shape = four(graph[op.outputs[0]].shape);
    op.inputs[0] = read(op.inputs[0]);
    for (Id &id : llvm::drop_begin(op.inputs)) {
      Ints multiples = four(graph[id].shape);
      if (multiples == shape || elementCount(multiples) == 1) {
        id = read(id, multiples == shape ? shape : Ints{1});
        continue;
      }
      for (auto [multiple, size] : llvm::zip(multiples, shape))
        multiple = size / multiple;
      id = emit(TILE, {computed(read(id)), ints(multiples)}, like(id, shape));
    }
  }

  /// Returns the shape of the result.
  Ints formGather(Operator &op) {
    Id table = op.inputs[0];
    int64_t axis = optionOf(op, &schema::GatherOptions::axis) + addedAxes(table);
    Ints shape = four(graph[table].shape);
    shape[axis] = elementCount(graph[op.inputs[1]].shape);
    op.inputs = {read(table), read(op.inputs[1], {shape[axis]})};
    if (graph[op.inputs[1]].data)
      op.inputs[0] = computed(op.inputs[0]);
    op.options = optionsOf(schema::CreateGatherOptions, axis, 0);
    return shape;
  }

  /// Returns the shape of the result.
  Ints formReduction(Operator &op) {
    Ints axes = valuesOf(op.inputs[1]), shape = four(graph[op.inputs[0]].shape);
    for (int64_t &axis : axes)
      shape[axis += addedAxes(op.inputs[0])] = 1;
    op.inputs = {computed(read(op.inputs[0])), ints(axes)};
    op.options = optionsOf(schema::CreateReducerOptions, true);
    return shape;
  }

  /// Operands that list something for each axis get four entries.
  void formLists(Operator &op) {
    int64_t added = addedAxes(op.inputs[0]);
    auto lengthen = [&](size_t position, int64_t fill) {
      op.inputs[position] = ints(four(valuesOf(op.inputs[position]), fill));
    };
    if (op.code == TILE) {
      lengthen(1, 1);
    } else if (op.code == SLICE || op.code == STRIDED_SLICE) {
      for (size_t position = 1; position < op.inputs.size(); ++position)
        lengthen(position, position > 1);
    } else if (op.code == TRANSPOSE) {
      Ints perm = range(added);
      for (int64_t axis : valuesOf(op.inputs[1]))
        perm.push_back(axis + added);
      op.inputs[1] = ints(perm);
    } else if (op.code == PAD || op.code == MIRROR_PAD) {
      Ints amounts = join(Ints(2 * added), valuesOf(op.inputs[1]));
      op.inputs[1] = graph.addConstant(Tensor::of<int64_t>(amounts, {4, 2}).cast(I32), "amounts");
    }
  }

  /// The accelerator takes padding into the pool behind it, which then skips the zeros. A product
  /// with 1 keeps the two apart.
  Id apartFromPadding(Id id) {
    if (!padded.contains(id))
      return id;
    Id one = graph[id].quantization
                 ? graph.addConstant(Tensor::scalar(graph[id].dtype, 1), "one", {{1}, {0}})
                 : graph.addConstant(Tensor::scalar(graph[id].dtype, 1), "one");
    return emit(MUL, {id, one}, like(id, graph[id].shape),
                optionsOf(schema::CreateMulOptions, Activation::NONE));
  }

  /// Layers read their weights from the file, in float16 too.
  void formLayer(Operator &op) {
    size_t data = builtinOf(op.code).data.first();
    op.inputs[data] = computed(read(op.inputs[data]));
    // The hybrid version of this kernel is too new.
    if (op.code == TRANSPOSE_CONV && std::exchange(op.isHybrid, false))
      op.inputs[1] = graph.addConstant(realsOf(graph[op.inputs[1]]), graph[op.inputs[1]].name);
    for (auto [position, id] : llvm::enumerate(op.inputs)) {
      if (id == kAbsent || position == data || graph[id].data)
        continue;
      Id stored = widened.lookup_or(holderOf(id), kAbsent);
      if (stored == kAbsent)
        id = read(id, graph[id].shape);
      else if (graph[stored].dtype == F16)
        id = graph.addWidened(graph[stored].data.reshape(graph[id].shape), graph[id].name);
      else
        id = graph.addConstant(realsOf(graph[stored]).reshape(graph[id].shape), graph[id].name);
    }
    if (op.code == FULLY_CONNECTED) {
      op.version = 5;
      op.options =
          optionsOf(schema::CreateFullyConnectedOptions, &Operator::activation,
                    schema::FullyConnectedOptionsWeightsFormat::DEFAULT, true, &Operator::isHybrid,
                    &Operator::biasType, flatbuffers::Offset<flatbuffers::Vector<uint8_t>>());
    }
  }

  /// Sets the operands of `op`, and returns the shape of its result.
  Ints form(Operator &op) {
    Ints shape = four(graph[op.outputs[0]].shape);
    switch (op.code) {
    case GATHER:
      return formGather(op);
    case MEAN:
    case SUM:
    case REDUCE_ALL:
    case REDUCE_ANY:
    case REDUCE_MAX:
    case REDUCE_MIN:
    case REDUCE_PROD:
      return formReduction(op);
    case SELECT_V2:
      formSelect(op);
      break;
    case CONCATENATION:
      op.options =
          optionsOf(schema::CreateConcatenationOptions,
                    optionOf(op, &schema::ConcatenationOptions::axis) + addedAxes(op.inputs[0]),
                    Activation::NONE);
      for (Id &id : op.inputs)
        id = read(id);
      break;
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case FULLY_CONNECTED:
    case TRANSPOSE_CONV:
      formLayer(op);
      break;
    case AVERAGE_POOL_2D:
    case MAX_POOL_2D:
      op.inputs[0] = apartFromPadding(computed(read(op.inputs[0])));
      break;
    case BATCH_MATMUL:
      op.inputs = {computed(read(op.inputs[0])), read(op.inputs[1])};
      break;
    case DYNAMIC_UPDATE_SLICE:
      op.inputs = {computed(read(op.inputs[0])), computed(read(op.inputs[1])),
                   read(computed(read(op.inputs[2])), {4})};
      break;
    case PRELU:
      op.inputs = {computed(read(op.inputs[0])), read(op.inputs[1], {shape.back()})};
      break;
    default:
      if (isBinary(op.code)) {
        formBinary(op);
        break;
      }
      formLists(op);
      op.inputs[0] = computed(read(op.inputs[0]));
    }
    return shape;
  }

  void visit(Operator &op) {
    // These only keep the CPU from overwriting a tensor.
    if (op.code == SHAPE) {
      Id whole = read(op.inputs[0]);
      holders[op.inputs[0]] = emit(SLICE, {whole, ints({0, 0, 0, 0}), ints(graph[whole].shape)},
                                   like(whole, graph[whole].shape));
      return;
    }
    Id source = op.inputs[0], result = op.outputs[0];
    if (op.code == RESHAPE) {
      LATHE_REQUIRE(graph[source].quantization == graph[result].quantization,
                    "the GPU accelerator cannot read the levels of the quantized tensor '{0}'",
                    graph[source].name);
      holders[result] = holderOf(source);
      return;
    }
    if (op.code == DEQUANTIZE && graph[source].data) {
      widened[result] = source;
      return;
    }
    Ints shape = form(op);
    if (op.inputs.size() > 1 && op.inputs[0] == op.inputs[1] && op.code != CONCATENATION)
      op.inputs[1] = reshape(op.inputs[0], like(op.inputs[0], graph[op.inputs[0]].shape));
    op.outputs[0] = result = write(result, shape);
    bool joinsConstant = op.code == CONCATENATION && op.inputs.size() == 2 &&
                         (graph[op.inputs[0]].data || graph[op.inputs[1]].data);
    if (op.code == PAD || joinsConstant)
      padded.insert(result);
    // The version of this kernel that has an activation is too new.
    if (op.code == TRANSPOSE_CONV && op.activation != Activation::NONE) {
      Activation activation = std::exchange(op.activation, Activation::NONE);
      op.outputs[0] = like(result, shape);
      graph.operators.push_back(op);
      emit(activation == Activation::RELU    ? RELU
           : activation == Activation::RELU6 ? RELU6
                                             : RELU_N1_TO_1,
           op.outputs, result);
      return;
    }
    graph.operators.push_back(std::move(op));
  }

  Subgraph &graph;
  llvm::DenseMap<Id, Id> holders;
  std::map<std::pair<Id, Ints>, Id> views;
  /// For the result of a DEQUANTIZE of a constant, that constant.
  llvm::DenseMap<Id, Id> widened;
  /// What may count as padding.
  llvm::DenseSet<Id> padded;
};

} // namespace

void chooseForms(Subgraph &graph) {
  Former(graph).run();
  for (const Slot &slot : graph.slots) {
    Ints shape = four(slot.shape);
    shape.back() = llvm::alignTo(shape.back(), 4);
    LATHE_REQUIRE(elementCount(shape) <= kMostElements,
                  "'{0}' ({1}) is too large for one of the GPU accelerator's buffers of 128 MiB",
                  slot.name, shapeText(slot.shape));
  }
}

} // namespace lathe::tflite::writer::gpu
