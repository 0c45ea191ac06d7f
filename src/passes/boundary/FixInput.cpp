#include "passes/boundary/FixInput.h"

#include "ir/build/Build.h"
#include "ir/dialect/TensorName.h"
#include "ir/rewrite/Rewrite.h"
#include "support/Names.h"
#include "llvm/ADT/StringExtras.h"

namespace lathe {
namespace {

Tensor parseElement(StringRef text, const Port &input) {
  DType dtype = input.spec.dtype;
  if (dtype == DType::Bool && (text == "true" || text == "false"))
    return Tensor::scalar(dtype, text == "true");
  if (double real = 0; (isFloat(dtype) || isComplex(dtype)) && !text.getAsDouble(real))
    return Tensor::scalar(dtype, real);
  int64_t whole = 0;
  bool isWhole = !text.getAsInteger(10, whole) && (whole >= 0 || isSigned(dtype));
  Tensor element = Tensor::scalar(dtype, whole);
  LATHE_REQUIRE(isWhole && element.toVector<int64_t>().front() == whole,
                "{0} is no {1}, which the input {2} holds", quoted(text), nameOf(dtype),
                quoted(input.name));
  return element;
}

Val parseValue(StringRef text, const Port &input) {
  std::string bytes;
  for (StringRef element : llvm::split(text, ','))
    bytes += parseElement(element.trim(), input).bytes();
  DType dtype = input.spec.dtype;
  int64_t count = std::ssize(bytes) / byteWidth(dtype);
  Ints shape = input.spec.sizes();
  if (shape == Ints{kUnknown})
    shape = {count};
  LATHE_REQUIRE(!llvm::is_contained(shape, kUnknown),
                "the input {0} is {1}, so its constant has no shape\nnote: give one with --input",
                quoted(input.name), typeText(input.spec));
  LATHE_REQUIRE(count == 1 || count == elementCount(shape),
                "the input {0} is {1}, and --constant gives it {2} values", quoted(input.name),
                typeText(input.spec), count);
  return constant(Tensor::fromBytes(dtype, count == 1 ? Ints() : shape, bytes).broadcast(shape));
}

} // namespace

void fixInput(mlir::ModuleOp program, StringRef assignment) {
  auto [name, text] = assignment.rsplit('=');
  if (text.empty())
    throw UsageError(format("--constant takes NAME=VALUE, not {0}", quoted(assignment)));
  std::vector<std::string> known;
  bool isFound = false;
  for (Function function : program.getOps<Function>()) {
    for (auto [index, input] : llvm::enumerate(inputsOf(function))) {
      known.push_back(input.name);
      if (!isSameTensorName(input.name, name))
        continue;
      Emitter atStart(&function.front().front());
      function.getArgument(index).replaceAllUsesWith(parseValue(text, input));
      (void)function.eraseArgument(index);
      isFound = true;
      break;
    }
  }
  if (!isFound)
    refuseUnknownName("input", name, known);
  rewrite(program, [](mlir::Operation *) { return Replacement(); });
  inferShapes(program);
}

void fixBatch(Function function) {
  for (Val input : function.getArguments())
    if (Spec spec = input.spec(); input.rank() > 0 && !input.dim(0).isStatic()) {
      spec.shape.front() = 1;
      input.setType(spec.toType(function.getContext()));
    }
  inferShapes(function);
}

void requireStaticInputs(mlir::ModuleOp program) {
  for (Function function : program.getOps<Function>()) {
    if (llvm::all_of(function.getArguments(), [](Val x) { return x.isStatic(); }))
      continue;
    for (const Port &input : inputsOf(function)) {
      std::vector<std::string> sizes;
      for (int64_t size : input.spec.sizes())
        sizes.push_back(size == kUnknown ? "N" : std::to_string(size));
      // Beside other unknown sizes, the first may as well be an image's height as a batch.
      LATHE_REQUIRE(sizes.empty() || !llvm::is_contained(llvm::drop_begin(sizes), "N"),
                    "a device needs static shapes, and the input {0} is {1}\n"
                    "note: pass --input {2}={3}, with a size for each N",
                    quoted(input.name), typeText(input.spec), printable(input.name),
                    llvm::join(sizes, "x"));
    }
    fixBatch(function);
  }
}

} // namespace lathe
