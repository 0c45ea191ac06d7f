#include "passes/raise/Cells.h"

#include "ir/rewrite/Fold.h"

namespace lathe::raising {
namespace {

// Each tensor of a cell is a row for each sample, whatever the axes before its last.
int64_t widthOf(Val x) { return x.rank() > 0 ? x.shape().back() : kUnknown; }
Dim rowsOf(Val x) { return product(ArrayRef<Dim>(x.dims()).drop_back(x.rank() > 0)); }
bool isAlike(Val a, Val b) { return widthOf(a) == widthOf(b) && rowsOf(a) == rowsOf(b); }

/// `x` before any reshapes that keep its rows.
Val unshaped(Val x) {
  for (ReshapeOp op; (op = x.getDefiningOp<ReshapeOp>()) && isAlike(op.getInput(), x);)
    x = op.getInput();
  return x;
}

/// How many ops read `x` or a reshape of it.
int64_t readersOf(Val x) {
  int64_t count = 0;
  for (mlir::Operation *user : x.getUsers())
    count += isa<ReshapeOp>(user) ? readersOf(user->getResult(0)) : !isa<ShapeOp>(user);
  return count;
}

/// Rows as the sum of a bias and of constant matrices times other rows.
struct Linear {
  static Linear zero(int64_t width) { return {{}, zeros(DType::F32, {width})}; }
  /// It looks through a limited number of ops, since sums may share their parts.
  static Linear of(Val x) {
    int64_t opsLeft = 64;
    return of(x, opsLeft);
  }
  static Linear of(Val x, int64_t &opsLeft);

  void add(mlir::Value rows, Val matrix) {
    Val &sum = terms[rows];
    sum = sum ? sum + matrix : matrix;
  }
  Val matrixOf(Val rows) const {
    Val matrix = terms.lookup(rows);
    return matrix ? matrix : zeros(DType::F32, {widthOf(bias), widthOf(rows)});
  }

