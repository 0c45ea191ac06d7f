#include "formats/ncnn/write/Cells.h"

#include "ir/build/Build.h"
#include "ir/rewrite/Fold.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

namespace lathe::ncnn {
namespace {

bool isRow(Val x) {
  return x.dtype() == DType::F32 && x.isStatic() && x.rank() > 0 &&
         elementCount(x.shape()) == x.shape().back();
}
int64_t lengthOf(Val x) { return elementCount(x.shape()); }

/// A row as the sum of a bias and of constant matrices times other rows.
struct Linear {
  static Linear zero(int64_t length) { return {{}, zeros(DType::F32, {length})}; }
  /// It looks through a limited number of ops, since sums may share their parts.
  static Linear of(Val x) {
    int64_t opsLeft = 64;
    return of(x, opsLeft);
  }
  static Linear of(Val x, int64_t &opsLeft);

  void add(mlir::Value row, Val matrix) {
    Val &sum = terms[row];
    sum = sum ? sum + matrix : matrix;
  }
  void add(const Linear &other) {
    for (auto [row, matrix] : other.terms)
      add(row, matrix);
    bias = bias + other.bias;
  }
  Val matrixOf(Val row) const {
    Val matrix = terms.lookup(row);
    return matrix ? matrix : zeros(DType::F32, {lengthOf(bias), lengthOf(row)});
  }

