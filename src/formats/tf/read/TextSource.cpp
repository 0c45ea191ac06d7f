// The tf dialect as text.
#include "format/read/CutFunction.h"
#include "format/read/Outlines.h"
#include "formats/tf/Format.h"
#include "formats/tf/dialect/Executor.h"
#include "formats/tf/dialect/GlobalShapes.h"
#include "formats/tf/lower/Lower.h"
#include "formats/tf/read/SlimText.h"
#include "formats/tf/read/Sources.h"
#include "mlir/Parser/Parser.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;
using Names = std::vector<std::string>;

constexpr StringRef kEntry = "tf.entry_function";

bool hasTfOps(StringRef text) {
  if (text.take_front(1024).contains('\0'))
    return false;
  for (StringRef rest = text; !(rest = rest.split("\"tf.").second).empty();)
    if (rest.drop_while(llvm::isAlnum).starts_with("\"("))
      return true;
  return text.contains(kEntry) || text.contains("tf_executor.graph");
}

/// The first string of a list, or nothing.
StringRef firstString(mlir::Attribute attribute) {
  auto list = llvm::dyn_cast_if_present<mlir::ArrayAttr>(attribute);
  auto first = list && !list.empty() ? dyn_cast<mlir::StringAttr>(list[0]) : nullptr;
  return first ? first.getValue() : StringRef();
}

/// The functions that can be signatures, by their keys.
std::map<std::string, Function> entriesOf(mlir::ModuleOp module) {
  std::map<std::string, Function> exported, marked, main, visible;
  for (Function function : module.getOps<Function>()) {
    if (function.isExternal() || function->hasAttr("tf_saved_model.initializer_type"))
      continue;
    std::string name = function.getName().str();
    StringRef key = firstString(function->getAttr("tf_saved_model.exported_names"));
    if (!key.empty() && !key.starts_with("__tf_saved_model"))
      exported[key.str()] = function;
    if (function->hasAttr(kEntry))
      marked[name] = function;
    if (name == "main")
      main[name] = function;
    if (function.isPublic())
      visible[name] = function;
  }
  if (!exported.empty())
    return exported;
  auto &found = !marked.empty() ? marked : !main.empty() ? main : visible;
  if (found.size() == 1)
    return {{kDefaultSignature.str(), found.begin()->second}};
  return found;
}

Names keysOf(const std::map<std::string, Function> &entries) {
  auto keys = llvm::make_first_range(entries);
  return {keys.begin(), keys.end()};
}

/// Replaces each argument that stands for a global tensor with a variable or a constant.
void bindGlobals(Function function) {
  auto builder = mlir::OpBuilder::atBlockBegin(&function.front());
  llvm::BitVector bound(function.getNumArguments());
  mlir::SymbolTable globals(function->getParentOp());
  for (mlir::BlockArgument argument : function.getArguments()) {
    auto symbol =
        calleeOf(function.getArgAttr(argument.getArgNumber(), "tf_saved_model.bound_input"));
    if (!symbol)
      continue;
    mlir::Operation *global = globals.lookup(symbol.getAttr());
    Tensor value =
        global && global->hasAttr("value") ? toTensor(global->getAttr("value")) : Tensor();
    LATHE_REQUIRE(value, "the global tensor {0} has no value in numbers",
                  quoted(symbol.getValue()));
    mlir::OperationState state(global->getLoc(), "tf.VarHandleOp", {}, argument.getType());
    state.addAttribute("shared_name", symbol.getAttr());
    state.addAttribute(kInitialValue, toAttribute(value, builder.getContext()));
    argument.replaceAllUsesWith(
        isa<ResourceType>(plainElementType(argument.getType()))
            ? builder.create(state)->getResult(0)
            : ConstOp::create(builder, state.location, value)->getResult(0));
    bound.set(argument.getArgNumber());
  }
  LATHE_REQUIRE(succeeded(function.eraseArguments(bound)), "cannot bind the global tensors");
}

/// `field` is "inputs" or "outputs", and `stem` the start of a name where none is written.
Names portNames(Function function, StringRef field, StringRef stem, unsigned count,
                function_ref<mlir::Attribute(unsigned, StringRef)> attributeOf) {
  SmallVector<StringRef> written;
  if (auto entry = function->getAttrOfType<mlir::DictionaryAttr>(kEntry))
    if (auto list = entry.getAs<mlir::StringAttr>(field))
      list.getValue().split(written, ',', -1, /*KeepEmpty=*/false);
  Names names;
  for (unsigned index : llvm::seq(count)) {
    StringRef name = firstString(attributeOf(index, "tf_saved_model.index_path"));
    if (name.empty() && !written.empty()) {
      LATHE_REQUIRE(written.size() == count, "{0} of {1} names {2} {3}, but the function has {4}",
                    kEntry, quoted(function.getName()), written.size(), field, count);
      name = written[index].trim();
    }
    names.push_back(name.empty() ? format("{0}{1}", stem, index) : name.str());
  }
  return names;
}

