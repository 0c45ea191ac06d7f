#pragma once

#include "formats/tflite/read/ModelFile.h"

namespace lathe::tflite::reading {

/// Keeps the work of reading in proportion to the file. A few bytes can refer to a subgraph, a
/// table or a vector once more, so a small file could otherwise stand for a model of any size.
class Budget {
public:
  explicit Budget(const ModelFile &file);

  /// One run through a subgraph, without those that it calls.
  void chargeRun(const schema::SubGraph &subgraph);
  /// One look at every subgraph and signature.
  void chargeFile();

private:
  void charge(int64_t bytes);
  void chargeTensor(const TensorRef &tensor);
  void chargeTensors(const schema::SubGraph &subgraph, const flatbuffers::Vector<int32_t> *indices);
  void chargeOperator(const schema::SubGraph &subgraph, const schema::Operator &op);

  const ModelFile &file;
  int64_t allowed, spent = 0;
};

} // namespace lathe::tflite::reading
