#ifndef PRIORSTREAM_SERVER_HTTP2_REFUSAL_H_
#define PRIORSTREAM_SERVER_HTTP2_REFUSAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

// Enough of HTTP/2 to tell a gRPC client why its connection is not served. Clients show a reason
// only if a call fails with it, and some answer a bare GOAWAY by connecting again without a pause.
namespace priorstream::server {

inline constexpr std::string_view kHttp2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

// What a server sends first. A client waits for it before it calls.
std::string Http2Greeting();

// The stream of the first call in a client's bytes, which start with the preface, once that has
// come.
std::optional<std::uint32_t> FirstCall(std::string_view bytes);

// Fails that call with `status`, whose message is printable ASCII, and ends the connection.
std::string Http2Refusal(std::uint32_t stream, const absl::Status& status);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_HTTP2_REFUSAL_H_