void makeSignature(Function function, StringRef key) {
  bindGlobals(function);
  Names inputs =
      portNames(function, "inputs", "arg", function.getNumArguments(),
                [&](unsigned at, StringRef name) { return function.getArgAttr(at, name); });
  Names outputs =
      portNames(function, "outputs", "result", function.getNumResults(),
                [&](unsigned at, StringRef name) { return function.getResultAttr(at, name); });
  namePorts(function, inputs, outputs);
  function->removeAttr(kEntry);
  function.setPublic();
  if (function.getName() == key)
    return;
  mlir::SymbolTable symbols(function->getParentOp());
  if (mlir::Operation *other = symbols.lookup(key))
    LATHE_REQUIRE(succeeded(symbols.renameToUnique(other, {})), "cannot rename {0}", quoted(key));
  LATHE_REQUIRE(succeeded(symbols.rename(function, key)), "cannot rename {0}",
                quoted(function.getName()));
}

/// Puts ops into the form that a GraphDef's have: no references, and no properties.
void normalize(mlir::ModuleOp module, const SlimText &slim) {
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([](RefType reference) { return reference.getElement(); });
  replacer.recursivelyReplaceElementsIn(module, true, false, true);
  SmallVector<ConstOp> constants;
  int64_t anonymous = 0;
  module.walk([&](mlir::Operation *op) {
    if (auto constant = dyn_cast<ConstOp>(op))
      constants.push_back(constant);
    StringRef kind = op->getName().getStringRef();
    if (kind != "tf.VarHandleOp" && kind != "tf.VariableV2")
      return;
    auto name = op->getAttrOfType<mlir::StringAttr>("shared_name");
    auto container = op->getAttrOfType<mlir::StringAttr>("container");
    std::string unique = name && !name.empty() ? name.str() : format("variable#{0}", anonymous++);
    if (container && !container.empty())
      unique = container.str() + ":" + unique;
    op->setAttr("shared_name", mlir::StringAttr::get(op->getContext(), unique));
  });
  for (ConstOp constant : constants)
    slim.decode(constant);
}

/// MLIR lets any unknown op end a function, and then compares nothing with the function's type.
void requirePlainBodies(mlir::ModuleOp module) {
  SmallVector<Function> functions;
  module.walk([&](Function function) { functions.push_back(function); });
  for (Function function : functions)
    LATHE_REQUIRE(function.isExternal() || (function.getBody().hasOneBlock() &&
                                            isa<mlir::func::ReturnOp>(function.front().back())),
                  "the function {0} must be one block that ends in a return",
                  quoted(function.getName()));
}

class TextSource : public Source {
public:
  explicit TextSource(FileRef file) : file(std::move(file)) {}

  std::string kind() const override { return "TensorFlow MLIR"; }

  Names signatures() const override {
    if (keys)
      return *keys;
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    return keysOf(entriesOf(*parse(SlimText(file), &context)));
  }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    SlimText slim(file);
    Module module = parse(slim, context);
    requirePlainBodies(*module);
    flattenIslands(*module);
    normalize(*module, slim);
    adoptAnnotations(*module);
    std::map<std::string, Function> entries = entriesOf(*module);
    keys = keysOf(entries);
    for (Function function : module->getOps<Function>())
      function.setPrivate();
    for (const std::string &key : chooseSignatures(selection, *keys)) {
      makeSignature(entries[key], key);
      entries[key]->moveBefore(module->getBody(), module->getBody()->end());
    }
    return cutAndLower(*module, selection);
  }

  Outline outline(const Selection &selection) override {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Module module = parse(SlimText(file), &context);
    std::map<std::string, Function> entries = entriesOf(*module);
    return outlineOf(entries[chooseSignatures(selection, keysOf(entries)).front()],
                     [](mlir::Operation *op) { return isa<GraphOp, IslandOp>(op); });
  }

private:
  Module parse(const SlimText &slim, mlir::MLIRContext *context) const {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    context->appendDialectRegistry(registry);
    context->loadDialect<TfDialect, LatheDialect, mlir::func::FuncDialect>();
    std::string text = modernizeText(slim.text);
    Module module;
    bool isCutShort = StringRef(text).count('{') > StringRef(text).count('}');
    refuseOnError(context,
                  isCutShort ? "the tf MLIR text is truncated" : "the tf MLIR is not valid", [&] {
                    module = mlir::parseSourceString<mlir::ModuleOp>(text, context, file->path());
                    return mlir::success(static_cast<bool>(module));
                  });
    return module;
  }

  FileRef file;
  /// Known once it has been read.
  std::optional<Names> keys;
};

} // namespace

std::unique_ptr<Source> openText(const FileRef &file) {
  return hasTfOps(file->bytes()) ? std::make_unique<TextSource>(file) : nullptr;
}

} // namespace lathe::tf
