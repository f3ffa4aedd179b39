#include "api/frame.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "priorstream/limits.h"

namespace priorstream {
namespace {

// A length is a 32-bit varint.
constexpr std::size_t kLengthBytes = 5;

absl::Status FrameTooLarge(std::uint64_t size) {
  return absl::InvalidArgumentError(
      absl::StrCat("a frame of ", size, " bytes is above the limit of ", limits::kFrameBytes,
                   "; put fewer rows in one request"));
}

}  // namespace

absl::StatusOr<std::optional<std::string_view>> TakeFrame(std::string_view& bytes) {
  std::uint64_t size = 0;
  std::size_t header = 0;
  for (bool more = true; more; ++header) {
    if (header == kLengthBytes) {
      return absl::InvalidArgumentError(
          "a frame's length runs past 5 bytes; send each message after its length as a varint");
    }
    if (header == bytes.size()) return std::nullopt;
    const auto byte = static_cast<std::uint8_t>(bytes[header]);
    size |= std::uint64_t{byte & 0x7fU} << (7 * header);
    more = (byte & 0x80U) != 0;
  }
  if (size > limits::kFrameBytes) return FrameTooLarge(size);
  if (bytes.size() - header < size) return std::nullopt;
  const std::string_view message = bytes.substr(header, size);
  bytes.remove_prefix(header + size);
  return message;
}

absl::Status AppendFrame(const google::protobuf::MessageLite& message, std::string& out,
                         std::string_view overrides) {
  using google::protobuf::io::CodedOutputStream;
  const std::size_t size = message.ByteSizeLong() + overrides.size();
  if (size > limits::kFrameBytes) return FrameTooLarge(size);
  const std::size_t start = out.size();
  out.resize(start + CodedOutputStream::VarintSize64(size) + size);
  auto* next = reinterpret_cast<std::uint8_t*>(out.data() + start);
  next = CodedOutputStream::WriteVarint64ToArray(size, next);
  next = message.SerializeWithCachedSizesToArray(next);
  std::ranges::copy(overrides, next);
  return absl::OkStatus();
}

}  // namespace priorstream
