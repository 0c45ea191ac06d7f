// Each use of a Switch, and each Enter, opens a construct of its own. Constructs become one where a
// node takes values from both. So conditionals that share only their predicate stay apart, and one
// may feed the next.
#include "formats/tf/graph/Nesting.h"

#include "support/Limits.h"
#include "support/Names.h"
#include "support/Refusal.h"

namespace lathe::tf {
namespace {

/// Says that a value is defined outside a conditional, and exists only on one side of it.
struct Guard {
  int switchNode = -1, side = 0;
  explicit operator bool() const { return switchNode >= 0; }
};

class Analysis {
public:
  Analysis(const Flow &flow, Nesting &nesting)
      : flow(flow), nesting(nesting), constructs(nesting.constructs), places(nesting.places),
        guards(flow.steps.size()), origins(flow.steps.size()), closed(flow.steps.size(), -1) {}

  void run() {
    places.resize(flow.steps.size());
    for (int node : flow.order) {
      current = node;
      places[node] = place(flow.steps[node]);
    }
    for (int node : flow.order)
      if (Edge link = flow.steps[node].link) {
        current = node;
        requireAround(places[node], link);
      }
    for (Edge edge : flow.wanted)
      LATHE_REQUIRE(placeOfUse(edge).construct < 0,
                    "{0} exists only inside a loop or one branch of a conditional\n"
                    "note: choose an output after the Exit or Merge",
                    quoted(flow.nameOf(edge.node)));
    for (Place &place : places)
      place.construct = leader(place.construct);
    for (Construct &construct : constructs)
      construct.parent.construct = leader(construct.parent.construct);
    nesting.needs.resize(places.size() + constructs.size());
    for (int node : flow.order) {
      current = node;
      connect(flow.steps[node]);
    }
  }

private:
  void require(bool holds) const {
    LATHE_REQUIRE(holds,
                  "the control flow at {0} does not nest into loops and conditionals\n"
                  "note: if it serves only training, leave it out with --input and --output",
                  quoted(flow.nameOf(current)));
  }

  int depthOf(Place place) const {
    return place.construct < 0 ? 0 : constructs[place.construct].depth;
  }

  int leader(int construct) {
    while (construct >= 0 && leaders[construct] != construct)
      construct = leaders[construct] = leaders[leaders[construct]];
    return construct;
  }

  int open(Construct construct) {
    construct.depth = depthOf(construct.parent) + 1;
    LATHE_REQUIRE(construct.depth <= limits::kNesting, "control flow is nested too deeply at {0}",
                  quoted(flow.nameOf(current)));
    leaders.push_back(constructs.size());
    constructs.push_back(std::move(construct));
    return leaders.back();
  }

  /// Makes two places, and all that surround them, the same.
  void unify(Place a, Place b) {
    require(a.side == b.side && depthOf(a) == depthOf(b));
    int first = leader(a.construct), second = leader(b.construct);
    if (first == second)
      return;
    const Construct &x = constructs[first], &y = constructs[second];
    require(x.isLoop == y.isLoop && x.frame == y.frame && x.origin == y.origin);
    leaders[second] = first;
    unify(x.parent, y.parent);
  }

  /// The inner of two places, of which one must lie in the other.
  Place inner(Place a, Place b) {
    if (depthOf(a) < depthOf(b))
      std::swap(a, b);
    Place around = a;
    while (depthOf(around) > depthOf(b))
      around = constructs[around.construct].parent;
    unify(around, b);
    return a;
  }

  void requireAround(Place place, Edge edge) {
    require(depthOf(inner(place, placeOfUse(edge))) == depthOf(place));
  }

  Edge originOf(Edge edge) const { return origins[edge.node] ? origins[edge.node] : edge; }
  Edge predicateOf(Guard guard) const { return flow.steps[guard.switchNode].inputs[1]; }

  Guard guardOf(Edge edge) const {
    if (flow.steps[edge.node].role == Role::Switch && edge.port != kControlPort)
      return {edge.node, edge.port};
    return guards[edge.node];
  }

  Place placeOfUse(Edge edge) {
    Guard guard = guardOf(edge);
    if (!guard)
      return places[edge.node];
    Edge predicate = predicateOf(guard);
    return {
        open({.parent = places[edge.node], .origin = originOf(predicate), .predicate = predicate}),
        guard.side};
  }

