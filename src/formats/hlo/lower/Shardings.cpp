#include "formats/hlo/lower/Shardings.h"

#include "formats/hlo/lower/Types.h"
#include "support/Limits.h"
#include "tensor/Shape.h"

namespace lathe::hlo {
namespace {

constexpr StringRef kShardy = "sdy.sharding", kTiling = "mhlo.sharding";
constexpr StringRef kPerValue = "sharding_per_value";
constexpr int64_t kMaxDevices = 1 << 20;

StringRef textOf(mlir::Attribute attribute) {
  if (auto opaque = llvm::dyn_cast_if_present<mlir::OpaqueAttr>(attribute))
    return opaque.getAttrData();
  auto string = llvm::dyn_cast_if_present<mlir::StringAttr>(attribute);
  return string ? string.getValue() : "";
}

/// The items of the first list in `text` that `open` starts, not counting what is nested or quoted.
SmallVector<StringRef> listItems(StringRef text, char open) {
  SmallVector<StringRef> items;
  size_t begin = text.find(open);
  if (begin == StringRef::npos)
    return items;
  int64_t depth = 1;
  bool isQuoted = false;
  for (size_t at = ++begin; at < text.size() && depth > 0; ++at) {
    char c = text[at];
    isQuoted ^= c == '"';
    if (isQuoted)
      continue;
    depth += StringRef("<[{(").count(c) - StringRef(">]})").count(c);
    if (depth > 0 && (depth > 1 || c != ','))
      continue;
    if (StringRef item = text.slice(begin, at).trim(); !item.empty())
      items.push_back(item);
    begin = at + 1;
  }
  return items;
}

/// Empty unless all are numbers of devices.
Ints numbers(ArrayRef<StringRef> items) {
  Ints all;
  for (StringRef item : items)
    if (item.getAsInteger(10, all.emplace_back()) || all.back() < 0 || all.back() > kMaxDevices)
      return {};
  return all;
}

/// The product, or 0 if it is too many.
int64_t deviceCount(IntsRef sizes) {
  int64_t count = 1;
  for (int64_t size : sizes)
    count = count * size > kMaxDevices ? 0 : count * size;
  return count;
}

/// The devices of an mhlo.sharding, tile by tile: "0,2,1,3", or "<=[2,2]T(1,0)" for a transposed
/// range.
class DeviceOrder {
public:
  explicit DeviceOrder(StringRef text) {
    if (!text.consume_front("<=")) {
      listed = numbers(llvm::to_vector(
          llvm::split(text.take_until([](char c) { return c != ',' && !llvm::isDigit(c); }), ',')));
      count = std::ssize(listed);
      return;
    }
    Ints shape = numbers(listItems(text, '[')), axes = range(shape.size());
    Ints order = text.contains("]T(") ? numbers(listItems(text, '(')) : axes;
    if (shape.size() > limits::kRank || !deviceCount(shape) ||
        !std::ranges::is_permutation(order, axes))
      return;
    count = deviceCount(shape);
    sizes = pick(shape, order);
    strides = pick(rowMajorStrides(shape), order);
  }

  int64_t operator[](int64_t tile) const {
    int64_t device = listed.empty() ? 0 : listed[tile];
    for (auto [size, stride] : llvm::zip(llvm::reverse(sizes), llvm::reverse(strides))) {
      device += tile % size * stride;
      tile /= size;
    }
    return device;
  }