  llvm::MapVector<mlir::Value, Val> terms;
  Val bias;
};

Linear product(DenseOp op) {
  Linear sum = Linear::zero(lengthOf(op.getResult()));
  Vals parts = unshaped(op.getInput());
  if (auto joined = parts[0].getDefiningOp<ConcatOp>(); joined && isRow(parts[0]))
    parts = Vals(joined.getInputs());
  int64_t start = 0;
  for (Val part : parts) {
    sum.add(unshaped(part), sliceAxis(op.getWeights(), 1, start, lengthOf(part)));
    start += lengthOf(part);
  }
  if (op.getBias())
    sum.bias = op.getBias();
  return sum;
}

Linear Linear::of(Val x, int64_t &opsLeft) {
  int64_t length = lengthOf(x);
  x = unshaped(x);
  if (x.constant())
    return {{}, reshape(x, {length})};
  auto isKnown = [](Val weights) { return !weights || constantValue(weights); };
  mlir::Operation *op = opsLeft-- > 0 && isRow(x) ? x.getDefiningOp() : nullptr;
  if (auto dense = llvm::dyn_cast_if_present<DenseOp>(op);
      dense && isKnown(dense.getWeights()) && isKnown(dense.getBias()))
    return product(dense);
  if (auto sum = llvm::dyn_cast_if_present<BinaryOp>(op); sum && sum.getFunction() == Binary::Add) {
    Linear total = zero(length);
    for (Val part : op->getOperands())
      total.add(of(broadcast(part, x.sizes()), opsLeft));
    return total;
  }
  auto cut = llvm::dyn_cast_if_present<SliceOp>(op);
  std::optional<Ints> starts = cut ? Val(cut.getStarts()).ints() : std::nullopt;
  if (starts && isRow(cut.getInput())) {
    Linear whole = of(cut.getInput(), opsLeft);
    auto rows = [&](Val all) {
      return sliceAxis(all, 0, starts->back(), length, cut.getStrides().back());
    };
    for (auto &term : whole.terms)
      term.second = rows(term.second);
    return {whole.terms, rows(whole.bias)};
  }
  Linear same = zero(length);
  same.add(x, cast(equal(iota(length, 0, 2), iota(length)), DType::F32));
  return same;
}

/// The input of `function`, if that is what gives `x`.
Val inputOf(Unary function, Val x) {
  UnaryOp op = x ? definedBy(unshaped(x), function) : nullptr;
  return op ? op.getInput() : Val();
}

/// The operands of the `function` that gives `x`, in both orders. Neither may be broadcast.
SmallVector<std::pair<Val, Val>, 2> pairsOf(Binary function, Val x) {
  BinaryOp op = x ? definedBy(unshaped(x), function) : nullptr;
  if (!op || !isRow(op.getResult()) || lengthOf(op.getLhs()) != lengthOf(op.getRhs()))
    return {};
  return {{op.getLhs(), op.getRhs()}, {op.getRhs(), op.getLhs()}};
}

/// The pairs (g, y) for which `x` is sigmoid(g) * y.
SmallVector<std::pair<Val, Val>, 2> gated(Val x) {
  SmallVector<std::pair<Val, Val>, 2> found;
  for (auto [gate, other] : pairsOf(Binary::Mul, x))
    if (Val input = inputOf(Unary::Sigmoid, gate))
      found.emplace_back(input, unshaped(other));
  return found;
}

struct Cell {
  StringRef kind;
  /// The loop's arguments, and what the body makes of them.
  Vals states, results;
  /// In ncnn's order: those that the inputs feed, those that the state feeds, and the biases'.
  SmallVector<Linear, 4> fed, recurrent, biased;
};

Val nextOf(Val argument) {
  auto carried = llvm::cast<mlir::BlockArgument>(argument);
  return unshaped(carried.getOwner()->back().getOperand(carried.getArgNumber()));
}

/// c' = sigmoid(f) * c + sigmoid(i) * tanh(g), and h' = sigmoid(o) * tanh(c').
std::optional<Cell> matchLstm(Val h) {
  for (auto [o, squashed] : gated(nextOf(h))) {
    Val memory = inputOf(Unary::Tanh, squashed);
    for (auto [kept, added] : pairsOf(Binary::Add, memory))
      for (auto [f, c] : gated(kept))
        for (auto [i, candidate] : gated(added)) {
          Val g = inputOf(Unary::Tanh, candidate);
          if (!g || !isa<mlir::BlockArgument>(c) || c == h ||
              c.getParentBlock() != h.getParentBlock() || nextOf(c) != unshaped(memory))
            continue;
          SmallVector<Linear, 4> gates = {Linear::of(i), Linear::of(f), Linear::of(o),
                                          Linear::of(g)};
          return Cell{kLstm, {h, c}, {nextOf(h), nextOf(c)}, gates, gates, gates};
        }
  }
  return std::nullopt;
}

/// n = tanh(a + sigmoid(r) * b), where a has no part of the state and b nothing else.
std::optional<Cell> matchCandidate(Val h, Val u, Val n) {
  for (auto [direct, reset] : pairsOf(Binary::Add, inputOf(Unary::Tanh, n)))
    for (auto [r, inner] : gated(reset)) {
      Linear a = Linear::of(direct), b = Linear::of(inner);
      if (a.terms.contains(h) || b.terms.size() != 1 || !b.terms.contains(h))
        continue;
      Linear first = Linear::of(r), second = Linear::of(u);
      return Cell{
          kGru, h, nextOf(h), {first, second, a}, {first, second, b}, {first, second, a, b}};
    }
  return std::nullopt;
}

/// h' = sigmoid(u) * h + (1 - sigmoid(u)) * n.
std::optional<Cell> matchGru(Val h) {
  for (auto [kept, added] : pairsOf(Binary::Add, nextOf(h)))
    for (auto [u, state] : gated(kept))
      for (auto [share, n] : pairsOf(Binary::Mul, added)) {
        BinaryOp rest = definedBy(share, Binary::Sub);
        if (state == h && rest && Val(rest.getLhs()).splat() == 1 &&
            inputOf(Unary::Sigmoid, rest.getRhs()) == u)
          return matchCandidate(h, u, n);
      }
  return std::nullopt;
}

/// Whether one of `inputs` depends on the cell, in this trip or a later one. A layer needs all its
/// inputs before it starts.
bool feedsBack(const Cell &cell, ArrayRef<mlir::Value> inputs) {
  llvm::SetVector<mlir::Value> reached(cell.states.begin(), cell.states.end());
  mlir::Block *body = Val(cell.states.front()).getParentBlock();
  for (size_t i = 0; i < reached.size(); ++i)
    for (mlir::OpOperand &use : reached[i].getUses())
      if (use.getOwner() == &body->back())
        reached.insert(body->getArgument(use.getOperandNumber()));
      else
        reached.insert_range(body->findAncestorOpInBlock(*use.getOwner())->getResults());
  return llvm::any_of(inputs, [&](mlir::Value input) { return reached.contains(input); });
}

void replace(const Cell &cell) {
  Val h = cell.states.front();
  llvm::SetVector<mlir::Value> inputs;
  for (const Linear &gate : cell.fed)
    inputs.insert_range(llvm::make_first_range(gate.terms));
  inputs.remove(h);
  if (inputs.empty() || feedsBack(cell, inputs.getArrayRef()))
    return;
  auto stacked = [](ArrayRef<Linear> gates, function_ref<Val(const Linear &)> part) {
    return constantValue(concat(llvm::map_to_vector(gates, part), 0));
  };
  Tensor weights[] = {
      stacked(cell.fed,
              [&](const Linear &gate) {
                return concat(llvm::map_to_vector(inputs, [&](Val x) { return gate.matrixOf(x); }),
                              1);
              }),
      stacked(cell.biased, [](const Linear &gate) { return gate.bias; }),
      stacked(cell.recurrent, [&](const Linear &gate) { return gate.matrixOf(h); })};
  if (!llvm::all_of(weights, [](const Tensor &tensor) { return static_cast<bool>(tensor); }))
    return;

  mlir::Builder builder(h.getContext());
  SmallVector<mlir::Attribute> options;
  for (const Tensor &tensor : weights)
    options.push_back(toAttribute(tensor, h.getContext()));
  options.push_back(builder.getBoolAttr(false));
  auto asRow = [](Val x) { return reshape(x, {1, lengthOf(x)}); };
  Vals operands = concat(llvm::map_to_vector(inputs, asRow), 1);
  operands.append(llvm::map_to_vector(cell.states, asRow));
  Vals results = custom(cell.kind, operands, Specs(operands.size(), operands[1].spec()),
                        builder.getArrayAttr(options));
  for (auto [old, made] : llvm::zip(cell.results, llvm::drop_begin(results)))
    Val(old).replaceAllUsesWith(reshape(made, old.sizes()));
}

} // namespace

Val unshaped(Val x) {
  while (auto op = x.getDefiningOp<ReshapeOp>())
    x = op.getInput();
  return x;
}

void raiseCells(WhileOp loop) {
  mlir::Block &body = loop.getBody().front();
  for (Val h : body.getArguments()) {
    mlir::Operation *last = nextOf(h).getDefiningOp();
    if (!isRow(h) || !last || last->getBlock() != &body)
      continue;
    Emitter emitter(last);
    if (std::optional<Cell> cell = matchLstm(h); cell || (cell = matchGru(h)))
      replace(*cell);
  }
  mlir::sortTopologically(&body);
}

} // namespace lathe::ncnn
