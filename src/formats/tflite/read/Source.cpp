#include "format/read/Outlines.h"
#include "formats/tflite/Format.h"
#include "formats/tflite/read/Reader.h"
#include "formats/tflite/read/Record.h"
#include "formats/tflite/schema/Origin.h"
#include "support/Names.h"

namespace lathe::tflite::reading {

namespace {

void emitFunction(Reader &reader, mlir::ModuleOp program, const GraphPart &part,
                  ArrayRef<const schema::Operator *> initializers) {
  Function function = part.addFunctionTo(program);
  Emitter emitter(&function.front(), nameLocation(program.getContext(), part.signature));
  for (const schema::Operator *op : initializers)
    reader.initialize(*op);

  Slots inputs;
  for (mlir::Value argument : function.getArguments())
    inputs.push_back({argument});
  Vals outputs;
  std::vector<std::string> names = namesOf(part.outputs);
  for (auto [name, slot] : llvm::zip(names, reader.emit(part, inputs))) {
    LATHE_REQUIRE(slot.value, "the output {0} is the handle of a variable, and not a tensor",
                  quoted(name));
    outputs.push_back(slot.value);
  }
  setOutputs(function, names, outputs);
}

class LiteSource : public Source {
public:
  explicit LiteSource(FileRef mapped) : file(std::move(mapped)) { Budget(file).chargeFile(); }

  std::string kind() const override { return kKind.str(); }
  std::vector<std::string> signatures() const override { return signatureKeys(file); }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    Reader reader(file, selection);
    std::vector<GraphPart> parts = reader.subgraphs.choose(selection);
    reader.walk.signatures = parts;
    // Signatures share variables, so all initial values must be known before the first is read.
    std::vector<const schema::Operator *> initializers;
    for (const GraphPart &part : parts)
      for (int64_t node : part.nodes)
        if (file.codeOf(subgraphOf(part).op(node)) == schema::BuiltinOperator::CALL_ONCE)
          initializers.push_back(&subgraphOf(part).op(node));
    // Functions and variables are symbols of one module.
    for (const GraphPart &part : parts)
      reader.variables.nameFor("signature " + part.signature, part.signature);

    while (true) {
      Program program = createProgram(context);
      reader.variables.start(*program);
      try {
        for (const GraphPart &part : parts)
          emitFunction(reader, *program, part, initializers);
      } catch (const Refusal &) {
        if (!reader.variables.haveWidened())
          throw;
      }
      reader.rounding.record(*program);
      if (reader.variables.haveWidened())
        continue;
      recordOrigin(*program, file, parts);
      return program;
    }
  }

  Outline outline(const Selection &selection) override {
    Subgraphs subgraphs(file);
    llvm::DenseSet<const char *> counted;
    auto addConstants = [&](const FlatGraph &graph, Outline::Graph &found) {
      const schema::SubGraph &table = static_cast<const Subgraph &>(graph).table;
      for (int64_t index : range(lengthOf(table.tensors())))
        if (StringRef bytes = file.bufferAt(TensorRef(table, index)->buffer()); !bytes.empty())
          found.nodes.push_back(
              {.role = Outline::Role::Constant,
               .writes = {index},
               .bytes = counted.insert(bytes.data()).second ? std::ssize(bytes) : 0});
    };
    return outlineOf(*subgraphs.choose({.signatures = selection.signatures}).front().graph,
                     addConstants);
  }

private:
  ModelFile file;
};

} // namespace

} // namespace lathe::tflite::reading

namespace lathe::tflite {

bool isFromTflite(mlir::ModuleOp program) { return program->hasAttr(origin::kAttribute); }

std::unique_ptr<Source> open(StringRef path) {
  if (!llvm::sys::fs::is_regular_file(path))
    return nullptr;
  FileRef file = MappedFile::open(path);
  if (file->bytes().substr(4, 4) == schema::ModelIdentifier())
    return std::make_unique<reading::LiteSource>(file);
  LATHE_REQUIRE(!path.ends_with_insensitive(".tflite"),
                "{0} is not a TFLite file: it lacks the mark 'TFL3'", quoted(path));
  return nullptr;
}

} // namespace lathe::tflite