  int64_t count = 0;

private:
  Ints listed, sizes, strides;
};

/// A dimension of `blocks` whose tiles are `step` apart, as runs of evenly spaced devices. Each is
/// written BLOCKS@STRIDE. Empty if the devices are in no such order.
std::string runsAlong(const DeviceOrder &devices, int64_t blocks, int64_t step) {
  SmallVector<std::string> runs;
  while (blocks > 1) {
    int64_t stride = devices[step], length = 2;
    while (length < blocks && devices[length * step] == length * stride)
      ++length;
    if (blocks % length != 0 || stride == 0)
      return "";
    runs.push_back(format("{0}@{1}", length, stride));
    blocks /= length;
    step *= length;
  }
  return runs.empty() ? "_" : llvm::join(llvm::reverse(runs), "+");
}

/// From "{devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}".
std::optional<ModelLayout> parseTiling(StringRef text) {
  if (!text.starts_with("{devices=[") || text.contains("manual"))
    return std::nullopt;
  Ints tiles = numbers(listItems(text, '['));
  DeviceOrder devices(text.split(']').second);
  size_t copies = text.contains("last_tile_dim_replicate")
                      ? 1
                      : listItems(text.split("last_tile_dims").second, '{').size();
  if (tiles.size() <= copies || devices.count == 0 || deviceCount(tiles) != devices.count ||
      devices[0] != 0)
    return std::nullopt;
  ModelLayout layout;
  Ints steps = rowMajorStrides(tiles);
  for (auto [blocks, step] : llvm::zip(ArrayRef(tiles).drop_back(copies), steps))
    if (layout.dimensions.emplace_back(runsAlong(devices, blocks, step)).empty())
      return std::nullopt;
  return layout;
}

} // namespace

Shardings::Shardings(mlir::ModuleOp module) {
  auto partitions = module->getAttrOfType<mlir::IntegerAttr>("mhlo.num_partitions");
  isForSeveralDevices = partitions && partitions.getValue().ugt(1);
  for (mlir::Operation &op : *module.getBody())
    if (op.getName().getStringRef() == "sdy.mesh")
      meshes[textOf(op.getAttr("sym_name"))] = textOf(op.getAttr("mesh"));
}

// From `sharding<@mesh, [{"x", "y"}, {?}]>`.
std::optional<ModelLayout> Shardings::parseShardy(StringRef text) const {
  SmallVector<StringRef> parts = listItems(text, '<');
  if (parts.size() < 2)
    return std::nullopt;
  ModelLayout layout;
  StringRef mesh = parts[0].consume_front("@") ? meshes.lookup(parts[0].trim('"')) : parts[0];
  for (StringRef axis : listItems(mesh, '['))
    if (axis.starts_with("\""))
      layout.addMeshAxis(axis.rsplit('=').first.trim().trim('"'), axis.rsplit('=').second.trim());
  bool isOpen = false, isDivided = false;
  for (StringRef dimension : listItems(parts[1], '[')) {
    SmallVector<StringRef> axes = listItems(dimension, '{');
    isOpen |= llvm::is_contained(axes, "?");
    llvm::erase(axes, "?");
    for (StringRef &axis : axes) {
      // A part of an axis is written "x":(1)2.
      if (!axis.consume_front("\"") || !axis.consume_back("\""))
        return std::nullopt;
      isDivided = true;
    }
    layout.addDimension(axes);
  }
  if (layout.mesh.empty() || (isOpen && !isDivided))
    return std::nullopt;
  return layout;
}

ArrayRef<std::optional<ModelLayout>> Shardings::layoutsOf(mlir::Attribute attribute) const {
  auto [entry, isNew] = parsed.try_emplace(attribute);
  StringRef text = textOf(attribute);
  if (isNew && text.starts_with(kPerValue))
    for (StringRef each : listItems(text, '['))
      entry->second.push_back(parseShardy(each));
  else if (isNew)
    entry->second.push_back(text.starts_with("{") ? parseTiling(text) : parseShardy(text));
  return entry->second;
}

Val Shardings::apply(Val x, mlir::Attribute shardy, mlir::Attribute tiling, bool isConstraint,
                     unsigned place) const {
  if (!shardy && !tiling)
    return x;
  ArrayRef<std::optional<ModelLayout>> layouts = layoutsOf(shardy ? shardy : tiling);
  place = textOf(shardy).starts_with(kPerValue) ? place : 0;
  std::optional<ModelLayout> layout = place < layouts.size() ? layouts[place] : std::nullopt;
  // JAX calls everything replicated in a program for one device, which asks for nothing.
  if (!shardy && textOf(tiling) == "{replicated}" && (isForSeveralDevices || isConstraint))
    layout = ModelLayout{.dimensions = std::vector<std::string>(x.rank(), "_")};
  return layout ? layout->applyTo(x) : x;
}

static bool canBeDivided(mlir::Type type) {
  auto tensor = dyn_cast<mlir::TensorType>(type);
  return tensor && (!tensor.hasRank() || tensor.getRank() > 0);
}

Val Shardings::layOut(mlir::Value source, Val x) const {
  if (!canBeDivided(source.getType()))
    return x;
  if (auto result = dyn_cast<mlir::OpResult>(source)) {
    mlir::Operation *op = result.getOwner();
    mlir::Attribute shardy =
        op->getAttr(op->getName().getDialectNamespace() == "sdy" ? "sharding" : kShardy);
    return apply(x, shardy, op->getAttr(kTiling),
                 textOf(op->getAttr("call_target_name")) == "Sharding", result.getResultNumber());
  }
  auto argument = llvm::cast<mlir::BlockArgument>(source);
  auto function = dyn_cast<Function>(argument.getOwner()->getParentOp());
  unsigned index = argument.getArgNumber();
  return function ? apply(x, function.getArgAttr(index, kShardy),
                          function.getArgAttr(index, kTiling), false)
                  : x;
}

Vals Shardings::layOutResults(mlir::Block &block, Vals results) const {
  auto function = dyn_cast<Function>(block.getParentOp());
  if (!function || !function.getResAttrsAttr())
    return results;
  size_t next = 0;
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    if (canBeDivided(type) && next < results.size()) {
      StringRef name = textOf(function.getResultAttr(index, "jax.result_info"));
      Emitter named(nameLocation(function.getContext(),
                                 name.empty() ? format("result{0}", next) : name.str()));
      results[next] = apply(results[next], function.getResultAttr(index, kShardy),
                            function.getResultAttr(index, kTiling), false);
    }
    next += tensorsIn(type).size();
  }
  return results;
}

} // namespace lathe::hlo
