// State, as resource variables or as the variable tensors of recurrent operators.
#include "formats/tflite/graph/Composites.h"
#include "formats/tflite/graph/Translator.h"

namespace lathe::tflite::writer {

/// XNNPACK takes over float variables, and crashes if one changes its shape. It leaves integers.
static DType storedTypeOf(VariableOp variable) {
  Spec type = Spec::of(variable.getType());
  return isFloat(type.dtype) && !type.isStatic() ? integerType(bitWidth(type.dtype), true)
                                                 : type.dtype;
}

Id Translator::handleOf(StringRef variable) {
  auto [entry, isNew] = handles.try_emplace(variable);
  if (isNew) {
    entry->second = subgraph.add({.name = variable.str(), .isHandle = true});
    add(Code::VAR_HANDLE, {}, {entry->second},
        {schema::BuiltinOptions::VarHandleOptions,
         [shared = variable.str()](auto &builder, const Operator &) {
           auto container = builder.CreateString("");
           return schema::CreateVarHandleOptions(builder, container, builder.CreateString(shared))
               .Union();
         }});
  }
  return entry->second;
}

Id Translator::tensorOf(VariableOp variable) {
  auto [entry, isNew] = handles.try_emplace(variable.getName());
  if (Spec type = Spec::of(variable.getType()); isNew)
    entry->second = subgraph.add({.name = variable.getName().str(),
                                  .dtype = type.dtype,
                                  .shape = type.sizes(),
                                  .isVariable = true});
  return entry->second;
}

void Translator::assign(VariableOp variable, Id value) {
  // Its operator has updated it.
  if (isTensor(variable))
    return;
  if (DType stored = storedTypeOf(variable); stored != subgraph[value].dtype) {
    Id bits = temporary(stored, subgraph[value].shape);
    add(Code::BITCAST, {value}, {bits});
    value = bits;
  }
  add(Code::ASSIGN_VARIABLE, {handleOf(variable.getName()), value}, {}).hasEffect = true;
}

void Translator::translateRead(ReadOp op) {
  auto variable = mlir::SymbolTable::lookupNearestSymbolFrom<VariableOp>(op, op.getVariableAttr());
  if (isTensor(variable)) {
    slots[op.getResult()] = tensorOf(variable);
    return;
  }
  Id handle = handleOf(op.getVariable());
  if (Spec::of(variable.getType()).isStatic()) {
    finish(op, Code::READ_VARIABLE, {handle});
    return;
  }
  // The kernel takes the variable's shape only into a tensor that is declared without one.
  Val value = op.getResult();
  DType stored = storedTypeOf(variable);
  Id shapeless = temporary(stored, {}), shaped = temporary(stored, value.shape());
  add(Code::READ_VARIABLE, {handle}, {shapeless});
  add(Code::RESHAPE, {shapeless, sizesOf(shapeless, value.rank())}, {shaped});
  if (stored == value.dtype())
    slots[value] = shaped;
  else
    finish(op, Code::BITCAST, {shaped});
}

void Translator::translateInitializer(mlir::ModuleOp program) {
  // A larger value that repeats itself, such as an empty cache, is spread as the model starts.
  constexpr int64_t kMostRepeated = 1 << 24, kBroadcastRank = 8;
  subgraph.name = "initialize_variables";
  for (VariableOp variable : program.getOps<VariableOp>()) {
    if (isTensor(variable))
      continue;
    name = (variable.getName() + "/initial").str();
    Tensor initial = toTensor(variable.getInitial());
    Tensor distinct = initial.withoutRepeats();
    bool isSpread = initial.size() > std::max(kMostRepeated, distinct.size()) &&
                    initial.rank() <= kBroadcastRank;
    Tensor stored = isSpread ? distinct : initial;
    Id value =
        subgraph.addConstant(stored.reinterpret(storedTypeOf(variable), stored.shape()), name);
    if (isSpread) {
      Id whole = temporary(subgraph[value].dtype, initial.shape());
      add(Code::BROADCAST_TO, {std::exchange(value, whole), ints(initial.shape())}, {whole});
    }
    assign(variable, value);
  }
}

} // namespace lathe::tflite::writer
