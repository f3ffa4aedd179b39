#include "server/link.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <boost/asio/post.hpp>

namespace priorstream::server {

// A frame of 22 bytes starts with the first of these too, but no message starts with the second.
Link::Greeting Link::PeekGreeting() {
  constexpr std::array<char, 2> kHandshakeRecord = {SSL3_RT_HANDSHAKE, SSL3_VERSION_MAJOR};
  std::array<char, 2> start{};
  const ssize_t size =
      recv(socket_.native_handle(), start.data(), start.size(), MSG_PEEK | MSG_DONTWAIT);
  if (size <= 0 || (size == 1 && start[0] == kHandshakeRecord[0])) return Greeting::kNone;
  return start == kHandshakeRecord ? Greeting::kTls : Greeting::kPlain;
}

void Link::Handshake(const Certificate& certificate, const char* protocol, Done done) {
  socket_.non_blocking(true);
  tls_ = certificate.NewSession(socket_.native_handle(), protocol);
  Drive([this](std::size_t&) { return SSL_accept(tls_.get()); }, 0, std::move(done));
}

// Each call gives one record at most. Whatever stops a later one will stop the next read too.
int Link::FillFromTls(asio::mutable_buffer buffer, std::size_t& size) {
  std::size_t more = 0;
  while (size < buffer.size() &&
         SSL_read_ex(tls_.get(), (buffer + size).data(), buffer.size() - size, &more) == 1) {
    size += more;
  }
  return size > 0 ? 1 : 0;
}

void Link::ReadTls(asio::mutable_buffer buffer, Done done) {
  Drive([this, buffer](std::size_t& size) { return FillFromTls(buffer, size); }, 0,
        std::move(done));
}

std::size_t Link::ReadWaiting(asio::mutable_buffer buffer) {
  std::size_t size = 0;
  ErrorCode ignored;
  if (tls_ != nullptr) {
    FillFromTls(buffer, size);
  } else if (socket_.available(ignored) > 0) {
    size = socket_.read_some(buffer, ignored);
  }
  return size;
}

void Link::WriteTls(std::array<asio::const_buffer, 2> parts, Done done) {
  auto step = [this, parts](std::size_t& size) mutable {
    for (asio::const_buffer& part : parts) {
      std::size_t written = 0;
      if (part.size() == 0) continue;
      if (SSL_write_ex(tls_.get(), part.data(), part.size(), &written) != 1) return 0;
      part += written;
      size += written;
    }
    return 1;
  };
  Drive(std::move(step), 0, std::move(done));
}

void Link::Drive(Step step, std::size_t moved, Done done) {
  ERR_clear_error();
  const int result = step(moved);
  const int outcome = result == 1 ? SSL_ERROR_NONE : SSL_get_error(tls_.get(), result);
  if (outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE) {
    return socket_.async_wait(
        outcome == SSL_ERROR_WANT_READ ? Socket::wait_read : Socket::wait_write,
        [this, step = std::move(step), moved,
         done = std::move(done)](const ErrorCode& error) mutable {
          if (error || tls_ == nullptr) return done(asio::error::operation_aborted, moved);
          Drive(std::move(step), moved, std::move(done));
        });
  }
  ErrorCode error;
  if (outcome == SSL_ERROR_ZERO_RETURN) {
    error = asio::error::eof;
  } else if (outcome != SSL_ERROR_NONE) {
    error = asio::error::connection_aborted;
    if (outcome == SSL_ERROR_SSL) tls_error_ = TakeTlsError();
  }
  asio::post(socket_.get_executor(),
             [done = std::move(done), error, moved] { done(error, moved); });
}

void Link::EndTls() {
  if (tls_ != nullptr && SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
  tls_.reset();
}

void Link::Close() {
  tls_.reset();
  ErrorCode ignored;
  socket_.close(ignored);
}

}  // namespace priorstream::server
