#include "formats/torch/Node.h"

#include "formats/torch/ops/Rows.h"
#include "ir/build/Bounds.h"
#include "support/Names.h"

namespace lathe::torch {
namespace {

/// They say where and how a result is stored, or serve training. Its type is recorded with it.
constexpr StringRef kIdle[] = {"dtype",
                               "layout",
                               "device",
                               "pin_memory",
                               "memory_format",
                               "non_blocking",
                               "copy",
                               "cudnn_enable",
                               "cudnn_enabled",
                               "momentum",
                               "implicit",
                               "padding_idx",
                               "scale_grad_by_freq",
                               "sparse",
                               "sparse_grad",
                               "half_to_float",
                               "stable",
                               "sorted",
                               "path",
                               "unsafe",
                               "noise",
                               "out_int32",
                               "compute_mode",
                               "out_dtype",
                               "output_dtype",
                               "input_dtype",
                               "scale_dtype",
                               "zero_point_dtype",
                               "assume_unique",
                               "check_errors"};

DType widened(DType dtype) { return isFloat(dtype) && byteWidth(dtype) == 2 ? DType::F32 : dtype; }

std::string describe(Key key) {
  return key.name.empty() ? std::to_string(key.position) : quoted(key.name);
}

} // namespace

Node::Node(const Call &call, const Block &block, ArrayRef<Argument> defaults,
           ArrayRef<Val> operands, DType dtype, bool widens, Runner runner)
    : call(call), dtype(widens ? widened(dtype) : dtype), block(block), defaults(defaults),
      runner(runner) {
  LATHE_REQUIRE(!isComplex(dtype) || takesComplex(call), "complex numbers are not supported");
  for (const Argument &argument : llvm::concat<const Argument>(call.inputs, defaults)) {
    Item &item = items.emplace_back(Item{&argument});
    for (const Atom &atom : argument.atoms) {
      Val x = atom.isNamed() ? operands.consume_front() : Val();
      LATHE_REQUIRE(x || !atom.isNamed(), "it needs {0}, a result that is not supported",
                    quoted(atom.text));
      LATHE_REQUIRE(!x || !isComplex(x.dtype()) || takesComplex(call),
                    "complex numbers are not supported");
      item.values.push_back(x && widens ? cast(x, widened(x.dtype())) : x);
    }
  }
}

const Node::Item *Node::find(Key key) const {
  for (auto [at, item] : llvm::enumerate(items))
    if (key.name.empty() ? at == key.position && at < call.inputs.size()
                         : item.argument->name == key.name) {
      item.isRead = true;
      return &item;
    }
  return nullptr;
}

ArrayRef<Atom> Node::atoms(Key key) const {
  const Item *item = find(key);
  return item ? ArrayRef<Atom>(item->argument->atoms) : ArrayRef<Atom>();
}

const Atom &Node::one(Key key, Atom::Kind kind) const {
  ArrayRef<Atom> all = atoms(key);
  LATHE_REQUIRE(all.size() == 1 && all[0].kind == kind, "its argument {0} should be {1}",
                describe(key),
                kind == Atom::Number ? "a number that is known at export"
                : kind == Atom::Text ? "a text"
                                     : "a graph");
  return all[0];
}

Vals Node::list(Key key) const {
  const Item *item = find(key);
  LATHE_REQUIRE(item, "its argument {0} is missing", describe(key));
  Vals values = item->values;
  for (auto [x, atom] : llvm::zip(values, item->argument->atoms)) {
    if (atom.kind == Atom::Number)
      x = atom.dtype == DType::F64 ? scalarOf(atom.dtype, atom.real)
                                   : scalarOf(atom.dtype, atom.integer);
    LATHE_REQUIRE(x || (atom.kind == Atom::None && key.name == "indices"),
                  "its argument {0} should hold tensors or numbers", describe(key));
  }
  return values;
}

Val Node::operator[](Key key) const {
  Vals values = list(key);
  LATHE_REQUIRE(values.size() == 1 && values[0], "its argument {0} should be one tensor",
                describe(key));
  return values[0];
}

int64_t Node::integer(Key key) const {
  int64_t value = one(key, Atom::Number).integer;
  requireAmount(value, "its argument " + describe(key));
  return value;
}

int64_t Node::choice(Key key, ArrayRef<StringRef> choices) const {
  const StringRef *found = llvm::find(choices, text(key));
  LATHE_REQUIRE(found != choices.end(), "its argument {0} cannot be {1}", describe(key),
                quoted(text(key)));
  return found - choices.begin();
}

Sizes Node::sizes(Key key) const {
  Sizes result;
  if (const Item *item = has(key) ? find(key) : nullptr)
    for (auto [x, atom] : llvm::zip(item->values, item->argument->atoms)) {
      LATHE_REQUIRE(x ? isInteger(x.dtype()) : atom.kind == Atom::Number,
                    "its argument {0} should hold integers", describe(key));
      result.push_back(x ? Size(x) : Size(std::clamp(atom.integer, -kMaxSize, kMaxSize)));
    }
  return result;
}

Size Node::size(Key key) const {
  Sizes all = sizes(key);
  LATHE_REQUIRE(all.size() == 1, "its argument {0} should be one integer", describe(key));
  return all[0];
}

Ints Node::ints(Key key) const {
  return llvm::map_to_vector<6>(sizes(key), [&](const Size &size) {
    LATHE_REQUIRE(size.isStatic(), "its argument {0} needs known sizes; fix them with --input",
                  describe(key));
    return size.value();
  });
}

const TensorInfo &Node::infoOf(const Atom &atom) const {
  auto found = block.tensors.find(atom.text);
  LATHE_REQUIRE(atom.kind == Atom::Tensor && found != block.tensors.end(), "it needs tensors");
  return found->second;
}

void Node::requireAllRead() const {
  for (const Item &item : ArrayRef(items).take_front(call.inputs.size())) {
    const Argument &given = *item.argument;
    auto isSame = [&](const Argument &other) {
      return other.name == given.name && other.atoms == given.atoms;
    };
    LATHE_REQUIRE(item.isRead || given.atoms == Atoms(1) || llvm::is_contained(kIdle, given.name) ||
                      llvm::any_of(defaults, isSame),
                  "its argument {0} is not supported", quoted(given.name));
  }
}

} // namespace lathe::torch
