// The Fourier transform and speech features.
#include "formats/tflite/read/ops/CustomOptions.h"
#include "formats/tflite/read/ops/Families.h"
#include "formulas/Fourier.h"
#include "ir/dialect/CompositeOps.h"

namespace lathe::tflite::reading {

namespace {

/// The input is cut or padded with zeros to the transform's size.
Vals transformPlane(Node &n) {
  Val x = n[0];
  Ints lengths = n.ints(1);
  LATHE_REQUIRE(lengths.size() == 2 && lengths[0] > 0 && lengths[1] > 0,
                "it needs two positive lengths");
  for (auto [axis, length] : llvm::zip(Ints{-2, -1}, lengths))
    x = padAxis(x, axis, 0, larger(length - x.size(axis), 0));
  return fourier(FftKind::Rfft, x, lengths);
}

} // namespace

void addSignal(Lowerings &table) {
  table.builtin[Code::RFFT2D] = transformPlane;
  table.custom["AudioSpectrogram"] = [](Node &n) {
    CustomOptions options(n);
    return keepIfAllowed(n, emit<SpectrogramOp>(n[0], options.integer("window_size"),
                                                options.integer("stride"),
                                                options.integer("magnitude_squared", 0) != 0));
  };
  table.custom["Mfcc"] = [](Node &n) {
    CustomOptions options(n);
    // The kernel reads its frequencies as integers.
    return keepIfAllowed(n, emit<MfccOp>(n[0], n[1], options.integer("lower_frequency_limit"),
                                         options.integer("upper_frequency_limit"),
                                         options.integer("filterbank_channel_count"),
                                         options.integer("dct_coefficient_count")));
  };
}

} // namespace lathe::tflite::reading
