#ifndef PRIORSTREAM_SERVER_ACCESS_H_
#define PRIORSTREAM_SERVER_ACCESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/address.h"
#include "server/options.h"

// Who may reach the server, and what a caller may touch.
namespace priorstream::server {

// Refuses to serve other machines with neither a token nor the waiver. `name` is
// the address as the operator gave it.
absl::Status CheckExposure(const std::string& name, const SocketAddress& address,
                           const ServerOptions& options);

// Whether `given` is the token, or none is needed. The time taken does not depend
// on where they differ.
bool TokenAdmits(const ServerOptions& options, std::string_view given);

// Whether to answer an HTTP request with this Host header. A web page reaches a
// local port as its own origin by pointing its own name there, so unknown names
// are refused; an IP address cannot be pointed anywhere.
bool HostAllowed(const ServerOptions& options, std::string_view header);

// Where to put the backup that a caller asks for: directly in `backup_dir`.
absl::StatusOr<std::string> ConfineBackup(const ServerOptions& options,
                                          const std::string& requested);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_ACCESS_H_
