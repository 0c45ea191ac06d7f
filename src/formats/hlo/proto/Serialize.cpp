// A message's fields may come in any order, and two occurrences of a message are merged. So the
// elements of a constant can follow its instruction as a second literal.
#include "formats/hlo/proto/Serialize.h"

#include "formats/hlo/proto/Literals.h"
#include "support/Refusal.h"
#include "llvm/Support/LEB128.h"

namespace lathe::hlo {
namespace {

/// Bytes, and perhaps elements after them.
struct Piece {
  std::string bytes;
  Tensor elements;

  uint64_t size() const { return bytes.size() + (elements ? elements.byteSize() : 0); }
};

std::string fieldHeader(int number, uint64_t size) {
  constexpr int kDelimited = 2;
  std::string header;
  llvm::raw_string_ostream out(header);
  llvm::encodeULEB128(number << 3 | kDelimited, out);
  llvm::encodeULEB128(size, out);
  return header;
}

void enclose(Piece &piece, int field) { piece.bytes.insert(0, fieldHeader(field, piece.size())); }

Piece toPiece(const proto::Instruction &instruction, const Payloads &payloads) {
  Piece piece{"", payloads.lookup(instruction.id())};
  if (piece.elements) {
    enclose(piece, *bytesField(piece.elements.dtype()));
    enclose(piece, proto::Instruction::kLiteralFieldNumber);
  }
  piece.bytes.insert(0, instruction.SerializeAsString());
  enclose(piece, proto::Computation::kInstructionsFieldNumber);
  return piece;
}

uint64_t totalSize(ArrayRef<Piece> pieces) {
  return llvm::sum_of(llvm::map_range(pieces, [](const Piece &piece) { return piece.size(); }));
}

} // namespace

void serialize(proto::Module module, const Payloads &payloads, Opener open) {
  std::vector<Piece> pieces(1);
  for (proto::Computation &computation : *module.mutable_computations()) {
    size_t head = pieces.size();
    pieces.emplace_back();
    for (const proto::Instruction &instruction : computation.instructions())
      pieces.push_back(toPiece(instruction, payloads));
    computation.clear_instructions();
    pieces[head].bytes = computation.SerializeAsString();
    pieces[head].bytes.insert(0, fieldHeader(proto::Module::kComputationsFieldNumber,
                                             totalSize(ArrayRef(pieces).drop_front(head))));
  }
  module.clear_computations();
  pieces.front().bytes = module.SerializeAsString();
  LATHE_REQUIRE(totalSize(pieces) <= INT32_MAX,
                "the HLO proto would have {0} bytes, and a proto holds 2 GB at most\n"
                "note: write StableHLO bytecode, with -o NAME.mlirbc",
                totalSize(pieces));
  llvm::raw_ostream &out = open();
  for (const Piece &piece : pieces) {
    out << piece.bytes;
    if (piece.elements)
      piece.elements.withBytes([&](StringRef bytes) { out << bytes; });
  }
}

} // namespace lathe::hlo
