#include "core/imports/tiff_file.h"

#include <tiffio.h>

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/text.h"

namespace bvpfs {
namespace {

constexpr uint64_t kMaxPageBytes = 4 * kGiB;

int keep_error(TIFF*, void* place, const char*, const char* format, va_list arguments) {
  std::string& error = *static_cast<std::string*>(place);
  char text[256];
  vsnprintf(text, sizeof text, format, arguments);
  if (error.empty()) error = on_one_line(text);
  return 1;
}

// Warnings are about harmless things such as private tags, except that libjpeg warns of damage and goes on.
int keep_jpeg_warning(TIFF* tiff, void* place, const char* module, const char* format, va_list arguments) {
  return module && std::string_view(module) == "JPEGLib" ? keep_error(tiff, place, module, format, arguments)
                                                         : 1;
}

}  // namespace

TiffFile::TiffFile(const std::string& path) : tiff_(nullptr, TIFFClose) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_jpeg_warning, &error_);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxPageBytes);
  tiff_.reset(TIFFOpenExt(path.c_str(), "rm", options.get()));  // "m": a mapped file can fault
  if (!tiff_) fail_tiff();
  if ((field<uint32_t>(TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE) != 0 && !next_page()) {
    fail(Cause::invalid, "it holds only a thumbnail");
  }
}

bool TiffFile::next_page() {
  do {
    if (TIFFLastDirectory(tiff_.get())) return false;
    error_.clear();
    if (!TIFFReadDirectory(tiff_.get())) fail_tiff();
  } while ((field<uint32_t>(TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE) != 0);
  return true;
}

TiffPage TiffFile::page() const {
  const auto bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1);
  const auto format = field<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const auto samples = field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  const char kind = format == SAMPLEFORMAT_IEEEFP ? 'f' : format == SAMPLEFORMAT_INT ? 'i' : 'u';
  const std::optional<Scalar> scalar =
      bits == 1 && samples == 1 ? Scalar::uint8 : scalar_of(kind, bits % 8 == 0 ? bits / 8 : 0);
  if (!scalar || format > SAMPLEFORMAT_VOID) {
    fail(Cause::invalid, "{}-bit samples of the TIFF format {} cannot be kept", bits, format);
  }
  const bool jpeg = field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_JPEG;
  if (field<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) == PHOTOMETRIC_YCBCR) {
    if (!jpeg) fail(Cause::invalid, "YCbCr pixels cannot be kept; save them as RGB");
    TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  }
  if (field<uint32_t>(TIFFTAG_IMAGEDEPTH, 1) != 1)
    fail(Cause::invalid, "its pages have depth; save it with a page a slice");

  const TiffPage page{
      field<uint32_t>(TIFFTAG_IMAGEWIDTH, 0), field<uint32_t>(TIFFTAG_IMAGELENGTH, 0), {*scalar, samples}};
  if (samples == 0 || uint64_t{page.width} * page.height > kMaxPageBytes / page.type.bytes()) {
    fail(Cause::invalid, "a page is over the limit of {}", format_size(kMaxPageBytes));
  }
  return page;
}

// A strip is a tile as wide as the page.
void TiffFile::read_page(std::vector<uint8_t>& pixels) {
  const TiffPage shape = page();
  TIFF* const tiff = tiff_.get();
  const bool tiled = TIFFIsTiled(tiff);
  const uint64_t tile_width = tiled ? field<uint32_t>(TIFFTAG_TILEWIDTH, 0) : shape.width;
  const uint64_t tile_height =
      tiled ? field<uint32_t>(TIFFTAG_TILELENGTH, 0) : field(TIFFTAG_ROWSPERSTRIP, shape.height);
  const uint64_t row_bytes = tiled ? TIFFTileRowSize64(tiff) : TIFFScanlineSize64(tiff);
  const uint64_t tile_bytes = tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
  if (tile_width == 0 || tile_height == 0 || tile_bytes == 0 || tile_bytes > kMaxPageBytes) fail_tiff();
  const bool bilevel = field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1) == 1;
  const uint32_t planes = field<uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE
                              ? shape.type.components
                              : 1;
  const uint64_t pixel_bytes = shape.type.bytes();
  const uint64_t sample_bytes = pixel_bytes / planes;
  pixels.resize(shape.bytes());
  tile_.resize(tile_bytes);

  error_.clear();
  uint32_t index = 0;
  for (uint32_t plane = 0; plane < planes; ++plane) {
    for (uint64_t top = 0; top < shape.height; top += tile_height) {
      for (uint64_t left = 0; left < shape.width; left += tile_width) {
        const uint64_t width = std::min(tile_width, shape.width - left);
        const uint64_t height = std::min(tile_height, shape.height - top);
        const tmsize_t count = (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
            tiff, index++, tile_.data(), static_cast<tmsize_t>(tile_bytes));
        if (count < static_cast<tmsize_t>(height * row_bytes) || !error_.empty()) fail_tiff();

        for (uint64_t y = 0; y < height; ++y) {
          const uint8_t* const from = &tile_[y * row_bytes];
          uint8_t* const to = &pixels[((top + y) * shape.width + left) * pixel_bytes + plane * sample_bytes];
          if (bilevel) {
            for (uint64_t x = 0; x < width; ++x) to[x] = from[x / 8] >> (7 - x % 8) & 1;
          } else if (planes == 1) {
            std::memcpy(to, from, width * pixel_bytes);
          } else {
            copy_rows(to, {pixel_bytes}, from, {sample_bytes}, {sample_bytes, width, 1});
          }
        }
      }
    }
  }
}

std::string TiffFile::description() const {
  return field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
}

std::optional<std::array<double, 2>> TiffFile::resolution() const {
  const auto x = field<float>(TIFFTAG_XRESOLUTION, 0);
  const auto y = field<float>(TIFFTAG_YRESOLUTION, x);
  if (!(x > 0 && y > 0)) return std::nullopt;
  return std::array<double, 2>{x, y};
}

std::optional<double> TiffFile::unit_millimetres() const {
  const auto unit = field<uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  if (unit == RESUNIT_NONE) return std::nullopt;
  return unit == RESUNIT_CENTIMETER ? 10 : 25.4;
}

std::optional<uint64_t> TiffFile::plain_offset() const {
  const bool plain = field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE &&
                     field<uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG &&
                     field<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1) >= 8 && !TIFFIsTiled(tiff_.get());
  return plain ? std::optional(TIFFGetStrileOffset(tiff_.get(), 0)) : std::nullopt;
}

bool TiffFile::big_endian() const {
  return TIFFIsBigEndian(tiff_.get());
}

void TiffFile::fail_tiff() const {
  fail(Cause::invalid, "the TIFF file is damaged, truncated or unsupported{}{}", error_.empty() ? "" : ": ",
       error_);
}

template <class Value>
Value TiffFile::field(uint32_t tag, Value otherwise) const {
  TIFFGetField(tiff_.get(), tag, &otherwise);
  return otherwise;
}

}  // namespace bvpfs
