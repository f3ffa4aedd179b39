#ifndef PRIORSTREAM_SERVER_ACCESS_H_
#define PRIORSTREAM_SERVER_ACCESS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/address.h"
#include "priorstream/v1/service.pb.h"
#include "server/options.h"

// Who may reach the server, and what a caller may touch.
namespace priorstream::server {

// Refuses to serve other machines with neither a token nor the waiver. `name` is
// the address as the operator gave it.
absl::Status CheckExposure(const std::string& name, const SocketAddress& address,
                           const ServerOptions& options);

enum class Access : std::uint8_t { kNone, kRead, kFull };

// What the token `given` admits to. The time taken does not depend on where it differs from the
// server's.
Access AccessOf(const ServerOptions& options, std::string_view given);

// The token in an Authorization header, or nothing.
std::string BearerToken(std::string_view header);

// Whether the verb is known to change nothing and write nothing.
bool IsRead(v1::Request::VerbCase verb);

// Refuses a caller with the read-only token any verb that is not a read.
absl::Status CheckVerb(Access access, v1::Request::VerbCase verb);

// Whether to answer an HTTP request with this Host header. A web page reaches a
// local port as its own origin by pointing its own name there, so unknown names
// are refused; an IP address cannot be pointed anywhere, and the certificate's names are ours.
bool HostAllowed(const ServerOptions& options, std::string_view header);

// Where to put the backup that a caller asks for: directly in `backup_dir`.
absl::StatusOr<std::string> ConfineBackup(const ServerOptions& options,
                                          const std::string& requested);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_ACCESS_H_
