#include "verify/Compare.h"

#include "driver/Call.h"
#include "driver/Normalize.h"
#include "driver/Open.h"
#include "support/Names.h"

namespace lathe {
namespace {

/// The options for the model `own`, without the choices that start with the other's letter.
ModelOptions optionsFor(const CompareOptions &options, StringRef own, StringRef other) {
  ModelOptions found = options;
  auto isForOther = [&](std::string &name) {
    auto [key, rest] = StringRef(name).split('/');
    bool isOther = !rest.empty() && key == other;
    if (!rest.empty() && key == own)
      name = rest.str();
    return isOther;
  };
  Selection &selection = found.selection;
  llvm::erase_if(selection.inputs, [&](InputChoice &input) { return isForOther(input.name); });
  llvm::erase_if(selection.state, [&](StateEdge &edge) { return isForOther(edge.input); });
  for (auto *names : {&selection.outputs, &selection.signatures, &selection.tags, &found.constants})
    llvm::erase_if(*names, isForOther);
  if (selection.signatures.size() > 1)
    throw UsageError("compare takes one --signature for each model");
  return found;
}

struct Side {
  Side(StringRef letter, StringRef path, ModelOptions chosen, mlir::MLIRContext *context)
      : options(std::move(chosen)) {
    try {
      source = openModel(path);
      Program program = readProgram(*source, options, context);
      subject.emplace(*program->getOps<Function>().begin());
    } catch (const UsageError &) {
      throw;
    } catch (const UnsupportedOps &error) {
      throw UnsupportedOps(format("in {0}, {1}", letter, error.what()), error.ops, error.notes);
    } catch (const Refusal &error) {
      refuse("in {0}, {1}", letter, error.what());
    }
  }

  /// Gives `op` the kind that the file has for it, where all ops of its name are of one.
  void nameAsInFile(std::optional<OpName> &op) const {
    if (!op)
      return;
    std::set<std::string> kinds;
    for (const Outline::Graph &graph : outlineIfAny(*source, options.selection).graphs)
      for (const Outline::Node &node : graph.nodes)
        if (node.role == Outline::Role::Operator && node.name == op->name)
          kinds.insert(node.kind);
    op->kind = kinds.size() == 1 ? *kinds.begin() : op->kind;
  }

  ModelOptions options;
  std::unique_ptr<Source> source;
  std::optional<Subject> subject;
};

} // namespace

Difference compare(const CompareOptions &options) {
  if (!options.models.empty() || !options.mesh.empty())
    throw UsageError("compare takes two models, and no mesh");
  for (auto [flag, bound] :
       {std::pair("--tolerance", options.tolerance), {"--max-error", options.maxError}})
    if (bound && !(*bound >= 0))
      throw UsageError(format("{0} takes a number that is not below 0", flag));
  requireImagesToNormalize(options.inputs);
  Difference found;
  asJob(options, [&] {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Side a("A", options.model, optionsFor(options, "A", "B"), &context);
    Side b("B", options.other, optionsFor(options, "B", "A"), &context);
    found = compareSubjects(*a.subject, *b.subject, options);
    if (found.parting) {
      a.nameAsInFile(found.parting->a);
      b.nameAsInFile(found.parting->b);
    }
  });
  found.a = options.origin.empty() ? options.model : options.origin;
  found.b = options.otherOrigin.empty() ? options.other : options.otherOrigin;
  return found;
}

} // namespace lathe
