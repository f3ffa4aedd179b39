#include "replay/compression.h"

#include <algorithm>
#include <array>
#include <variant>

#include "absl/strings/ascii.h"
#include "boost/iostreams/concepts.hpp"
#include "boost/iostreams/filter/gzip.hpp"
#include "boost/iostreams/filter/zstd.hpp"

namespace priorstream::replay {
namespace {

namespace io = boost::iostreams;

constexpr std::streamsize kCodecBufferBytes = 16 << 10;

// A stream whose first bytes can be looked at, even if it is a pipe. Here and in the
// decoders, `read` returns -1 at the end, and throws on a failure.
class PeekedSource : public io::source {
 public:
  explicit PeekedSource(std::istream& in) : in_(in) {
    in.read(head_.data(), std::ssize(head_));
    head_.resize(in.gcount());
  }

  Compression compression() const {
    if (head_.starts_with("\x1f\x8b")) return Compression::kGzip;
    // A skippable frame may come first, as in what pzstd writes.
    const bool skippable = head_.ends_with("*M\x18") && (head_.front() & 0xF0) == 0x50;
    return skippable || head_ == "\x28\xb5\x2f\xfd" ? Compression::kZstd : Compression::kNone;
  }
  bool unreadable() const { return in_.bad(); }

  std::streamsize read(char* data, std::streamsize size) {
    std::streamsize count = std::min(size, std::ssize(head_));
    std::copy_n(head_.begin(), count, data);
    head_.erase(0, count);
    count += in_.read(data + count, size - count).gcount();
    if (unreadable()) throw std::ios::failure("unreadable");
    return count == 0 ? -1 : count;
  }

 private:
  std::istream& in_;
  std::string head_ = std::string(4, '\0');
};

// Boost's filter takes the end of its input for the end of the data, even inside a
// frame. So one more frame is fed to it, which it can decode only between frames.
class ZstdDecoder {
 public:
  std::streamsize read(PeekedSource& source, char* data, std::streamsize size) {
    while (!ended_) {
      if (unread_.empty()) {
        const std::streamsize count = source.read(input_.data(), std::ssize(input_));
        unread_ = std::string_view(input_).substr(0, std::max<std::streamsize>(count, 0));
      }
      ended_ = unread_.empty();
      if (const std::streamsize count = Decode(unread_, data, size); count > 0) {
        ended_ = false;
        return count;
      }
      if (ended_ && !IsBetweenFrames()) throw std::ios::failure("cut short");
    }
    return -1;
  }

 private:
  std::streamsize Decode(std::string_view& input, char* data, std::streamsize size) {
    const char* next = input.data();
    char* out = data;
    codec_.filter().filter(next, next + input.size(), out, data + size, /*flush=*/false);
    input.remove_prefix(next - input.data());
    return out - data;
  }

  bool IsBetweenFrames() {
    // A frame of 7 bytes, in one block that repeats the letter z.
    std::string_view frame("\x28\xb5\x2f\xfd\x20\x07\x3b\x00\x00z", 10);
    std::array<char, 16> text{};
    return std::string_view(text.data(), Decode(frame, text.data(), std::ssize(text))) == "zzzzzzz";
  }

  io::zstd_decompressor codec_;
  std::string input_ = std::string(kCodecBufferBytes, '\0');
  std::string_view unread_;
  bool ended_ = false;
};

struct PlainDecoder {
  static std::streamsize read(PeekedSource& source, char* data, std::streamsize size) {
    return source.read(data, size);
  }
};

// Takes everything, because Boost's filters would try a failed write for ever.
struct StreamSink : io::sink {
  explicit StreamSink(std::ostream& stream) : out(stream) {}
  std::streamsize write(const char* data, std::streamsize size) {
    out.write(data, size);
    return size;
  }
  std::ostream& out;
};

}  // namespace

Compression CompressionOf(const std::string& path) {
  const std::string lower = absl::AsciiStrToLower(path);
  if (lower.ends_with(".gz")) return Compression::kGzip;
  return lower.ends_with(".zst") ? Compression::kZstd : Compression::kNone;
}

std::string UnpackedName(const std::string& path) {
  return CompressionOf(path) == Compression::kNone ? path : path.substr(0, path.rfind('.'));
}

bool HasExtension(const std::string& path, std::string_view extension) {
  return absl::AsciiStrToLower(UnpackedName(path)).ends_with(extension);
}

// Holds only the bytes that were peeked at, so that a plain file is not copied once more.
class Unpacked::Buffer final : public std::streambuf {
 public:
  explicit Buffer(std::istream& packed) : source_(packed), compression_(source_.compression()) {
    if (compression_ == Compression::kGzip) {
      decoder_.emplace<io::gzip_decompressor>(io::gzip::default_window_bits, kCodecBufferBytes);
    }
    if (compression_ == Compression::kZstd) decoder_.emplace<ZstdDecoder>();
  }

