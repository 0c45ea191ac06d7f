// A toy format whose subgraphs read the tensors around them by name, as no reader's yet do.
#include "format/read/Scope.h"
#include "ir/build/Build.h"

#include <gtest/gtest.h>

namespace lathe {
namespace {

class ToyGraph : public FlatGraph {
public:
  ToyGraph(ArrayRef<StringRef> inputs, StringRef output) {
    for (StringRef name : inputs)
      own.inputs.push_back({name.str(), tensorNamed(name)});
    own.outputs.push_back({output.str(), tensorNamed(output)});
  }

  /// "neg" takes an operand, and "call" a body.
  void add(StringRef result, StringRef kind, StringRef operand, const ToyGraph *body = nullptr) {
    nodes.push_back(
        {{tensorNamed(operand)}, {tensorNamed(result)}, body ? capturedBy(*body) : Ints()});
    ops.emplace_back(kind, body);
  }

  Declaration declared(int64_t) const override { return {DType::F32, Ints{3}}; }
  std::string kindOf(int64_t node) const override { return ops[node].first.str(); }
  std::string whyUnsupported(int64_t node) const override {
    return ops[node].first == "neg" || ops[node].second ? "" : "it is unknown";
  }
  SmallVector<const FlatGraph *> subgraphsOf(int64_t node) const override {
    return SmallVector<const FlatGraph *>(ops[node].second ? 1 : 0, ops[node].second);
  }

  Vals emit(const GraphPart &part, ArrayRef<Val> inputs, FlatWalk &walk,
            const Scope<Val> *outer) const {
    Scope<Val> scope(part, inputs, outer);
    walk.run(part, [&](int64_t node) {
      const ToyGraph *body = ops[node].second;
      scope.define(node, body ? body->emit(GraphPart(*body), {}, walk, &scope)
                              : Vals(-scope.operandsOf(node)[0]));
    });
    return scope.outputs();
  }

  /// The names of the inputs, or the refusal.
  std::string read(const Selection &selection) {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Program program = createProgram(&context);
    GraphPart part = GraphPart::chosen(*this, selection);
    Function function = part.addFunctionTo(*program);
    Emitter emitter(&function.front(), function.getLoc());
    FlatWalk walk(selection);
    try {
      Vals outputs = emit(part, Vals(function.getArguments()), walk, nullptr);
      setOutputs(function, namesOf(part.outputs), outputs);
    } catch (const Refusal &refusal) {
      return refusal.what();
    }
    return llvm::join(namesOf(part.inputs), " ");
  }

private:
  std::vector<std::pair<StringRef, const ToyGraph *>> ops;
};

std::string readNested(StringRef first, StringRef innermost, const Selection &selection = {}) {
  ToyGraph inner({}, "c"), middle({}, "d"), top({"x", "unused"}, "y");
  inner.add("c", innermost, "b");
  middle.add("d", "call", "", &inner);
  top.add("a", first, "x");
  top.add("b", "neg", "a");
  top.add("idle", "odd", "x");
  top.add("y", "call", "", &middle);
  return top.read(selection);
}

TEST(FlatGraph, WhatASubgraphCapturesIsKept) { EXPECT_EQ(readNested("neg", "neg"), "x unused"); }

TEST(FlatGraph, ACutDropsWhatComesBeforeIt) {
  EXPECT_EQ(readNested("odd", "neg", {.inputs = {{"b"}}}), "b");
}

TEST(FlatGraph, UnsupportedOpsAreFoundInSubgraphsThatNeverRun) {
  EXPECT_EQ(readNested("odd", "rare"), "2 operations have no conversion\n"
                                       "  odd   'a'  (3 float32) -> (3 float32): it is unknown\n"
                                       "  rare  'c'  (3 float32) -> (3 float32): it is unknown\n"
                                       "note: to start after 'a', pass --input a=3");
}

} // namespace
} // namespace lathe
