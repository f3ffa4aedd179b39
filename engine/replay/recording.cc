#include "replay/recording.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "boost/endian/buffers.hpp"
#include "priorstream/limits.h"
#include "xxhash.h"
#ifdef PRIORSTREAM_XXH_DISPATCH
#include "xxh_x86dispatch.h"
#endif

namespace priorstream::replay {
namespace {

// As in PNG, a transfer in text mode breaks these bytes at once.
constexpr std::string_view kMagic = "\x89PSR\r\n\x1a\n";
constexpr std::uint32_t kFormatVersion = 1;
constexpr std::size_t kFileHeaderBytes = kMagic.size() + sizeof(std::uint32_t);
// A block ends with the frame that takes it past this size.
constexpr std::size_t kBlockBytes = std::size_t{64} << 10;
constexpr std::size_t kMostBlockBytes = kBlockBytes + limits::kFrameBytes + 16;

// Both checksums are seeded with the block's offset, so that a block which is
// dropped or moved is noticed. The size has its own, and is checked before use.
struct BlockHeader {
  boost::endian::little_uint32_buf_t size;
  boost::endian::little_uint32_buf_t size_checksum;
  boost::endian::little_uint64_buf_t checksum;

  std::uint32_t SizeChecksum(std::uint64_t offset) const {
    return static_cast<std::uint32_t>(XXH3_64bits_withSeed(size.data(), sizeof(size), offset));
  }
};

absl::Status Unreadable() { return absl::UnavailableError("the recording cannot be read"); }

}  // namespace

bool LooksLikeRecording(std::istream& in) {
  return in.peek() == static_cast<unsigned char>(kMagic.front());
}

RecordingWriter::RecordingWriter(std::ostream& out) : out_(out), offset_(kFileHeaderBytes) {
  const boost::endian::little_uint32_buf_t version(kFormatVersion);
  out_ << kMagic;
  out_.write(reinterpret_cast<const char*>(&version), sizeof(version));
}

absl::Status RecordingWriter::Append(const v1::Request& request) {
  RETURN_IF_ERROR(AppendFrame(request, block_));
  if (block_.size() >= kBlockBytes) WriteBlock();
  return absl::OkStatus();
}

void RecordingWriter::Flush() {
  if (!block_.empty()) WriteBlock();
  out_.flush();
}

void RecordingWriter::Finish() {
  if (!block_.empty()) WriteBlock();
  WriteBlock();  // The end mark is an empty block.
  out_.flush();
}

void RecordingWriter::WriteBlock() {
  BlockHeader header{};
  header.size = static_cast<std::uint32_t>(block_.size());
  header.size_checksum = header.SizeChecksum(offset_);
  header.checksum = XXH3_64bits_withSeed(block_.data(), block_.size(), offset_);
  out_.write(reinterpret_cast<const char*>(&header), sizeof(header));
  out_ << block_;
  offset_ += sizeof(header) + block_.size();
  block_.clear();
}

absl::StatusOr<bool> RecordingReader::Next(v1::Request& request) {
  if (offset_ == 0) RETURN_IF_ERROR(ReadHeader());
  if (unread_.empty() && !ended_) RETURN_IF_ERROR(ReadBlock());
  if (ended_) return false;

  const auto frame = TakeFrame(unread_);
  if (!frame.ok() || !frame->has_value()) return Damaged("has a malformed frame");
  frame_ = frame->value_or("");
  if (!ParseReusing(frame_, request)) return Damaged("has a malformed request");
  ++requests_;
  return true;
}

absl::Status RecordingReader::ReadHeader() {
  std::array<char, kMagic.size()> magic{};
  in_.read(magic.data(), magic.size());
  const std::string_view seen(magic.data(), in_.gcount());
  if (in_.bad()) return Unreadable();
  if (seen.empty()) return absl::DataLossError("the file is empty, and so not a recording");
  if (!kMagic.starts_with(seen)) {
    return absl::DataLossError(
        "not a recording, or one whose first bytes are damaged; `priorstream convert` and "
        "`serve --record` write recordings");
  }
  boost::endian::little_uint32_buf_t version{};
  RETURN_IF_ERROR(ReadExactly(reinterpret_cast<char*>(&version), sizeof(version)));
  if (version.value() != kFormatVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the recording has format version ", version.value(), " and this release reads ",
        kFormatVersion, ": it is from a newer priorstream, or damaged"));
  }
  offset_ = kFileHeaderBytes;
  return absl::OkStatus();
}

absl::Status RecordingReader::ReadBlock() {
  BlockHeader header{};
  RETURN_IF_ERROR(ReadExactly(reinterpret_cast<char*>(&header), sizeof(header)));
  const std::size_t size = header.size.value();
  if (header.size_checksum.value() != header.SizeChecksum(offset_) || size > kMostBlockBytes) {
    return Damaged(absl::StrCat("is damaged in the block at byte ", offset_));
  }
  if (block_.size() < size) block_.resize(size);
  RETURN_IF_ERROR(ReadExactly(block_.data(), size));
  if (header.checksum.value() != XXH3_64bits_withSeed(block_.data(), size, offset_)) {
    return Damaged(absl::StrCat("is damaged in the block at byte ", offset_));
  }
  offset_ += sizeof(header) + size;
  unread_ = {block_.data(), size};
  ended_ = size == 0;
  if (ended_ && in_.peek() != std::istream::traits_type::eof()) {
    return Damaged("has more bytes after its end mark");
  }
  return in_.bad() ? Unreadable() : absl::OkStatus();
}

absl::Status RecordingReader::ReadExactly(char* data, std::size_t size) {
  if (in_.read(data, static_cast<std::streamsize>(size))) return absl::OkStatus();
  if (in_.bad()) return Unreadable();
  return Damaged("is truncated: it has no end mark, as when its server was killed or still runs");
}

absl::Status RecordingReader::Damaged(std::string_view what) const {
  return absl::DataLossError(
      absl::StrCat("the recording ", std::string(what),
                   "; `priorstream convert FILE OUT.pb --salvage` keeps the ", requests_,
                   " requests before that"));
}

}  // namespace priorstream::replay
