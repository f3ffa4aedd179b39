#ifndef PRIORSTREAM_SERVER_LINK_H_
#define PRIORSTREAM_SERVER_LINK_H_

#include <array>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/write.hpp>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "server/certificate.h"

namespace priorstream::server {

namespace asio = boost::asio;
using Protocol = asio::generic::stream_protocol;
using Socket = asio::basic_stream_socket<Protocol, asio::io_context::executor_type>;
using ErrorCode = boost::system::error_code;

// A connection's bytes, plain or through TLS. One read and one write may be under way, and their
// handlers must keep it alive. With TLS, the process must ignore SIGPIPE.
class Link {
 public:
  using Done = std::function<void(const ErrorCode&, std::size_t)>;

  explicit Link(Socket socket) : socket_(std::move(socket)) {}

  // Whether the bytes that are waiting start a TLS handshake. Takes none of them.
  enum class Greeting : std::uint8_t { kNone, kPlain, kTls };
  Greeting PeekGreeting();

  // From here on the bytes go through TLS. If that fails, `tls_error` may say why.
  void Handshake(const Certificate& certificate, const char* protocol, Done done);
  const std::string& tls_error() const { return tls_error_; }

  template <class Handler>
  void ReadSome(asio::mutable_buffer buffer, Handler handler) {
    if (tls_ != nullptr) return ReadTls(buffer, std::move(handler));
    socket_.async_read_some(buffer, std::move(handler));
  }

  // Takes what has come already, if anything. Not while a read is under way.
  std::size_t ReadWaiting(asio::mutable_buffer buffer);

  template <class Handler>
  void Write(asio::const_buffer bytes, Handler handler) {
    if (tls_ != nullptr) return WriteTls({bytes, {}}, std::move(handler));
    asio::async_write(socket_, bytes, std::move(handler));
  }

  template <class Handler>
  void Write(const std::array<asio::const_buffer, 2>& parts, Handler handler) {
    if (tls_ != nullptr) return WriteTls(parts, std::move(handler));
    asio::async_write(socket_, parts, std::move(handler));
  }

  // Tells a TLS peer that nothing more comes. The socket is then a plain one.
  void EndTls();
  void Close();

  Socket& socket() { return socket_; }

 private:
  // Makes a call to OpenSSL, adds the bytes that it moved to its argument, and returns its result.
  using Step = std::function<int(std::size_t&)>;

  void ReadTls(asio::mutable_buffer buffer, Done done);
  void WriteTls(std::array<asio::const_buffer, 2> parts, Done done);
  int FillFromTls(asio::mutable_buffer buffer, std::size_t& size);
  // Repeats `step`, whenever the socket is ready for it, until it succeeds or fails.
  void Drive(Step step, std::size_t moved, Done done);

  Socket socket_;
  TlsSession tls_;
  std::string tls_error_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_LINK_H_
