#include "server/http2_refusal.h"

#include <cstddef>

namespace priorstream::server {
namespace {

// From RFC 9113.
constexpr std::size_t kHttp2HeadBytes = 9;
constexpr char kHeadersType = 1;
constexpr char kSettingsType = 4;
constexpr char kGoAwayType = 7;
constexpr char kAcknowledges = 1;
constexpr char kEndsStreamAndHeaders = 1 | 4;

std::string BigEndian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::uint32_t FromBigEndian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::string Http2Frame(char type, char flags, std::uint32_t stream, const std::string& payload) {
  return BigEndian(payload.size(), 3) + type + flags + BigEndian(stream, 4) + payload;
}

// A literal of RFC 7541, cut to what has a length of one byte.
std::string Http2Header(std::string_view name, std::string_view value) {
  value = value.substr(0, 126);
  return BigEndian(name.size(), 2).append(name) + BigEndian(value.size(), 1).append(value);
}

}  // namespace

std::string Http2Greeting() { return Http2Frame(kSettingsType, 0, 0, ""); }

std::optional<std::uint32_t> FirstCall(std::string_view bytes) {
  for (std::size_t at = kHttp2Preface.size(); at + kHttp2HeadBytes <= bytes.size();
       at += kHttp2HeadBytes + FromBigEndian(bytes.substr(at, 3))) {
    if (bytes[at + 3] == kHeadersType) return FromBigEndian(bytes.substr(at + 5, 4));
  }
  return std::nullopt;
}

std::string Http2Refusal(std::uint32_t stream, const absl::Status& status) {
  const std::string headers = Http2Header(":status", "200") +
                              Http2Header("content-type", "application/grpc") +
                              Http2Header("grpc-status", std::to_string(status.raw_code())) +
                              Http2Header("grpc-message", std::string(status.message()));
  return Http2Frame(kSettingsType, kAcknowledges, 0, "") +
         Http2Frame(kHeadersType, kEndsStreamAndHeaders, stream, headers) +
         Http2Frame(kGoAwayType, 0, 0, BigEndian(stream, 4) + BigEndian(0, 4));
}

}  // namespace priorstream::server
