#include "formats/onnx/write/Writer.h"

#include "formats/onnx/Types.h"
#include "formats/onnx/write/Routes.h"
#include "passes/layout/Arrangement.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/SaveAndRestore.h"

namespace lathe::onnx::writer {
namespace {

/// Constants of up to this size are held in memory, to find those that are equal.
constexpr int64_t kSmallBytes = 16 << 10;

llvm::BLAKE3Result<> digestOf(const Tensor &tensor) {
  llvm::BLAKE3 hasher;
  tensor.streamBytes([&](StringRef piece) { hasher.update(piece); });
  return hasher.final();
}

bool areEqual(const Tensor &a, const Tensor &b) {
  return a.shape() == b.shape() && (a.isSameView(b) || digestOf(a) == digestOf(b));
}

Ints keyOf(Val x, IntsRef order) {
  return llvm::map_to_vector<6>(order, [&](int64_t axis) { return x.dim(axis) == 1 ? -1 : axis; });
}

/// The end of the source's name for `op`, in characters that any tool takes.
std::string stemOf(mlir::Operation *op) {
  constexpr size_t kLongest = 80;
  std::string name = StringRef(sourceName(op->getLoc())).take_back(kLongest).str();
  std::ranges::replace_if(name, [](char c) { return !llvm::isPrint(c); }, '_');
  return name.empty() ? kindOf(op) : name;
}

} // namespace

std::pair<Val, Ints> Writer::viewOf(Val x) const {
  auto view = views.find(x);
  return view == views.end() ? std::pair(x, range(x.rank())) : view->second;
}

Id Writer::get(Val x, IntsRef order) {
  auto [source, axes] = viewOf(x);
  Root &root = roots.at(source.getAsOpaquePointer());
  Ints wanted = pick(axes, order), key = keyOf(source, wanted);
  if (auto copy = root.copies.find(key); copy != root.copies.end())
    return copy->second;
  // Beside its source, the copy serves all later readers, and no loop makes it again.
  llvm::SaveAndRestore beside(current, root.graph);
  if (root.make)
    return root.copies[key] = root.make(wanted);
  Id stored = root.copies.at(keyOf(source, root.order));
  Ints shape = pick(source.shape(), wanted);
  llvm::replace(shape, kUnknown, int64_t{-1});
  bool keepsBytes =
      solidAxes(source, wanted) == solidAxes(source, root.order) && llvm::count(shape, -1) <= 1;
  return root.copies[key] = keepsBytes
                                ? node("Reshape", {stored, ints(shape)})
                                : node("Transpose", stored,
                                       {{"perm", pick(inversePermutation(root.order), wanted)}});
}

Ids Writer::all(mlir::ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Val x) { return (*this)[x]; });
}

Ints Writer::orderOf(Val x) const {
  auto [source, axes] = viewOf(x);
  return pick(inversePermutation(axes), roots.at(source.getAsOpaquePointer()).order);
}

Id Writer::longs(Val x) {
  if (Tensor known = x.constant())
    return constant(known.cast(DType::I64));
  return x.dtype() == DType::I64 ? (*this)[x] : cast((*this)[x], DType::I64);
}

Id Writer::sizes(Val x, IntsRef axes) {
  if (Ints known = pick(x.shape(), axes); !llvm::is_contained(known, kUnknown))
    return ints(known);
  Ints order = orderOf(x), places = pick(inversePermutation(order), axes);
  Id shape = node("Shape", get(x, order));
  return places == range(x.rank()) ? shape : node("Gather", {shape, ints(places)});
}

void Writer::place(Val y, Id id, IntsRef order) {
  roots[y.getAsOpaquePointer()] = {current, Ints(order), nullptr, {{keyOf(y, order), id}}};
  if (model.wires[id].maker && !model.wires[id].type)
    model.wires[id].type = Spec::of(y.dtype(), pick(y.shape(), order));
}

void Writer::defer(Val y, IntsRef best, std::function<Id(IntsRef)> make) {
  roots[y.getAsOpaquePointer()] = {current, Ints(best), std::move(make)};
}

Id Writer::addWire(const Spec &type, const Tensor &data) {
  auto id = static_cast<Id>(model.wires.size());
  model.wires.push_back({.name = format("{0}_{1}", stem, id), .type = type, .data = data});
  return id;
}

