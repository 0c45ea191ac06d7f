// The lathe dialect as text. The large constants of m.mlir are in m.weights.npz, by their numbers.
#include "format/Format.h"
#include "format/Outputs.h"
#include "format/read/CutFunction.h"
#include "format/read/Outlines.h"
#include "ir/dialect/Diagnostics.h"
#include "ir/dialect/MeshOps.h"
#include "ir/dialect/MlirText.h"
#include "ir/rewrite/Rewrite.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "passes/Passes.h"
#include "passes/raise/Layers.h"
#include "support/Counts.h"
#include "support/Limits.h"
#include "support/Names.h"
#include "tensor/files/NumpyFile.h"
#include "llvm/Support/Path.h"

namespace lathe {

namespace {

constexpr StringRef kVersionName = "lathe.version", kWeightsSuffix = ".weights.npz";
constexpr int64_t kVersion = 1;

/// Replaces the value of each constant and variable. `replace` is given its type too. The program
/// need not be verified.
void replaceValues(mlir::ModuleOp program,
                   function_ref<mlir::Attribute(mlir::Attribute, mlir::Type)> replace) {
  program.walk([&](mlir::Operation *op) {
    if (auto fixed = dyn_cast<ConstantOp>(op);
        fixed && op->getNumResults() == 1 && fixed.getValueAttr())
      fixed.setValueAttr(replace(fixed.getValueAttr(), op->getResult(0).getType()));
    if (auto variable = dyn_cast<VariableOp>(op);
        variable && variable.getTypeAttr() && variable.getInitialAttr())
      variable.setInitialAttr(
          replace(variable.getInitialAttr(), variable.getTypeAttr().getValue()));
  });
}

/// Formulas add a few levels to those that a reader allows, and such a program may be written.
void requireShallow(mlir::Operation *op) {
  constexpr int64_t kDeepest = 2 * limits::kNesting;
  int64_t depth = 0;
  for (; isa<WhileOp, IfOp>(op); op = op->getParentOp())
    ++depth;
  LATHE_REQUIRE(depth <= kDeepest, "loops and branches are nested more than {0} deep", kDeepest);
}

void copyFunction(Function from, mlir::ModuleOp program) {
  Function function = addFunction(program, from.getName(), inputsOf(from));
  Emitter emitter(&function.front(), from.getLoc());
  setOutputs(function, namesOf(portsOf(from).outputs),
             reemit(from.front(), Vals(mlir::ValueRange(function.getArguments()))));
}

class LatheSource : public Source {
public:
  LatheSource(FileRef file, std::function<std::string()> weightsPath)
      : file(std::move(file)), weightsPath(std::move(weightsPath)) {}

  std::string kind() const override { return "lathe dialect text"; }

  std::vector<std::string> signatures() const override {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    return keysOf(*parse(&context));
  }

  Program read(const Selection &selection, mlir::MLIRContext *context) override {
    Program parsed = parse(context), program = createProgram(context);
    (*program)->setAttrs((*parsed)->getDiscardableAttrDictionary());
    for (VariableOp variable : parsed->getOps<VariableOp>())
      program->push_back(variable.clone());
    SmallVector<Function> chosen;
    for (const std::string &key : chooseSignatures(selection, keysOf(*parsed)))
      chosen.push_back(parsed->lookupSymbol<Function>(key));
    cutFunctions(chosen, selection);
    for (Function function : chosen)
      copyFunction(function, *program);
    return program;
  }

  Outline outline(const Selection &selection) override {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    Program parsed = parse(&context);
    return outlineOf(
        parsed->lookupSymbol<Function>(chooseSignatures(selection, keysOf(*parsed)).front()));
  }

private:
  static std::vector<std::string> keysOf(mlir::ModuleOp program) {
    std::vector<std::string> keys;
    for (Function function : program.getOps<Function>())
      keys.push_back(function.getName().str());
    return keys;
  }

  Program parse(mlir::MLIRContext *context) const {
    context->loadDialect<LatheDialect, mlir::func::FuncDialect>();
    StringRef text = file->bytes();
    text.consume_front("\xEF\xBB\xBF");
    requireSafeText(text);
    Program program;
    refuseOnFailure(context, [&] {
      mlir::ParserConfig config(context, /*verifyAfterParse=*/false);
      program = mlir::parseSourceString<mlir::ModuleOp>(text, config, file->path());
      return llvm::success(static_cast<bool>(program));
    });
    mlir::Attribute version = (*program)->getAttr(kVersionName);
    LATHE_REQUIRE(!version || version == mlir::Builder(context).getI64IntegerAttr(kVersion),
                  "{0} is not of version {1} of the lathe dialect\n"
                  "note: convert the original model again",
                  quoted(file->path()), kVersion);
    loadWeights(*program);
    refuseOnFailure(context, [&] { return mlir::verify(*program); });
    program->walk([&](mlir::Operation *op) {
      auto function = dyn_cast<Function>(op);
      bool isPlain = function && function->getParentOp() == *program &&
                     function.getBody().hasOneBlock() &&
                     isa<mlir::func::ReturnOp>(function.front().back()) &&
                     llvm::all_of(function.getArgumentTypes(), isDataType);
      LATHE_REQUIRE(isPlain || op == *program || isa<mlir::func::ReturnOp>(op) ||
                        isa<LatheDialect>(op->getDialect()),
                    "{0}: this {1} is no part of a lathe program",
                    printable(sourceName(op->getLoc())), op->getName().getStringRef());
      requireShallow(op);
      if (auto id = dyn_cast<DeviceIdOp>(op))
        LATHE_REQUIRE(Spec::of(id.getType()).fits(Spec(DType::I32, {})),
                      "{0}: a device's number must be an int32 scalar",
                      printable(sourceName(op->getLoc())));
    });
    return program;
  }

