// A port that lathe wrote is the tensor of the source model. Any other is the blob as it is.
#include "format/Outputs.h"
#include "formats/ncnn/Format.h"
#include "formats/ncnn/read/Node.h"
#include "formats/ncnn/read/ParamFile.h"
#include "formats/ncnn/write/Layout.h"
#include "ir/build/Bounds.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

const Formulas &formulas() {
  static const Formulas all = [] {
    Formulas table;
    addPlainLayers(table);
    addWeightedLayers(table);
    return table;
  }();
  return all;
}

Ints withUnknown(Ints shape) {
  for (int64_t &size : shape)
    size = size <= 0 ? kUnknown : size;
  requireWithinLimits(shape);
  return shape;
}

/// A scalar's is written as one zero, since an array cannot be empty.
Ints portShape(const Node &node) {
  return node.ints(kPortShape) == Ints{0} ? Ints() : withUnknown(node.ints(kPortShape));
}

Ints portLayout(const Node &node, int64_t rank) {
  Ints layout = node.ints(kPortAxes);
  auto isAxis = [&](int64_t axis) { return axis >= kUnit && axis < rank; };
  LATHE_REQUIRE(llvm::all_of(layout, isAxis) && isPermutation(permutationOf(rank, layout)),
                "its axes do not fit its shape");
  return layout;
}

bool isFlat(IntsRef layout) { return layout.empty() || layout.size() > kBlobRank; }

Val toBlob(const Node &node, Val x) {
  if (!node.has(kPortShape))
    return x;
  Ints layout = portLayout(node, x.rank());
  if (isFlat(layout))
    return reshape(transpose(x, permutationOf(x.rank(), layout)), {-1});
  Sizes sizes;
  for (int64_t axis : layout)
    sizes.push_back(axis == kUnit ? Size(1) : x.size(axis));
  return reshape(transpose(x, permutationOf(x.rank(), layout)), sizes);
}

Val fromBlob(const Node &node, Val blob) {
  if (!node.has(kPortShape))
    return blob;
  Ints shape = portShape(node), layout = portLayout(node, std::ssize(shape));
  Ints perm = permutationOf(std::ssize(shape), layout);
  LATHE_REQUIRE(isFlat(layout) || layout.size() == blob.rank(), "its axes do not fit its blob");
  Sizes sizes;
  for (int64_t axis : perm) {
    bool isInBlob = !isFlat(layout) && llvm::is_contained(layout, axis);
    sizes.push_back(isInBlob ? blob.size(llvm::find(layout, axis) - layout.begin())
                             : Size(std::max<int64_t>(shape[axis], -1)));
  }
  return transpose(reshape(blob, sizes), inversePermutation(perm));
}

/// Refuses a name that is not among `names`, with or without ":0".
int64_t positionOf(StringRef kind, StringRef name, ArrayRef<std::string> names) {
  for (const std::string &spelling :
       {name.str(), name.ends_with(":0") ? name.drop_back(2).str() : name.str() + ":0"})
    if (const auto *found = llvm::find(names, spelling); found != names.end())
      return found - names.begin();
  refuseUnknownName(kind, name, names);
}

class NetReader {
public:
  NetReader(const Net &net, const FileRef &weights, const Selection &selection)
      : net(net), selection(selection), stream{weights, weights->bytes()}, blobs(net.blobs.size()) {
  }

