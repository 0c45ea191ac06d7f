#include "formats/hlo/Decode.h"
#include "formats/hlo/form/Form.h"
#include "formats/hlo/jax/CallingConvention.h"
#include "hlo/Exported_generated.h"
#include "ir/build/Bounds.h"
#include "ir/dialect/Dialect.h"
#include "support/Limits.h"
#include "support/Refusal.h"
#include "llvm/Support/Endian.h"

namespace lathe::hlo {
namespace {

constexpr int kNewestConvention = 10;
constexpr const char *kDamaged =
    "the jax.export file is damaged or cut short\nnote: copy or export it again";

StringRef textOf(const flatbuffers::String *text) { return {text->c_str(), text->size()}; }

template <typename T> std::vector<T> listOf(const flatbuffers::Vector<T> *vector) {
  return vector ? std::vector<T>(vector->begin(), vector->end()) : std::vector<T>();
}
template <typename T>
std::vector<const T *> listOf(const flatbuffers::Vector<flatbuffers::Offset<T>> *vector) {
  std::vector<const T *> list;
  for (unsigned i = 0; vector && i < vector->size(); ++i)
    list.push_back(vector->Get(i));
  return list;
}

using Verifier = flatbuffers::Verifier;

/// A string of a list that Exported.fbs declares as offsets, or nothing past its end.
std::optional<StringRef> textAt(const flatbuffers::Vector<uint32_t> *offsets, size_t index,
                                const Verifier &verifier) {
  if (!offsets || index >= offsets->size())
    return {};
  const auto *text = reinterpret_cast<const flatbuffers::String *>(
      offsets->Data() + sizeof(uint32_t) * index + offsets->Get(index));
  LATHE_REQUIRE(verifier.VerifyString(text), kDamaged);
  return textOf(text);
}

/// An input's sizes as text, and its type. A random key is two or four words.
struct Input {
  Input(const jax::Array &array, const Verifier &verifier) {
    using enum DType;
    constexpr DType kTypes[] = {Bool, I8,  I16, I32, I64, U8,   U16, U32,
                                U64,  F16, F32, F64, C64, C128, BF16};
    constexpr int kThreefryKey = 27, kLastKey = 29;
    LATHE_REQUIRE(!array.shape() || array.shape()->size() <= limits::kRank,
                  "an input's rank is over the limit of {0}", limits::kRank);
    while (std::optional<StringRef> size = textAt(array.shape(), sizes.size(), verifier))
      sizes.push_back(*size);
    int code = static_cast<uint8_t>(array.dtype());
    if (code < std::size(kTypes)) {
      dtype = kTypes[code];
    } else if (code >= kThreefryKey && code <= kLastKey) {
      dtype = U32;
      sizes.push_back(code == kThreefryKey ? "2" : "4");
    }
  }

  Ints shape() const {
    return llvm::map_to_vector<6>(sizes, [](StringRef text) {
      int64_t size = 0;
      return text.getAsInteger(10, size) || size < 0 ? kUnknown : size;
    });
  }

