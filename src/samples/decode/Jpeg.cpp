#include "samples/decode/Picture.h"
#include "support/Refusal.h"

#include <csetjmp>
#include <cstdio>
// It needs FILE to be declared, and jerror.h needs its version.
#include <jpeglib.h>

#include <jerror.h>

namespace lathe::samples {
namespace {

/// Each scan of a progressive file may go over the whole image in a few bytes. Encoders write ten.
constexpr int kMostScans = 64;

/// Adobe's programs, which write nearly all CMYK files, store 255 for no ink.
Tensor fromInks(const Tensor &inks) {
  Tensor colours = Tensor::empty(DType::U8, {inks.dim(0), inks.dim(1), 3});
  const uint8_t *from = inks.values<uint8_t>().data();
  uint8_t *to = colours.values<uint8_t>().data();
  for (int64_t left = inks.size() / 4; left > 0; --left, from += 4)
    for (int channel = 0; channel < 3; ++channel)
      *to++ = (from[channel] * from[3] + 127) / 255;
  return colours;
}

/// libjpeg leaves by longjmp, so all that has a destructor lives here and not in `read`.
class JpegReader {
public:
  JpegReader() {
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = fail;
    errors.emit_message = warn;
    jpeg.client_data = this;
  }
  JpegReader(const JpegReader &) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg); }

  bool read(StringRef bytes) {
    if (setjmp(onFault))
      return false;
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    jpeg_mem_src(&jpeg, bytes.bytes_begin(), bytes.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(&jpeg, TRUE);
    requirePixelsWithinLimit(jpeg.image_width, jpeg.image_height, bytes.size());
    LATHE_REQUIRE(!jpeg.arith_code, "it is a JPEG file with arithmetic coding, which is not read");
    LATHE_REQUIRE(jpeg.out_color_space != JCS_UNKNOWN, "it is a JPEG file of {0} channels",
                  jpeg.num_components);
    for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker; marker = marker->next)
      if (StringRef data = llvm::toStringRef(ArrayRef(marker->data, marker->data_length));
          data.consume_front(StringRef("Exif\0\0", 6))) {
        picture.orientation = orientationIn(data);
        break;
      }

    jpeg_start_decompress(&jpeg);
    int64_t width = jpeg.output_width, channels = jpeg.output_components;
    picture.pixels = Tensor::empty(DType::U8, {jpeg.output_height, width, channels});
    while (jpeg.output_scanline < jpeg.output_height) {
      JSAMPROW row = &picture.pixels.values<uint8_t>()[jpeg.output_scanline * width * channels];
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
    if (channels == 4)
      picture.pixels = fromInks(picture.pixels);
    return true;
  }

  Picture picture;
  char fault[JMSG_LENGTH_MAX] = {};

private:
  static JpegReader &of(j_common_ptr common) {
    return *static_cast<JpegReader *>(common->client_data);
  }

  static void fail(j_common_ptr common) {
    common->err->format_message(common, of(common).fault);
    std::longjmp(of(common).onFault, 1);
  }

  /// libjpeg only warns where it makes pixels up. Cameras cause the warnings that are let pass.
  static void warn(j_common_ptr common, int level) {
    constexpr int kHarmless[] = {JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                 JWRN_NOT_SEQUENTIAL};
    if (level < 0 && !llvm::is_contained(kHarmless, common->err->msg_code))
      fail(common);
  }

  static void countScans(j_common_ptr common) {
    JpegReader &reader = of(common);
    if (reader.jpeg.input_scan_number <= kMostScans)
      return;
    std::snprintf(reader.fault, sizeof fault, "it is past the limit of %d scans", kMostScans);
    std::longjmp(reader.onFault, 1);
  }

  jpeg_decompress_struct jpeg = {};
  jpeg_error_mgr errors = {};
  jpeg_progress_mgr progress = {countScans};
  std::jmp_buf onFault;
};

} // namespace

bool isJpeg(StringRef bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

Picture decodeJpeg(StringRef bytes) {
  JpegReader reader;
  LATHE_REQUIRE(reader.read(bytes), "its JPEG data cannot be decoded: {0}",
                StringRef(reader.fault));
  return reader.picture;
}

} // namespace lathe::samples
