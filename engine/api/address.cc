#include "api/address.h"

#include <netdb.h>
#include <sys/un.h>

#include <cstring>
#include <memory>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"

namespace priorstream {
namespace {

absl::Status BadAddress(const std::string& text, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("the address ", Quote(text), " ", why));
}

}  // namespace

absl::StatusOr<Address> ParseAddress(const std::string& text) {
  constexpr std::string_view kUnix = "unix:";
  constexpr std::size_t kPathBytes = sizeof(sockaddr_un::sun_path) - 1;
  Address address;
  if (text.starts_with(kUnix)) {
    address.path = text.substr(kUnix.size());
    if (address.path.empty() || address.path.size() > kPathBytes) {
      return BadAddress(text, absl::StrCat("needs a path of 1 to ", kPathBytes, " bytes"));
    }
    return address;
  }
  const std::size_t colon = text.rfind(':');
  address.tls = text.starts_with(kTlsScheme);
  const std::size_t start = address.tls ? std::strlen(kTlsScheme) : 0;
  address.host = text.substr(start, colon - start);
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  if (colon == std::string::npos || colon < start || address.host.empty() ||
      (!bracketed && address.host.find_first_of(":/") != std::string::npos)) {
    return BadAddress(
        text, "is not HOST:PORT, [IPV6]:PORT, tls://HOST:PORT or unix:PATH; try 127.0.0.1:7400");
  }
  if (!absl::SimpleAtoi(text.substr(colon + 1), &address.port) || address.port < 0 ||
      address.port > 65535) {
    return BadAddress(text, "needs a port from 0 to 65535 after its last colon");
  }
  return address;
}

absl::StatusOr<std::vector<SocketAddress>> Resolve(const Address& address) {
  std::vector<SocketAddress> resolved;
  const auto add = [&resolved](const void* bytes, socklen_t size) {
    resolved.emplace_back().size = size;
    std::memcpy(&resolved.back().storage, bytes, size);
  };
  if (!address.path.empty()) {
    sockaddr_un local{};
    local.sun_family = AF_UNIX;
    address.path.copy(local.sun_path, sizeof(local.sun_path) - 1);
    add(&local, sizeof(local));
    return resolved;
  }
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) {
    return absl::UnavailableError(
        absl::StrCat("cannot resolve the host ", Quote(address.host), ": ", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    add(entry->ai_addr, entry->ai_addrlen);
  }
  return resolved;
}

}  // namespace priorstream
