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
    if (text.substr(at, 2) == "<=")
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

  bool isListed() const { return !listed.empty(); }

  int64_t count = 0;

private:
  Ints listed, sizes, strides;
};

/// From `"x"`, or from `"x":(2)4` for the 4 devices of x that follow a factor of 2.
std::optional<std::string> axisText(StringRef axis, const ModelLayout &layout) {
  auto [name, part] = axis.drop_front().rsplit('"');
  std::string spelled = ModelLayout::spellable(name);
  if (part.empty())
    return spelled;
  Ints sizes = numbers({part.split('(').second.split(')').first, part.split(')').second});
  auto placed = ModelLayout{layout.mesh, {spelled}}.resolve();
  if (sizes.empty() || deviceCount(sizes) == 0 || !placed)
    return std::nullopt;
  const auto &[mesh, axes] = *placed;
  int64_t span = rowMajorStrides(mesh.sizes)[axes[0][0]] * mesh.count(axes[0]);
  return format("{0}@{1}", sizes[1], span / deviceCount(sizes));
}

} // namespace

std::string runsOf(function_ref<int64_t(int64_t)> deviceOf, int64_t blocks) {
  SmallVector<std::string> runs;
  for (int64_t step = 1; blocks > 1;) {
    int64_t stride = deviceOf(step), length = 2;
    while (length < blocks && deviceOf(length * step) == length * stride)
      ++length;
    if (blocks % length != 0 || stride == 0)
      return "";
    runs.push_back(format("{0}@{1}", length, stride));
    blocks /= length;
    step *= length;
  }
  return runs.empty() ? "_" : llvm::join(llvm::reverse(runs), "+");
}

std::optional<ModelLayout> parseTiling(StringRef text) {
  if (!text.starts_with("{devices=[") || text.contains("manual"))
    return std::nullopt;
  Ints tiles = numbers(listItems(text, '['));
  DeviceOrder devices(text.split(']').second);
  size_t copies = text.contains("last_tile_dim_replicate")
                      ? 1
                      : listItems(text.split("last_tile_dims").second, '{').size();
  if (tiles.size() <= copies || devices.count == 0 || deviceCount(tiles) != devices.count)
    return std::nullopt;
  auto inOrder = [&](function_ref<int64_t(int64_t)> deviceOf) {
    ModelLayout layout = {.devices = devices.count};
    for (auto [blocks, step] : llvm::zip(ArrayRef(tiles).drop_back(copies), rowMajorStrides(tiles)))
      layout.dimensions.push_back(runsOf([&](int64_t at) { return deviceOf(at * step); }, blocks));
    return layout;
  };
  ModelLayout layout = inOrder([&](int64_t tile) { return devices[tile]; });
  auto placed = llvm::is_contained(layout.dimensions, "") ? std::nullopt : layout.resolve();
  // The runs were read off the edges of the grid alone.
  int64_t replicas = deviceCount(ArrayRef(tiles).take_back(copies));
  Ints axes = placed ? axesOf(placed->second) : Ints();
  for (int64_t tile = 0; placed && tile < (devices.isListed() ? devices.count : 0); ++tile)
    if (devices[tile] >= devices.count ||
        placed->first.position(devices[tile], axes) != tile / replicas)
      placed.reset();
  if (!placed) {
    layout = inOrder([](int64_t tile) { return tile; });
    layout.isExact = false;
  }
  return layout;
}

/// What one device alone should hold, all hold.
static bool isWhole(StringRef tiling) {
  return tiling == "{replicated}" || tiling.starts_with("{maximal");
}

static Val applyLayout(Val x, std::optional<ModelLayout> layout, bool whole, IntsRef open) {
  if (whole)
    layout = ModelLayout{.dimensions = std::vector<std::string>(x.rank(), "_")};
  for (int64_t dimension : layout ? open : IntsRef())
    if (dimension >= 0 && dimension < std::ssize(layout->dimensions))
      layout->dimensions[dimension] = "?";
  return layout && x.rank() > 0 ? layout->applyTo(x) : x;
}

Val applyTiling(Val x, StringRef text, IntsRef open) {
  return applyLayout(x, parseTiling(text), isWhole(text), open);
}

Shardings::Shardings(mlir::ModuleOp module) {
  auto partitions = module->getAttrOfType<mlir::IntegerAttr>("mhlo.num_partitions");
  isForSeveralDevices = partitions && partitions.getValue().ugt(1);
  for (mlir::Operation &op : *module.getBody())
    if (op.getName().getStringRef() == "sdy.mesh")
      meshes[textOf(op.getAttr("sym_name"))] = textOf(op.getAttr("mesh"));
}

