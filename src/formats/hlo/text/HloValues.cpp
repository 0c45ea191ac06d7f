#include "formats/hlo/text/HloValues.h"

#include "formats/hlo/proto/Attributes.h"
#include "formats/hlo/proto/Literals.h"
#include "ir/build/Bounds.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace lathe::hlo {
namespace {

/// By XLA's numbers.
constexpr StringRef kTypeNames[] = {"",    "pred", "s8",   "s16",   "s32", "s64", "u8",
                                    "u16", "u32",  "u64",  "f16",   "f32", "f64", "",
                                    "",    "c64",  "bf16", "token", "c128"};

/// The attributes that are integers, flags or enums, or lists of them, and the paths to their
/// fields.
// clang-format off
constexpr std::pair<StringRef, StringRef> kPaths[] = {
    {"iota_dimension", "dimensions"}, {"slice_sizes", "gather_slice_sizes"},
    {"distribution", "rng_distribution"}, {"operand_precision", "precision.operands"},
    {"custom_call_has_side_effect", "has_side_effect"},
    {"lhs_batch_dims", "dot_dimension_numbers.lhs_batching_dimensions"},
    {"rhs_batch_dims", "dot_dimension_numbers.rhs_batching_dimensions"},
    {"lhs_contracting_dims", "dot_dimension_numbers.lhs_contracting_dimensions"},
    {"rhs_contracting_dims", "dot_dimension_numbers.rhs_contracting_dimensions"}};
/// Those that have their field's name.
constexpr StringRef kPlain[] = {
    "api_version", "batch_group_count", "channel_id", "dimensions", "dynamic_slice_sizes",
    "exponent_bits", "feature_group_count", "feature_index", "fft_length", "fft_type", "index",
    "indices_are_sorted", "is_stable", "k", "largest", "mantissa_bits", "unique_indices",
    "use_global_device_ids"};
/// For these opcodes, those that have the name of a field in this message.
constexpr std::pair<StringRef, StringRef> kMessages[] = {
    {"gather", "gather"}, {"scatter", "scatter_dimension_numbers"}, {"cholesky", "cholesky"},
    {"triangular-solve", "solve"}};
constexpr std::pair<StringRef, int> kWords[] = {
    {"false", 0}, {"true", 1}, {"default", 0}, {"high", 1}, {"highest", 2},
    {"fft", 0}, {"ifft", 1}, {"rfft", 2}, {"irfft", 3},
    {"no_transpose", 1}, {"transpose", 2}, {"adjoint", 3}, {"rng_uniform", 1}, {"rng_normal", 2},
    {"rng_default", 0}, {"rng_three_fry", 1}, {"rng_philox", 2},
    {"api_version_unspecified", 0}, {"api_version_original", 1},
    {"api_version_status_returning", 2}, {"api_version_status_returning_unified", 3},
    {"api_version_typed_ffi", 4}};
// clang-format on

void requireElements(HloScanner &in, StringRef constant) {
  if (in.isAt("...") || in.isAt("{...}"))
    in.fail(format("the elements of the constant {0} were left out\n"
                   "note: print the module with its large constants "
                   "(--xla_dump_large_constants), or save it as a proto or as StableHLO",
                   quoted(constant)));
}

template <typename T> T parseNumber(HloScanner &in) {
  StringRef text = in.word();
  if (text == "true" || text == "false")
    return text == "true";
  // A NaN may have its bits behind it.
  if (text.ends_with("nan") && in.touches("("))
    in.value();
  T number = 0;
  text.consume_front("+");
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    in.fail(format("{0} is no number of its type", quoted(text)));
  return number;
}

/// The elements come before their tensor, so that a shape cannot ask for memory that no text fills.
template <typename T> class Elements {
public:
  Elements(HloScanner &in, DType dtype, StringRef name) : in(in), dtype(dtype), name(name) {}

  Tensor parse(IntsRef shape) {
    parseAxis(shape);
    Tensor wide = Tensor::of<T>(values);
    if (isComplex(dtype))
      return wide.cast(dtype == DType::C64 ? DType::F32 : DType::F64)
          .dense()
          .reinterpret(dtype, shape);
    Tensor narrow = wide.cast(dtype).dense();
    if (!isFloat(dtype) && !llvm::equal(narrow.toVector<T>(), values))
      in.fail(format("the constant {0} has an element outside {1}", quoted(name), nameOf(dtype)));
    return narrow.reshape(shape);
  }

private:
  void parseAxis(IntsRef shape) {
    requireElements(in, name);
    if (shape.empty())
      return parseElement();
    int64_t count = 0;
    in.expect("{");
    in.list("}", [&] { parseAxis(shape.drop_front()), ++count; });
    if (count != shape.front())
      in.fail(format("the constant {0} has {1} elements along an axis of {2}", quoted(name), count,
                     shape.front()));
  }

  void parseElement() {
    if (!isComplex(dtype))
      return values.push_back(parseNumber<T>(in));
    for (StringRef before : {"(", ","}) {
      in.expect(before);
      values.push_back(parseNumber<T>(in));
    }
    in.expect(")");
  }

  HloScanner &in;
  DType dtype;
  StringRef name;
  std::vector<T> values;
};

/// "1_2x3_4", as a row of `least` to `most` numbers for each axis. The rest are zeros.
SmallVector<Ints> parseRows(HloScanner &in, size_t least, size_t most) {
  StringRef text = in.word();
  SmallVector<Ints> rows;
  for (StringRef part : llvm::split(text, 'x')) {
    Ints &row = rows.emplace_back();
    bool isBad = false;
    for (StringRef number : llvm::split(part, '_'))
      isBad |= number.getAsInteger(10, row.emplace_back());
    if (isBad || row.size() < least || row.size() > most)
      in.fail(format("{0} does not give each axis its numbers", quoted(text)));
    row.resize(most);
  }
  return rows;
}

void setColumns(proto::Instruction &instruction, StringRef message, ArrayRef<StringRef> fields,
                ArrayRef<Ints> rows) {
  for (auto [column, field] : llvm::enumerate(fields))
    setInts(&instruction, (message + "." + field).str(),
            llvm::map_to_vector(rows, [&](const Ints &row) { return row[column]; }));
}

void parseWindow(HloScanner &in, proto::Instruction &instruction) {
  static const llvm::StringMap<SmallVector<StringRef>> kFields = {
      {"size", {"size"}},           {"stride", {"stride"}},
      {"pad", {"low", "high"}},     {"lhs_dilate", {"base_dilation"}},
      {"rhs_dilate", {"dilation"}}, {"rhs_reversal", {"reversal"}}};
  in.expect("{");
  while (!in.take("}")) {
    StringRef name = in.word();
    auto fields = kFields.find(name);
    if (fields == kFields.end())
      in.fail(format("a window has no {0}", quoted(name)));
    in.expect("=");
    SmallVector<Ints> rows = parseRows(in, fields->second.size(), fields->second.size());
    if (instruction.window().axes().empty())
      setColumns(instruction, "window.axes", {"stride", "dilation", "base_dilation"},
                 SmallVector<Ints>(rows.size(), Ints(3, 1)));
    if (std::ssize(rows) != instruction.window().axes_size())
      in.fail("the lists of a window differ in length");
    setColumns(instruction, "window.axes", fields->second, rows);
  }
}

/// "b01f_01io->b01f"
void parseLabels(HloScanner &in, proto::Instruction &instruction) {
  StringRef text = in.value();
  auto [operands, output] = text.split("->");
  auto [input, kernel] = operands.split('_');
  auto read = [&](StringRef tensor, StringRef labels, StringRef letters, StringRef first,
                  StringRef second) {
    constexpr StringRef kDigits = "0123456789";
    Ints axes;
    for (char label : (letters + kDigits.take_front(input.size() - 2)).str())
      axes.push_back(static_cast<int64_t>(labels.find(label)));
    if (axes.size() != labels.size() || llvm::is_contained(axes, -1))
      in.fail(format("{0} does not label each axis once", quoted(text)));
    setInts(&instruction, format("convolution.{0}_{1}_dimension", tensor, first), axes[0]);
    setInts(&instruction, format("convolution.{0}_{1}_dimension", tensor, second), axes[1]);
    setInts(&instruction, format("convolution.{0}_spatial_dimensions", tensor),
            IntsRef(axes).drop_front(2));
  };
  read("input", input, "bf", "batch", "feature");
  read("kernel", kernel, "io", "input_feature", "output_feature");
  read("output", output, "bf", "batch", "feature");
}

/// "{[0:4], [1:9:2]}"
void parseRanges(HloScanner &in, proto::Instruction &instruction) {
  in.expect("{");
  in.list("}", [&] {
    proto::Range *range = instruction.add_ranges();
    in.expect("[");
    range->set_start(in.integer());
    in.expect(":");
    range->set_limit(in.integer());
    range->set_stride(in.take(":") ? in.integer() : 1);
    in.expect("]");
  });
}

SmallVector<Ints> parseLists(HloScanner &in) {
  SmallVector<Ints> lists;
  in.expect("{");
  in.list("}", [&] { lists.push_back(in.integers()); });
  return lists;
}

void parseGroups(HloScanner &in, proto::Instruction &instruction) {
  if (!in.isAt("{"))
    return instruction.mutable_devices()->set_iota(in.value().str());
  for (const Ints &ids : parseLists(in))
    instruction.add_groups()->mutable_ids()->Add(ids.begin(), ids.end());
}

void parsePairs(HloScanner &in, proto::Instruction &instruction) {
  SmallVector<Ints> pairs = parseLists(in);
  if (llvm::any_of(pairs, [](const Ints &pair) { return pair.size() != 2; }))
    in.fail("a pair has one source and one target");
  setColumns(instruction, "pairs", {"source", "target"}, pairs);
}

void parseMetadata(HloScanner &in, proto::Instruction &instruction) {
  in.expect("{");
  while (!in.take("}")) {
    StringRef name = in.word();
    in.expect("=");
    if (name == "op_name")
      instruction.mutable_metadata()->set_op_name(in.string());
    else
      in.value();
  }
}

Ints parseIntegers(HloScanner &in) {
  Ints values;
  auto one = [&] {
    const auto *known = llvm::find_if(
        kWords, [&](const auto &word) { return in.peekWord().equals_insensitive(word.first); });
    values.push_back(known == std::end(kWords) ? in.integer() : (in.word(), known->second));
  };
  if (in.take("{"))
    in.list("}", one);
  else
    one();
  return values;
}

/// Empty for an attribute that is not made of integers.
std::string pathOf(StringRef name, StringRef opcode) {
  if (llvm::is_contained(kPlain, name))
    return name.str();
  // A dot has an algorithm too, which is a precision.
  if (name == "algorithm" && opcode == "rng-bit-generator")
    return "rng_algorithm";
  for (auto [known, path] : kPaths)
    if (known == name)
      return path.str();
  for (auto [known, message] : kMessages)
    if (known == opcode && proto::Instruction::descriptor()
                               ->FindFieldByName(message.str())
                               ->message_type()
                               ->FindFieldByName(name.str()))
      return (message + "." + name).str();
  return "";
}

} // namespace

