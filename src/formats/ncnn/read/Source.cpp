// A port that lathe wrote is the tensor of the source model. Any other is the blob as it is.
#include "format/Outputs.h"
#include "format/read/Outlines.h"
#include "format/read/Scope.h"
#include "formats/ncnn/Format.h"
#include "formats/ncnn/read/Node.h"
#include "formats/ncnn/read/ParamFile.h"
#include "formats/ncnn/read/Weights.h"
#include "formats/ncnn/write/Layout.h"
#include "ir/build/Bounds.h"
#include "support/Names.h"

namespace lathe::ncnn {
namespace {

const Formulas &formulas() {
  static const Formulas all = [] {
    Formulas table;
    table["Input"] = [](const Node &) -> Vals { refuse("it has more than one blob"); };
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

Val checked(Val blob) {
  LATHE_REQUIRE(blob.rank() >= 1 && blob.rank() <= kBlobRank, "a blob has 1 to 4 axes");
  return blob;
}

Val toBlob(const Node &node, Val x) {
  if (!node.has(kPortShape))
    return checked(x);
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

bool isOutputPort(const Layer &layer) {
  return layer.type == "Noop" && layer.params.contains(kPortShape);
}

class NetGraph : public FlatGraph {
public:
  explicit NetGraph(const Net &net) : net(net) {
    for (const std::string &name : net.blobs)
      addTensor(name);
    llvm::DenseSet<Blob> used;
    for (const Layer &layer : net.layers) {
      nodes.push_back({Ints(IntsRef(layer.bottoms)), Ints(IntsRef(layer.tops))});
      used.insert_range(layer.bottoms);
      makers.append(layer.tops.size(), &layer);
      if (layer.type == "Input")
        own.inputs.push_back({nameOf(layer.tops.front()), layer.tops.front()});
    }
    // The outputs are the ports, or else the blobs that nothing reads.
    bool hasPorts = llvm::any_of(net.layers, isOutputPort);
    for (Blob blob : range(std::ssize(makers)))
      if (hasPorts ? isOutputPort(*makers[blob]) : !used.contains(blob))
        own.outputs.push_back({nameOf(blob), blob});
  }

  Declaration declared(Blob blob) const override {
    if (makers[blob]->type != "Input")
      return {DType::F32};
    Node node(*makers[blob]);
    Declaration type{node.integer(kIsInteger) ? DType::I32 : DType::F32};
    if (node.has(kPortShape) || !node.shape().empty())
      type.shape = node.has(kPortShape) ? portShape(node) : withUnknown(node.shape());
    return type;
  }
  std::string kindOf(int64_t node) const override { return net.layers[node].type; }
  std::string whyUnsupported(int64_t node) const override {
    return formulas().contains(kindOf(node)) ? "" : "only the layers that lathe writes are read";
  }

  const Net &net;
  /// For each blob.
  SmallVector<const Layer *> makers;
};

void emitPart(const NetGraph &graph, const GraphPart &part, const FileRef &file, Function function,
              FlatWalk &walk) {
  Emitter emitter(&function.front(), function.getLoc());
  auto atPort = [&](const Terminal &port, bool isConverted, auto convert, Val x) {
    Emitter named(nameLocation(function.getContext(), port.name));
    try {
      return convert(isConverted ? Node(*graph.makers[port.tensor]) : Node(Layer()), x);
    } catch (const Refusal &refusal) {
      refuse("cannot read the blob {0}: {1}", quoted(port.name), refusal.what());
    }
  };
  Vals inputs(function.getArguments());
  for (auto [port, x] : llvm::zip(part.inputs, inputs))
    x = atPort(port, graph.makers[port.tensor]->type == "Input", toBlob, x);

  Scope<Val> blobs(part, inputs);
  std::vector<LayerWeights> weights = takeWeights(graph.net, file, part.nodes, formulas());
  walk.run(part, [&](int64_t index) {
    const Layer &layer = graph.net.layers[index];
    Node node(layer, blobs.operandsOf(index), weights[index]);
    blobs.define(index, llvm::map_to_vector(formulas().at(layer.type)(node), checked));
  });

  Vals outputs = blobs.outputs();
  for (auto [port, x] : llvm::zip(part.outputs, outputs))
    x = atPort(port, isOutputPort(*graph.makers[port.tensor]), fromBlob, x);
  setOutputs(function, namesOf(part.outputs), outputs);
}

class NcnnSource : public Source {
public:
  NcnnSource(StringRef param, StringRef weights)
      : net(parseParamFile(MappedFile::open(param)->bytes())), weights(MappedFile::open(weights)) {}

  std::string kind() const override { return "ncnn model"; }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    NetGraph graph(net);
    GraphPart part = GraphPart::chosen(graph, selection);
    FlatWalk walk(selection);
    Program program = createProgram(context);
    emitPart(graph, part, weights, part.addFunctionTo(*program), walk);
    return program;
  }

  Outline outline(const Selection &) override {
    return outlineOf(NetGraph(net), [&](const FlatGraph &, Outline::Graph &found) {
      Ints all = range(std::ssize(net.layers));
      for (auto [node, own] : llvm::zip(found.nodes, takeWeights(net, weights, all, formulas()))) {
        for (const Tensor &array : own.arrays)
          node.bytes += array.byteSize();
        node.role = node.kind == "Input" ? Outline::Role::Input : node.role;
      }
      // Its inputs are layers already.
      llvm::erase_if(found.nodes, [](const Outline::Node &node) {
        return node.role == Outline::Role::Input && node.kind.empty();
      });
    });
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
