#include "formats/onnx/read/Node.h"

#include "formats/onnx/read/Frame.h"
#include "formulas/StridedSlice.h"
#include "ir/dialect/Ops.h"
#include "ir/rewrite/Fold.h"

namespace lathe::onnx {

Node::Node(const Frame &frame, int64_t index)
    : items(frame.scope.operandsOf(index)), frame(frame), message(*frame.graph.messageOf(index)),
      number(index) {}

StringRef Node::kind() const { return message.op_type(); }
int64_t Node::opset() const { return frame.graph.opset; }
int64_t Node::numOutputs() const { return message.output_size(); }

bool Node::wants(int64_t output) const {
  return output < numOutputs() && !message.output(static_cast<int>(output)).empty();
}

Val Node::operator[](size_t index) const {
  LATHE_REQUIRE(has(index), "its input {0} is missing", index);
  LATHE_REQUIRE(items[index].tensor, "its input {0} is a sequence, and should be a tensor", index);
  return items[index].tensor;
}

Val Node::ranked(size_t index, int64_t rank) const {
  Val x = (*this)[index];
  LATHE_REQUIRE(x.rank() == rank, "its input {0} is {1}, and should have {2} axes", index,
                typeText(x.spec()), rank);
  return x;
}

const Vals &Node::sequence(size_t index) const {
  LATHE_REQUIRE(has(index) && items[index].sequence, "its input {0} should be a sequence", index);
  return *items[index].sequence;
}

Vals Node::all(size_t first) const {
  LATHE_REQUIRE(first <= items.size() && !items.empty(), "it has too few inputs");
  return llvm::map_to_vector(llvm::seq(first, items.size()), [&](size_t i) { return (*this)[i]; });
}

static Tensor fixedTensor(Val x, size_t index) {
  // A longer list may be a recipe that few bytes of a file declare.
  constexpr int64_t kMaxListed = 1 << 20;
  Tensor tensor = constantValue(x);
  LATHE_REQUIRE(tensor, "its input {0} must be known at compile time", index);
  LATHE_REQUIRE(tensor.size() <= kMaxListed, "its input {0} is too long for a list", index);
  return tensor;
}

static Ints bounded(Ints values, const llvm::Twine &what) {
  for (int64_t value : values)
    LATHE_REQUIRE(llvm::isInt<32>(value), "its {0} does not fit in 32 bits", what.str());
  return values;
}

Ints Node::fixedInts(size_t index) const {
  std::optional<Ints> known = (*this)[index].ints();
  return bounded(known ? *known : fixedTensor((*this)[index], index).toVector<int64_t>(),
                 "input " + llvm::Twine(index));
}

int64_t Node::fixedInt(size_t index) const {
  Ints values = fixedInts(index);
  LATHE_REQUIRE(values.size() == 1, "its input {0} should be one number", index);
  return values[0];
}

Sizes Node::sizes(size_t index) const { return Places((*this)[index]); }

Ints Node::intsAt(size_t index, StringRef attribute) const {
  return has(index) ? fixedInts(index) : ints(attribute);
}

std::optional<Node> Node::source(size_t index, StringRef kind) const {
  const Graph &graph = frame.graph;
  int64_t tensor = has(index) ? graph.nodes[number].operands[index] : kNoTensor;
  auto found = graph.producers.find(tensor);
  // Past a cut, the source has not been read.
  if (found == graph.producers.end() || !graph.messageOf(found->second) ||
      graph.kindOf(found->second) != kind || isa<mlir::BlockArgument>(items[index].tensor))
    return std::nullopt;
  return Node(frame, found->second);
}

const proto::Attribute *Node::find(StringRef attribute) const {
  auto in = [](const auto &attributes, StringRef name) -> const proto::Attribute * {
    auto found = llvm::find_if(attributes, [&](const auto &one) { return one.name() == name; });
    return found == attributes.end() ? nullptr : &*found;
  };
  const proto::Attribute *own = in(message.attribute(), attribute);
  if (!own || own->ref_attr_name().empty())
    return own;
  LATHE_REQUIRE(frame.caller, "its attribute {0} refers to a function's, outside any function",
                quoted(attribute));
  const proto::Attribute *given = frame.caller->find(own->ref_attr_name());
  const Graph *callee = frame.reader.graphs.calleeOf(frame.caller->message);
  return given ? given : in(callee->function->attribute_proto(), own->ref_attr_name());
}

const proto::Attribute &Node::require(StringRef attribute) const {
  const proto::Attribute *found = find(attribute);
  LATHE_REQUIRE(found, "its attribute {0} is missing", quoted(attribute));
  return *found;
}

int64_t Node::integer(StringRef attribute, std::optional<int64_t> otherwise) const {
  if (otherwise && !has(attribute))
    return *otherwise;
  const proto::Attribute &own = require(attribute);
  LATHE_REQUIRE(own.has_i() || own.type() == proto::Attribute::INT,
                "its attribute {0} should be an integer", quoted(attribute));
  return bounded({own.i()}, "attribute " + attribute)[0];
}

/// Runtimes disagree on what any other number means.
bool Node::flag(StringRef attribute, bool otherwise) const {
  int64_t value = integer(attribute, otherwise);
  LATHE_REQUIRE(value == 0 || value == 1, "its attribute {0} should be 0 or 1, and not {1}",
                quoted(attribute), value);
  return value == 1;
}

double Node::real(StringRef attribute, double otherwise) const {
  const proto::Attribute *own = find(attribute);
  return !own ? otherwise : own->has_i() ? static_cast<double>(own->i()) : own->f();
}

Ints Node::longs(StringRef attribute) const {
  const proto::Attribute *own = find(attribute);
  return !own           ? Ints()
         : own->has_i() ? Ints{own->i()}
                        : Ints(own->ints().begin(), own->ints().end());
}

Ints Node::ints(StringRef attribute, IntsRef otherwise) const {
  Ints values = bounded(longs(attribute), "attribute " + attribute);
  return values.empty() ? Ints(otherwise) : values;
}

SmallVector<double, 6> Node::reals(StringRef attribute) const {
  const proto::Attribute *own = find(attribute);
  return own ? SmallVector<double, 6>(own->floats().begin(), own->floats().end())
             : SmallVector<double, 6>();
}

StringRef Node::text(StringRef attribute, StringRef otherwise) const {
  const proto::Attribute *own = find(attribute);
  return own && !own->s().empty() ? StringRef(own->s()) : otherwise;
}

SmallVector<StringRef> Node::texts(StringRef attribute) const {
  const proto::Attribute *own = find(attribute);
  return own ? SmallVector<StringRef>(own->strings().begin(), own->strings().end())
             : SmallVector<StringRef>();
}

int64_t Node::choice(StringRef attribute, ArrayRef<StringRef> choices) const {
  StringRef chosen = text(attribute, choices.front());
  LATHE_REQUIRE(llvm::is_contained(choices, chosen), "its {0} cannot be {1}", attribute,
                quoted(chosen));
  return llvm::find(choices, chosen) - choices.begin();
}

DType Node::dtype(StringRef attribute, DType otherwise) const {
  int64_t code = integer(attribute, proto::UNDEFINED);
  std::optional<DType> known = code == proto::UNDEFINED ? otherwise : dtypeFor(code);
  LATHE_REQUIRE(known, "it gives {0}, which is not supported", dataTypeName(code));
  return *known;
}

Item Node::tensor(StringRef attribute) const {
  const proto::Attribute &own = require(attribute);
  return own.has_sparse_tensor() ? frame.reader.constantFor(own.sparse_tensor())
                                 : frame.reader.constantFor(own.t());
}

void Node::forbid(ArrayRef<StringRef> attributes, IntsRef inputs) const {
  for (StringRef attribute : attributes)
    LATHE_REQUIRE(real(attribute, 0) == 0, "its attribute {0} is not supported", quoted(attribute));
  for (int64_t index : inputs)
    LATHE_REQUIRE(!has(index), "its input {0} is not supported", index);
}

Items Node::run(StringRef attribute, ArrayRef<Item> inputs) const {
  const proto::Attribute &own = require(attribute);
  LATHE_REQUIRE(own.has_g() &&
                    llvm::is_contained(llvm::make_pointer_range(message.attribute()), &own),
                "its attribute {0} should be a graph of its own", quoted(attribute));
  // A loop reads its body up to three times, and so does each loop within that.
  constexpr int64_t kMaxReadings = 1 << 15;
  // Counting it for each loop around it ends such growth early, and leaves room for unrolling.
  int64_t loops = 0;
  for (mlir::Operation *op = Emitter::current().builder.getInsertionBlock()->getParentOp(); op;
       op = op->getParentOp())
    loops += isa<WhileOp>(op);
  LATHE_REQUIRE((frame.reader.readings[&own] += std::max<int64_t>(loops, 1)) <= kMaxReadings,
                "loops nest so deeply that its {0} would be read too often", attribute);
  return frame.reader.run(GraphPart(*frame.reader.graphs.subgraphs.find(&own.g())->second), inputs,
                          &frame.scope, frame.caller);
}

} // namespace lathe::onnx
