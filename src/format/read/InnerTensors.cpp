#include "format/read/InnerTensors.h"

#include "ir/dialect/Dialect.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe {
namespace {

/// Removes a last ":1" or "#1" from `name`, and gives its number.
std::optional<size_t> takeNumber(StringRef &name, char mark) {
  auto [front, back] = name.rsplit(mark);
  size_t number = 0;
  if (!llvm::to_integer(back, number, 10))
    return std::nullopt;
  name = front;
  return number;
}

/// One op of a source may have become several, of which only the last gives its result.
bool isPartOfNext(mlir::Operation *op) {
  return !op->use_empty() && llvm::all_of(op->getUsers(), [&](mlir::Operation *user) {
    return user->getLoc() == op->getLoc() && user->getBlock() == op->getBlock() &&
           user->getNumResults() > 0;
  });
}

/// Empty unless the tensor holds numbers, and its op has a name.
std::string nameOf(mlir::Value value) {
  auto result = dyn_cast<mlir::OpResult>(value);
  auto type = dyn_cast<mlir::TensorType>(value.getType());
  if (!result || !type || !toDType(type.getElementType()) ||
      !value.getLoc()->findInstanceOf<mlir::NameLoc>() || isPartOfNext(result.getOwner()))
    return "";
  unsigned port = result.getResultNumber();
  return sourceName(value.getLoc()) + (port ? format(":{0}", port) : "");
}

} // namespace

void InnerTensors::inlineCalls() {
  if (!std::exchange(isInlined, true))
    for (mlir::Operation &op : llvm::make_early_inc_range(function.front().without_terminator()))
      expand(&op, "", 0);
}

void InnerTensors::expand(mlir::Operation *op, const std::string &path, int depth) {
  std::string name = sourceName(op->getLoc());
  LATHE_REQUIRE(depth <= limits::kNesting && ++count <= limits::kOperations,
                "the calls at {0} are recursive, or nested too deeply", quoted(name));
  Match match{op->getResults(), path + name};
  bool isNamed = !name.empty() && !isPartOfNext(op);
  if (Function callee = calleeOf ? calleeOf(op) : nullptr) {
    LATHE_REQUIRE(callee.getBody().hasOneBlock() && !callee->isAncestor(op) &&
                      callee.getNumArguments() == op->getNumOperands() &&
                      callee.getNumResults() == op->getNumResults(),
                  "the call {0} does not fit its function", quoted(name));
    mlir::IRMapping mapping;
    mapping.map(callee.getArguments(), op->getOperands());
    mlir::OpBuilder builder(op);
    SmallVector<mlir::Operation *> copies;
    for (mlir::Operation &inner : callee.front())
      copies.push_back(builder.clone(inner, mapping));
    mlir::Operation *end = copies.pop_back_val();
    for (mlir::Operation *copy : copies)
      expand(copy, name.empty() ? path : match.path + "/", depth + 1);
    match.results = end->getOperands();
    op->replaceAllUsesWith(match.results);
    end->erase();
    op->erase();
  }
  if (!isNamed)
    return;
  matches[name].push_back(match);
  if (!path.empty())
    matches[match.path].push_back(match);
}

const InnerTensors::Match *InnerTensors::matchOf(StringRef name) const {
  std::optional<size_t> place = matches.contains(name) ? std::nullopt : takeNumber(name, '#');
  auto found = matches.find(name);
  if (found == matches.end())
    return nullptr;
  ArrayRef<Match> all = found->second;
  if (place || all.size() == 1)
    return place.value_or(1) - 1 < all.size() ? &all[place.value_or(1) - 1] : nullptr;
  if (std::ranges::count(all, name, &Match::path) == 1)
    return std::ranges::find(all, name, &Match::path);
  std::vector<std::string> choices;
  for (auto [index, match] : llvm::enumerate(all)) {
    bool hasOwnPath = matches.find(match.path)->second.size() == 1;
    choices.push_back(hasOwnPath ? match.path : format("{0}#{1}", name, index + 1));
  }
  refuse("several tensors are named {0}: {1}", quoted(name), quotedList(choices));
}

std::optional<int64_t> InnerTensors::find(StringRef name) {
  inlineCalls();
  size_t port = matches.contains(name) ? 0 : takeNumber(name, ':').value_or(0);
  const Match *match = matchOf(name);
  if (!match || port >= match->results.size())
    return std::nullopt;
  return numberOf(match->results[port]);
}

std::vector<std::string> InnerTensors::names() {
  inlineCalls();
  auto keys = llvm::make_first_range(matches);
  return {keys.begin(), keys.end()};
}

llvm::DenseMap<mlir::Value, std::string> InnerTensors::shortestNames(ArrayRef<std::string> taken) {
  inlineCalls();
  const llvm::StringSet<> others(llvm::from_range, taken);
  llvm::DenseMap<mlir::Value, std::string> shortest;
  for (const auto &[stem, all] : matches)
    for (auto [place, match] : llvm::enumerate(all))
      for (auto [port, result] : llvm::enumerate(match.results)) {
        std::string op = all.size() > 1 ? format("{0}#{1}", stem, place + 1) : stem;
        std::string name = port ? format("{0}:{1}", op, port) : op;
        // The graph around the function is asked first, and has the same tensor for its own ops.
        if (others.contains(op) && (all.size() > 1 || match.path != stem))
          continue;
        if (auto [entry, isNew] = shortest.try_emplace(result, name);
            name.size() < entry->second.size())
          entry->second = name;
      }
  return shortest;
}

int64_t InnerTensors::numberOf(mlir::Value value) {
  auto [entry, isNew] = numbers.try_emplace(value, first + std::ssize(values));
  if (isNew)
    values.push_back(value);
  return entry->second;
}

void suggestCuts(Failure &failure, mlir::Operation *op) {
  if (op->getNumOperands() > 0)
    if (mlir::Operation *source = op->getOperand(0).getDefiningOp();
        source && source->getNumOperands() > 0)
      failure.before = nameOf(op->getOperand(0));
  while (isPartOfNext(op))
    op = *op->user_begin();
  for (mlir::Value result : op->getResults())
    if (std::string name = result.use_empty() ? "" : nameOf(result); !name.empty()) {
      auto ranked = dyn_cast<mlir::RankedTensorType>(result.getType());
      failure.after = inputArgument(name, ranked ? std::optional(ranked.getShape()) : std::nullopt);
      return;
    }
}

} // namespace lathe
