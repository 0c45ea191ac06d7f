// From a request and a model's own layouts to pins, and from those to the partitioned program.
#include "ir/dialect/MeshOps.h"
#include "spmd/Blocks.h"
#include "spmd/search/Search.h"
#include "support/Names.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/JSON.h"

namespace lathe::spmd {
namespace {

/// Smaller constants stay in the program.
constexpr int64_t kMinWeightBytes = 1 << 10;

void requireStatic(Function function) {
  for (const Port &input : inputsOf(function))
    LATHE_REQUIRE(
        input.spec.isStatic(),
        "the input {0} is {1}, and a mesh needs static shapes\nnote: fix it with --input {2}=SHAPE",
        quoted(input.name), typeText(input.spec), printable(input.name));
  function.walk([](mlir::Operation *op) {
    for (Val result : Vals(op->getResults()))
      LATHE_REQUIRE(result.isStatic(),
                    "the size of {0} {1} depends on the data, and a mesh needs static shapes",
                    kindOf(op), quoted(sourceName(op->getLoc())));
  });
}

struct Weight {
  std::string name;
  Val value;
};

/// The large constants, under names that no other weight or input has.
std::vector<Weight> findWeights(Function function) {
  llvm::StringSet<> taken;
  for (const Port &input : inputsOf(function))
    taken.insert(input.name);
  std::vector<Weight> weights;
  function.walk([&](ConstantOp op) {
    if (bytesOf(op) < kMinWeightBytes)
      return;
    std::string name = sourceName(op.getLoc());
    // Names must still differ as keys in the file of weights.
    name = llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name);
    while (name.empty() || !taken.insert(name).second)
      name += format("{0}{1}", name.empty() ? "weight" : "_", weights.size());
    weights.push_back({name, op.getResult()});
  });
  return weights;
}

/// Makes the large constants into inputs, and returns what those take.
std::vector<Tensor> externalizeWeights(Function whole) {
  std::vector<Tensor> weights;
  std::vector<Port> inputs;
  std::vector<std::pair<Val, size_t>> places;
  for (auto &[name, value] : findWeights(whole)) {
    // Tied weights, such as an embedding that also gives the logits, are stored once.
    Tensor tensor = value.constant();
    auto same = llvm::find_if(weights, [&](const Tensor &t) { return t.isSameView(tensor); });
    places.emplace_back(value, same - weights.begin());
    if (same == weights.end()) {
      weights.push_back(tensor);
      inputs.push_back({name, Spec::of(value.getType())});
    }
  }
  Vals arguments = addInputs(whole, inputs);
  for (auto [value, place] : places) {
    value.replaceAllUsesWith(arguments[place]);
    value.getDefiningOp()->erase();
  }
  return weights;
}

Pins findPins(Function function, const Mesh &mesh, const Request &request, size_t weights) {
  Pins pins = pinsOfModel(function, mesh);
  for (size_t back = 1; back <= request.state; ++back)
    pins.state[function.getNumResults() - back] =
        function.getArgument(function.getNumArguments() - weights - back);
  std::vector<Weight> values = findWeights(function);
  for (auto [port, argument] : llvm::zip(inputsOf(function), function.getArguments()))
    values.push_back({port.name, mlir::Value(argument)});
  for (const auto &[pattern, text] : request.layouts) {
    std::optional<llvm::GlobPattern> glob =
        llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
    std::vector<std::string> names;
    bool isFound = false;
    auto matches = [&](const std::string &name) {
      names.push_back(name);
      bool isMatch = name == pattern || (glob && glob->match(name));
      isFound |= isMatch;
      return isMatch;
    };
    for (const auto &[name, value] : values)
      if (matches(name))
        pins.values[value] = Pin::parse(mesh, text, value.rank(), name);
    for (auto [index, port] : llvm::enumerate(outputsOf(function)))
      if (matches(port.name))
        pins.outputs[index] = Pin::parse(mesh, text, port.spec.rank(), port.name).layout;
    if (!isFound)
      refuseUnknownName("input, output or weight", pattern, names);
  }
  return pins;
}

} // namespace

Plan partition(mlir::ModuleOp program, const Request &request) {
  LATHE_REQUIRE(llvm::hasSingleElement(program.getOps<Function>()),
                "a mesh runs one signature\nnote: choose it with --signature");
  Function whole = *program.getOps<Function>().begin();
  requireStatic(whole);
  std::vector<Tensor> weights;
  if (request.splitsWeights)
    weights = externalizeWeights(whole);
  Mesh mesh = meshFor(whole, request.mesh);
  Pins pins = findPins(whole, mesh, request, weights.size());
  Decisions decisions(Layouts(whole, mesh, pins));
  std::optional<double> gap;
  if (request.searches)
    gap = search(whole, mesh, pins, request.memory, decisions);

  Plan plan = partitionFunction(whole, mesh, pins, decisions, request.memory, program);
  plan.gap = gap;
  int64_t constantBytes = 0;
  for (const Weight &weight : findWeights(whole))
    constantBytes += bytesOf(weight.value);
  whole.erase();
  plan.weights = std::move(weights);
  LATHE_REQUIRE(!request.memory || plan.peakBytes <= *request.memory,
                "a device needs {0} bytes, and --memory allows {1}\nnote: {2}", plan.peakBytes,
                *request.memory,
                plan.peakBytes - constantBytes <= *request.memory
                    ? "weights are divided only with --weights"
                : request.searches ? "use a larger mesh, or a smaller batch"
                                   : "--shard auto searches for layouts that fit");
  return plan;
}

} // namespace lathe::spmd
