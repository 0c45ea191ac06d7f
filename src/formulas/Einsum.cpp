#include "formulas/Einsum.h"

#include "formulas/Arrays.h"
#include "support/Names.h"

namespace lathe {
namespace {

/// A letter is labelled by its code. The axes of an ellipsis count down to this label.
constexpr int64_t kLastOfEllipsis = 1000;

/// A tensor, and a label for each axis.
struct Term {
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  void replace(Val smaller, int64_t lostAxis) {
    value = smaller;
    labels.erase(labels.begin() + lostAxis);
  }

  Val value;
  Ints labels;
};

int64_t letterCount(StringRef subscripts) { return subscripts.size() - subscripts.count('.'); }

Ints labelsOf(StringRef subscripts, int64_t ellipsisRank) {
  auto [before, after] = subscripts.split("...");
  LATHE_REQUIRE(!before.contains('.') && !after.contains('.'), "the subscripts '{0}' are malformed",
                subscripts);
  int64_t spanned = subscripts.contains("...") ? ellipsisRank : 0;
  return join(Ints(before.begin(), before.end()),
              range(kLastOfEllipsis + 1 - spanned, kLastOfEllipsis + 1),
              Ints(after.begin(), after.end()));
}

/// Keeps only the diagonal wherever two axes have one label.
void takeDiagonals(Term &term) {
  for (int64_t axis = term.labels.size() - 1; axis > 0; --axis) {
    int64_t first = term.axisOf(term.labels[axis]);
    if (first == axis)
      continue;
    unify(term.value.dim(first), term.value.dim(axis), "two axes with one label");
    Val x = moveAxis(term.value, axis, first + 1);
    Size n = x.size(first);
    Val merged = reshape(x, join(x.sizes().sub(0, first), Sizes{n * n}, x.sizes().sub(first + 2)));
    term.replace(gather(merged, iota(n) * (n + 1).val(), first), axis);
  }
}

/// The axes of an ellipsis broadcast, and so does any other that is known to have the size 1.
void matchSizes(Term &a, Term &b) {
  for (int64_t label : Ints(a.labels)) {
    if (!b.has(label))
      continue;
    int64_t i = a.axisOf(label), j = b.axisOf(label);
    Size m = a.value.size(i), n = b.value.size(j);
    if (m == n || (m.isStatic() && n.isStatic() && m != 1 && n != 1))
      continue;
    if (m == 1) {
      a.replace(squeeze(a.value, {i}), i);
    } else if (n == 1) {
      b.replace(squeeze(b.value, {j}), j);
    } else if (label > kLastOfEllipsis / 2) {
      Size both = m.isStatic()   ? m
                  : n.isStatic() ? n
                                 : Size(broadcastShapes(m.vector(), n.vector()));
      a.value = broadcast(a.value, a.value.sizes().with(i, both));
      b.value = broadcast(b.value, b.value.sizes().with(j, both));
    }
  }
}

void sumAllBut(Term &term, IntsRef kept) {
  Ints summed;
  for (auto [axis, label] : llvm::enumerate(term.labels))
    if (!llvm::is_contained(kept, label))
      summed.push_back(axis);
  term = {reduce(Combiner::Sum, term.value, summed),
          pick(term.labels, otherAxes(summed, term.labels.size()))};
}

/// Orders the axes as `labels` does. A label that stands there twice gives a diagonal among zeros.
Val arranged(Term term, IntsRef labels) {
  Ints perm;
  for (int64_t label : labels) {
    int64_t axis = term.axisOf(label), rank = term.value.rank();
    if (llvm::is_contained(perm, axis)) {
      Size n = term.value.size(axis);
      Val isDiagonal = equal(iota(n, axis, rank + 1), iota(n));
      term.value = select(isDiagonal, expandAxes(term.value, {rank}), 0);
      axis = rank;
    }
    perm.push_back(axis);
  }
  return transpose(term.value, perm);
}

std::string impliedResult(StringRef operands) {
  std::string result;
  for (char letter : operands)
    if (llvm::isAlpha(letter) && operands.count(letter) == 1)
      result += letter;
  llvm::sort(result);
  return "..." + result;
}

} // namespace

Val einsum(StringRef text, ArrayRef<Val> operands) {
  std::string equation = text.str();
  LATHE_REQUIRE(llvm::all_of(equation, llvm::isPrint), "the equation {0} is malformed",
                quoted(equation));
  std::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  auto inputs = llvm::to_vector(llvm::split(left, ','));
  LATHE_REQUIRE(inputs.size() == operands.size(), "the equation '{0}' does not fit {1} operands",
                equation, operands.size());

  SmallVector<Term, 2> terms;
  int64_t ellipsisRank = 0;
  // How many of the terms that are still to be joined have each label.
  std::map<int64_t, int64_t> awaited;
  for (auto [subscripts, x] : llvm::zip(inputs, operands)) {
    int64_t spanned = std::max<int64_t>(x.rank() - letterCount(subscripts), 0);
    ellipsisRank = std::max(ellipsisRank, spanned);
    terms.push_back({x, labelsOf(subscripts, spanned)});
    LATHE_REQUIRE(terms.back().labels.size() == x.rank(), "the subscripts '{0}' do not fit {1}",
                  subscripts, typeText(x.spec()));
    takeDiagonals(terms.back());
    for (int64_t label : terms.back().labels)
      ++awaited[label];
  }
  Ints result =
      labelsOf(left.size() < equation.size() ? right.str() : impliedResult(left), ellipsisRank);
  for (int64_t label : result)
    LATHE_REQUIRE(awaited.contains(label), "'{0}' has a label only in its result", equation);

  Term a = terms.front();
  for (int64_t label : a.labels)
    --awaited[label];
  for (Term &b : llvm::drop_begin(terms)) {
    for (int64_t label : b.labels)
      --awaited[label];
    Ints kept;
    for (int64_t label : join(result, a.labels, b.labels))
      if ((a.has(label) || b.has(label)) && !llvm::is_contained(kept, label) &&
          (awaited[label] > 0 || llvm::is_contained(result, label)))
        kept.push_back(label);
    matchSizes(a, b);
    sumAllBut(a, join(kept, b.labels));
    sumAllBut(b, join(kept, a.labels));
    a = {contract(a.value, a.labels, b.value, b.labels, kept), kept};
  }
  sumAllBut(a, result);
  return arranged(a, result);
}

Val product(Val a, Val b) {
  Val y = matmul(a.rank() == 1 ? expandAxes(a, 0) : a, b.rank() == 1 ? expandAxes(b, 1) : b);
  y = a.rank() == 1 ? squeeze(y, -2) : y;
  return b.rank() == 1 ? squeeze(y, -1) : y;
}

} // namespace lathe