  SmallVector<StringRef> sizes;
  std::optional<DType> dtype;
};

/// Appends JAX's name of each leaf, or nothing where the file lacks a part of that name.
void nameLeaves(const jax::Tree &tree, StringRef path, const Verifier &verifier,
                std::vector<std::string> &names) {
  constexpr size_t kLongestName = 1024; // Each leaf repeats the keys above it.
  if (path.size() > kLongestName)
    path = "";
  if (tree.kind() == jax::TreeKind::Leaf)
    names.push_back(path.str());
  for (auto [index, child] : llvm::enumerate(listOf(tree.children()))) {
    std::optional<StringRef> key = textAt(tree.keys(), index, verifier);
    std::string step = key ? format("'{0}'", key->take_front(kLongestName)) : std::to_string(index);
    nameLeaves(*child, path.empty() ? "" : format("{0}[{1}]", path, step), verifier, names);
  }
}

/// The file has the names of arguments that were passed by keyword, and of no others.
std::vector<std::string> inputNames(const jax::Tree *tree, const Verifier &verifier) {
  std::vector<std::string> names;
  for (const jax::Tree *group : listOf(tree ? tree->children() : nullptr))
    for (auto [index, argument] : llvm::enumerate(listOf(group->children())))
      nameLeaves(*argument, textAt(group->keys(), index, verifier).value_or(""), verifier, names);
  return names;
}

std::vector<const jax::Array *> declaredInputs(const jax::Exported &exported) {
  if (!exported.input_indices())
    return listOf(exported.inputs());
  // `kept_inputs` numbers no more, and each costs far more memory than its index in the file.
  LATHE_REQUIRE(exported.input_indices()->size() <= UINT16_MAX + 1, kDamaged);
  std::vector<const jax::Array *> unique = listOf(exported.unique_arrays()), inputs;
  for (uint32_t index : *exported.input_indices()) {
    LATHE_REQUIRE(index < unique.size(), kDamaged);
    inputs.push_back(unique[index]);
  }
  return inputs;
}

/// Gives main every input that was declared, and the formulas of their sizes.
void restoreInputs(Function main, const jax::Exported &exported, const Verifier &verifier) {
  mlir::MLIRContext *context = main.getContext();
  mlir::Builder builder(context);
  std::vector<const jax::Array *> inputs = declaredInputs(exported);
  std::vector<uint16_t> kept = listOf(exported.kept_inputs());
  std::vector<std::string> names = inputNames(exported.input_tree(), verifier);
  names.resize(inputs.size());
  size_t tokens = llvm::count_if(main.getArgumentTypes(), isToken);
  LATHE_REQUIRE(tokens + kept.size() == main.getNumArguments() &&
                    std::ranges::adjacent_find(kept, std::greater_equal()) == kept.end() &&
                    (kept.empty() || kept.back() < inputs.size()),
                "the jax.export file is damaged: its inputs are not those of its module");
  // The function's type and attributes are replaced whole, so that is done once.
  SmallVector<mlir::DictionaryAttr> old;
  main.getAllArgAttrs(old);
  ArrayRef<mlir::DictionaryAttr> rest = ArrayRef(old).drop_front(tokens);
  SmallVector<mlir::DictionaryAttr> attributes(ArrayRef(old).take_front(tokens));
  for (auto [index, array] : llvm::enumerate(inputs)) {
    Input input(*array, verifier);
    Ints shape = input.shape();
    mlir::NamedAttrList own;
    if (llvm::binary_search(kept, index)) {
      own = rest.consume_front();
    } else {
      LATHE_REQUIRE(input.dtype, "input {0} has an element type that is not supported", index);
      requireWithinLimits(shape);
      auto type = mlir::RankedTensorType::get(shape, toElementType(*input.dtype, context));
      main.front().insertArgument(tokens + index, type,
                                  names[index].empty() ? builder.getUnknownLoc()
                                                       : nameLocation(context, names[index]));
    }
    if (llvm::is_contained(shape, kUnknown))
      own.set("jax.shape", builder.getStrArrayAttr(input.sizes));
    attributes.push_back(own.getDictionary(context));
  }
  main.setType(builder.getFunctionType(main.front().getArgumentTypes(), main.getResultTypes()));
  main.setAllArgAttrs(attributes);
}

} // namespace

// The file has no identifier. Its root table begins with a small version and has an artifact.
bool isExport(StringRef bytes) {
  auto read = [&](int64_t at, int64_t size) -> int64_t {
    if (at < 0 || at + size > bytes.size())
      return -1;
    const char *data = bytes.data() + at;
    return size == 2 ? llvm::support::endian::read16le(data)
                     : static_cast<int32_t>(llvm::support::endian::read32le(data));
  };
  constexpr int64_t kFurthestRoot = 256, kNewestVersion = 64;
  int64_t root = read(0, 4), fields = root - read(root, 4);
  if (root < 4 || root > kFurthestRoot || bytes.substr(4, 4) == "TFL3" ||
      read(fields, 2) <= jax::Exported::VT_CALLING_CONVENTION)
    return false;
  int64_t version = read(root + read(fields + jax::Exported::VT_SERIALIZATION_VERSION, 2), 2);
  return version >= 1 && version <= kNewestVersion &&
         read(fields + jax::Exported::VT_ARTIFACT, 2) > 0;
}

Module decodeExport(const Encoded &encoded, mlir::MLIRContext *context) {
  const auto *data = reinterpret_cast<const uint8_t *>(encoded.bytes.data());
  LATHE_REQUIRE(encoded.bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE,
                "a jax.export file cannot be larger than 2 GB");
  // A table and the reference to it take eight bytes. More of them are met only if they are shared.
  Verifier verifier(data, encoded.bytes.size(), limits::kNesting, encoded.bytes.size() / 8);
  LATHE_REQUIRE(jax::VerifyExportedBuffer(verifier) && jax::GetExported(data)->artifact(),
                kDamaged);
  const jax::Exported &exported = *jax::GetExported(data);
  LATHE_REQUIRE(exported.calling_convention() <= kNewestConvention,
                "the jax.export file has calling convention {0}, and the newest known one is {1}\n"
                "note: export it with JAX_EXPORT_CALLING_CONVENTION_VERSION={1}",
                exported.calling_convention(), kNewestConvention);
  StringRef artifact(reinterpret_cast<const char *>(exported.artifact()->data()),
                     exported.artifact()->size());
  LATHE_REQUIRE(isBytecode(artifact), "the jax.export file is damaged: it holds no bytecode");

  Module module = decodeBytecode({artifact, encoded.file}, context);
  choosePlatform(*module, llvm::map_to_vector(listOf(exported.platforms()), textOf));
  restoreInputs(exportedMain(*module), exported, verifier);
  return module;
}

} // namespace lathe::hlo
