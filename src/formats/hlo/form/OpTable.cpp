#include "formats/hlo/form/OpTable.h"

#include "support/Names.h"
#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::hlo {
namespace {

using enum Kind;
using enum Syntax;
using FieldList = std::vector<Field>;

Count atLeast(int count) { return {count, true}; }
Field keyed(StringRef keyword, StringRef name, Kind kind, StringRef type = {}) {
  return {name, kind, type, keyword};
}
Field inVersion2(Field field) {
  field.since = 2;
  return field;
}
Field withDefault(int64_t otherwise, Field field) {
  field.otherwise = otherwise;
  return field;
}
Field ones(StringRef name, StringRef keyword = {}) {
  return withDefault(1, keyed(keyword, name, List));
}
FieldList inChlo(FieldList fields) {
  for (Field &field : fields)
    field.dialect = "chlo";
  return fields;
}
FieldList operator+(FieldList fields, const Field &more) {
  fields.push_back(more);
  return fields;
}

// clang-format off
std::vector<OpRow> makeRows() {
  Count any = atLeast(0), some = atLeast(1);
  Field precision = keyed("precision", "precision_config", Enums, "precision");
  Field dimension = keyed("dim", "dimension", Integer);
  Field iota = keyed("dim", "iota_dimension", Integer);
  Field broadcast = keyed("dims", "broadcast_dimensions", List);
  Field padding = keyed("pad", "padding", Table);
  Field sorted{"indices_are_sorted", Flag};
  Field groups{"replica_groups", Table}, pairs{"source_target_pairs", Table};
  Field channel{"channel_handle", Struct, "channel_handle"}, global{"use_global_device_ids", Unit};
  Field outSharding = keyed("out_sharding", "out_sharding", Shardy, "sharding");
  FieldList norm = {{"epsilon", Number}, {"feature_index", Integer}};
  FieldList gather = {{"dimension_numbers", Struct, "gather"}, sorted};
  FieldList transfer = {channel, {"is_host_transfer", Flag}, inVersion2(pairs)};
  FieldList compare = {{"comparison_direction", Enum, "comparison_direction"},
                       {"compare_type", Enum, "comparison_type"}};
  FieldList conv = {
      {"dimension_numbers", Struct, "conv"}, ones("window_strides", "stride"), padding,
      ones("lhs_dilation", "lhs_dilate"), ones("rhs_dilation", "rhs_dilate"),
      keyed("reverse", "window_reversal", Flags), withDefault(1, {"feature_group_count", Integer}),
      withDefault(1, {"batch_group_count", Integer}), precision};
  FieldList shardings = {keyed("in_shardings", "in_shardings", Shardy, "sharding_per_value"),
                         keyed("out_shardings", "out_shardings", Shardy, "sharding_per_value")};
  return {
    {"abs ceil convert count_leading_zeros floor imag negate not popcnt real round_nearest_afz "
     "round_nearest_even sign uniform_dequantize uniform_quantize", 1, 1, Uniform},
    {"cbrt cosine exponential exponential_minus_one log log_plus_one logistic rsqrt sine sqrt tan "
     "tanh", 1, 1, Uniform, {inVersion2({"result_accuracy", Struct, "result_accuracy"})}},
    {"add and atan2 divide maximum minimum multiply or power remainder shift_left "
     "shift_right_arithmetic shift_right_logical subtract xor", 2, 1, Uniform},
    {"clamp", 3, 1, Uniform},
    {"bitcast_convert is_finite reshape", 1, 1, Functional},
    {"complex dynamic_reshape", 2, 1, Functional},
    {"select", 3, 1, Functional},
    {"real_dynamic_slice", 4, 1, Functional},
    {"dynamic_pad", 5, 1, Functional},
    {"dynamic_update_slice", atLeast(2), 1, Functional},
    {"compare", 2, 1, Generic, compare},
    {"reduce_precision", 1, 1, Generic,
     {{"exponent_bits", Integer32}, {"mantissa_bits", Integer32}}},

    {"constant chlo.constant sdy.constant", 0, 1, Generic, {{"value", Other}}},
    {"iota", 0, 1, Uniform, {iota}},
    {"dynamic_iota", 1, 1, Functional, {iota}},
    {"broadcast", 1, 1, Functional, {keyed("sizes", "broadcast_sizes", List)}},
    {"broadcast_in_dim", 1, 1, Functional, {broadcast}},
    {"dynamic_broadcast_in_dim", 2, 1, Functional,
     {broadcast, {"known_expanding_dimensions", List}, {"known_nonexpanding_dimensions", List}}},
    {"concatenate", some, 1, Functional, {dimension}},
    {"get_dimension_size", 1, 1, Functional, {dimension}},
    {"set_dimension_size", 2, 1, Functional, {dimension}},
    {"transpose", 1, 1, Functional, {keyed("dims", "permutation", List)}},
    {"reverse", 1, 1, Uniform, {keyed("dims", "dimensions", List)}},
    {"slice", 1, 1, Generic, {{"start_indices", List}, {"limit_indices", List}, {"strides", List}}},
    {"dynamic_slice", some, 1, Functional, {keyed("sizes", "slice_sizes", List)}},
    {"pad", 2, 1, Functional,
     {keyed("low", "edge_padding_low", List), keyed("high", "edge_padding_high", List),
      keyed("interior", "interior_padding", List)}},
    {"gather", 2, 1, Generic, gather + Field{"slice_sizes", List}},
    {"dynamic_gather", 3, 1, Generic, gather},
    {"torch_index_select", 2, 1, Generic, {{"dim", Integer}, {"batch_dims", Integer}}},
    {"scatter", atLeast(3), some, Generic,
     {{"scatter_dimension_numbers", Struct, "scatter"}, sorted, {"unique_indices", Flag}}, 1},

    {"dot", 2, 1, Generic, {precision}},
    {"dot_general", 2, 1, Generic,
     {{"dot_dimension_numbers", Struct, "dot"}, precision,
      inVersion2(keyed("algorithm", "algorithm", Struct, "dot_algorithm"))}},
    {"einsum", 2, 1, Generic, {keyed("config", "einsum_config", Text)}},
    {"unary_einsum", 1, 1, Generic, {keyed("config", "einsum_config", Text)}},
    {"convolution", 2, 1, Generic, conv},
    {"dynamic_conv", 3, 1, Generic, conv},
    {"batch_norm_inference", 5, 1, Generic, norm},
    {"batch_norm_training", 3, 3, Generic, norm},
    {"batch_norm_grad", 5, 3, Generic, norm},
    {"cholesky", 1, 1, Uniform, {keyed("lower", "lower", Flag)}},
    {"triangular_solve", 2, 1, Generic,
     {{"left_side", Flag}, {"lower", Flag}, {"unit_diagonal", Flag},
      {"transpose_a", Enum, "transpose"}}},
    {"fft", 1, 1, Functional,
     {keyed("type", "fft_type", Enum, "fft_type"), keyed("length", "fft_length", List)}},
    {"rng", 3, 1, Functional,
     {keyed("distribution", "rng_distribution", Enum, "rng_distribution")}},
    {"rng_bit_generator", 1, 2, Functional,
     {keyed("algorithm", "rng_algorithm", Enum, "rng_algorithm")}},

    {"reduce", atLeast(2), some, Generic, {{"dimensions", List}}, 1},
    {"map", some, 1, Generic, {{"dimensions", List}}, 1},
    {"reduce_window", atLeast(2), some, Generic,
     {{"window_dimensions", List}, ones("window_strides"), ones("base_dilations"),
      ones("window_dilations"), padding}, 1},
    {"select_and_scatter", 3, 1, Generic,
     {ones("window_dimensions"), ones("window_strides"), padding}, 2},
    {"sort", some, some, Generic,
     {withDefault(-1, {"dimension", Integer}), {"is_stable", Flag}}, 1},

    {"if", 1, any, Generic, {}, 2},
    {"case", 1, any, Generic, {}, some},
    {"while", any, any, Generic, {}, 2},
    {"return sdy.return", any, 0},
    {"optimization_barrier", any, any},
    {"tuple after_all", any, 1},
    {"get_tuple_element", 1, 1, Generic, {{"index", Integer32}}},
    {"composite", any, any, Generic,
     {{"name", Text}, {"composite_attributes", Other}, {"decomposition", Symbol},
      {"version", Integer32}}, any},
    {"custom_call", any, any, Generic,
     {{"call_target_name", Text}, {"has_side_effect", Flag}, {"backend_config", Other},
      withDefault(1, {"api_version", Integer32}), {"called_computations", Symbols},
      {"operand_layouts", Array}, {"result_layouts", Array}, {"output_operand_aliases", Array},
      inVersion2({"result_tilings", Array})}},

    {"create_token partition_id replica_id", 0, 1, Uniform},
    {"all_gather", some, some, Generic, {{"all_gather_dim", Integer}, groups, channel, global}},
    {"all_reduce", some, some, Generic, {groups, channel, global}, 1},
    {"reduce_scatter", 1, 1, Generic, {{"scatter_dimension", Integer}, groups, channel, global}, 1},
    {"all_to_all", some, some, Generic,
     {{"split_dimension", Integer}, {"concat_dimension", Integer}, {"split_count", Integer},
      groups, channel}},
    {"collective_broadcast", some, some, Generic,
     {groups, channel, inVersion2({"has_dynamic_root", Unit})}},
    {"collective_reduce", some, some, Generic,
     {groups, channel, global, {"has_dynamic_root", Unit}}, 1},
    {"collective_permute", 1, 1, Generic, {pairs, channel}},
    {"cross-replica-sum", 1, 1, Generic, {groups}},
    {"send", some, 1, Generic, transfer},
    {"recv", 1, some, Generic, transfer},
    {"infeed", 1, some, Generic, {{"infeed_config", Text}, {"layout", Array}}},
    {"outfeed", some, 1, Generic, {{"outfeed_config", Text}}},
    {"async_start", any, any, Generic, {}, 1},
    {"async_done", 1, any},

    {"chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.bessel_i1e chlo.conj "
     "chlo.cosh chlo.digamma chlo.erf chlo.erf_inv chlo.erfc chlo.is_inf chlo.is_neg_inf "
     "chlo.is_pos_inf chlo.lgamma chlo.sinh chlo.square chlo.tan chlo.constant_like", 1, 1},
    {"chlo.mulhi chlo.next_after chlo.polygamma chlo.zeta", 2, 1},
    {"chlo.broadcast_add chlo.broadcast_and chlo.broadcast_atan2 chlo.broadcast_complex "
     "chlo.broadcast_divide chlo.broadcast_maximum chlo.broadcast_minimum chlo.broadcast_multiply "
     "chlo.broadcast_next_after chlo.broadcast_or chlo.broadcast_polygamma chlo.broadcast_power "
     "chlo.broadcast_remainder chlo.broadcast_shift_left chlo.broadcast_shift_right_arithmetic "
     "chlo.broadcast_shift_right_logical chlo.broadcast_subtract chlo.broadcast_xor "
     "chlo.broadcast_zeta", 2, 1, Generic, {broadcast}},
    {"chlo.broadcast_compare", 2, 1, Generic, inChlo(compare) + broadcast},
    {"chlo.broadcast_select", 3, 1},
    {"chlo.top_k", 1, 2, Generic, {keyed("k", "k", Integer)}},

    {"sdy.mesh", 0, 0, Generic, {{"sym_name", Text}, {"mesh", Shardy, "mesh"}}},
    {"sdy.sharding_constraint sdy.reshard", 1, 1, Generic, {{"sharding", Shardy, "sharding"}}},
    {"sdy.sharding_group", 1, 0, Generic, {keyed("group_id", "group_id", Integer)}},
    {"sdy.propagation_barrier", 1, 1, Generic, {{"allowed_direction", Other}}},
    {"sdy.manual_computation", any, any, Generic,
     shardings + keyed("manual_axes", "manual_axes", Shardy, "manual_axes"), 1},
    {"sdy.named_computation", any, any, Generic, shardings + Field{"name", Text}, 1},
    {"sdy.all_gather", 1, 1, Generic,
     {{"gathering_axes", Shardy, "list_of_axis_ref_lists"}, outSharding}},
    {"sdy.all_slice", 1, 1, Generic,
     {{"slicing_axes", Shardy, "list_of_axis_ref_lists"}, outSharding}},
    {"sdy.all_reduce", 1, 1, Generic, {{"reduction_axes", Shardy, "axis_ref_list"}, outSharding}},
    {"sdy.all_to_all", 1, 1, Generic, {{"params", Shardy, "all_to_all_param_list"}, outSharding}},
    {"sdy.collective_permute", 1, 1, Generic, {outSharding}},
  };
}

llvm::StringMap<FieldList> makeStructs() {
  return {
    {"gather",
     {{"offset_dims", List}, {"collapsed_slice_dims", List},
      inVersion2({"operand_batching_dims", List}),
      inVersion2({"start_indices_batching_dims", List}), {"start_index_map", List},
      {"index_vector_dim", Integer}}},
    {"scatter",
     {{"update_window_dims", List}, {"inserted_window_dims", List},
      inVersion2({"input_batching_dims", List}),
      inVersion2({"scatter_indices_batching_dims", List}), {"scatter_dims_to_operand_dims", List},
      {"index_vector_dim", Integer}}},
    {"dot",
     {{"lhs_batching_dimensions", List}, {"rhs_batching_dimensions", List},
      {"lhs_contracting_dimensions", List}, {"rhs_contracting_dimensions", List}}},
    // The pretty syntax relies on this order: for each tensor, two letters and then the digits.
    {"conv",
     {keyed("b", "input_batch_dimension", Integer), keyed("f", "input_feature_dimension", Integer),
      {"input_spatial_dimensions", List}, keyed("i", "kernel_input_feature_dimension", Integer),
      keyed("o", "kernel_output_feature_dimension", Integer), {"kernel_spatial_dimensions", List},
      keyed("b", "output_batch_dimension", Integer),
      keyed("f", "output_feature_dimension", Integer), {"output_spatial_dimensions", List}}},
    {"dot_algorithm",
     {{"lhs_precision_type", Other}, {"rhs_precision_type", Other}, {"accumulation_type", Other},
      {"lhs_component_count", Integer}, {"rhs_component_count", Integer},
      {"num_primitive_operations", Integer}, {"allow_imprecise_accumulation", Flag}}},
    {"channel_handle", {{"handle", Integer}, {"type", Integer}}},
    {"result_accuracy",
     {{"atol", Other}, {"rtol", Other}, {"ulps", Integer}, {"mode", Enum, "result_accuracy_mode"}}},
    {"output_operand_alias",
     {{"output_tuple_indices", List}, {"operand_index", Integer}, {"operand_tuple_indices", List}}},
  };
}
// clang-format on

} // namespace

