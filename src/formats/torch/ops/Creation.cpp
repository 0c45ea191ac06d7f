// Ops that make tensors and numbers, and copies.
#include "formats/torch/IntegerKernels.h"
#include "formats/torch/ops/Rows.h"
#include "formulas/Arrays.h"

namespace lathe::torch {
namespace {

/// For `full`, `new_full`, `full_like` and their kin.
Val filled(const Node &n, Val value) {
  Val like = n.optional("self");
  LATHE_REQUIRE(like || !StringRef(n.call.op).ends_with("like"), "it needs a tensor");
  bool hasSize =
      llvm::any_of(n.call.inputs, [](const Argument &one) { return one.name == "size"; });
  return broadcast(cast(value, n.dtype), hasSize || !like ? n.sizes("size") : like.sizes());
}

/// As in PyTorch, floats are counted in float64.
Val counted(const Node &n) {
  Val end = n["end"], start = n.has("start") ? n["start"] : scalarOf(DType::I64, 0);
  Val step = n.has("step") ? n["step"] : scalarOf(DType::I64, 1);
  if (start.splat() == 0 && step.splat() == 1 && isInteger(end.dtype()))
    return iota(Size(end));
  DType dtype = isFloat(n.dtype) ? DType::F64 : DType::I64;
  auto isWhole = [](Val x) {
    return !isFloat(x.dtype()) || (x.splat() && *x.splat() == std::trunc(*x.splat()));
  };
  LATHE_REQUIRE(isFloat(n.dtype) || llvm::all_of(Vals{start, end, step}, isWhole),
                "integers with fractions for bounds or steps are not supported");
  return arange(cast(start, dtype), cast(end, dtype), cast(step, dtype));
}

Val spaced(const Node &n) {
  Size count = n.size("steps");
  Val start = cast(n["start"], DType::F64), end = cast(n["end"], DType::F64);
  LATHE_REQUIRE(isFloat(n.dtype), "only floats are supported");
  return start +
         cast(iota(count), DType::F64) * (end - start) / larger(count - 1, 1).val(DType::F64);
}

Val identity(const Node &n) {
  return equal(iota(n.size("n"), 0, 2), iota(n.size(n.has("m") ? "m" : "n"), 1, 2));
}

template <Binary keeps> Val triangular(const Node &n) {
  Val x = n[0];
  return select(
      binary(keeps, iota(x.size(-1), 1, 2), iota(x.size(-2), 0, 2) + n.size("diagonal").val()), x,
      0);
}

template <Binary keeps> Val placesOfTriangle(const Node &n) {
  return moveAxis(nonzero(binary(keeps, iota(n.size("col"), 1, 2),
                                 iota(n.size("row"), 0, 2) + n.integer("offset"))),
                  0, 1);
}

} // namespace

Rows creationRows() {
  constexpr Row::Kind kExact = Row::Exact;
  return {
      {"zeros new_zeros zeros_like zero empty new_empty empty_like",
       [](const Node &n) { return filled(n, scalarOf(n.dtype, 0)); }, kExact},
      {"ones new_ones ones_like", [](const Node &n) { return filled(n, scalarOf(n.dtype, 1)); },
       kExact},
      {"full new_full full_like", [](const Node &n) { return filled(n, n["fill_value"]); }, kExact},
      {"fill", [](const Node &n) { return filled(n, n["value"]); }, kExact},
      {"copy", [](const Node &n) { return broadcast(n.typed(1), n[0].sizes()); }, kExact},
      {"empty_strided new_empty_strided empty_permuted",
       [](const Node &n) {
         n.passOver({"stride", "physical_layout"});
         return filled(n, scalarOf(n.dtype, 0));
       },
       kExact},
      {"_to_copy", [](const Node &n) { return convertedTo(n[0], n.dtype); }, kExact},
      {"clone lift_fresh_copy scalar_tensor torch.sym_float", [](const Node &n) { return n[0]; },
       kExact},
      {"item _local_scalar_dense", [](const Node &n) { return reshape(n[0], {}); }, kExact},
      {"sym_size", [](const Node &n) { return n[0].size(n.axis()).val(DType::I64); }, kExact},
      {"sym_numel", [](const Node &n) { return n[0].sizes().product().val(DType::I64); }, kExact},
      {"arange", counted},
      {"linspace", spaced},
      {"logspace", [](const Node &n) { return pow(n.real("base"), spaced(n)); }},
      {"tril_indices", placesOfTriangle<Binary::LessEqual>},
      {"triu_indices", placesOfTriangle<Binary::GreaterEqual>},
      {"eye", identity},
      {"tril", triangular<Binary::LessEqual>, kExact},
      {"triu", triangular<Binary::GreaterEqual>, kExact},
  };
}

} // namespace lathe::torch