  /// The guard of all of a step's inputs, if they have the same one.
  Guard sharedGuard(const Step &step) const {
    Guard shared;
    for (Edge edge : llvm::concat<const Edge>(step.inputs, step.controls)) {
      Guard guard = guardOf(edge);
      if (!guard || (shared && (guard.side != shared.side ||
                                originOf(predicateOf(guard)) != originOf(predicateOf(shared)))))
        return {};
      shared = guard;
    }
    return shared;
  }

  Place place(const Step &step) {
    if (step.role == Role::Merge && step.inputs.size() > 1)
      return placeMerge(step);
    StringRef kind = step.role == Role::Op ? flow.graph[current].kind : "";
    if (kind == "Identity" && step.inputs.size() == 1)
      origins[current] = originOf(step.inputs[0]);
    // Graph optimizers share pivots and constants between conditionals, so these stay outside.
    if (kind == "Identity" || kind == "Const")
      guards[current] = sharedGuard(step);
    Place own;
    for (Edge edge : llvm::concat<const Edge>(step.inputs, step.controls))
      own = inner(own, guards[current] ? places[edge.node] : placeOfUse(edge));

    if (step.role == Role::Enter)
      return {open({.isLoop = true, .parent = own, .frame = flow.graph[current].frame})};
    if (step.role == Role::Exit || step.link)
      require(own.construct >= 0 && constructs[own.construct].isLoop &&
              depthOf(own) == depthOf(places[step.inputs[0].node]));
    if (step.role != Role::Exit)
      return own;
    const Step &gate = flow.steps[step.inputs[0].node];
    require(gate.role == Role::LoopSwitch && step.inputs[0].port == 0 &&
            flow.steps[gate.inputs[0].node].role == Role::LoopMerge);
    closed[current] = own.construct;
    return constructs[own.construct].parent;
  }

  Place placeMerge(const Step &step) {
    require(step.inputs.size() == 2);
    Place a = placeOfUse(step.inputs[0]), b = placeOfUse(step.inputs[1]);
    require(a.side + b.side == 1);
    unify({a.construct}, {b.construct});
    nesting.trueInputs[current] = b.side;
    closed[current] = a.construct;
    Place own = constructs[a.construct].parent;
    for (Edge edge : step.controls)
      requireAround(own, edge);
    return own;
  }

  /// Records that `unit`, which lies in `place`, needs `edge`. With no unit, only the constructs
  /// around the place need it.
  void addNeed(std::optional<int> unit, Place place, Edge edge) {
    Place source = places[edge.node];
    while (depthOf(place) > depthOf(source)) {
      unit = nesting.unitOf(place.construct);
      place = constructs[place.construct].parent;
    }
    if (unit && place.construct == source.construct)
      nesting.needs[*unit].push_back(edge.node);
  }

  void connect(const Step &step) {
    Place own = places[current];
    int ended = leader(closed[current]);
    for (Edge edge : llvm::concat<const Edge>(step.controls, step.inputs))
      ended < 0 ? addNeed(current, own, edge) : addNeed(std::nullopt, {ended}, edge);
    if (ended >= 0) {
      nesting.needs[current].push_back(nesting.unitOf(ended));
      Construct &construct = constructs[ended];
      (construct.isLoop ? construct.exits : construct.merges).push_back(current);
    }
    if (!step.link)
      return;
    addNeed(std::nullopt, own, step.link);
    Construct &loop = constructs[own.construct];
    if (step.role == Role::LoopMerge) {
      require(flow.steps[step.inputs[0].node].role == Role::Enter);
      loop.merges.push_back(current);
    } else {
      require(!loop.predicate || loop.predicate == step.link);
      loop.predicate = step.link;
    }
  }

  const Flow &flow;
  Nesting &nesting;
  std::vector<Construct> &constructs;
  std::vector<Place> &places;
  std::vector<int> leaders;
  // For each node: its guard, the value that it copies, and the construct that it ends.
  std::vector<Guard> guards;
  std::vector<Edge> origins;
  std::vector<int> closed;
  int current = 0;
};

} // namespace

Nesting::Nesting(const Flow &flow) { Analysis(flow, *this).run(); }

} // namespace lathe::tf
