// What torch.export.save says of a program in JSON. The schema is torch/_export/serde/schema.py.
#pragma once

#include "tensor/Tensor.h"
#include "llvm/ADT/StringMap.h"

namespace lathe::torch {

struct Block;

/// An argument or a result, or one element of a list of them.
struct Atom {
  /// A Symbol is a number that is computed at run time, such as a size.
  enum Kind : uint8_t { None, Tensor, Symbol, Number, Text, Graph, Other };

  bool isNamed() const { return kind == Tensor || kind == Symbol; }
  bool operator==(const Atom &) const = default;

  Kind kind = None;
  /// Of a Symbol or a Number: Bool, I64 or F64.
  DType dtype = DType::I64;
  /// The name, or the text itself.
  std::string text;
  /// A Number has `real` whatever its type.
  int64_t integer = 0;
  double real = 0;
  std::shared_ptr<const Block> graph;
};
using Atoms = SmallVector<Atom, 1>;

struct Argument {
  std::string name;
  Atoms atoms;
};

struct Call {
  SmallVector<const Block *, 2> blocks() const;

  /// "add" and "Tensor" for aten.add.Tensor. Other libraries stay in front, as in
  /// "torchvision.nms".
  std::string op, overload;
  /// In the order of the op's schema. Those that the program did not spell out are absent.
  std::vector<Argument> inputs;
  Atoms outputs;
};

struct TensorInfo {
  bool isContiguous() const;

  /// Absent for a type or a layout that is not read.
  std::optional<DType> dtype;
  /// With kUnknown for a size that is a formula, which `formulas` then has.
  Ints shape;
  SmallVector<std::string, 0> formulas;
  /// As they were for the sample that was exported.
  Ints sampleShape, strides;
  int64_t offset = 0;
};

struct Block {
  Atoms inputs, outputs;
  std::vector<Call> calls;
  llvm::StringMap<TensorInfo> tensors;
};

/// What an input or an output of the main block stands for.
struct Role {
  /// A Stored one is a parameter, a buffer or a constant.
  enum Kind : uint8_t { User, Stored, ChangedInput };
  Kind kind;
  /// The name among the payloads, or that of the port.
  std::string name;
};

struct Export {
  Block main;
  std::vector<Role> inputs, outputs;
  /// What tracing has assumed of the sizes, as Python spells it.
  std::vector<std::string> guards;
  /// The least and the greatest value for which the trace holds, by the names of sizes.
  llvm::StringMap<std::pair<int64_t, int64_t>> ranges;
};

/// Where a stored tensor lies.
struct Payload {
  std::string entry;
  bool isPickled;
  TensorInfo info;
};

// Each of these refuses text that does not follow the schema.
Export parseExport(StringRef text);
/// Adds the payloads of a configuration whose entries lie in `folder`.
void parsePayloads(StringRef text, StringRef folder, llvm::StringMap<Payload> &payloads);
/// From an object with an argument for each name.
std::vector<Argument> parseArguments(StringRef text);

} // namespace lathe::torch
