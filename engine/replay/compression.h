#ifndef PRIORSTREAM_REPLAY_COMPRESSION_H_
#define PRIORSTREAM_REPLAY_COMPRESSION_H_

#include <istream>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/status.h"

// gzip and Zstandard. What is read is known by its first bytes, and what is written
// by its name.
namespace priorstream::replay {

enum class Compression { kNone, kGzip, kZstd };

// By the ending .gz or .zst, in any letter case.
Compression CompressionOf(const std::string& path);
// The path without that ending.
std::string UnpackedName(const std::string& path);
// Whether that ends so, in any letter case. `extension` begins with a dot.
bool HasExtension(const std::string& path, std::string_view extension);

// The contents of a stream, compressed or not. Damage makes it bad(), and is never
// taken for the end.
class Unpacked final : public std::istream {
 public:
  // `packed` must outlive it.
  explicit Unpacked(std::istream& packed);
  ~Unpacked() override;

  // Before any reading: the first 8 bytes, or all if there are fewer. They stay unread.
  std::string_view Head();

  bool is_compressed() const;
  // Not OK once damage has been met.
  const absl::Status& damage() const;

 private:
  class Buffer;
  std::unique_ptr<Buffer> buffer_;
};

// Compresses into another stream, in which any failure to write shows.
class Packed final : public std::ostream {
 public:
  // `out` must outlive it, and `compression` is not kNone.
  Packed(std::ostream& out, Compression compression);
  ~Packed() override;

  // Without this, what was written reads as cut short.
  void Finish();

 private:
  class Buffer;
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_COMPRESSION_H_
