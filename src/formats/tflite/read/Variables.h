#pragma once

#include "ir/build/Build.h"
#include "ir/dialect/Program.h"

namespace lathe::tflite::reading {

/// A model's resource variables and variable tensors. The file gives them no type, so a variable
/// has that of its first value until one of another shape is assigned. The model must then be read
/// again.
class Variables {
public:
  /// Starts a reading. Types stay as wide as earlier ones made them.
  void start(mlir::ModuleOp program);
  /// Whether this reading has widened a type, and so is void.
  bool haveWidened() const { return widened; }

  /// The name of the variable that `key` stands for: `wish`, unless another has it.
  std::string nameFor(StringRef key, StringRef wish);
  /// Runs `body`, in which assignments give initial values, unless `subgraph` has run before.
  void initializeOnce(int64_t subgraph, function_ref<void()> body);
  bool areInitializing() const { return isInitializing; }

  /// `blank` is the initial value if nothing else gives one.
  Val read(const std::string &name, const Tensor &blank);
  void assign(const std::string &name, Val value);

private:
  struct Variable {
    Tensor initial;
    Ints shape;
    bool isDeclared = false;
  };
  Variable &find(const std::string &name, const Tensor &blank);
  Variable &declare(const std::string &name, const Tensor &blank);

  mlir::ModuleOp program;
  llvm::StringMap<std::string> names;
  llvm::StringSet<> taken;
  llvm::StringMap<Variable> variables;
  std::set<int64_t> initializers;
  bool isInitializing = false, widened = false;
};

} // namespace lathe::tflite::reading