  /// Large values become weights, those in the text too: each look at one would copy it.
  void loadWeights(mlir::ModuleOp program) const {
    std::optional<std::vector<NamedTensor>> arrays;
    auto tensorOf = [&](mlir::Attribute value, bool isBFloat16) {
      auto weights = dyn_cast<WeightsAttr>(value);
      if (!weights)
        return isa<mlir::SplatElementsAttr>(value) ? Tensor() : toTensor(value);
      if (!arrays)
        arrays = readNpz(weightsPath());
      LATHE_REQUIRE(weights.getIndex() < arrays->size(), "{0} lacks the weights number {1}",
                    quoted(weightsPath()), weights.getIndex());
      const Tensor &tensor = (*arrays)[weights.getIndex()].tensor;
      // NumPy has no bfloat16.
      return isBFloat16 ? tensor.cast(DType::BF16) : tensor;
    };
    llvm::DenseMap<std::pair<mlir::Attribute, unsigned>, mlir::Attribute> loaded;
    replaceValues(program, [&](mlir::Attribute value, mlir::Type type) {
      bool isBFloat16 = isDataType(type) && Spec::of(type).dtype == DType::BF16;
      auto [entry, isNew] = loaded.try_emplace({value, isBFloat16}, value);
      if (Tensor tensor = isNew ? tensorOf(value, isBFloat16) : Tensor())
        entry->second = toAttribute(tensor, program.getContext());
      return entry->second;
    });
  }

  FileRef file;
  std::function<std::string()> weightsPath;
};

class LatheTarget : public Target {
public:
  using Target::Target;

  std::string name() const override { return "lathe dialect"; }
  void checkOptions() const override {
    forbidQuantization();
    forbidCustomRandom();
  }
  bool keepsWhole(mlir::Operation *) const override { return true; }
  void addPasses(mlir::OpPassManager &passes, mlir::ModuleOp) const override {
    buildOptimizer(passes);
    passes.addPass(createRaiseLayersPass([&](mlir::Operation *op) { return keepsWhole(op); }));
  }
  bool keepsState() const override { return true; }
  Unsupported legalize(mlir::ModuleOp program) override { return {}; }

  void write(mlir::ModuleOp program, StringRef path, OutputFiles &files, Report &report) override {
    mlir::MLIRContext *context = program.getContext();
    Program copy = program.clone();
    forgetSymbols(*copy);
    (*copy)->setAttr(kVersionName, mlir::Builder(context).getI64IntegerAttr(kVersion));
    std::vector<NamedTensor> arrays;
    llvm::DenseMap<mlir::Attribute, size_t> numbers;
    replaceValues(*copy, [&](mlir::Attribute weights, mlir::Type) -> mlir::Attribute {
      if (!isa<WeightsAttr>(weights))
        return weights;
      auto [entry, isNew] = numbers.try_emplace(weights, arrays.size());
      if (isNew)
        arrays.push_back({std::to_string(entry->second), toTensor(weights)});
      return WeightsAttr::get(context, entry->second);
    });

    llvm::raw_ostream &out = files.create(path);
    copy->print(out, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope().assumeVerified());
    out << '\n';
    int64_t count = 0;
    program.walk([&](mlir::Operation *op) { count += isa<Computation>(op); });
    report.contents = counted(count, "operation");
    if (!arrays.empty()) {
      std::string weights = fileBeside(path, kWeightsSuffix);
      writeNpz(arrays, files.create(weights));
      report.notes.push_back("weights in " + printable(weights));
    }
  }

  std::unique_ptr<Source> reopen(OutputFiles &files) const override {
    return std::make_unique<LatheSource>(
        MappedFile::open(files.staged(options.output)),
        [&files, beside = fileBeside(options.output, kWeightsSuffix)] {
          return files.staged(beside);
        });
  }
};

bool isLatheText(StringRef bytes) {
  constexpr size_t kSearched = 1 << 20;
  StringRef start = bytes.take_front(kSearched);
  auto isThere = [&](StringRef mark) { return start.contains(mark); };
  return !start.contains('\0') && isThere("lathe.") &&
         llvm::any_of(ArrayRef<StringRef>{"lathe.version =", "lathe.name =", " = lathe.",
                                          " = \"lathe.", "lathe.variable @"},
                      isThere);
}

std::unique_ptr<Source> open(StringRef path) {
  if (llvm::sys::fs::is_directory(path))
    return nullptr;
  FileRef file = MappedFile::open(path);
  if (!isLatheText(file->bytes()))
    return nullptr;
  return std::make_unique<LatheSource>(
      file, [beside = fileBeside(path, kWeightsSuffix)] { return beside; });
}

constexpr TargetKind kTarget = {"mlir", {}, create<LatheTarget>};

} // namespace

extern const Format latheFormat = {.open = open, .targets = kTarget};

} // namespace lathe
