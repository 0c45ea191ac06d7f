#include "driver/Several.h"

#include "driver/Open.h"
#include "formulas/Levels.h"
#include "ir/dialect/Ops.h"
#include "spmd/Spmd.h"
#include "support/Names.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lathe {
namespace {

/// Moves the function and the variables of `part` into `program`, under names of their own.
void moveInto(mlir::ModuleOp program, mlir::ModuleOp part, const NamedModel &model) {
  LATHE_REQUIRE(llvm::hasSingleElement(part.getOps<Function>()), "it has several signatures");
  LATHE_REQUIRE(!model.sharesTensors || part.getOps<VariableOp>().empty(),
                "it changes state, which another of the models may share\n"
                "note: make that an input and an output, and tie them with state=; or give a "
                "tf.Module that has all the signatures");
  auto renamed = [&](StringRef name) { return model.key + "/" + name.str(); };
  part.walk([&](mlir::Operation *op) {
    llvm::TypeSwitch<mlir::Operation *>(op)
        .Case<ReadOp, AssignOp>(
            [&](auto access) { access.setVariable(renamed(access.getVariable())); })
        .Case([&](VariableOp variable) { variable.setSymName(renamed(variable.getSymName())); });
  });
  for (mlir::Operation &op : llvm::make_early_inc_range(*part.getBody())) {
    auto functions = program.getOps<Function>();
    auto function = dyn_cast<Function>(op);
    if (function)
      function.setName(model.key);
    op.moveBefore(program.getBody(), function || functions.empty()
                                         ? program.end()
                                         : (*functions.begin())->getIterator());
  }
  for (const std::string &text : assumptionsOf(part))
    assume(program, text);
}

class Several : public Source {
public:
  explicit Several(ArrayRef<NamedModel> models) : models(models) {
    llvm::StringSet<> keys;
    for (const NamedModel &model : models) {
      if (model.key.empty() || StringRef(model.key).contains('/'))
        throw UsageError(format("{0} cannot be the key of a signature", quoted(model.key)));
      if (!keys.insert(model.key).second)
        throw UsageError(
            format("two models would be the signature {0}\nnote: name them as KEY=MODEL",
                   quoted(model.key)));
    }
  }

  std::string kind() const override { return "several models"; }
  std::vector<std::string> signatures() const override {
    std::vector<std::string> keys;
    for (const NamedModel &model : models)
      keys.push_back(model.key);
    return keys;
  }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    Program program = createProgram(context);
    InputRounding rounding;
    for (const std::string &key : chooseSignatures(selection, signatures())) {
      const NamedModel &model =
          *llvm::find_if(models, [&](const NamedModel &one) { return one.key == key; });
      try {
        Program part = readOne(model, selection, context);
        rounding.someRound |= (*part)->hasAttr(kDynamicRange);
        rounding.someAreExact |= !roundsInputs(*part);
        if (!roundsInputsOfBlocks(*part))
          part->walk([](DequantizeOp op) { InputRounding::markExact(op.getResult()); });
        moveInto(*program, *part, model);
      } catch (const UsageError &) {
        throw;
      } catch (const UnsupportedOps &error) {
        throw UnsupportedOps(format("in {0}, {1}", quoted(key), error.what()), error.ops,
                             error.notes);
      } catch (const Refusal &error) {
        refuse("in {0}, {1}", quoted(key), error.what());
      }
    }
    rounding.record(*program);
    return program;
  }

  Outline outline(const Selection &selection) override {
    std::string key = chooseSignatures(selection, signatures()).front();
    return openModel(std::ranges::find(models, key, &NamedModel::key)->path)
        ->outline({.tags = selection.tags});
  }

private:
  Program readOne(const NamedModel &model, Selection selection, mlir::MLIRContext *context) const {
    auto isForOther = [&](std::string &name) {
      auto [key, own] = StringRef(name).split('/');
      if (own.empty() || !llvm::is_contained(signatures(), key))
        return false;
      bool isOther = key != model.key;
      name = own.str();
      return isOther;
    };
    llvm::erase_if(selection.inputs, [&](InputChoice &input) { return isForOther(input.name); });
    llvm::erase_if(selection.outputs, isForOther);
    selection.signatures.clear();
    Program part = openModel(model.path)->read(selection, context);
    spmd::joinDevices(*part);
    return part;
  }

  std::vector<NamedModel> models;
};

} // namespace

std::unique_ptr<Source> openSeveral(ArrayRef<NamedModel> models) {
  return std::make_unique<Several>(models);
}

} // namespace lathe
