#ifndef PRIORSTREAM_SERVER_LISTENER_H_
#define PRIORSTREAM_SERVER_LISTENER_H_

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "api/address.h"
#include "server/peer.h"

namespace priorstream::server {

// One address, and the count of its connections.
class Listener {
 public:
  using MakePeer = std::shared_ptr<Peer> (*)(Hub&, Accepted);

  Listener(asio::io_context& io, MakePeer make_peer)
      : acceptor_(io), retry_(io), make_peer_(make_peer) {}
  ~Listener() { Close(); }

  absl::Status Open(const std::string& text, const ServerOptions& options);
  // Does nothing unless open.
  void Accept(Hub& hub);
  // Also removes a Unix socket's file.
  void Close();

  const std::string& address() const { return address_; }

 private:
  ErrorCode Bind(const SocketAddress& target);
  void Admit(Hub& hub, Socket socket);

  asio::basic_socket_acceptor<Protocol, asio::io_context::executor_type> acceptor_;
  asio::steady_timer retry_;
  MakePeer make_peer_;
  std::string address_;
  std::string path_;
  std::size_t served_ = 0;
  std::size_t refused_ = 0;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_LISTENER_H_