Ids Writer::node(StringRef kind, ArrayRef<Id> inputs, size_t outputs, Settings settings) {
  Ids ids(outputs);
  for (Id &id : ids) {
    id = addWire();
    model.wires[id].maker = current;
  }
  current->nodes.push_back({kind, Ids(inputs), ids, settings.vec()});
  return ids;
}

Id Writer::cast(Id x, DType to) { return node("Cast", x, {{"to", int64_t{dataTypeOf(to)}}}); }

Id Writer::reduce(StringRef kind, Id x, IntsRef axes, bool keepsAxes) {
  Setting keeps = {"keepdims", int64_t{keepsAxes}};
  return opset >= 18 || kind == "ReduceSum" ? node(kind, {x, ints(axes)}, keeps)
                                            : node(kind, x, {keeps, {"axes", Ints(axes)}});
}

Id Writer::constant(const Tensor &tensor) {
  if (tensor.byteSize() > kSmallBytes)
    return largeConstant(tensor);
  Tensor dense = tensor.dense();
  auto [entry, isNew] = smallConstants.try_emplace(typeText(dense) + ':' + dense.bytes().str());
  return isNew ? entry->second = addWire(Spec::of(dense.dtype(), dense.shape()), dense)
               : entry->second;
}

/// A table may be tied to a layer's weights. It is stored once, and transposed as the model loads.
Id Writer::largeConstant(const Tensor &tensor) {
  Id own = addWire(Spec::of(tensor.dtype(), tensor.shape()), tensor);
  if (tensor.isDeferred() || tensor.rank() != 2 || !isFloat(tensor.dtype()))
    return own;
  std::string key = format("{0} {1} ", tensor.size(), nameOf(tensor.dtype()));
  for (const Ints &corner : {Ints{0, 0}, Ints{tensor.dim(0) - 1, tensor.dim(1) - 1}})
    tensor.slice(corner, {1, 1}).withBytes([&](StringRef element) { key += element; });
  Id first = largeConstants.try_emplace(key, own).first->second;
  const Tensor &known = model.wires[first].data;
  if (first == own || areEqual(known, tensor))
    return first;
  return areEqual(known.transpose({1, 0}), tensor)
             ? node("Transpose", first, {{"perm", Ints{1, 0}}})
             : own;
}

Id Writer::packed(const Tensor &tensor) {
  Ints length = {(tensor.size() + 1) / 2};
  Tensor bytes = Tensor::deferred(DType::U8, length, tensor, [=](ArrayRef<Tensor> sources) {
    Tensor pairs = Tensor::zeros(DType::U8, length);
    uint8_t *out = pairs.values<uint8_t>().data();
    sources[0].withBytes([&](StringRef levels) {
      for (auto [at, level] : llvm::enumerate(levels.bytes()))
        out[at / 2] |= (level & 15) << (at % 2 * 4);
    });
    return pairs;
  });
  Id id = addWire(Spec::of(tensor.dtype(), tensor.shape()), bytes);
  model.wires[id].isPacked = true;
  return id;
}

Ids Writer::translate(mlir::Region &region, ArrayRef<Id> arguments) {
  mlir::Block &block = region.front();
  for (auto [argument, id] : llvm::zip(block.getArguments(), arguments))
    place(argument, id);
  for (mlir::Operation &op : block.without_terminator()) {
    if (std::optional<Ints> perm = transposition(&op)) {
      auto [source, axes] = viewOf(op.getOperand(0));
      views[op.getResult(0)] = {source, pick(axes, *perm)};
    } else if (!absorbed.erase(&op)) {
      stem = stemOf(&op);
      Routes::all().write(*this, &op);
    }
  }
  return all(block.getTerminator()->getOperands());
}

Graph *Writer::graph(ArrayRef<Spec> inputs, ArrayRef<Spec> outputs,
                     function_ref<Ids(ArrayRef<Id>)> body) {
  llvm::SaveAndRestore inside(current, &model.graphs.emplace_back());
  for (const Spec &type : inputs)
    current->inputs.push_back(addWire(type));
  // Each output needs a name of its own, which a node of this graph gives.
  for (auto [result, type] : llvm::zip(body(current->inputs), outputs)) {
    Id id = model.wires[result].maker == current ? result : node("Identity", result);
    model.wires[id].maker = nullptr;
    model.wires[id].type = type;
    current->outputs.push_back(id);
  }
  return current;
}

} // namespace lathe::onnx::writer
