#include "formats/tflite/devices/micro/Strips.h"

#include "formats/tflite/devices/micro/Operators.h"

namespace lathe::tflite::writer::micro {
namespace {

Rows common(Rows a, Rows b) { return {std::max(a.first, b.first), std::min(a.end, b.end)}; }

/// Appends the operators of one run to `made`.
class Cutter {
public:
  Cutter(const Strips &strips, const Run &run, Subgraph &made)
      : strips(strips), run(run), made(made), axis(strips.layers[run.first]->axis),
        tasks(strips.tasksOf(run)) {
    for (const Task &task : tasks)
      for (int64_t position : strips.layers[task.position]->operands)
        readers[strips.graph.operators[task.position].inputs[position]].insert(&task);
  }

  void emit() {
    for (const Task &task : tasks) {
      const RowLayer &layer = *strips.layers[task.position];
      Operator op = layer.adapted(strips.graph.operators[task.position], task.cut, made);
      llvm::DenseMap<Id, Id> gathered;
      for (int64_t position : layer.operands) {
        Id &id = op.inputs[position];
        if (!gathered.contains(id))
          gathered[id] = gather(id, task);
        id = gathered[id];
      }
      Id whole = op.outputs[0], piece = op.outputs[0] = addRows(whole, task.cut.written);
      made.operators.push_back(std::move(op));
      handOut(whole, piece, task);
    }
    for (auto &[whole, own] : pieces)
      join(made, own, axis, whole);
  }

private:
  Id addRows(Id whole, Rows rows) {
    Slot slot = made[whole];
    // Names cost flash. Those of floats tell what could not be quantized.
    if (slot.quantization)
      slot.name.clear();
    slot.shape[axis] = rows.count();
    return made.add(slot);
  }

  /// `wanted` from `source`, which holds the rows `held`.
  Id slice(Id source, Rows held, Rows wanted) {
    if (held == wanted)
      return source;
    Id part = addRows(source, wanted);
    Ints starts(4);
    starts[axis] = wanted.first - held.first;
    made.operators.push_back(
        {Code::SLICE,
         {source, made.addInts(starts, ""), made.addInts(made[part].shape, "")},
         {part}});
    return part;
  }

  /// Cuts out at once what each later task reads of a piece, so that the piece can go.
  void handOut(Id whole, Id piece, const Task &task) {
    std::map<std::pair<int64_t, int64_t>, Id> cut;
    auto rowsOf = [&](Rows rows, bool waits) {
      auto [entry, isNew] = cut.try_emplace({rows.first, rows.end});
      if (isNew) {
        entry->second = slice(piece, task.cut.written, rows);
        made[entry->second].liesApart = waits && entry->second != piece;
      }
      return entry->second;
    };
    if (strips.lastReaders[whole] >= run.end)
      pieces[whole].push_back(rowsOf(task.wanted, false));
    for (const Task *reader : readers[whole])
      if (Rows rows = common(task.wanted, reader->cut.reads); rows.count() > 0)
        parts[{whole, reader}].push_back(rowsOf(rows, reader->strip > task.strip));
  }

  Id gather(Id whole, const Task &task) {
    if (strips.writers[whole] < run.first)
      return slice(whole, {0, made[whole].shape[axis]}, task.cut.reads);
    const Ids &own = parts[{whole, &task}];
    if (own.size() == 1)
      return own[0];
    Id joined = addRows(whole, task.cut.reads);
    join(made, own, axis, joined);
    return joined;
  }

  const Strips &strips;
  const Run &run;
  Subgraph &made;
  int64_t axis;
  std::vector<Task> tasks;
  llvm::DenseMap<Id, llvm::SmallSetVector<const Task *, 4>> readers;
  /// Of the tensors that are read after the run, and of those that a task reads.
  llvm::MapVector<Id, Ids> pieces;
  llvm::DenseMap<std::pair<Id, const Task *>, Ids> parts;
};

} // namespace

Strips::Strips(const Subgraph &graph)
    : graph(graph), writers(graph.findWriters()), lastReaders(graph.slots.size(), -1) {
  for (auto [position, op] : llvm::enumerate(graph.operators)) {
    layers.push_back(RowLayer::of(op, graph));
    for (Id id : op.inputs)
      if (id != kAbsent)
        lastReaders[id] = static_cast<int>(position);
  }
  for (Id id : graph.outputs)
    lastReaders[id] = static_cast<int>(graph.operators.size());
}

bool Strips::mayJoin(int first, int position) const {
  const std::optional<RowLayer> &layer = layers[position];
  return layer && layer->axis == layers[first]->axis &&
         llvm::all_of(llvm::enumerate(graph.operators[position].inputs), [&](auto operand) {
           return operand.value() == kAbsent || writers[operand.value()] < first ||
                  llvm::is_contained(layer->operands, operand.index());
         });
}

/// Each strip asks the last operators for their next share of rows, and they ask the others.
std::vector<Task> Strips::tasksOf(const Run &run) const {
  std::vector<Task> tasks;
  std::vector<int64_t> done(run.end - run.first), needed = done;
  std::vector<bool> isRead(done.size());
  for (int64_t strip = 1; strip <= run.strips; ++strip) {
    size_t start = tasks.size();
    for (int position = run.end - 1; position >= run.first; --position) {
      const RowLayer &layer = *layers[position];
      const Operator &op = graph.operators[position];
      int own = position - run.first;
      if (!isRead[own] || (strip == run.strips && lastReaders[op.outputs[0]] >= run.end))
        needed[own] = (layer.resultRows * strip + run.strips / 2) / run.strips;
      Rows wanted = {done[own], needed[own]};
      if (wanted.count() > 0)
        tasks.push_back({position, strip, wanted, layer.cutFor(wanted)});
      done[own] = needed[own];
      for (int64_t operand : layer.operands)
        if (int source = writers[op.inputs[operand]] - run.first; source >= 0) {
          isRead[source] = true;
          needed[source] =
              std::max(needed[source], wanted.count() > 0 ? tasks.back().cut.reads.end : 0);
        }
    }
    std::reverse(tasks.begin() + static_cast<ptrdiff_t>(start), tasks.end());
  }
  return tasks;
}

Subgraph Strips::apply(ArrayRef<Run> runs) const {
  Subgraph made = graph;
  made.operators.clear();
  ArrayRef<Operator> old = graph.operators;
  int next = 0;
  for (const Run &run : runs) {
    llvm::append_range(made.operators, old.slice(next, run.first - next));
    Cutter(*this, run, made).emit();
    next = run.end;
  }
  llvm::append_range(made.operators, old.drop_front(next));
  return made;
}

} // namespace lathe::tflite::writer::micro