const OpRow *findOp(StringRef name) {
  static const std::vector<OpRow> rows = makeRows();
  static const llvm::StringMap<const OpRow *> byName = [] {
    llvm::StringMap<const OpRow *> map;
    for (const OpRow &row : rows)
      for (StringRef one : llvm::split(row.names, ' '))
        map[one.contains('.') ? one.str() : "stablehlo." + one.str()] = &row;
    return map;
  }();
  return byName.lookup(name);
}

const Field *findField(ArrayRef<Field> fields, StringRef name) {
  const Field *found = llvm::find_if(fields, [&](const Field &f) { return f.name == name; });
  return found == fields.end() ? nullptr : found;
}

ArrayRef<Field> structFields(StringRef type) {
  static const llvm::StringMap<FieldList> structs = makeStructs();
  auto found = structs.find(type);
  return found == structs.end() ? ArrayRef<Field>() : ArrayRef(found->second);
}

int64_t EnumRow::numberOf(StringRef name) const {
  auto found = llvm::find(cases, name);
  LATHE_REQUIRE(!name.empty() && found != cases.end(), "{0} is no {1}", quoted(name), type);
  return found - cases.begin();
}

StringRef EnumRow::nameOf(uint64_t number) const {
  LATHE_REQUIRE(number < cases.size() && !cases[number].empty(), "{0} is no {1}", number, type);
  return cases[number];
}

ArrayRef<EnumRow> enums() {
  static const std::vector<EnumRow> rows = {
      {"comparison_direction", 3, {"EQ", "NE", "GE", "GT", "LE", "LT"}},
      {"comparison_type", 4, {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}},
      {"fft_type", 7, {"FFT", "IFFT", "RFFT", "IRFFT"}},
      {"precision", 11, {"DEFAULT", "HIGH", "HIGHEST"}},
      {"rng_algorithm", 12, {"DEFAULT", "THREE_FRY", "PHILOX"}},
      {"rng_distribution", 13, {"", "UNIFORM", "NORMAL"}},
      {"transpose", 16, {"", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}},
      {"result_accuracy_mode", 19, {"DEFAULT", "HIGHEST", "TOLERANCE"}},
  };
  return rows;
}

const EnumRow *findEnum(StringRef type) {
  const EnumRow *found = llvm::find_if(enums(), [&](const EnumRow &e) { return e.type == type; });
  return found == enums().end() ? nullptr : found;
}

} // namespace lathe::hlo