// From `sharding<@mesh, [{"x", "y"}, {?}]>`.
std::optional<ModelLayout>
Shardings::parseShardy(StringRef text, std::optional<ArrayRef<StringRef>> onlyAxes) const {
  SmallVector<StringRef> parts = listItems(text, '<');
  if (parts.size() < 2)
    return std::nullopt;
  ModelLayout layout;
  StringRef mesh = parts[0].consume_front("@") ? meshes.lookup(parts[0].trim('"')) : parts[0];
  for (StringRef axis : listItems(mesh, '['))
    if (axis.starts_with("\""))
      layout.addMeshAxis(axis.rsplit('=').first.trim().trim('"'), axis.rsplit('=').second.trim());
  layout.isExact = !mesh.contains("device_ids") && !text.contains("unreduced={");
  for (StringRef dimension : listItems(parts[1], '[')) {
    SmallVector<StringRef> items = listItems(dimension, '{');
    SmallVector<std::string> axes;
    for (StringRef axis : items) {
      if (axis == "?" || (onlyAxes && !llvm::is_contained(*onlyAxes, axis)))
        continue;
      std::optional<std::string> spelled = axisText(axis, layout);
      if (!spelled)
        return std::nullopt;
      axes.push_back(*spelled);
    }
    layout.addDimension(axes, llvm::is_contained(items, "?"));
  }
  if (!onlyAxes && (layout.mesh.empty() || layout.leavesAllOpen()))
    return std::nullopt;
  return layout;
}

std::vector<std::optional<ModelLayout>> Shardings::blocksOf(mlir::Attribute attribute,
                                                            mlir::Attribute manualAxes) const {
  SmallVector<StringRef> axes = listItems(textOf(manualAxes), '{');
  std::vector<std::optional<ModelLayout>> layouts;
  for (StringRef each : listItems(textOf(attribute), '['))
    layouts.push_back(parseShardy(each, ArrayRef(axes)));
  return layouts;
}

/// An op with several results has a list of Shardy's layouts, or a tuple of tilings.
static bool isPerValue(StringRef text) {
  return text.starts_with(kPerValue) || text.starts_with("{{");
}

ArrayRef<std::optional<ModelLayout>> Shardings::layoutsOf(mlir::Attribute attribute) const {
  auto [entry, isNew] = parsed.try_emplace(attribute);
  StringRef text = textOf(attribute);
  bool isTiling = text.starts_with("{");
  if (isNew)
    for (StringRef each :
         isPerValue(text) ? listItems(text, isTiling ? '{' : '[') : SmallVector<StringRef>{text})
      entry->second.push_back(isTiling ? parseTiling(each) : parseShardy(each));
  return entry->second;
}

Val Shardings::apply(Val x, mlir::Attribute shardy, mlir::Attribute tiling, mlir::Operation *op,
                     unsigned place) const {
  if (!shardy && !tiling)
    return x;
  ArrayRef<std::optional<ModelLayout>> layouts = layoutsOf(shardy ? shardy : tiling);
  place = isPerValue(textOf(shardy ? shardy : tiling)) ? place : 0;
  bool isConstraint = op && textOf(op->getAttr("call_target_name")) == "Sharding";
  StringRef options = isConstraint ? textOf(op->getAttr("backend_config")) : "";
  // JAX calls everything replicated in a program for one device, which asks for nothing.
  return applyLayout(x, place < layouts.size() ? layouts[place] : std::nullopt,
                     !shardy && isWhole(textOf(tiling)) && (isForSeveralDevices || isConstraint),
                     numbers(listItems(options.split("unspecified_dims=").second, '[')));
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
    StringRef name = op->getName().getDialectNamespace() != "sdy" ? kShardy
                     : op->hasAttr("out_sharding")                ? "out_sharding"
                                                                  : "sharding";
    return apply(x, op->getAttr(name), op->getAttr(kTiling), op, result.getResultNumber());
  }
  auto argument = llvm::cast<mlir::BlockArgument>(source);
  auto function = dyn_cast<Function>(argument.getOwner()->getParentOp());
  unsigned index = argument.getArgNumber();
  return function
             ? apply(x, function.getArgAttr(index, kShardy), function.getArgAttr(index, kTiling))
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
                            function.getResultAttr(index, kTiling));
    }
    next += tensorsIn(type).size();
  }
  return results;
}

} // namespace lathe::hlo
