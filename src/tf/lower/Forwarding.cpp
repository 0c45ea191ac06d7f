// Ops that compute nothing: constants, identities, optionals, calls, and those that only report.
#include "hlo/Format.h"
#include "tf/dialect/Dialect.h"
#include "tf/lower/Walk.h"

namespace lathe::tf {

using enum Handler::Kind;

static Items lowerConst(Step &step) {
  mlir::Attribute value = step.op->getAttr("value");
  if (Tensor tensor = value ? toTensor(value) : Tensor())
    return {step.walk.constantOf(step.op, tensor)};
  return {step.walk.fail(step, "only numbers can be converted", /*isMinor=*/true)};
}

/// Each result is the operand at its place.
static Items forward(Step &step) {
  Items results;
  for (const Item &operand : ArrayRef(step.operands).take_front(step.op->getNumResults()))
    results.push_back(step.walk.valueOf(operand));
  return results;
}

static const Optional &optionalOf(const Step &step) {
  LATHE_REQUIRE(step.item(0).as<Optional>(), "its operand is no optional");
  return *step.item(0).as<Optional>();
}

void addForwardingOps(Handlers &table) {
  table["Const"] = {Computes, lowerConst};
  table["Placeholder"] = {Computes, [](Step &) -> Items { refuse("no input feeds it"); }};
  for (StringRef kind : {"Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot",
                         "PlaceholderWithDefault", "CheckNumerics", "CheckNumericsV2", "DeepCopy",
                         "GuaranteeConst", "Print"})
    table[kind] = {Routes, forward};
  table["RefIdentity"] = {Routes, [](Step &step) { return step.operands; }};
  for (StringRef kind : {"NoOp", "Assert", "PrintV2"})
    table[kind] = {Routes, [](Step &) { return Items(); }};

  table["OptionalNone"] = {Computes, [](Step &) { return Items{Optional()}; }};
  table["OptionalFromValue"] = {
      Routes, [](Step &step) { return Items{Optional{std::make_shared<Items>(step.operands)}}; }};
  table["OptionalHasValue"] = {
      Computes, [](Step &step) { return Items{scalarOf(DType::Bool, !!optionalOf(step).parts)}; }};
  table["OptionalGetValue"] = {Computes, [](Step &step) {
                                 LATHE_REQUIRE(optionalOf(step).parts, "the optional is empty");
                                 return *optionalOf(step).parts;
                               }};
}

static Items lowerModuleCall(Step &step) {
  Node node = step.node();
  Vals results = hlo::emitModuleCall(node.text("module"), step.tensors(),
                                     node.has("platforms") ? node.texts("platforms")
                                                           : SmallVector<StringRef>());
  return {results.begin(), results.end()};
}

void addCallOps(Handlers &table) {
  auto calling = [](StringRef attribute) -> Handler {
    return {Routes,
            [=](Step &step) { return step.walk.call(step.op->getAttr(attribute), step.operands); }};
  };
  for (StringRef kind :
       {"PartitionedCall", "StatefulPartitionedCall", "LegacyCall", "BatchFunction"})
    table[kind] = calling("f");
  table["func.call"] = calling("callee");
  table["XlaCallModule"] = {Computes, lowerModuleCall};
}

} // namespace lathe::tf
