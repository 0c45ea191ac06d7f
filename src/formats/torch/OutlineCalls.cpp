#include "formats/torch/OutlineCalls.h"

#include "ir/analysis/Spec.h"

namespace lathe::torch {
namespace {

using Kind = Outline::Role;

void addBlock(const Block &block, std::string name, Outline &outline) {
  llvm::StringMap<int64_t> numbers;
  auto numbersOf = [&](ArrayRef<Atom> atoms) {
    Ints found;
    for (const Atom &atom : atoms)
      if (atom.isNamed())
        found.push_back(numbers.try_emplace(atom.text, numbers.size()).first->second);
    return found;
  };
  auto typeOf = [&](const Atom &atom) {
    auto info = block.tensors.find(atom.text);
    return info == block.tensors.end() || !info->second.dtype
               ? ""
               : typeText(Spec::of(*info->second.dtype, info->second.shape));
  };
  std::vector<Outline::Node> nodes;
  for (const Atom &x : block.inputs)
    nodes.push_back({Kind::Input, "", x.text, typeOf(x), {}, numbersOf(x)});
  for (const Call &call : block.calls) {
    Atom y = call.outputs.empty() ? Atom() : call.outputs[0];
    std::string kind = call.overload.empty() ? call.op : call.op + "." + call.overload;
    nodes.push_back({Kind::Operator, kind, y.text, typeOf(y), {}, numbersOf(call.outputs)});
    for (const Argument &argument : call.inputs)
      nodes.back().reads.append(numbersOf(argument.atoms));
  }
  for (const Atom &y : block.outputs)
    nodes.push_back({Kind::Output, "", y.text, typeOf(y), numbersOf(y)});
  outline.graphs.push_back({std::move(name), std::move(nodes)});
  for (const Call &call : block.calls)
    for (const Block *inner : call.blocks())
      addBlock(*inner, "in " + call.op, outline);
}

} // namespace

Outline outlineOf(const Export &program) {
  Outline outline;
  addBlock(program.main, "main", outline);
  for (auto [node, role] : llvm::zip(outline.graphs[0].nodes, program.inputs))
    if (role.kind == Role::Stored)
      node.role = Kind::Constant;
  return outline;
}

} // namespace lathe::torch