bool isAtShape(HloScanner &in) {
  return in.isAt("(") || (!in.peekWord().empty() && in.touches((in.peekWord() + "[").str()));
}

proto::Shape parseShape(HloScanner &in, int64_t depth) {
  if (depth > limits::kNesting)
    in.fail(format("tuples nest more than {0} deep", limits::kNesting));
  proto::Shape shape;
  if (in.take("(")) {
    shape.set_element_type(kTupleType);
    in.list(")", [&] { *shape.add_elements() = parseShape(in, depth + 1); });
    return shape;
  }
  StringRef name = in.word();
  const auto *type = llvm::find(kTypeNames, name);
  if (type == std::end(kTypeNames) || name.empty())
    in.fail(format("the element type {0} is not supported", quoted(name)));
  shape.set_element_type(static_cast<int>(type - std::begin(kTypeNames)));
  in.expect("[");
  in.list("]", [&] {
    bool isUnbounded = in.take("?");
    shape.add_is_dynamic(isUnbounded || in.take("<="));
    shape.add_dimensions(isUnbounded ? 0 : in.integer());
    if (shape.dimensions_size() > limits::kRank)
      in.fail(format("a tensor has more than {0} axes", limits::kRank));
  });
  // The body of a computation may follow its result's shape at once.
  HloScanner ahead = in;
  if (!in.touches("{") || !ahead.take("{") ||
      !(ahead.isAt("}") || ahead.isAt(":") || llvm::isDigit((ahead.peekWord() + " ").str()[0])))
    return shape;
  in.expect("{");
  while (!in.isAt(":") && !in.isAt("}")) {
    shape.mutable_layout()->add_minor_to_major(in.integer());
    in.take(",");
  }
  while (!in.take("}"))
    if (StringRef rest = in.value(); rest.contains("T("))
      shape.mutable_layout()->add_tiles(rest.str());
  return shape;
}

