#include "quantize/samples/Samples.h"

#include "ir/analysis/Contains.h"
#include "ir/dialect/Ops.h"
#include "quantize/calibrate/Progress.h"
#include "run/Interpreter.h"
#include "support/Names.h"

namespace lathe::quant {
namespace {

/// numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
bool isUnnamed(StringRef name) { return name.empty() || name.starts_with("arr_"); }

const NamedTensor *findArray(ArrayRef<NamedTensor> found, Function function, const Port &port) {
  StringRef own = port.name;
  std::string other = own.ends_with(":0") ? own.drop_back(2).str() : port.name + ":0";
  for (const std::string &spelling : {port.name, other})
    for (const std::string &name : {format("{0}/{1}", function.getName(), spelling), spelling})
      if (const auto *entry = llvm::find_if(found, [&](const auto &e) { return e.name == name; });
          entry != found.end())
        return entry;
  return nullptr;
}

std::string namesOf(ArrayRef<NamedTensor> found) {
  return found.empty()
             ? "none"
             : quotedList(llvm::map_to_vector(found, [](const auto &e) { return e.name; }));
}

std::vector<SampleArray> cutArrays(ArrayRef<NamedTensor> found, Function function,
                                   ArrayRef<Port> ports, StringRef source) {
  bool isByPosition = !found.empty() && llvm::all_of(found, [](const auto &e) {
    return isUnnamed(e.name);
  }) && llvm::none_of(ports, [&](const Port &port) { return findArray(found, function, port); });
  LATHE_REQUIRE(!isByPosition || found.size() == ports.size(),
                "{0} has {1} without a name, and the model takes {2}\n"
                "note: save them by name in a .npz file",
                source, found.size() == 1 ? "one array" : format("{0} arrays", found.size()),
                quotedList(llvm::map_to_vector(ports, [](const Port &p) { return p.name; })));
  std::vector<SampleArray> arrays;
  for (auto [position, port] : llvm::enumerate(ports)) {
    const NamedTensor *entry = isByPosition ? &found[position] : findArray(found, function, port);
    LATHE_REQUIRE(entry, "{0} has no array for the input {1}\nnote: it has {2}", source,
                  quoted(port.name), namesOf(found));
    arrays.emplace_back(entry->tensor, port.spec,
                        format("the array {0} in {1}",
                               isByPosition ? "for " + quoted(port.name) : quoted(entry->name),
                               source));
  }
  return arrays;
}

/// An open first axis may as well be time. It is a batch if the middle one of three rows gives
/// alone what it gives between the others.
bool isBatch(Function function, std::vector<SampleArray> arrays) {
  auto program = function->getParentOfType<mlir::ModuleOp>();
  if (hasState(program))
    return false;
  Tensors together, alone;
  for (SampleArray &array : arrays) {
    array.splitRows();
    const Tensor &middle = alone.emplace_back(array.at(1));
    const Tensor &three = together.emplace_back(
        Tensor::empty(middle.dtype(), join(Ints{3}, middle.shape().drop_front())));
    for (int64_t row : range(3))
      three.slice(0, row, 1).assign(array.at(row));
  }
  try {
    Interpreter interpreter(program);
    alone = interpreter.call(function, alone);
    together = interpreter.call(function, together);
  } catch (const Refusal &) {
    return false;
  }
  for (auto [one, three] : llvm::zip(alone, together)) {
    if (three.rank() == 0 || three.dim(0) != 3 || three.slice(0, 1, 1).shape() != one.shape())
      return false;
    double error = 0, signal = 0;
    for (auto [a, b] : llvm::zip(one.toVector<double>(), three.slice(0, 1, 1).toVector<double>())) {
      error += (a - b) * (a - b);
      signal += b * b;
    }
    if (!(error <= 1e-8 * signal))
      return false;
  }
  return true;
}

} // namespace

bool hasState(mlir::ModuleOp program) { return contains<AssignOp, RandomOp>(program); }

Samples::Samples(mlir::ModuleOp program, const Options &options) {
  std::vector<std::string> keys;
  for (Function function : program.getOps<Function>()) {
    keys.push_back(function.getName().str());
    signatures.push_back({function, inputsOf(function)});
  }
  sources = findSampleSources(options, program);
  // A signature without inputs, such as one that resets the state, runs once at the start.
  for (size_t position : range(std::ssize(keys)))
    if (signatures[position].ports.empty())
      add({0, position});
  LATHE_REQUIRE(groups.size() < keys.size(), "the model has no inputs to calibrate with");
  bool hasChoice = keys.size() - groups.size() > 1;

  Progress progress("reading samples", std::ssize(sources));
  for (auto [index, source] : llvm::enumerate(sources)) {
    readSource(index);
    size_t before = groups.size();
    for (auto [position, signature] : llvm::enumerate(signatures)) {
      auto isThere = [&](const Port &port) { return findArray(found, signature.function, port); };
      bool isFor = source.signature.empty() ? !hasChoice || llvm::all_of(signature.ports, isThere)
                                            : source.signature == keys[position];
      if (isFor && !signature.ports.empty())
        add({index, position});
    }
    LATHE_REQUIRE(groups.size() > before || !source.signature.empty(),
                  "{0} has the inputs of none of the signatures {1}\nnote: it has {2}\n"
                  "note: name each array INPUT or SIGNATURE/INPUT, or give each signature a folder",
                  source.label, quotedList(keys), namesOf(found));
    progress.advance();
  }
  for (auto [position, signature] : llvm::enumerate(signatures))
    LATHE_REQUIRE(
        llvm::any_of(groups, [&](const Group &group) { return group.signature == position; }),
        "there are no samples for the signature {0}, which takes {1}\n"
        "note: add some, or choose the other signatures with --signature",
        quoted(keys[position]),
        quotedList(llvm::map_to_vector(signature.ports, [](const Port &p) { return p.name; })));
}

void Samples::add(Group group) {
  group.first = groups.empty() ? 0 : size();
  group.count = load(group);
  for (SampleArray &array : arrays)
    for (int64_t index = 0; index < group.count; ++index)
      array.check(index);
  groups.push_back(group);
}

void Samples::readSource(size_t source) {
  if (sourceRead == source)
    return;
  found = sources[source].read([&](StringRef name) {
    const NamedTensor entry{name.str()};
    return isUnnamed(name) || llvm::any_of(signatures, [&](const Signature &signature) {
             return llvm::any_of(signature.ports, [&](const Port &port) {
               return findArray(entry, signature.function, port);
             });
           });
  });
  sourceRead = source;
}

bool Samples::shouldSplitRows(Signature &signature) {
  // So few rows take little memory at once.
  constexpr int64_t kFewRows = 4;
  int64_t rows = 0, others = 0;
  for (const SampleArray &array : arrays) {
    if (array.openRows() > 0 && rows > 0 && array.openRows() != rows)
      return false;
    rows = std::max(rows, array.openRows());
    others = array.openRows() > 0 ? others : std::max(others, array.size());
  }
  if (others > 0 || rows <= kFewRows)
    return rows == others;
  if (!signature.hasBatch)
    signature.hasBatch = isBatch(signature.function, arrays);
  return *signature.hasBatch;
}

int64_t Samples::load(const Group &group) {
  Signature &signature = signatures[group.signature];
  if (loaded != std::pair(group.source, group.signature)) {
    arrays.clear();
    if (!signature.ports.empty()) {
      readSource(group.source);
      arrays = cutArrays(found, signature.function, signature.ports, sources[group.source].label);
    }
    if (shouldSplitRows(signature))
      for (SampleArray &array : arrays)
        if (array.openRows() > 0)
          array.splitRows();
    for (const SampleArray &array : arrays)
      LATHE_REQUIRE(array.size() == arrays[0].size(), "{0} has {1} samples, and {2} has {3}",
                    array.label, array.size(), arrays[0].label, arrays[0].size());
    loaded = {group.source, group.signature};
  }
  return arrays.empty() ? 1 : arrays[0].size();
}

const Samples::Group &Samples::groupOf(int64_t index) const {
  return llvm::partition_point(groups, [&](const Group &g) { return g.first <= index; })[-1];
}

Tensors Samples::at(int64_t index) {
  const Group &group = groupOf(index);
  LATHE_REQUIRE(load(group) == group.count, "{0} changed while it was in use",
                sources[group.source].label);
  Tensors inputs;
  for (SampleArray &array : arrays)
    inputs.push_back(array.at(index - group.first));
  return inputs;
}

std::string Samples::nameOf(int64_t index) const {
  const Group &group = groupOf(index);
  if (Function function = signatures[group.signature].function; function.getNumArguments() == 0)
    return "the signature " + quoted(function.getName());
  return format("sample {0} of {1}", index - group.first, sources[group.source].label);
}

Ints Samples::spread(int64_t count) const {
  Ints chosen;
  for (size_t signature = 0; signature < signatures.size(); ++signature) {
    Ints own;
    for (const Group &group : groups)
      if (group.signature == signature)
        own.append(range(group.first, group.first + group.count));
    for (int64_t i = 0, taken = std::min<int64_t>(count, std::ssize(own)); i < taken; ++i)
      chosen.push_back(own[i * std::ssize(own) / taken]);
  }
  llvm::sort(chosen);
  return chosen;
}

} // namespace lathe::quant
