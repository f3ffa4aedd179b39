#include "channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <system_error>

#include "api/frame.h"
#include "api/status_macros.h"

namespace priorstream::client {
namespace {

constexpr std::size_t kReceiveBytes = std::size_t{64} << 10;

absl::Status SocketError(int error) {
  return absl::UnavailableError(std::generic_category().message(error));
}

bool Transient(int error) { return error == EAGAIN || error == EINTR; }

// Returns the events that happened.
absl::StatusOr<int> Await(int socket, int events, Clock::time_point deadline) {
  constexpr std::int64_t kLongestPoll = 60'000;
  pollfd entry{socket, static_cast<decltype(pollfd::events)>(events), 0};
  while (true) {
    const std::int64_t left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return absl::DeadlineExceededError("the server did not answer");
    const int ready = poll(&entry, 1, static_cast<int>(std::min(left, kLongestPoll)));
    if (ready > 0) return entry.revents;
    if (ready < 0 && errno != EINTR) return SocketError(errno);
  }
}

}  // namespace

absl::Status Channel::Open(Clock::time_point deadline) {
  ASSIGN_OR_RETURN(const auto targets, Resolve(address_));
  absl::Status status;
  for (const SocketAddress& target : targets) {
    status = OpenOne(target, deadline);
    if (status.ok()) break;
    Close();
    if (absl::IsFailedPrecondition(status)) break;
  }
  return status;
}

absl::Status Channel::OpenOne(const SocketAddress& target, Clock::time_point deadline) {
  socket_ = socket(target.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket_ < 0) return SocketError(errno);
  if (connect(socket_, target.get(), target.size) != 0) {
    if (errno != EINPROGRESS) return SocketError(errno);
    RETURN_IF_ERROR(Await(socket_, POLLOUT, deadline).status());
    int error = 0;
    socklen_t size = sizeof(error);
    if (getsockopt(socket_, SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
    if (error != 0) return SocketError(error);
  }
  const int on = 1;
  if (address_.path.empty()) setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return tls_ == nullptr ? absl::OkStatus() : Secure(deadline);
}

absl::Status Channel::Secure(Clock::time_point deadline) {
  RETURN_IF_ERROR(tls_->Begin(socket_));
  while (true) {
    ASSIGN_OR_RETURN(const int events, tls_->Handshake());
    if (events == 0) return absl::OkStatus();
    RETURN_IF_ERROR(Await(socket_, events, deadline).status());
  }
}

void Channel::Close() {
  if (is_open()) close(socket_);
  socket_ = -1;
  begin_ = end_ = 0;
}

void Channel::CloseIfAbandoned() {
  pollfd entry{socket_, POLLIN, 0};
  // TLS has messages of its own, such as a proxy's session tickets.
  while (is_open() && poll(&entry, 1, 0) > 0) {
    if (tls_ == nullptr || !Receive().ok() || end_ > begin_) Close();
  }
}

absl::StatusOr<std::size_t> Channel::Transfer(std::string_view bytes, Clock::time_point deadline) {
  ASSIGN_OR_RETURN(const int events,
                   Await(socket_, bytes.empty() ? POLLIN : POLLIN | POLLOUT, deadline));
  // Replies that came before a hang-up are read before it is reported.
  if ((events & ~POLLOUT) != 0) RETURN_IF_ERROR(Receive());
  if ((events & POLLOUT) == 0) return 0;
  if (tls_ != nullptr) return tls_->Send(bytes);
  const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  // A connection that cannot be written to has hung up, which `Receive` reports.
  if (sent < 0 && !Transient(errno) && errno != EPIPE && errno != ECONNRESET) {
    return SocketError(errno);
  }
  return sent < 0 ? 0 : static_cast<std::size_t>(sent);
}

absl::Status Channel::Receive() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= begin_;
    begin_ = 0;
  }
  if (buffer_.size() < end_ + kReceiveBytes) buffer_.resize(end_ + kReceiveBytes);
  if (tls_ != nullptr) {
    ASSIGN_OR_RETURN(const std::size_t size, tls_->Receive(std::span(buffer_).subspan(end_)));
    end_ += size;
    return absl::OkStatus();
  }
  const ssize_t received = recv(socket_, buffer_.data() + end_, buffer_.size() - end_, 0);
  if (received == 0) return absl::UnavailableError("the server closed the connection");
  if (received < 0) return Transient(errno) ? absl::OkStatus() : SocketError(errno);
  end_ += static_cast<std::size_t>(received);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<std::string_view>> Channel::NextMessage() {
  std::string_view unread(buffer_.data() + begin_, end_ - begin_);
  auto message = TakeFrame(unread);
  begin_ = end_ - unread.size();
  return message;
}

}  // namespace priorstream::client
