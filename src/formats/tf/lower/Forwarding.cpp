// Ops that compute nothing: constants, identities, optionals, and those that only report.
#include "formats/tf/dialect/Dialect.h"
#include "formats/tf/lower/Carrier.h"
#include "support/Limits.h"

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

/// What a branch gives in place of a value that only the other one has. Nothing reads it.
static Items fakeValue(Visit &visit) {
  Ints shape = visit.node().shape("shape").value_or(Ints());
  llvm::replace(shape, kUnknown, int64_t{0});
  return {zeros(visit.node().resultType(), shape)};
}

static Items wrap(Visit &visit) {
  Optional wrapped{std::make_shared<Items>(visit.operands)};
  for (const Item &part : visit.operands)
    if (const Optional *inner = part.as<Optional>())
      wrapped.depth = std::max(wrapped.depth, inner->depth + 1);
  LATHE_REQUIRE(wrapped.depth < limits::kNesting, "optionals nest more than {0} deep",
                limits::kNesting);
  return {wrapped};
}

static const Optional &optionalOf(const Visit &visit) {
  LATHE_REQUIRE(visit.item(0).as<Optional>(), "its operand is no optional");
  return *visit.item(0).as<Optional>();
}

void addForwardingOps(Handlers &table) {
  table["Const"] = {Computes, lowerConst};
  table["Placeholder"] = {Computes, [](Visit &) -> Items { refuse("no input feeds it"); }};
  for (StringRef kind :
       {"Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot",
        "PlaceholderWithDefault", "CheckNumerics", "CheckNumericsV2", "DeepCopy", "GuaranteeConst",
        "Print", "XlaOptimizationBarrier", "_EagerConst", "_ArrayToList", "_ListToArray"})
    table[kind] = {Routes, forward};
  table["RefIdentity"] = {Routes, [](Visit &visit) { return visit.operands; }};
  for (StringRef kind : {"NoOp", "Assert", "PrintV2", "ControlTrigger"})
    table[kind] = {Routes, [](Visit &) { return Items(); }};
  table["ToBool"] = {Computes, [](Visit &visit) { return Items{truthOf(visit, visit.item(0))}; }};
  table["FakeParam"] = {Computes, fakeValue};

  table["OptionalNone"] = {Computes, [](Visit &) { return Items{Optional()}; }};
  table["OptionalFromValue"] = {Routes, wrap};
  table["OptionalHasValue"] = {Computes, [](Visit &visit) {
                                 return Items{scalarOf(DType::Bool, !!optionalOf(visit).parts)};
                               }};
  table["OptionalGetValue"] = {Computes, [](Visit &visit) {
                                 LATHE_REQUIRE(optionalOf(visit).parts, "the optional is empty");
                                 return *optionalOf(visit).parts;
                               }};
}

} // namespace lathe::tf
