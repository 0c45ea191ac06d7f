// MLIR's printer would need each constant whole in memory, and knows no syntax for these ops.
#include "formats/hlo/Encode.h"
#include "formats/hlo/text/PrintAttributes.h"
#include "ir/dialect/Program.h"

namespace lathe::hlo {
namespace {

class Printer {
public:
  explicit Printer(llvm::raw_ostream &out) : out(out) {}

  void print(mlir::ModuleOp module) {
    out << "module";
    if (std::optional<StringRef> name = module.getName())
      printSymbol(*name, out << ' ');
    printAttributes(module->getAttrs(), " attributes ", {"sym_name"});
    out << " {\n";
    printOps(*module.getBody());
    out << "}\n";
  }

private:
  void printOps(mlir::Block &block) {
    indent += 2;
    for (mlir::Operation &op : block) {
      out.indent(indent);
      printOp(&op);
      out << '\n';
    }
    indent -= 2;
  }

  void printOp(mlir::Operation *op) {
    if (auto function = dyn_cast<Function>(op))
      return printFunction(function);
    llvm::interleaveComma(op->getResults(), out, [&](mlir::Value result) { define(result); });
    out << (op->getNumResults() ? " = " : "");
    StringRef name = op->getName().getStringRef();
    const OpRow *row = findOp(name);
    if (auto call = dyn_cast<mlir::func::CallOp>(op)) {
      printSymbol(call.getCallee(), out << "func.call ");
      printOperands(op, "(");
      printSignature(op, ") : ");
    } else if (name == "func.return" || name == "stablehlo.return") {
      out << name;
      printOperands(op, " ");
      printTypes(op->getOperandTypes(), op->getNumOperands() ? " : " : "");
    } else if (name == "stablehlo.constant") {
      out << name;
      printAttributes(op->getAttrs(), " ", {"value"});
      printElements(op->getAttr("value"), out << ' ');
    } else if (name == "stablehlo.compare") {
      printCompare(op);
    } else if (row && row->syntax != Syntax::Generic) {
      printPretty(op, *row);
    } else {
      printGeneric(op, row ? ArrayRef(row->fields) : ArrayRef<Field>());
    }
  }

  void printFunction(Function function) {
    numbers.clear();
    out << "func.func ";
    if (std::optional<StringRef> visibility = function.getSymVisibility())
      out << *visibility << ' ';
    printSymbol(function.getName(), out);
    llvm::interleaveComma(function.getArguments(), out << '(', [&](mlir::BlockArgument argument) {
      declare(argument);
      if (mlir::DictionaryAttr attributes = function.getArgAttrDict(argument.getArgNumber()))
        printAttributes(attributes.getValue(), " ");
      if (auto name = dyn_cast<mlir::NameLoc>(argument.getLoc()))
        out << " loc(" << name.getName() << ')';
    });
    llvm::interleaveComma(llvm::seq(function.getNumResults()), out << ") -> (", [&](unsigned i) {
      printTypes(function.getResultTypes()[i], "");
      if (mlir::DictionaryAttr attributes = function.getResultAttrDict(i))
        printAttributes(attributes.getValue(), " ");
    });
    out << ')';
    printAttributes(function->getDiscardableAttrDictionary().getValue(), " attributes ");
    out << " {\n";
    printOps(function.front());
    out.indent(indent) << '}';
  }

  void printCompare(mlir::Operation *op) {
    Fields fields(op);
    out << op->getName() << ' ' << fields.text("comparison_direction");
    printOperands(op, ", ");
    if (fields.has("compare_type"))
      out << ", " << fields.text("compare_type");
    printAttributes(op->getAttrs(), " ", {"comparison_direction", "compare_type"});
    printSignature(op, " : ");
  }

  void printPretty(mlir::Operation *op, const OpRow &row) {
    out << op->getName();
    printOperands(op, op->getNumOperands() ? " " : "");
    SmallVector<StringRef> printed;
    for (const Field &field : row.fields)
      if (!field.keyword.empty()) {
        out << (op->getNumOperands() ? ", " : " ") << field.keyword << " = ";
        printBare(op, field, out);
        printed.push_back(field.name);
      }
    printAttributes(op->getAttrs(), " ", printed, row.fields);
    mlir::Type type = op->getResult(0).getType();
    if (row.syntax == Syntax::Uniform &&
        llvm::count(op->getOperandTypes(), type) == op->getNumOperands())
      printTypes(type, " : ");
    else
      printSignature(op, " : ");
  }

  void printGeneric(mlir::Operation *op, ArrayRef<Field> fields) {
    out << op->getName().getIdentifier();
    printOperands(op, "(");
    out << ')';
    if (op->getNumRegions()) {
      llvm::interleaveComma(op->getRegions(), out << " (",
                            [&](mlir::Region &region) { printRegion(region.front()); });
      out << ')';
    }
    printAttributes(op->getAttrs(), " ", {}, fields);
    printSignature(op, " : ");
  }

  void printRegion(mlir::Block &block) {
    out << "{\n";
    if (block.getNumArguments()) {
      llvm::interleaveComma(block.getArguments(), out.indent(indent) << "^bb0(",
                            [&](mlir::Value argument) { declare(argument); });
      out << "):\n";
    }
    printOps(block);
    out.indent(indent) << '}';
  }

  /// `prefix` and a dictionary, unless it would be empty.
  void printAttributes(ArrayRef<mlir::NamedAttribute> attributes, StringRef prefix,
                       ArrayRef<StringRef> without = {}, ArrayRef<Field> fields = {}) {
    bool isOpen = false;
    for (mlir::NamedAttribute entry : attributes) {
      const Field *field = findField(fields, entry.getName());
      auto flag = dyn_cast<mlir::BoolAttr>(entry.getValue());
      if (llvm::is_contained(without, entry.getName().getValue()) ||
          (field && field->kind == Kind::Unit && flag && !flag.getValue()))
        continue;
      std::exchange(isOpen, true) ? out << ", " : out << prefix << '{';
      printEntry(entry, field, out);
    }
    out << (isOpen ? "}" : "");
  }

  void define(mlir::Value value) {
    out << '%' << numbers.try_emplace(value, numbers.size()).first->second;
  }

  void declare(mlir::Value argument) {
    define(argument);
    printTypes(argument.getType(), ": ");
  }

  void printOperands(mlir::Operation *op, StringRef prefix) {
    llvm::interleaveComma(op->getOperands(), out << prefix,
                          [&](mlir::Value operand) { out << '%' << numbers.lookup(operand); });
  }

  void printTypes(mlir::TypeRange types, StringRef prefix) {
    llvm::interleaveComma(types, out << prefix, [&](mlir::Type type) {
      std::string &text = typeTexts[type];
      if (text.empty())
        llvm::raw_string_ostream(text) << type;
      out << text;
    });
  }

  void printSignature(mlir::Operation *op, StringRef prefix) {
    bool isOne = op->getNumResults() == 1;
    out << prefix;
    printTypes(op->getOperandTypes(), "(");
    printTypes(op->getResultTypes(), isOne ? ") -> " : ") -> (");
    out << (isOne ? "" : ")");
  }

  llvm::raw_ostream &out;
  unsigned indent = 0;
  llvm::DenseMap<mlir::Value, unsigned> numbers;
  llvm::DenseMap<mlir::Type, std::string> typeTexts;
};

} // namespace

void encodeText(mlir::ModuleOp module, Opener open) { Printer(open()).print(module); }

} // namespace lathe::hlo
