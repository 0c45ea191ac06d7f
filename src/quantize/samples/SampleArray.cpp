#include "quantize/samples/SampleArray.h"

#include "support/Refusal.h"

namespace lathe::quant {
namespace {

constexpr int64_t kWindowBytes = 8 << 20;

/// Integers are not taken for floats: they are usually pixels that were not yet scaled.
bool converts(DType from, DType to) {
  return from == to || (isFloat(from) && isFloat(to)) || (isInteger(from) && isInteger(to)) ||
         (isComplex(from) && isComplex(to));
}

} // namespace

SampleArray::SampleArray(Tensor given, const Spec &input, std::string name)
    : label(std::move(name)), array(std::move(given)), dtype(input.dtype) {
  IntsRef shape = array.shape(), row = shape.drop_front(shape.empty() ? 0 : 1);
  auto takes = [&](bool isPossible, IntsRef sample, int64_t rowCount) {
    sampleShape.assign(sample);
    rowsPerSample = rowCount;
    return isPossible && input.fits(Spec::of(dtype, sample));
  };
  int64_t batch = input.rank() == 0 ? 0 : input.sizes().front();
  bool hasRows = !shape.empty();
  LATHE_REQUIRE(
      takes(true, shape, 0) || takes(hasRows, row, 1) || takes(true, join(Ints{1}, shape), 0) ||
          takes(hasRows && batch > 0 && shape[0] % batch == 0, join(Ints{batch}, row), batch),
      "{0} is {1}\nnote: it must be {2}, alone or behind an axis of samples{3}", label,
      typeText(array), typeText(input),
      batch > 1 && array.rank() == input.rank() ? format(", or have a multiple of {0} rows", batch)
                                                : "");
  LATHE_REQUIRE(converts(array.dtype(), dtype),
                "{0} is {1}, and the input is {2}\n"
                "note: prepare the samples as the model's real inputs are, and save those",
                label, typeText(array), typeText(input));
  isOpen = batch == kUnknown && array.rank() == input.rank();
  LATHE_REQUIRE(size() > 0 && (!isOpen || openRows() > 0), "there are no samples in {0}", label);
  if (array.isDeferred())
    array = array.resident();
}

void SampleArray::splitRows() { rowsPerSample = sampleShape.front() = 1; }

/// In Fortran order each row is spread over the whole file, so one sweep gathers many rows.
Tensor SampleArray::rows(int64_t first, int64_t count) {
  if (array.isContiguous() || array.byteSize() <= kWindowBytes)
    return array.slice(0, first, count);
  if (!window || first < windowStart || first + count > windowStart + window.dim(0)) {
    int64_t total = array.dim(0), length = array.size() / total, width = byteWidth(array.dtype());
    int64_t taken = std::min(total - first, std::max(count, kWindowBytes / width / length));
    Ints backwards(llvm::reverse(range(array.rank())));
    Tensor columns = array.transpose(backwards).reshape({length, total}).slice(1, first, taken);
    window = Tensor::empty(array.dtype(), {length, taken});
    for (int64_t at = 0, step = kWindowBytes / width / total + 1; at < length; at += step) {
      int64_t part = std::min(step, length - at);
      window.slice(0, at, part).assign(columns.slice(0, at, part));
      array.evict();
    }
    Ints shape = pick(array.shape(), backwards);
    shape.back() = taken;
    window = window.reshape(shape).transpose(backwards);
    windowStart = first;
  }
  return window.slice(0, first - windowStart, count);
}

Tensor SampleArray::stored(int64_t index) {
  Tensor part = rowsPerSample == 0 ? array : rows(index * rowsPerSample, rowsPerSample);
  Tensor copy = Tensor::empty(part.dtype(), part.shape());
  copy.assign(part);
  array.evict();
  return copy.reshape(sampleShape);
}

Tensor SampleArray::at(int64_t index) { return stored(index).cast(dtype).dense(); }

void SampleArray::check(int64_t index) {
  Tensor given = stored(index), sample = given.cast(dtype);
  if (isInteger(dtype))
    LATHE_REQUIRE(given.dtype() == dtype || given.toVector<double>() == sample.toVector<double>(),
                  "sample {0} of {1} has a value that {2} cannot hold", index, label,
                  nameOf(dtype));
  if (!isFloat(dtype))
    return;
  Tensor wide = sample.cast(dtype == DType::F64 ? DType::F64 : DType::F32).dense();
  auto isFinite = [](auto x) { return std::isfinite(x); };
  LATHE_REQUIRE(dtype == DType::F64 ? llvm::all_of(wide.values<double>(), isFinite)
                                    : llvm::all_of(wide.values<float>(), isFinite),
                "sample {0} of {1} has NaN or infinity{2}", index, label,
                given.dtype() == dtype ? "" : format(" as {0}", nameOf(dtype)));
}

} // namespace lathe::quant
