#include "spmd/Search.h"

#include "spmd/Blocks.h"

namespace lathe::spmd {
namespace {

/// Each step tries to divide this many inputs: the largest that are still whole, and the first.
constexpr size_t kCandidates = 4;
/// A division must save this share of the work to be worth any communication.
constexpr double kMinSaving = 0.25;
/// Dividing a small input saves little memory, and stands in the way of dividing the large ones.
constexpr double kMinShare = 0.2;

/// A greedy search. One pin goes far, as propagation carries it through the program: dividing a
/// layer's weights by columns divides the next layer's by rows.
class Search {
public:
  Search(Function function, const Mesh &mesh, Pins &pins, function_ref<Plan(const Pins &)> attempt)
      : function(function), mesh(mesh), given(pins), pins(pins), attempt(attempt),
        plan(attempt(pins)) {}

  /// Takes the pin over `axis` with the least `price`, if any has one, on an input that has at
  /// least `share` of the bytes of the largest.
  bool step(int64_t axis, double share, function_ref<std::optional<double>(const Plan &)> price) {
    std::optional<double> least;
    Pins bestPins;
    Plan bestPlan;
    Ints inputs = candidates(axis);
    auto bytes = llvm::map_to_vector(
        inputs, [&](int64_t input) { return bytesOf(function.getArgument(input)); });
    for (auto [input, size] : llvm::zip(inputs, bytes)) {
      if (static_cast<double>(size) < share * static_cast<double>(*llvm::max_element(bytes)))
        continue;
      const Placement &placed = plan.inputs[input];
      for (int64_t along : range(placed.shape.size())) {
        if (mesh.localShape(placed.shape, placed.layout)[along] < mesh.sizes[axis])
          continue;
        Pins more = pins;
        (more.values[function.getArgument(input)] = placed.layout)[along].push_back(axis);
        Plan result = attempt(more);
        if (std::optional<double> asked = price(result); asked && (!least || *asked < *least))
          std::tie(least, bestPins, bestPlan) = std::tie(asked, more, result);
      }
    }
    if (least)
      std::tie(pins, plan) = std::tie(bestPins, bestPlan);
    return least.has_value();
  }

  const Plan &current() const { return plan; }

private:
  Ints candidates(int64_t axis) const {
    Ints inputs = range(plan.inputs.size());
    llvm::erase_if(inputs, [&](int64_t input) {
      return given.values.contains(Function(function).getArgument(input)) ||
             llvm::is_contained(axesOf(plan.inputs[input].layout), axis);
    });
    auto key = [&](int64_t input) {
      return std::pair(-bytesOf(Function(function).getArgument(input)), input);
    };
    if (inputs.size() > kCandidates) {
      llvm::sort(llvm::drop_begin(inputs), [&](int64_t a, int64_t b) { return key(a) < key(b); });
      inputs.truncate(kCandidates);
    }
    return inputs;
  }

  Function function;
  const Mesh &mesh;
  const Pins given;
  Pins &pins;
  function_ref<Plan(const Pins &)> attempt;
  Plan plan;
};

} // namespace

void searchLayouts(Function function, const Mesh &mesh, std::optional<int64_t> memory, Pins &pins,
                   function_ref<Plan(const Pins &)> attempt) {
  const Pins given = pins;
  auto divideWork = [](Search &search, int64_t axis) {
    double before = search.current().flops;
    search.step(axis, 0, [&](const Plan &plan) {
      return plan.flops <= before * (1 - kMinSaving)
                 ? std::optional<double>(plan.transferredBytes())
                 : std::nullopt;
    });
  };
  // Axes go to the work while the model fits. Where it does not, one more axis goes to memory.
  for (int64_t forMemory = 0, axes = mesh.sizes.size(); forMemory <= axes; ++forMemory) {
    pins = given;
    Search search(function, mesh, pins, attempt);
    for (int64_t axis : range(axes - forMemory))
      divideWork(search, axis);
    auto fits = [&] { return !memory || search.current().peakBytes <= *memory; };
    for (int64_t axis : range(axes - forMemory, axes)) {
      // The price is the bytes moved for each byte that a device saves.
      auto price = [&](const Plan &plan) -> std::optional<double> {
        int64_t saved = search.current().peakBytes - plan.peakBytes;
        if (saved <= 0)
          return std::nullopt;
        return static_cast<double>(plan.transferredBytes() - search.current().transferredBytes()) /
               static_cast<double>(saved);
      };
      while (!fits() && search.step(axis, kMinShare, price)) {
      }
    }
    if (fits())
      return;
  }
}

} // namespace lathe::spmd
