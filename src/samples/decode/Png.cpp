#include "samples/decode/Picture.h"
#include "support/Refusal.h"

#include <png.h>

namespace lathe::samples {
namespace {

/// libpng leaves by longjmp, so all that has a destructor lives here and not in `read`.
class PngReader {
public:
  explicit PngReader(StringRef bytes) : all(bytes), rest(bytes) {}
  PngReader(const PngReader &) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  bool read() {
    if (!info)
      throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png)))
      return false;
    png_set_read_fn(png, this, feed);
    // Text and colour profiles are compressed, and would be inflated for nothing.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    int64_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    requirePixelsWithinLimit(width, height, all.size());

    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    int64_t channels = png_get_channels(png, info);
    picture.pixels = Tensor::empty(DType::U8, {height, width, channels});
    for (int pass = 0; pass < passes; ++pass)
      for (int64_t row = 0; row < height; ++row)
        png_read_row(png, &picture.pixels.values<uint8_t>()[row * width * channels], nullptr);
    png_read_end(png, info);

    png_uint_32 length = 0;
    if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &length, &exif))
      picture.orientation = orientationIn(llvm::toStringRef(ArrayRef(exif, length)));
    return true;
  }

  Picture picture;
  std::string fault;

private:
  static void feed(png_structp png, png_bytep to, size_t count) {
    StringRef &rest = static_cast<PngReader *>(png_get_io_ptr(png))->rest;
    if (rest.size() < count)
      png_error(png, "it ends too soon");
    llvm::copy(rest.take_front(count), to);
    rest = rest.drop_front(count);
  }

  static void fail(png_structp png, png_const_charp message) {
    static_cast<PngReader *>(png_get_error_ptr(png))->fault = message;
    png_longjmp(png, 1);
  }

  StringRef all, rest;
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, const char *) {});
  png_infop info = png_create_info_struct(png);
};

} // namespace

bool isPng(StringRef bytes) { return bytes.starts_with("\x89PNG"); }

Picture decodePng(StringRef bytes) {
  PngReader reader(bytes);
  LATHE_REQUIRE(reader.read(), "it is a damaged PNG file: {0}", reader.fault);
  return reader.picture;
}

} // namespace lathe::samples
