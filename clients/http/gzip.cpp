#include "clients/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <stdexcept>

namespace trimtab::http {

std::string gzip(const std::function<void(const Sink&)>& produce) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, deflateEnd);

  // Room that is never written to takes no memory, while each doubling would make a copy.
  constexpr std::size_t kAmple = 4UL << 20U;
  std::string packed;
  packed.reserve(kAmple);
  const auto feed = [&](std::string_view piece, int flush) {
    std::array<char, 16384> buffer{};
    stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
    stream.avail_in = static_cast<uInt>(piece.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream.avail_out = buffer.size();
      deflate(&stream, flush);
      packed.append(buffer.data(), buffer.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  };
  produce([&](std::string_view piece) { feed(piece, Z_NO_FLUSH); });
  feed("", Z_FINISH);
  return packed;
}

}  // namespace trimtab::http
