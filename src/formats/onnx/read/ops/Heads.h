// What ONNX's attention and ONNX Runtime's have in common.
#pragma once

#include "formats/onnx/read/Node.h"

namespace lathe::onnx {

/// [batch, places, heads * size] as [batch, heads, places, size]. Four axes stay as they are.
Val splitHeads(Val x, const Size &heads);
Val joinHeads(Val x);

/// Turns the first features of `x`, as many as the tables have pairs for. They are [batch, places,
/// pairs] or lack the batch.
Val turnHeads(Val x, Val cosines, Val sines, bool interleaved);

struct Attention {
  /// Takes the attributes `scale` and `softcap`.
  Attention(const Node &n, Val query, Val key, Val value);

  /// Masks the scores where `condition` is false.
  void allow(Val condition) { allowed = allowed ? allowed & condition : condition; }
  void add(Val more) { bias = bias ? bias + more : more; }
  /// How far each key lies before each query, where `offset` keys precede the first query.
  Val distances(Val offset) const;

  /// The scores after the product, the cap, the masks and the softmax.
  std::array<Val, 4> stages() const;
  Val result() const;

  Val query, key, value, allowed, bias;
  double scale, cap;
  /// One more score in each row, whose value is zero.
  Val sink;
  /// Whether a row may have no key left. It then gives zeros.
  bool guardsRows = false;

private:
  Val mask() const;
  Val repeated(Val x) const;
  Val guarded(Val y) const;
};

} // namespace lathe::onnx
