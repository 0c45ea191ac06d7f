#include "passes/stream/Memory.h"

#include "formulas/Levels.h"
#include "ir/rewrite/Fold.h"

namespace lathe::stream {

constexpr StringRef kPlace = "stream_place";

static Tensor blank(DType dtype, IntsRef shape) {
  return Tensor::zeros(dtype, {}).broadcast(shape);
}

static void require(mlir::ModuleOp program, StringRef name, const Tensor &initial) {
  if (!program.lookupSymbol(name))
    addVariable(program, name, Spec::of(initial.dtype(), initial.shape()), initial);
}

static Val readPlace(DType counter) {
  Val count = cast(squeeze(readVariable(kPlace, Spec::of(counter, 1)), 0), DType::I32);
  return min(max(count, 0), kMostRows);
}

Memory::Memory(Function function, DType counter, Val places)
    : function(function), counter(counter), hasPorts(places) {
  if (!places)
    return;
  Emitter atStart(&function.front().front());
  start = min(max(pickAt(places, 0, 0), 0), kMostRows);
}

Val Memory::place() {
  if (!start) {
    Emitter atStart(&function.front().front());
    require(function->getParentOfType<mlir::ModuleOp>(), kPlace, blank(counter, 1));
    start = readPlace(counter);
  }
  return start;
}

std::string Memory::declare(StringRef role, const Tensor &initial) {
  LATHE_REQUIRE(!hasPorts,
                "LiteRT-LM keeps only the caches of attention, and the model has other state");
  std::string name = format("stream_{0}_{1}", role, declared++);
  require(function->getParentOfType<mlir::ModuleOp>(), name, initial);
  return name;
}

Vals Memory::carry(StringRef role, ArrayRef<Val> first, function_ref<Vals(ArrayRef<Val>)> update) {
  std::vector<std::string> names;
  Vals old;
  for (Val x : first) {
    LATHE_REQUIRE(x.isStatic(), "its state changes its shape");
    Tensor initial = constantValue(x);
    names.push_back(declare(role, initial ? initial : blank(x.dtype(), x.shape())));
    Val stored = readVariable(names.back(), Spec::of(x.dtype(), x.shape()));
    old.push_back(initial ? stored : select(equal(place(), 0), x, stored));
  }
  Vals next = update(old);
  for (auto [name, x] : llvm::zip(names, next))
    assignVariable(name, x);
  return next;
}

Val Memory::cache(Val rows, int64_t axis, const Size &start, int64_t room, bool isRing) {
  auto written = [&](Val old, Val added) {
    int64_t count = added.shape()[axis];
    if (!isRing || count == 1)
      return updateSlice(old, added,
                         Sizes(Ints(added.rank())).with(axis, isRing ? start % room : start));
    Val age = iota(room) - (start % room).val();
    age = select(less(age, 0), age + room, age);
    return select(expandAxes(less(age, count), range(1, added.rank() - axis)),
                  gather(added, min(age, count - 1), axis), old);
  };
  return onLevels(rows, [&](Val added, function_ref<Val(Val)>) {
    Ints shape(added.shape());
    shape[axis] = room;
    if (!hasPorts)
      return carry("cache", constant(blank(added.dtype(), shape)),
                   [&](ArrayRef<Val> old) -> Vals { return written(old[0], added); })[0];
    // Keys and values come in turn.
    std::string name =
        format("kv_cache_{0}_{1}", outputs.size() % 2 ? "v" : "k", outputs.size() / 2);
    Val old = addInputs(function, Port{name, Spec::of(added.dtype(), shape)})[0];
    return outputs.emplace_back(name, written(old, added)).second;
  });
}

Vals Memory::once(ArrayRef<Val> like, function_ref<Vals()> compute) {
  std::vector<std::string> names;
  for (Val x : like)
    names.push_back(declare("once", blank(x.dtype(), x.shape())));
  auto store = [&] {
    Vals values = compute();
    for (auto [name, x] : llvm::zip(names, values))
      assignVariable(name, x);
    return Vals();
  };
  ifElse(equal(place(), 0), store, [] { return Vals(); });
  Vals values;
  for (auto [name, x] : llvm::zip(names, like))
    values.push_back(readVariable(name, Spec::of(x.dtype(), x.shape())));
  return values;
}

void countRows(mlir::ModuleOp program, IntsRef rows) {
  auto variable = program.lookupSymbol<VariableOp>(kPlace);
  if (!variable)
    return;
  if (mlir::SymbolTable::symbolKnownUseEmpty(variable, program))
    return variable->erase();
  DType counter = Spec::of(variable.getType()).dtype;
  for (auto [function, count] : llvm::zip(program.getOps<Function>(), rows)) {
    Emitter atEnd(function.front().getTerminator());
    assignVariable(kPlace, cast(expandAxes(readPlace(counter) + count, 0), counter));
  }
}

Val onLevels(Val x, function_ref<Val(Val, function_ref<Val(Val)>)> move) {
  auto op = behind<ReshapeOp, TransposeOp>(x).getDefiningOp<DequantizeOp>();
  if (!op || Val(op.getScale()).rank() > 0 || Val(op.getZeroPoint()).rank() > 0 ||
      !Val(op.getScale()).constant() || !Val(op.getZeroPoint()).constant())
    return move(x, [](Val same) { return same; });
  DType dtype = Val(op.getInput()).dtype();
  auto rounded = [&](Val real) {
    return quantize(real, op.getScale(), op.getZeroPoint(),
                    Tensor::lowest(dtype).toVector<int64_t>()[0],
                    Tensor::highest(dtype).toVector<int64_t>()[0]);
  };
  return dequantize(move(x == op.getResult() ? Val(op.getInput()) : rounded(x), rounded),
                    op.getScale(), op.getZeroPoint());
}

} // namespace lathe::stream
