// Ops that compute nothing: constants, identities, optionals, calls, and those that only report.
#include "hlo/Format.h"
#include "tf/dialect/Dialect.h"
#include "tf/lower/Walk.h"

namespace lathe::tf {

using enum Handler::Kind;

static Items lowerConst(Visit &visit) {
  mlir::Attribute value = visit.op->getAttr("value");
  if (Tensor tensor = value ? toTensor(value) : Tensor())
    return {visit.walk.constantOf(visit.op, tensor)};
  return {visit.walk.fail(visit, "only numbers can be converted", /*isMinor=*/true)};
}

/// Each result is the operand at its place.
static Items forward(Visit &visit) {
  Items results;
  for (const Item &operand : ArrayRef(visit.operands).take_front(visit.op->getNumResults()))
    results.push_back(visit.walk.valueOf(operand));
  return results;
}

static const Optional &optionalOf(const Visit &visit) {
  LATHE_REQUIRE(visit.item(0).as<Optional>(), "its operand is no optional");
  return *visit.item(0).as<Optional>();
}

void addForwardingOps(Handlers &table) {
  table["Const"] = {Computes, lowerConst};
  table["Placeholder"] = {Computes, [](Visit &) -> Items { refuse("no input feeds it"); }};
  for (StringRef kind : {"Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot",
                         "PlaceholderWithDefault", "CheckNumerics", "CheckNumericsV2", "DeepCopy",
                         "GuaranteeConst", "Print"})
    table[kind] = {Routes, forward};
  table["RefIdentity"] = {Routes, [](Visit &visit) { return visit.operands; }};
  for (StringRef kind : {"NoOp", "Assert", "PrintV2"})
    table[kind] = {Routes, [](Visit &) { return Items(); }};

  table["OptionalNone"] = {Computes, [](Visit &) { return Items{Optional()}; }};
  table["OptionalFromValue"] = {Routes, [](Visit &visit) {
                                  return Items{Optional{std::make_shared<Items>(visit.operands)}};
                                }};
  table["OptionalHasValue"] = {Computes, [](Visit &visit) {
                                 return Items{scalarOf(DType::Bool, !!optionalOf(visit).parts)};
                               }};
  table["OptionalGetValue"] = {Computes, [](Visit &visit) {
                                 LATHE_REQUIRE(optionalOf(visit).parts, "the optional is empty");
                                 return *optionalOf(visit).parts;
                               }};
}

static Items lowerModuleCall(Visit &visit) {
  Node node = visit.node();
  auto place = visit.op->getAttrOfType<mlir::DenseI64ArrayAttr>("module");
  FileRef file = place ? visit.walk.module.file : nullptr;
  StringRef artifact = file ? file->bytes().substr(place[0], place[1]) : node.text("module");
  Vals results = hlo::emitModuleCall(artifact, file, visit.tensors(),
                                     node.has("platforms") ? node.texts("platforms")
                                                           : SmallVector<StringRef>());
  return {results.begin(), results.end()};
}

void addCallOps(Handlers &table) {
  for (StringRef kind :
       {"PartitionedCall", "StatefulPartitionedCall", "LegacyCall", "BatchFunction"})
    table[kind] = {.kind = Routes, .callee = "f"};
  table["func.call"] = {.kind = Routes, .callee = "callee"};
  table["XlaCallModule"] = {Computes, lowerModuleCall};
}

} // namespace lathe::tf
