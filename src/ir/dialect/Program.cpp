#include "ir/dialect/Program.h"

#include "ir/build/Bounds.h"
#include "ir/dialect/Ops.h"
#include "support/Names.h"
#include "llvm/Support/Path.h"

namespace lathe {

static constexpr StringRef kName = "lathe.name";
static constexpr StringRef kAssumptions = "lathe.assumptions";

Program createProgram(mlir::MLIRContext *context) {
  context->loadDialect<LatheDialect, mlir::func::FuncDialect>();
  return mlir::ModuleOp::create(mlir::UnknownLoc::get(context));
}

static mlir::DictionaryAttr nameAttribute(mlir::MLIRContext *context, StringRef name) {
  mlir::Builder builder(context);
  return builder.getDictionaryAttr(builder.getNamedAttr(kName, builder.getStringAttr(name)));
}

Function addFunction(mlir::ModuleOp program, StringRef signature, ArrayRef<Port> inputs) {
  mlir::MLIRContext *context = program.getContext();
  auto builder = mlir::OpBuilder::atBlockEnd(program.getBody());
  auto function = Function::create(builder, nameLocation(context, signature), signature,
                                   builder.getFunctionType({}, {}));
  function.addEntryBlock();
  addInputs(function, inputs);
  return function;
}

Vals addInputs(Function function, ArrayRef<Port> inputs) {
  mlir::MLIRContext *context = function.getContext();
  mlir::Block &body = function.front();
  SmallVector<mlir::DictionaryAttr> names;
  function.getAllArgAttrs(names);
  for (const Port &input : inputs) {
    body.addArgument(input.spec.toType(context), nameLocation(context, input.name));
    names.push_back(nameAttribute(context, input.name));
  }
  updateType(function);
  function.setAllArgAttrs(names);
  return mlir::ValueRange(body.getArguments().take_back(inputs.size()));
}

static mlir::func::ReturnOp endOf(Function function) {
  mlir::Block &body = function.front();
  return body.empty() ? nullptr : dyn_cast<mlir::func::ReturnOp>(body.back());
}

void setOutputs(Function function, ArrayRef<std::string> names, ArrayRef<Val> values) {
  LATHE_REQUIRE(names.size() == values.size(), "the model names {0} outputs, but gives {1}",
                names.size(), values.size());
  LATHE_REQUIRE(!llvm::is_contained(values, Val()), "an output has no value");
  // An output keeps its other attributes.
  llvm::DenseMap<mlir::Attribute, mlir::DictionaryAttr> before;
  if (mlir::ArrayAttr all = function.getResAttrsAttr())
    for (auto own : all.getAsRange<mlir::DictionaryAttr>())
      before[own.get(kName)] = own;
  if (mlir::func::ReturnOp end = endOf(function))
    end.erase();
  auto builder = mlir::OpBuilder::atBlockEnd(&function.front());
  mlir::func::ReturnOp::create(builder, function.getLoc(),
                               SmallVector<mlir::Value>(values.begin(), values.end()));
  updateType(function);
  function.setAllResultAttrs(llvm::map_to_vector(names, [&](StringRef name) {
    mlir::DictionaryAttr plain = nameAttribute(function.getContext(), name);
    return before.lookup_or(plain.get(kName), plain);
  }));
}

void updateType(Function function) {
  mlir::func::ReturnOp end = endOf(function);
  mlir::TypeRange results = end ? mlir::TypeRange(end.getOperands()) : mlir::TypeRange();
  function.setFunctionType(
      mlir::FunctionType::get(function.getContext(), function.front().getArgumentTypes(), results));
}

std::vector<Port> inputsOf(Function function) {
  std::vector<Port> ports;
  for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
    auto name = function.getArgAttrOfType<mlir::StringAttr>(index, kName);
    ports.push_back({name ? name.str() : format("arg{0}", index), Spec::of(argument.getType())});
  }
  return ports;
}

std::vector<Port> outputsOf(Function function) {
  std::vector<Port> ports;
  for (auto [index, value] : llvm::enumerate(endOf(function).getOperands())) {
    auto name = function.getResultAttrOfType<mlir::StringAttr>(index, kName);
    ports.push_back({name ? name.str() : format("result{0}", index), Spec::of(value.getType())});
  }
  return ports;
}

void addVariable(mlir::ModuleOp program, StringRef name, const Spec &type, const Tensor &initial) {
  mlir::MLIRContext *context = program.getContext();
  LATHE_REQUIRE(initial && type.fits(Spec::of(initial.dtype(), initial.shape())),
                "the variable {0} has no initial value of its type, {1}", quoted(name),
                typeText(type));
  requireWithinLimits(initial.shape());
  // Variables stand before the functions, of which there are few.
  auto ops = llvm::reverse(*program.getBody());
  auto last = llvm::find_if(ops, [](mlir::Operation &op) { return isa<VariableOp>(op); });
  auto builder = mlir::OpBuilder::atBlockBegin(program.getBody());
  if (last != ops.end())
    builder.setInsertionPointAfter(&*last);
  VariableOp::create(builder, nameLocation(context, name), name, type.toPlainType(context),
                     toAttribute(initial, context));
}

std::vector<std::string> assumptionsOf(mlir::ModuleOp program) {
  std::vector<std::string> texts;
  if (auto list = program->getAttrOfType<mlir::ArrayAttr>(kAssumptions))
    for (mlir::Attribute item : list)
      if (auto text = dyn_cast<mlir::StringAttr>(item))
        texts.push_back(text.str());
  return texts;
}

void assume(mlir::Operation *op, StringRef assumption) {
  auto program =
      isa<mlir::ModuleOp>(op) ? mlir::ModuleOp(op) : op->getParentOfType<mlir::ModuleOp>();
  std::vector<std::string> texts = assumptionsOf(program);
  if (llvm::is_contained(texts, assumption))
    return;
  SmallVector<StringRef> all(texts.begin(), texts.end());
  all.push_back(assumption);
  program->setAttr(kAssumptions, mlir::Builder(op->getContext()).getStrArrayAttr(all));
}

mlir::Location nameLocation(mlir::MLIRContext *context, StringRef name) {
  return mlir::NameLoc::get(mlir::StringAttr::get(context, name));
}

std::string sourceName(mlir::Location location) {
  // A search is slow to set up, and most locations are what it would find.
  auto place = dyn_cast<mlir::FileLineColLoc>(location);
  auto name = dyn_cast<mlir::NameLoc>(location);
  if (!name && !place && !(name = location->findInstanceOf<mlir::NameLoc>()))
    place = location->findInstanceOf<mlir::FileLineColLoc>();
  if (name)
    return name.getName().str();
  return place
             ? (llvm::sys::path::filename(place.getFilename()) + ":" + llvm::Twine(place.getLine()))
                   .str()
             : "";
}

} // namespace lathe
