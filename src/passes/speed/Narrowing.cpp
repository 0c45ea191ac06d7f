#include "passes/speed/Narrowing.h"

#include "ir/dialect/Ops.h"

namespace lathe {
namespace {

Ints progression(int64_t start, int64_t count, int64_t step) {
  return llvm::map_to_vector<6>(range(count), [&](int64_t i) { return start + i * step; });
}

bool isListable(int64_t count) { return count > 0 && count <= Part::kMostPositions; }

Narrowing whole(mlir::Operation *op) {
  Narrowing all{
      Part(op->getResult(0)), {}, [op](ArrayRef<Val> parts) { return reemit(op, parts)[0]; }};
  for (Val operand : op->getOperands())
    all.operands.emplace_back(operand);
  return all;
}

/// Cuts each parallel factor in all the tensors that have it.
Narrowing byFactors(Computation op, const Part &wanted) {
  Narrowing found = whole(op);
  Factors factors = op.getFactors();
  for (auto [axis, factor] : llvm::enumerate(factors.results[0])) {
    if (wanted[axis].empty() || !factors.isParallel(factor))
      continue;
    SmallVector<Ints *> lists{&found.result[axis]};
    bool isSure = true;
    for (auto [part, axes] : llvm::zip(found.operands, factors.operands))
      for (auto [own, other] : llvm::enumerate(axes))
        if (other == factor) {
          lists.push_back(&part[own]);
          isSure &= part.shape[own] == wanted.shape[axis];
        }
    if (isSure)
      for (Ints *list : lists)
        *list = wanted[axis];
  }
  return found;
}

std::optional<Narrowing> narrowSlice(SliceOp op, const Part &wanted) {
  Narrowing found = whole(op);
  Val x = op.getInput(), y = op.getResult();
  Dims starts = Val(op.getStarts()).spec().elements();
  found.result = wanted;
  for (int64_t axis : range(x.rank())) {
    Ints positions = wanted[axis];
    if (x.dim(axis) != y.dim(axis)) {
      if (!x.dim(axis).isStatic() || !starts[axis].isStatic() || !isListable(y.shape()[axis]))
        return std::nullopt;
      positions = positions.empty() ? range(y.shape()[axis]) : positions;
      for (int64_t &position : positions)
        position = starts[axis].value() + position * op.getStrides()[axis];
    }
    found.operands[0].set(axis, positions);
  }
  found.emit = [](ArrayRef<Val> parts) { return parts[0]; };
  return found;
}

Narrowing narrowGather(GatherOp op, const Part &wanted) {
  Narrowing found = byFactors(op, wanted);
  Tensor indices = Val(op.getIndices()).constant();
  int64_t axis = op.getAxis(), size = found.operands[0].shape[axis];
  if (!indices || !isListable(indices.size()) || size == kUnknown || !found.operands[1].isWhole())
    return found;
  Ints rows = indices.toVector<int64_t>();
  if (llvm::any_of(rows, [&](int64_t row) { return row < 0 || row >= size; }))
    return found;
  found.operands[0].set(axis, rows);
  if (found.operands[0][axis].empty())
    return found;
  Ints places = placesAmong(rows, found.operands[0][axis]);
  found.emit = [=, shape = Ints(indices.shape()),
                batchAxes = op.getBatchAxes()](ArrayRef<Val> parts) {
    if (shape.size() == 1 && batchAxes == 0 && isIdentity(places))
      return parts[0];
    return gather(parts[0], reshape(intsConstant(places), shape), axis, batchAxes);
  };
  return found;
}

/// A position is a number whose digits are the factors of its axis.
std::optional<Narrowing> narrowReshape(ReshapeOp op, const Part &wanted) {
  if (llvm::count(wanted.shape, kUnknown) > 1)
    return std::nullopt;
  Factors factors = op.getFactors();
  auto sizeOf = [&](int64_t factor) { return factors.factors[factor].size.value(); };
  SmallVector<Ints> digits(factors.factors.size());
  for (auto [axis, positions] : llvm::zip(factors.results[0], wanted)) {
    Ints rest = positions;
    for (int64_t factor : llvm::reverse(axis)) {
      if (rest.empty() || sizeOf(factor) == kUnknown)
        break;
      Ints &own = digits[factor];
      for (int64_t &position : rest) {
        own.push_back(position % sizeOf(factor));
        position /= sizeOf(factor);
      }
      llvm::sort(own);
      own.erase(llvm::unique(own), own.end());
      if (own.size() == sizeOf(factor) || !factors.isParallel({factor}))
        own.clear();
    }
  }

  auto spell = [&](const Factors::Axes &axes, Part &part) {
    for (auto [index, axis] : llvm::enumerate(axes)) {
      if (llvm::all_of(axis, [&](int64_t factor) { return digits[factor].empty(); }))
        continue;
      Ints positions{0};
      for (int64_t factor : axis) {
        int64_t count = digits[factor].empty() ? sizeOf(factor) : std::ssize(digits[factor]);
        if (!isListable(count) || !isListable(count * std::ssize(positions)))
          return false;
        Ints longer, own = digits[factor].empty() ? range(count) : digits[factor];
        for (int64_t position : positions)
          for (int64_t digit : own)
            longer.push_back(position * sizeOf(factor) + digit);
        positions = std::move(longer);
      }
      part[index] = positions;
    }
    return true;
  };
  Narrowing found = whole(op);
  if (!spell(factors.operands[0], found.operands[0]) || !spell(factors.results[0], found.result))
    return std::nullopt;
  Ints shape = wanted.shape;
  for (auto [size, positions] : llvm::zip(shape, found.result))
    size = !positions.empty() ? std::ssize(positions) : size == kUnknown ? -1 : size;
  found.emit = [shape](ArrayRef<Val> parts) { return reshape(parts[0], shape); };
  return found;
}

/// Cuts the spatial axes of `found`, and returns the window that then fits.
Window narrowWindow(Narrowing &found, Window window, IntsRef extent, const Part &wanted) {
  Part &image = found.operands[0];
  for (int64_t i : range(window.same ? 0 : window.rank())) {
    int64_t axis = i + 1, size = image.shape[axis], &stride = window.strides[i];
    Ints places = wanted[axis];
    if (size == kUnknown || !isListable(wanted.shape[axis]))
      continue;
    if (extent[i] == 1 && window.low[i] == 0 && window.high[i] == 0) {
      found.result[axis] = places;
      places = places.empty() ? range(wanted.shape[axis]) : places;
      for (int64_t &place : places)
        place *= stride;
      image.set(axis, places);
      stride = 1;
    } else if (!places.empty()) {
      int64_t step = commonStep(places), begin = places.front() * stride - window.low[i];
      int64_t end = places.back() * stride - window.low[i] + window.reach(i, extent[i]);
      int64_t first = std::max<int64_t>(begin, 0), last = std::min(end, size);
      if (!isListable(last - first))
        continue;
      found.result.set(
          axis, progression(places.front(), (places.back() - places.front()) / step + 1, step));
      image.set(axis, range(first, last));
      window.low[i] = first - begin;
      window.high[i] = end - last;
      stride *= step;
    }
  }
  return window;
}

Narrowing narrowConv(ConvOp op, const Part &wanted) {
  Narrowing found = byFactors(op, wanted);
  IntsRef extent = Val(op.getFilter()).shape().drop_front().drop_back();
  found.emit = [window = narrowWindow(found, Window::of(op), extent, wanted),
                groups = op.getGroups()](ArrayRef<Val> parts) {
    return conv(parts[0], parts[1], window, groups, parts.size() > 2 ? parts[2] : Val());
  };
  return found;
}

/// A padded window stays, since runtimes pool with few kinds of padding.
Narrowing narrowPool(PoolOp op, const Part &wanted) {
  Narrowing found = byFactors(op, wanted);
  if (!Window::of(op).isPadded())
    found.emit = [window = narrowWindow(found, Window::of(op), op.getExtent(), wanted),
                  op](ArrayRef<Val> parts) mutable {
      return pool(op.getCombiner(), parts[0], op.getExtent(), window);
    };
  return found;
}

} // namespace

void Part::set(int64_t axis, Ints positions) {
  llvm::sort(positions);
  positions.erase(llvm::unique(positions), positions.end());
  (*this)[axis] = std::ssize(positions) == shape[axis] ? Ints() : positions;
}

bool Part::isWhole() const {
  return llvm::all_of(*this, [](const Ints &positions) { return positions.empty(); });
}

double Part::share() const {
  double held = 1;
  for (auto [positions, size] : llvm::zip(*this, shape))
    held *= positions.empty() ? 1 : static_cast<double>(positions.size()) / size;
  return held;
}

std::optional<Narrowing> narrow(mlir::Operation *op, const Part &wanted) {
  // Writers know a quantized op by the conversions that stand right beside it.
  if (isa<QuantizeOp, DequantizeOp>(op) ||
      (wanted.isWhole() && !isa<SliceOp, GatherOp, ConvOp, PoolOp>(op)))
    return std::nullopt;
  return llvm::TypeSwitch<mlir::Operation *, std::optional<Narrowing>>(op)
      .Case([&](SliceOp op) { return narrowSlice(op, wanted); })
      .Case([&](GatherOp op) { return narrowGather(op, wanted); })
      .Case([&](ReshapeOp op) { return narrowReshape(op, wanted); })
      .Case([&](ConvOp op) { return narrowConv(op, wanted); })
      .Case([&](PoolOp op) { return narrowPool(op, wanted); })
      .Case([&](Computation op) {
        // An operand that holds sizes would have to change too.
        bool readsOnlyData = op.getNumDataOperands() == op->getNumOperands();
        return readsOnlyData && !isa<ShapeOp, IotaOp>(*op) && mlir::isMemoryEffectFree(op)
                   ? std::optional(byFactors(op, wanted))
                   : std::nullopt;
      })
      .Default(std::nullopt);
}

Ints placesAmong(IntsRef positions, IntsRef within) {
  return llvm::map_to_vector<6>(positions, [&](int64_t position) -> int64_t {
    return llvm::lower_bound(within, position) - within.begin();
  });
}

int64_t commonStep(IntsRef positions) {
  int64_t step = 0;
  for (int64_t position : positions)
    step = std::gcd(step, position - positions.front());
  return std::max<int64_t>(step, 1);
}

} // namespace lathe