proto::Literal parseLiteral(HloScanner &in, const proto::Shape &shape, StringRef name) {
  requireElements(in, name);
  proto::Literal literal;
  *literal.mutable_shape() = shape;
  if (shape.element_type() == kTupleType) {
    in.expect("(");
    for (const proto::Shape &element : shape.elements()) {
      // A tuple's parts repeat their shapes, but only those of tensors.
      if (isAtShape(in) && !in.isAt("("))
        parseShape(in);
      *literal.add_elements() = parseLiteral(in, element, name);
      in.take(",");
    }
    in.expect(")");
    return literal;
  }
  // Text is in row-major order, whatever the layout.
  literal.mutable_shape()->clear_layout();
  DType dtype = elementTypeOf(shape);
  Ints sizes(shape.dimensions().begin(), shape.dimensions().end());
  requireWithinLimits(sizes);
  putElements(dtype == DType::U64 ? Elements<uint64_t>(in, dtype, name).parse(sizes)
              : isFloat(dtype) || isComplex(dtype)
                  ? Elements<double>(in, dtype, name).parse(sizes)
                  : Elements<int64_t>(in, dtype, name).parse(sizes),
              literal);
  return literal;
}

void parseAttribute(HloScanner &in, StringRef name, proto::Instruction &instruction) {
  using Parser = void (*)(HloScanner &, proto::Instruction &);
  using proto::Instruction;
  static const llvm::StringMap<Parser> kParsers = {
      {"window", parseWindow},
      {"dim_labels", parseLabels},
      {"slice", parseRanges},
      {"replica_groups", parseGroups},
      {"source_target_pairs", parsePairs},
      {"metadata", parseMetadata},
      {"padding",
       [](HloScanner &in, Instruction &to) {
         setColumns(to, "pad.axes", {"low", "high", "interior"}, parseRows(in, 2, 3));
       }},
      {"direction",
       [](HloScanner &in, Instruction &to) { to.set_comparison_direction(in.word().str()); }},
      {"type", [](HloScanner &in, Instruction &to) { to.set_compare_type(in.word().str()); }},
      {"epsilon", [](HloScanner &in, Instruction &to) { to.set_epsilon(parseNumber<float>(in)); }},
      {"custom_call_target",
       [](HloScanner &in, Instruction &to) { to.set_call_target_name(in.string()); }},
      {"backend_config",
       [](HloScanner &in, Instruction &to) {
         to.set_backend_config(in.isAt("\"") ? in.string() : in.value().str());
       }},
      {"sharding",
       [](HloScanner &in, Instruction &to) { to.mutable_sharding()->set_text(in.value().str()); }}};
  if (Parser parser = kParsers.lookup(name))
    parser(in, instruction);
  else if (std::string path = pathOf(name, instruction.opcode()); !path.empty())
    setInts(&instruction, path, parseIntegers(in));
  else
    in.value();
}

} // namespace lathe::hlo
