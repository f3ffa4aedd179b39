#ifndef PRIORSTREAM_API_ADDRESS_H_
#define PRIORSTREAM_API_ADDRESS_H_

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace priorstream {

inline constexpr char kTlsScheme[] = "tls://";

// Where a server listens: a Unix socket's path, or else a host and a port.
struct Address {
  std::string path;
  std::string host;
  int port = 0;
  bool tls = false;
};

// Reads HOST:PORT, [IPV6]:PORT, either of those after tls://, or unix:PATH.
absl::StatusOr<Address> ParseAddress(const std::string& text);

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

// Every socket address that `address` stands for: at least one.
absl::StatusOr<std::vector<SocketAddress>> Resolve(const Address& address);

}  // namespace priorstream

#endif  // PRIORSTREAM_API_ADDRESS_H_
