#include "server/listener.h"

#include <netdb.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/access.h"
#include "server/log.h"

namespace priorstream::server {
namespace {

// Connections past the limit that are being told so. Any more are just closed.
constexpr std::size_t kMostRefusals = 64;

std::string NumericName(const Protocol::endpoint& endpoint) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(endpoint.data(), static_cast<socklen_t>(endpoint.size()), host.data(),
                  host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "an unknown address";
  }
  const bool v6 = endpoint.protocol().family() == AF_INET6;
  return absl::StrCat(v6 ? "[" : "", host.data(), v6 ? "]:" : ":", port.data());
}

// A server that was killed leaves its socket's file behind.
absl::Status RemoveStaleSocket(const std::string& path, const SocketAddress& target) {
  struct stat file {};
  if (lstat(path.c_str(), &file) != 0) return absl::OkStatus();
  if (!S_ISSOCK(file.st_mode)) {
    return absl::FailedPreconditionError(
        absl::StrCat(Quote(path), " exists and is not a socket; choose another path"));
  }
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool stale = connect(probe, target.get(), target.size) != 0 && errno == ECONNREFUSED;
  if (probe >= 0) close(probe);
  if (stale) unlink(path.c_str());
  return absl::OkStatus();
}

}  // namespace

absl::Status Listener::Open(const std::string& text, const ServerOptions& options) {
  ASSIGN_OR_RETURN(const Address address, ParseAddress(text));
  if (address.tls && options.certificate == nullptr) {
    return absl::InvalidArgumentError(Quote(text) + " needs --tls-cert and --tls-key");
  }
  ASSIGN_OR_RETURN(const auto targets, Resolve(address));
  // Clients try every address of a name, but people type 127.0.0.1 for localhost.
  const auto v4 = std::ranges::find_if(
      targets, [](const SocketAddress& each) { return each.storage.ss_family == AF_INET; });
  const SocketAddress& target = v4 == targets.end() ? targets.front() : *v4;
  RETURN_IF_ERROR(CheckExposure(text, target, options));
  if (!address.path.empty()) RETURN_IF_ERROR(RemoveStaleSocket(address.path, target));
  if (const ErrorCode error = Bind(target)) {
    const bool taken = error == asio::error::address_in_use;
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", Quote(text), ": ", error.message(),
                     taken ? "; stop the program that has it, or choose another" : ""));
  }
  path_ = address.path;
  ErrorCode ignored;
  address_ = path_.empty() ? NumericName(acceptor_.local_endpoint(ignored)) : text;
  return absl::OkStatus();
}

ErrorCode Listener::Bind(const SocketAddress& target) {
  const Protocol::endpoint endpoint(target.get(), target.size);
  ErrorCode error;
  acceptor_.open(endpoint.protocol(), error);
  if (!error) acceptor_.set_option(Socket::reuse_address(true), error);
  if (!error) acceptor_.bind(endpoint, error);
  if (!error) acceptor_.listen(Socket::max_listen_connections, error);
  return error;
}

void Listener::Accept(Hub& hub) {
  if (!acceptor_.is_open()) return;
  acceptor_.async_accept([this, &hub](const ErrorCode& error, Socket socket) {
    if (!acceptor_.is_open()) return;
    if (!error) {
      // First, so that an exception loses only this connection.
      Accept(hub);
      return Admit(hub, std::move(socket));
    }
    // Such as a lack of file descriptors, which trying again at once cannot cure.
    retry_.expires_after(std::chrono::milliseconds(250));
    retry_.async_wait([this, &hub](const ErrorCode&) { Accept(hub); });
    Log(Level::kError, absl::StrCat("cannot accept on ", address_, ": ", error.message()));
  });
}

void Listener::Admit(Hub& hub, Socket socket) {
  std::string name = "a peer on " + address_;
  if (path_.empty()) {
    ErrorCode ignored;
    socket.set_option(asio::ip::tcp::no_delay(true), ignored);
    socket.set_option(Socket::keep_alive(true), ignored);
    name = NumericName(socket.remote_endpoint(ignored));
  }
  const Certificate* certificate = path_.empty() ? hub.options.certificate.get() : nullptr;
  if (served_ < hub.options.max_connections) {
    make_peer_(hub, {std::move(socket), std::move(name), &served_, certificate})->Start();
  } else if (refused_ < kMostRefusals) {
    make_peer_(hub, {std::move(socket), std::move(name), &refused_, certificate})
        ->Start(absl::UnavailableError(
            absl::StrCat("the server has its limit of ", hub.options.max_connections,
                         " connections; try later, or raise --max-connections")));
  } else {
    hub.gateway.metrics().CountDrop("too_many");
  }
}

void Listener::Close() {
  // The file goes first: while the socket is open, no other server replaces it.
  if (!path_.empty() && acceptor_.is_open()) unlink(path_.c_str());
  ErrorCode ignored;
  acceptor_.close(ignored);
}

}  // namespace priorstream::server
