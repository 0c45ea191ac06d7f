#include "formats/torch/Graph.h"

#include "formats/torch/ops/Rows.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "llvm/ADT/MapVector.h"

namespace lathe::torch {
namespace {

/// Of views of views, where the storage is written to.
constexpr int64_t kMaxViewDepth = 1000;

/// They check what tracing has assumed, and give nothing.
bool isAssertion(const Call &call) {
  return StringRef(call.op).starts_with("_assert_") || call.op == "_linalg_check_errors" ||
         StringRef(call.op).starts_with("sym_constrain_range");
}

/// Such a call only runs its block. The types that autocast chose are recorded with the tensors.
const Block *wrappedBy(const Call &call) {
  bool wraps = call.op == "higher_order.wrap_with_set_grad_enabled" ||
               call.op == "higher_order.wrap_with_autocast";
  return wraps && call.blocks().size() == 1 ? call.blocks()[0] : nullptr;
}

[[noreturn]] void refuseChanged(StringRef input) {
  refuse("the model changes its input {0} in place, which no runtime shows to its caller\n"
         "note: change a clone of it, and return that if it is wanted",
         quoted(input));
}

} // namespace

Graph::Graph(const Export &program) {
  Objects inputs;
  llvm::MapVector<StringRef, Object *> stored;
  for (auto [atom, role] : llvm::zip(program.main.inputs, program.inputs)) {
    Object *object = inputs.emplace_back(addObject(program.main, atom));
    if (object && role.kind == Role::Stored) {
      object->node =
          addStep({.kind = Step::Load, .stored = role.name}, {.results = {object->tensor}});
      stored[role.name] = object;
    } else if (object) {
      own.inputs.push_back({atom.text, object->tensor});
    }
  }
  Objects outputs = addBlock(program.main, inputs);
  for (auto [object, role] : llvm::zip(inputs, program.inputs))
    if (object && role.kind == Role::User)
      requireUnchanged(*object);
  llvm::StringMap<int64_t> next;
  for (auto [object, atom, role] : llvm::zip(outputs, program.main.outputs, program.outputs)) {
    if (role.kind == Role::ChangedInput)
      refuseChanged(role.name);
    LATHE_REQUIRE(object || atom.kind == Atom::None, "the output {0} is no tensor",
                  quoted(role.name));
    if (object && role.kind == Role::Stored)
      next[role.name] = read(*object);
    else if (object)
      own.outputs.push_back({role.name, read(*object)});
  }
  for (auto [name, object] : stored)
    if (object->writes > 0 || next.contains(name)) {
      nodes[object->node].readsState = true;
      addStep(
          {.kind = Step::Store, .stored = name},
          {.operands = {next.contains(name) ? next[name] : object->tensor}, .writesState = true});
    }
}

Graph::Graph(const Block &block) {
  Objects inputs;
  for (const Atom &atom : block.inputs) {
    // Tracing has put a constant wherever such an input is used.
    inputs.push_back(addObject(block, atom.isNamed() ? atom : Atom{Atom::Symbol}));
    own.inputs.push_back({atom.text, inputs.back()->tensor});
  }
  for (Object *object : addBlock(block, inputs)) {
    LATHE_REQUIRE(object, "a branch or a loop that gives what is no tensor is not supported");
    own.outputs.push_back({nameOf(object->tensor), read(*object)});
  }
  for (Object *object : inputs)
    requireUnchanged(*object);
}

void Graph::requireUnchanged(const Object &input) const {
  if (input.writes > 0)
    refuseChanged(nameOf(input.tensor));
}

Graph::Object *Graph::addObject(const Block &block, const Atom &atom) {
  if (!atom.isNamed())
    return nullptr;
  auto found = block.tensors.find(atom.text);
  LATHE_REQUIRE(atom.kind == Atom::Symbol || found != block.tensors.end(),
                "the file is damaged: the tensor {0} has no type", quoted(atom.text));
  types.push_back({atom.kind == Atom::Tensor ? &found->second : nullptr, atom.dtype});
  Object &object = objects.emplace_back();
  object.tensor = addTensor(atom.text);
  return &object;
}

int64_t Graph::addLike(int64_t tensor) {
  if (tensor == kNoTensor)
    return kNoTensor;
  types.push_back(Type(types[tensor]));
  return addTensor(std::string(nameOf(tensor)));
}

int64_t Graph::addStep(Step step, Links links) {
  LATHE_REQUIRE(nodes.size() < limits::kOperations, "the model has more than {0} operations",
                limits::kOperations);
  steps.push_back(step);
  nodes.push_back(std::move(links));
  return std::ssize(nodes) - 1;
}

Graph::Objects Graph::addBlock(const Block &block, ArrayRef<Object *> inputs) {
  llvm::StringMap<Object *> named;
  auto bind = [&](ArrayRef<Atom> atoms, ArrayRef<Object *> values) {
    LATHE_REQUIRE(atoms.size() == values.size(),
                  "the file is damaged: {0} values are given for {1}", values.size(), atoms.size());
    for (auto [atom, object] : llvm::zip(atoms, values))
      if (atom.isNamed())
        named[atom.text] = object;
  };
  auto find = [&](const Atom &atom) {
    Object *object = atom.isNamed() ? named.lookup(atom.text) : nullptr;
    LATHE_REQUIRE(object || !atom.isNamed(),
                  "the file is damaged: the tensor {0} is used before it has a value",
                  quoted(atom.text));
    return object;
  };
  bind(block.inputs, inputs);
  for (const Call &call : block.calls) {
    if (isAssertion(call))
      continue;
    Objects operands;
    for (const Argument &input : call.inputs)
      for (const Atom &atom : input.atoms)
        if (atom.isNamed())
          operands.push_back(find(atom));
    const Block *inner = wrappedBy(call);
    Objects results = inner ? addBlock(*inner, operands) : addCall(block, call, operands);
    // The outputs that nothing reads are None, or are left out at the end.
    results.resize(call.outputs.size());
    bind(call.outputs, results);
  }
  return llvm::map_to_vector(block.outputs, find);
}

Graph::Objects Graph::addCall(const Block &block, const Call &call, ArrayRef<Object *> operands) {
  const Row *row = rowFor(call);
  // Nothing is known of what an unsupported op changes.
  Links links = {.hasEffect = !row};
  for (Object *operand : operands)
    links.operands.push_back(read(*operand));
  Objects results;
  for (const Atom &atom : call.outputs) {
    results.push_back(addObject(block, atom));
    links.results.push_back(results.back() ? results.back()->tensor : kNoTensor);
  }
  for (const Block *inner : call.blocks())
    subgraphs[inner] = std::make_unique<Graph>(*inner);
  int64_t node = addStep({Step::Op, &call, &block}, std::move(links));
  if (!row || operands.empty())
    return results;
  if (row->kind == Row::MayShare || (call.op == "einsum" && operands.size() == 1))
    for (Object *object : llvm::concat<Object *const>(operands, results))
      if (object)
        object->owner->isPinned = true;
  Object &base = *operands[0];
  if (isInPlace(call) && row->kind < Row::Views && results.size() == 1 && results[0]) {
    write(base, results[0]->tensor);
    return {&base};
  }
  for (auto [at, result] : llvm::enumerate(results))
    if (result && isView(call, base, *result))
      *result = {result->tensor, node, at, &base, base.owner, base.owner->writes, base.depth + 1};
  return results;
}

bool Graph::isView(const Call &call, const Object &base, const Object &result) const {
  const TensorInfo *from = infoOf(base.tensor), *to = infoOf(result.tensor);
  auto copies = [](const Argument &input) {
    return input.name == "copy" && input.atoms.size() == 1 && input.atoms[0].integer;
  };
  if (!from || !to || StringRef(call.op).ends_with("_copy"))
    return false;
  switch (rowFor(call)->kind) {
  case Row::ViewsIfItCan:
    // A copy is contiguous, and a view only if its base is.
    return from->isContiguous() || !to->isContiguous();
  case Row::ViewsIfSame:
    return from->dtype == to->dtype &&
           (from->strides == to->strides ||
            (call.op == "contiguous" && from->isContiguous() && to->isContiguous())) &&
           llvm::none_of(call.inputs, copies);
  default:
    return rowFor(call)->kind >= Row::Views;
  }
}

int64_t Graph::read(Object &object) {
  if (object.writes == object.owner->writes)
    return object.tensor;
  LATHE_REQUIRE(object.depth < kMaxViewDepth, "its views are nested past the limit of {0}",
                kMaxViewDepth);
  Links links = nodes[object.node];
  links.operands[0] = read(*object.base);
  for (auto [at, tensor] : llvm::enumerate(links.results))
    tensor = at == object.result ? addLike(tensor) : kNoTensor;
  object.tensor = links.results[object.result];
  object.writes = object.owner->writes;
  addStep(steps[object.node], std::move(links));
  return object.tensor;
}

void Graph::write(Object &object, int64_t value) {
  LATHE_REQUIRE(!object.owner->isPinned,
                "the model writes to {0}, whose storage an op such as einsum may have shared\n"
                "note: write to a clone",
                quoted(nameOf(object.tensor)));
  // Reading `object` has brought all that it views up to date.
  ++object.owner->writes;
  for (Object *view = &object; view; view = view->base) {
    view->tensor = value;
    view->writes = object.owner->writes;
    if (!view->base)
      break;
    Links links = {nodes[view->node].operands, {addLike(view->base->tensor)}};
    links.operands[0] = view->base->tensor;
    links.operands.push_back(std::exchange(value, links.results[0]));
    addStep({Step::WriteBack, steps[view->node].call, steps[view->node].block, view->result},
            std::move(links));
  }
}

Declaration Graph::declared(int64_t tensor) const {
  const TensorInfo *info = infoOf(tensor);
  if (!info)
    return {types[tensor].number, Ints()};
  return {info->dtype, info->shape, info->dtype ? "" : "sparse, quantized or a narrow float"};
}

std::string Graph::kindOf(int64_t node) const {
  const Call *call = steps[node].call;
  return !call ? "weights" : call->overload.empty() ? call->op : call->op + "." + call->overload;
}

std::string Graph::whyUnsupported(int64_t node) const {
  return steps[node].call && !rowFor(*steps[node].call) ? "it is not supported" : "";
}

SmallVector<const FlatGraph *> Graph::subgraphsOf(int64_t node) const {
  SmallVector<const FlatGraph *> found;
  if (const Call *call = steps[node].call)
    for (const Block *inner : call->blocks())
      found.push_back(subgraphs.find(inner)->second.get());
  return found;
}

} // namespace lathe::torch
