#include "formats/onnx/write/Ports.h"

#include "formats/onnx/Types.h"
#include "formats/onnx/write/Routes.h"
#include "support/Names.h"

namespace lathe::onnx::writer {
namespace {

/// Sizes that are proved equal have one name: the source's, or else that of the first.
class SizeNames {
public:
  explicit SizeNames(Function function) {
    for (mlir::BlockArgument input : function.getArguments())
      if (auto given = function.getArgAttrOfType<mlir::ArrayAttr>(input.getArgNumber(), kSizeNames))
        for (auto [size, name] : llvm::zip(Val(input).dims(), given))
          if (auto text = dyn_cast<mlir::StringAttr>(name);
              text && !text.empty() && size.isSymbolic())
            taken.insert(names.try_emplace(size.expression(nullptr), text.str()).first->second);
  }

  std::string of(const Wire &port, size_t axis) {
    const Dim &size = port.type.shape[axis];
    std::string own = format("{0}_size{1}", port.name, axis);
    while (taken.contains(own))
      own += '_';
    return size.isSymbolic() ? names.try_emplace(size.expression(nullptr), own).first->second : own;
  }

private:
  llvm::DenseMap<mlir::AffineExpr, std::string> names;
  /// The source's.
  llvm::StringSet<> taken;
};

} // namespace

void requireWritablePorts(Function function) {
  LATHE_REQUIRE(function.getNumResults() > 0, "an ONNX model needs an output");
  Vals values =
      Vals(join(Vals(function.getArguments()), Vals(function.front().back().getOperands())));
  llvm::StringMap<Val> named;
  for (auto [port, x] : llvm::zip(join(inputsOf(function), outputsOf(function)), values)) {
    LATHE_REQUIRE(!isComplex(x.dtype()), "{0}, and {1} is {2}", kNoComplex, quoted(port.name),
                  typeText(port.spec));
    LATHE_REQUIRE(!port.name.empty() && llvm::json::isUTF8(port.name),
                  "a port of an ONNX model needs a name in UTF-8, which {0} is not",
                  quoted(port.name));
    LATHE_REQUIRE(
        named.try_emplace(port.name, x).first->second == x,
        "ONNX has one name for one tensor, and two ports are called {0}\n"
        "note: rename one in the source, or if the output is the input's next value, pass "
        "--state {1}={1}",
        quoted(port.name), printable(port.name));
  }
}

void namePorts(Model &model, Function function) {
  Graph &graph = model.graphs.front();
  auto ports = join(inputsOf(function), outputsOf(function));
  llvm::StringMap<Id> named;
  for (auto [port, id] : llvm::zip(ports, llvm::concat<Id>(graph.inputs, graph.outputs)))
    id = named.try_emplace(port.name, id).first->second;
  for (Wire &wire : model.wires)
    while (named.contains(wire.name))
      wire.name += '_';
  SizeNames sizeNames(function);
  for (const Port &port : ports) {
    Wire &wire = model.wires[named[port.name]];
    wire.name = port.name;
    wire.sizeNames.clear();
    for (size_t axis = 0; axis < wire.type.shape.size(); ++axis)
      wire.sizeNames.push_back(sizeNames.of(wire, axis));
  }
}

} // namespace lathe::onnx::writer
