#include "formats/tflite/graph/Graph.h"

namespace lathe::tflite::writer {

Id Subgraph::add(Slot slot) {
  slots.push_back(std::move(slot));
  return static_cast<Id>(slots.size() - 1);
}

Id Subgraph::addConstant(const Tensor &data, std::string name, Quantization quantization) {
  return add({std::move(name), data.dtype(), Ints(data.shape()), data, std::move(quantization)});
}

Id Subgraph::addInts(IntsRef values, std::string name) {
  return addConstant(Tensor::of<int32_t>(llvm::map_to_vector(values, asField<int32_t, int64_t>)),
                     std::move(name));
}

Id Subgraph::addWidened(const Tensor &stored, const std::string &name) {
  Id real = add({name, DType::F32, Ints(stored.shape())});
  operators.push_back({Code::DEQUANTIZE, {addConstant(stored, name)}, {real}});
  return real;
}

void Subgraph::addReshape(Id source, IntsRef shape, Id result, const std::string &name) {
  Operator &op = operators.emplace_back(Operator{Code::RESHAPE, {source}, {result}});
  Ints sizes(shape);
  llvm::replace(sizes, kUnknown, int64_t{-1});
  // A vector without elements has no buffer, so the runtime would not take it for a constant.
  if (sizes.empty())
    op.options = {schema::BuiltinOptions::ReshapeOptions, [](auto &builder, const Operator &) {
                    std::vector<int32_t> scalar;
                    return schema::CreateReshapeOptionsDirect(builder, &scalar).Union();
                  }};
  else
    op.inputs.push_back(addInts(sizes, name + "/ints"));
}

std::vector<int> Subgraph::countReaders() const {
  std::vector<int> readers(slots.size());
  for (Id id : outputs)
    ++readers[id];
  for (const Operator &op : operators)
    for (Id id : op.inputs)
      if (id != kAbsent)
        ++readers[id];
  return readers;
}

std::vector<int> Subgraph::findWriters() const {
  std::vector<int> writers(slots.size(), -1);
  for (auto [position, op] : llvm::enumerate(operators))
    for (Id id : op.outputs)
      writers[id] = static_cast<int>(position);
  return writers;
}

void Subgraph::prune() {
  std::vector<bool> needed(slots.size());
  for (Id id : outputs)
    needed[id] = true;
  auto isDead = [&](const Operator &op) {
    if (!op.hasEffect && llvm::none_of(op.outputs, [&](Id id) { return bool(needed[id]); }))
      return true;
    for (Id id : op.inputs)
      if (id != kAbsent)
        needed[id] = true;
    return false;
  };
  auto firstLive = operators.end();
  for (Operator &op : llvm::reverse(operators))
    if (!isDead(op) && &*--firstLive != &op)
      *firstLive = std::move(op);
  operators.erase(operators.begin(), firstLive);
  dropUnusedSlots();
}

void Subgraph::dropUnusedSlots() {
  std::vector<Id> oldIds, newIds(slots.size(), kAbsent);
  auto renumber = [&](Ids &ids) {
    for (Id &id : ids) {
      if (id == kAbsent)
        continue;
      if (newIds[id] == kAbsent) {
        newIds[id] = static_cast<Id>(oldIds.size());
        oldIds.push_back(id);
      }
      id = newIds[id];
    }
  };
  renumber(inputs);
  for (Operator &op : operators) {
    renumber(op.inputs);
    renumber(op.outputs);
    renumber(op.intermediates);
  }
  renumber(outputs);
  for (size_t id = 0; id < oldIds.size(); ++id) {
    Id &own = slots[oldIds[id]].blockScales;
    Ids scales = {own};
    renumber(scales);
    own = scales[0];
  }
  if (oldIds.size() == slots.size() && llvm::is_sorted(oldIds))
    return;
  std::deque<Slot> kept;
  for (Id id : oldIds)
    kept.push_back(std::move(slots[id]));
  slots = std::move(kept);
}

} // namespace lathe::tflite::writer