  const absl::Status& damage() const { return damage_; }
  Compression compression() const { return compression_; }
  std::string_view peeked() const { return {gptr(), egptr()}; }

 private:
  int_type underflow() override {
    const std::streamsize count = Unpack(peeked_.data(), std::ssize(peeked_));
    setg(peeked_.data(), peeked_.data(), peeked_.data() + count);
    return count == 0 ? traits_type::eof() : traits_type::to_int_type(peeked_.front());
  }

  std::streamsize xsgetn(char* data, std::streamsize size) override {
    const auto held = static_cast<int>(peeked().copy(data, size));
    gbump(held);
    return held + Unpack(data + held, size - held);
  }

  // An exception is how a buffer makes its stream bad.
  std::streamsize Unpack(char* data, std::streamsize size) {
    if (!damage_.ok()) throw std::ios::failure("damaged");
    std::streamsize count = 0;
    const auto read = [&](auto& decoder) {
      return decoder.read(source_, data + count, size - count);
    };
    try {
      for (std::streamsize more = 0; count < size && (more = std::visit(read, decoder_)) >= 0;) {
        count += more;
      }
    } catch (const std::ios::failure&) {
      if (source_.unreadable()) throw;
      damage_ = absl::DataLossError(
          compression_ == Compression::kGzip
              ? "the gzip data is cut short or damaged; copy or compress the file again"
              : "the Zstandard data is cut short or damaged, or has a window over 128 MiB; copy "
                "or compress the file again");
      throw;
    }
    return count;
  }

  PeekedSource source_;
  const Compression compression_;
  std::variant<PlainDecoder, io::gzip_decompressor, ZstdDecoder> decoder_;
  std::array<char, 8> peeked_{};
  absl::Status damage_;
};

Unpacked::Unpacked(std::istream& packed)
    : std::istream(nullptr), buffer_(std::make_unique<Buffer>(packed)) {
  rdbuf(buffer_.get());
}

Unpacked::~Unpacked() = default;

std::string_view Unpacked::Head() {
  peek();
  clear();
  return buffer_->peeked();
}

bool Unpacked::is_compressed() const { return buffer_->compression() != Compression::kNone; }

const absl::Status& Unpacked::damage() const { return buffer_->damage(); }

class Packed::Buffer final : public std::streambuf {
 public:
  Buffer(std::ostream& out, Compression compression) : sink_(out) {
    if (compression == Compression::kZstd) codec_.emplace<io::zstd_compressor>();
  }

  void Finish() {
    xsputn("", 0);  // The gzip header comes with the first write.
    std::visit([&](auto& codec) { codec.close(sink_, std::ios::out); }, codec_);
  }

 private:
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    std::visit([&](auto& codec) { codec.write(sink_, data, size); }, codec_);
    return sink_.out.good() ? size : 0;
  }

  int_type overflow(int_type next) override {
    const char byte = traits_type::to_char_type(next);
    const bool taken = next == traits_type::eof() || xsputn(&byte, 1) == 1;
    return taken ? traits_type::not_eof(next) : traits_type::eof();
  }

  StreamSink sink_;
  std::variant<io::gzip_compressor, io::zstd_compressor> codec_;
};

Packed::Packed(std::ostream& out, Compression compression)
    : std::ostream(nullptr), buffer_(std::make_unique<Buffer>(out, compression)) {
  rdbuf(buffer_.get());
}

Packed::~Packed() = default;

void Packed::Finish() { buffer_->Finish(); }

}  // namespace priorstream::replay
