#include "formats/tflite/read/Budget.h"

#include "support/Refusal.h"

namespace lathe::tflite::reading {

/// Work is counted in bytes of names, shapes, scales and options. These count as so many.
static constexpr int64_t kOperator = 1024, kReference = 64;
/// Any file may ask for this many operators, and for one more for so many of its bytes.
static constexpr int64_t kFreeOperators = 50'000, kBytesPerOperator = 4;
/// Listing them all takes time in the square of their number.
static constexpr int64_t kSignatures = 1000;

template <typename T> static int64_t bytesIn(const flatbuffers::Vector<T> *vector) {
  return lengthOf(vector) * sizeof(T);
}

Budget::Budget(const ModelFile &file)
    : file(file), allowed(kFreeOperators + file.size() / kBytesPerOperator) {}

void Budget::charge(int64_t bytes) {
  spent += bytes;
  LATHE_REQUIRE(spent / kOperator <= allowed,
                "the model uses its parts too often: spelled out, it is larger than {0} operators, "
                "the limit for a file of {1} bytes",
                allowed, file.size());
}

void Budget::chargeTensor(const TensorRef &tensor) {
  charge(kReference + bytesIn(tensor->name()) + bytesIn(tensor->shape()) +
         bytesIn(tensor->shape_signature()));
  const schema::QuantizationParameters *encoding = tensor->quantization();
  if (!encoding)
    return;
  charge(bytesIn(encoding->scale()) + bytesIn(encoding->zero_point()));
  if (const auto *blocks = encoding->details_as_BlockwiseQuantization())
    charge(elementCount(tensor.shape()) / std::max(blocks->block_size(), 1) * sizeof(float));
}

void Budget::chargeTensors(const schema::SubGraph &subgraph,
                           const flatbuffers::Vector<int32_t> *indices) {
  for (int64_t index : intsOf(indices))
    index == -1 ? charge(kReference) : chargeTensor({subgraph, index});
}

void Budget::chargeOperator(const schema::SubGraph &subgraph, const schema::Operator &op) {
  const auto &handle = optionsOf<schema::VarHandleOptions>(op);
  charge(kOperator + file.kindOf(op).size() + file.customOptionsOf(op).size() +
         bytesIn(handle.container()) + bytesIn(handle.shared_name()) +
         bytesIn(optionsOf<schema::BucketizeOptions>(op).boundaries()) +
         kReference *
             lengthOf(optionsOf<schema::StablehloCaseOptions>(op).branch_subgraph_indices()));
  chargeTensors(subgraph, op.inputs());
  chargeTensors(subgraph, op.outputs());
}

void Budget::chargeRun(const schema::SubGraph &subgraph) {
  charge(kOperator);
  chargeTensors(subgraph, subgraph.inputs());
  chargeTensors(subgraph, subgraph.outputs());
  for (const schema::Operator *op : listOf(subgraph.operators()))
    chargeOperator(subgraph, *op);
}

void Budget::chargeFile() {
  auto chargeWhole = [&](const schema::SubGraph &subgraph) {
    chargeRun(subgraph);
    for (int64_t index = 0; index < lengthOf(subgraph.tensors()); ++index)
      chargeTensor({subgraph, index});
  };
  for (const schema::SubGraph *subgraph : listOf(file.model().subgraphs()))
    chargeWhole(*subgraph);
  int64_t signatures = lengthOf(file.model().signature_defs());
  LATHE_REQUIRE(signatures <= kSignatures, "the model has more than {0} signatures", kSignatures);
  for (const schema::SignatureDef *signature : listOf(file.model().signature_defs())) {
    const schema::SubGraph &subgraph = file.subgraph(signature->subgraph_index());
    charge(signatures * bytesIn(signature->signature_key()));
    chargeWhole(subgraph);
    for (const auto *ports : {signature->inputs(), signature->outputs()})
      for (const schema::TensorMap *port : listOf(ports)) {
        charge(bytesIn(port->name()));
        chargeTensor({subgraph, port->tensor_index()});
      }
  }
}

} // namespace lathe::tflite::reading