  void read(mlir::ModuleOp program) {
    Function function = addFunction(program, kDefaultSignature, inputPorts());
    unsigned fed = 0;
    llvm::MapVector<Blob, Val> ends;
    forEachLayer([&](const Layer &layer) {
      Emitter emitter(&function.front(), nameLocation(function.getContext(), nameOf(layer)));
      Node node(layer, Vals(pick(blobs, layer.bottoms)), stream);
      Vals results = layer.type == "Input"
                         ? Vals(toBlob(node, mlir::Value(function.getArgument(fed++))))
                         : compute(node);
      LATHE_REQUIRE(results.size() == layer.tops.size(), "it has the wrong number of outputs");
      for (auto [top, result] : llvm::zip(layer.tops, results)) {
        LATHE_REQUIRE(result.rank() >= 1 && result.rank() <= kBlobRank, "a blob has 1 to 4 axes");
        blobs[top] = result;
        if (layer.type == "Noop" && node.has(kPortShape))
          ends[top] = fromBlob(node, result);
      }
    });
    Emitter emitter(&function.front(), function.getLoc());
    std::vector<std::string> names;
    Vals outputs;
    for (Blob blob : outputBlobs(ends)) {
      names.push_back(net.blobs[blob]);
      outputs.push_back(ends.contains(blob) ? ends[blob] : blobs[blob]);
    }
    setOutputs(function, names, outputs);
  }

private:
  const std::string &nameOf(const Layer &layer) const { return net.blobs[layer.tops.front()]; }

  void forEachLayer(function_ref<void(const Layer &)> visit) const {
    for (const Layer &layer : net.layers) {
      try {
        visit(layer);
      } catch (const Refusal &refusal) {
        refuse("cannot read the {0} layer {1}: {2}", printable(layer.type), quoted(nameOf(layer)),
               refusal.what());
      }
    }
  }

  std::vector<Port> inputPorts() {
    std::vector<Port> ports;
    std::vector<std::string> names;
    forEachLayer([&](const Layer &layer) {
      if (layer.type != "Input")
        return;
      Node node(layer, {}, stream);
      std::optional<Ints> shape;
      if (node.has(kPortShape) || !node.shape().empty())
        shape = node.has(kPortShape) ? portShape(node) : withUnknown(node.shape());
      const std::string &name = names.emplace_back(nameOf(layer));
      ports.push_back({name, Spec::of(node.integer(kIsInteger) ? DType::I32 : DType::F32,
                                      selection.input(name).resolve(shape))});
    });
    for (const InputChoice &choice : selection.inputs)
      positionOf("input", choice.name, names);
    return ports;
  }

  static Vals compute(const Node &node) {
    auto formula = formulas().find(node.layer.type);
    LATHE_REQUIRE(formula != formulas().end(), "only the layers that lathe writes are read");
    return formula->second(node);
  }

  /// Those that are asked for, or else the ports, or else the blobs that nothing reads.
  Ints outputBlobs(const llvm::MapVector<Blob, Val> &ports) const {
    Ints chosen;
    for (const std::string &name : selection.outputs)
      chosen.push_back(positionOf("blob", name, net.blobs));
    if (!chosen.empty() || !ports.empty())
      return chosen.empty() ? Ints(llvm::make_first_range(ports)) : chosen;
    llvm::DenseSet<Blob> used;
    for (const Layer &layer : net.layers)
      used.insert_range(layer.bottoms);
    chosen = range(std::ssize(blobs));
    llvm::erase_if(chosen, [&](Blob blob) { return used.contains(blob); });
    return chosen;
  }

  const Net &net;
  const Selection &selection;
  WeightStream stream;
  std::vector<Val> blobs;
};

class NcnnSource : public Source {
public:
  NcnnSource(StringRef param, StringRef weights)
      : net(parseParamFile(MappedFile::open(param)->bytes())), weights(MappedFile::open(weights)) {}

  std::string kind() const override { return "ncnn model"; }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    selection.chooseSignatures(signatures());
    Program program = createProgram(context);
    NetReader(net, weights, selection).read(*program);
    return program;
  }

private:
  Net net;
  FileRef weights;
};

} // namespace

std::unique_ptr<Source> openPair(StringRef param, StringRef weights) {
  return std::make_unique<NcnnSource>(param, weights);
}

std::unique_ptr<Source> open(StringRef path) {
  if (llvm::sys::fs::is_directory(path) || !isParamFile(MappedFile::open(path)->bytes()))
    return nullptr;
  return openPair(path, fileBeside(path, ".bin"));
}

} // namespace lathe::ncnn