  llvm::MapVector<mlir::Value, Val> terms;
  Val bias;
};

Linear productOf(DenseOp op) {
  Linear sum = Linear::zero(widthOf(op.getResult()));
  Vals parts = unshaped(op.getInput());
  if (auto joined = parts[0].getDefiningOp<ConcatOp>();
      joined && joined.getAxis() == parts[0].rank() - 1 &&
      llvm::all_of(joined.getInputs(), [](Val part) { return widthOf(part) > 0; }))
    parts = Vals(joined.getInputs());
  int64_t start = 0;
  for (Val part : parts) {
    sum.add(unshaped(part),
            sliceAxis(constant(constantValue(op.getWeights())), 1, start, widthOf(part)));
    start += widthOf(part);
  }
  if (op.getBias())
    sum.bias = constant(constantValue(op.getBias()));
  return sum;
}

Linear Linear::of(Val x, int64_t &opsLeft) {
  int64_t width = widthOf(x);
  x = unshaped(x);
  auto isKnown = [](Val weights) { return !weights || constantValue(weights); };
  mlir::Operation *op = opsLeft-- > 0 ? x.getDefiningOp() : nullptr;
  if (auto dense = llvm::dyn_cast_if_present<DenseOp>(op); dense && isKnown(dense.getWeights()) &&
                                                           isKnown(dense.getBias()) &&
                                                           widthOf(dense.getInput()) > 0)
    return productOf(dense);
  auto isBias = [](Val part) { return part.constant() && rowsOf(part) == 1; };
  if (op && definedBy(x, Binary::Add) &&
      llvm::all_of(op->getOperands(), [&](Val part) { return isBias(part) || isAlike(part, x); })) {
    Linear total = zero(width);
    for (Val part : op->getOperands()) {
      Linear own = isBias(part) ? Linear{{}, reshape(part, {-1})} : of(part, opsLeft);
      for (auto [rows, matrix] : own.terms)
        total.add(rows, matrix);
      total.bias = total.bias + own.bias;
    }
    return total;
  }
  auto cut = llvm::dyn_cast_if_present<SliceOp>(op);
  std::optional<Ints> starts = cut ? Val(cut.getStarts()).ints() : std::nullopt;
  if (starts && rowsOf(cut.getInput()) == rowsOf(x) && widthOf(cut.getInput()) > 0) {
    Linear whole = of(cut.getInput(), opsLeft);
    auto rows = [&](Val all) {
      return sliceAxis(all, 0, starts->back(), width, cut.getStrides().back());
    };
    for (auto &term : whole.terms)
      term.second = rows(term.second);
    return {whole.terms, rows(whole.bias)};
  }
  Linear same = zero(width);
  same.add(x, cast(equal(iota(width, 0, 2), iota(width)), DType::F32));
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
  if (!op || !isAlike(op.getLhs(), x) || !isAlike(op.getRhs(), x))
    return {};
  Val a = unshaped(op.getLhs()), b = unshaped(op.getRhs());
  return {{a, b}, {b, a}};
}

/// The pairs (g, y) for which `x` is sigmoid(g) * y.
SmallVector<std::pair<Val, Val>, 2> gated(Val x) {
  SmallVector<std::pair<Val, Val>, 2> found;
  for (auto [gate, other] : pairsOf(Binary::Mul, x))
    if (Val input = inputOf(Unary::Sigmoid, gate))
      found.emplace_back(input, other);
  return found;
}

Val nextOf(Val argument) {
  auto carried = llvm::cast<mlir::BlockArgument>(argument);
  return unshaped(carried.getOwner()->back().getOperand(carried.getArgNumber()));
}

using Gates = SmallVector<std::pair<StringRef, Linear>, 4>;

std::optional<FoundCell> cellWith(Cell kind, const Vals &states, const Gates &gates) {
  FoundCell cell = {.layer = {.cell = kind}, .states = states};
  cell.results = llvm::map_to_vector(states, nextOf);
  llvm::SetVector<mlir::Value> inputs;
  for (const Linear &sum : llvm::make_second_range(gates))
    inputs.insert_range(llvm::make_first_range(sum.terms));
  inputs.remove(states[0]);
  if (inputs.empty())
    return std::nullopt;
  cell.inputs = Vals(inputs.getArrayRef());
  for (const auto &[gate, sum] : gates) {
    Vals matrices = llvm::map_to_vector(inputs, [&](Val x) { return sum.matrixOf(x); });
    cell.layer.add("weights." + gate, concat(matrices, 1));
    cell.layer.add("recurrent." + gate, sum.matrixOf(states[0]));
    cell.layer.add("bias." + gate, sum.bias);
  }
  return cell;
}

/// c' = sigmoid(f) * c + sigmoid(i) * tanh(g), and h' = sigmoid(o) * tanh(c'). A layer shows no
/// memory but its last, so nothing else may read it.
std::optional<FoundCell> findLstm(Val h) {
  for (auto [o, squashed] : gated(nextOf(h))) {
    Val memory = inputOf(Unary::Tanh, squashed);
    for (auto [kept, added] : pairsOf(Binary::Add, memory))
      for (auto [f, c] : gated(kept))
        for (auto [i, candidate] : gated(added)) {
          Val g = inputOf(Unary::Tanh, candidate);
          if (g && isa<mlir::BlockArgument>(c) && c != h &&
              c.getParentBlock() == h.getParentBlock() && nextOf(c) == unshaped(memory) &&
              readersOf(c) == 1 && readersOf(kept) == 1 && readersOf(nextOf(c)) == 2 &&
              readersOf(squashed) == 1)
            return cellWith(Cell::Lstm, {h, c},
                            {{"input", Linear::of(i)},
                             {"forget", Linear::of(f)},
                             {"cell", Linear::of(g)},
                             {"output", Linear::of(o)}});
        }
  }
  return std::nullopt;
}

/// n = tanh(a + sigmoid(r) * (h W + b)) or tanh(a + (sigmoid(r) * h) W), with no state in a.
std::optional<FoundCell> findCandidate(Val h, Val u, Val n) {
  Val sum = inputOf(Unary::Tanh, n);
  auto gru = [&](Val r, Linear a, Val matrix) -> std::optional<FoundCell> {
    if (!a.terms.insert({h, matrix}).second)
      return std::nullopt;
    return cellWith(Cell::Gru, h,
                    {{"reset", Linear::of(r)}, {"update", Linear::of(u)}, {"cell", a}});
  };
  for (auto [direct, reset] : pairsOf(Binary::Add, sum))
    for (auto [r, inner] : gated(reset))
      if (Linear b = Linear::of(inner); b.terms.size() == 1 && b.terms.contains(h))
        if (std::optional<FoundCell> cell = gru(r, Linear::of(direct), b.matrixOf(h))) {
          cell->layer.add("recurrent_bias", b.bias);
          return cell;
        }
  if (!sum)
    return std::nullopt;
  Linear all = Linear::of(sum);
  for (auto [rows, matrix] : all.terms)
    for (auto [r, state] : gated(rows))
      if (Linear a = all; state == h && a.terms.erase(rows))
        if (std::optional<FoundCell> cell = gru(r, a, matrix)) {
          cell->layer.resetsFirst = true;
          return cell;
        }
  return std::nullopt;
}

/// h' = sigmoid(u) * h + (1 - sigmoid(u)) * n, or sigmoid(u) * (h - n) + n.
std::optional<FoundCell> findGru(Val h) {
  for (auto [kept, added] : pairsOf(Binary::Add, nextOf(h)))
    for (auto [u, state] : gated(kept)) {
      if (auto parts = pairsOf(Binary::Sub, state);
          !parts.empty() && parts[0] == std::pair(h, added))
        return findCandidate(h, u, added);
      for (auto [share, n] : pairsOf(Binary::Mul, added)) {
        BinaryOp rest = definedBy(share, Binary::Sub);
        if (state == h && rest && Val(rest.getLhs()).splat() == 1 &&
            inputOf(Unary::Sigmoid, rest.getRhs()) == u)
          return findCandidate(h, u, n);
      }
    }
  return std::nullopt;
}

/// h' = tanh(a + h W)
std::optional<FoundCell> findRnn(Val h) {
  Val sum = inputOf(Unary::Tanh, nextOf(h));
  if (!sum || !Linear::of(sum).terms.contains(h))
    return std::nullopt;
  return cellWith(Cell::Rnn, h, {{"cell", Linear::of(sum)}});
}

} // namespace

std::optional<FoundCell> findCell(Val argument) {
  if (argument.dtype() != DType::F32 || widthOf(argument) <= 0 ||
      !isAlike(argument, nextOf(argument)))
    return std::nullopt;
  for (auto find : {findLstm, findGru, findRnn})
    if (std::optional<FoundCell> cell = find(argument))
      return cell;
  return std::nullopt;
}

} // namespace lathe::raising
