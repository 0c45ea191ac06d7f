// Verifies ops against their signatures, and folds those that only ask about a shape.
#include "formats/tf/dialect/KnownOps.h"

#include "formats/tf/dialect/Signature.h"

namespace lathe::tf {
namespace {

using mlir::LogicalResult;

bool isOfFamily(mlir::Type element, StringRef family) {
  if (family == "float")
    return isa<mlir::FloatType, mlir::ComplexType>(element);
  return family.empty() || (element.isInteger() && !element.isInteger(1));
}

class Verifier {
public:
  Verifier(mlir::Operation *op, const Signature &signature) : op(op), signature(signature) {}

  LogicalResult run() {
    if (op->getNumRegions() != 0)
      return op->emitOpError("takes no regions");
    for (StringRef name : signature.attributes)
      if (!op->hasAttr(name))
        return op->emitOpError() << "needs the attribute '" << name << "'";
    return mlir::success(
        succeeded(verifyList(signature.operands, op->getOperandTypes(), "operand")) &&
        succeeded(verifyList(signature.results, op->getResultTypes(), "result")));
  }

private:
  /// Runs have the length that is left over, as tf MLIR has no attributes for lengths.
  LogicalResult verifyList(ArrayRef<Argument> arguments, mlir::TypeRange types, StringRef what) {
    llvm::SmallSetVector<StringRef, 2> runNames;
    size_t singles = 0;
    for (const Argument &argument : arguments)
      if (argument.runName().empty())
        ++singles;
      else
        runNames.insert(argument.runName());
    size_t runs = arguments.size() - singles;
    if (runs ? types.size() < singles : types.size() != singles)
      return op->emitOpError() << "needs " << (runs ? "at least " : "") << singles << " " << what
                               << (singles == 1 ? "" : "s") << ", but has " << types.size();
    if (runNames.size() > 1)
      return mlir::success();
    size_t length = runs ? (types.size() - singles) / runs : 0;
    if (singles + runs * length != types.size() ||
        (runs && lengths.try_emplace(runNames[0], length).first->second != length))
      return op->emitOpError() << "has lists of unequal lengths";
    size_t position = 0;
    for (const Argument &argument : arguments)
      for (size_t index : llvm::seq(argument.runName().empty() ? 1 : length)) {
        if (failed(
                verifyType(argument, index, types[position], what + " " + llvm::Twine(position))))
          return mlir::failure();
        ++position;
      }
    return mlir::success();
  }

  LogicalResult verifyType(const Argument &argument, size_t index, mlir::Type type,
                           const llvm::Twine &what) {
    auto complain = [&] { return op->emitOpError() << what << " is " << type << ", but must "; };
    auto tensor = dyn_cast<mlir::TensorType>(type);
    if (!tensor)
      return complain() << "be a tensor";
    if (argument.rank && tensor.hasRank() && tensor.getRank() != *argument.rank)
      return complain() << "have rank " << *argument.rank;
    mlir::Type element = plainElementType(type);
    mlir::Type wanted = elementTypeNamed(argument.type, op->getContext());
    if (!wanted)
      wanted =
          bound.try_emplace({argument.type, argument.isList ? index : 0}, element).first->second;
    if (!isSameElement(element, wanted))
      return complain() << "hold " << wanted;
    if (!isOfFamily(element, argument.family))
      return complain() << "hold " << argument.family << "s";
    return mlir::success();
  }

  mlir::Operation *op;
  const Signature &signature;
  llvm::SmallDenseMap<std::pair<StringRef, size_t>, mlir::Type> bound;
  llvm::SmallDenseMap<StringRef, size_t> lengths;
};

LogicalResult foldShapeQuery(mlir::Operation *op, ArrayRef<mlir::Attribute>,
                             llvm::SmallVectorImpl<mlir::OpFoldResult> &results) {
  StringRef kind = op->getName().stripDialect();
  auto type = llvm::cast<mlir::TensorType>(op->getOperand(0).getType());
  std::optional<DType> dtype = toDType(plainElementType(op->getResult(0).getType()));
  if (!dtype || !(kind == "Rank" ? type.hasRank() : type.hasStaticShape()))
    return mlir::failure();
  Tensor value = kind == "Rank" ? Tensor::scalar(*dtype, type.getRank())
                                : Tensor::of(type.getShape()).cast(*dtype);
  mlir::DenseElementsAttr folded = toDenseAttribute(value, op->getContext());
  if (!areCompatible(folded.getType(), op->getResult(0).getType()))
    return mlir::failure();
  results.push_back(folded);
  return mlir::success();
}

} // namespace

mlir::OperationName opNamed(StringRef kind, mlir::MLIRContext *context) {
  std::string name = ("tf." + kind).str();
  if (auto known = mlir::RegisteredOperationName::lookup(name, context))
    return *known;
  if (const Signature *signature = knownSignatures().lookup(kind)) {
    auto *dialect = context->getLoadedDialect<TfDialect>();
    auto definition = mlir::DynamicOpDefinition::get(
        kind, dialect, [signature](mlir::Operation *op) { return Verifier(op, *signature).run(); },
        [](mlir::Operation *) { return mlir::success(); });
    if (kind == "Shape" || kind == "Rank")
      definition->setFoldHookFn(foldShapeQuery);
    dialect->registerDynamicOp(std::move(definition));
  }
  return {name, context};
}

void addKnownOps(mlir::MLIRContext *context, TfDialect *) {
  for (StringRef kind : knownSignatures().keys())
    opNamed(kind, context);
}

} // namespace lathe::tf
