#ifndef PRIORSTREAM_CLIENT_CHANNEL_H_
#define PRIORSTREAM_CLIENT_CHANNEL_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "api/address.h"
#include "tls.h"

namespace priorstream::client {

using Clock = std::chrono::steady_clock;

// One connection to a server, which can be closed and opened again.
class Channel {
 public:
  // `tls` is null for a plain one.
  Channel(Address address, std::unique_ptr<Tls> tls)
      : address_(std::move(address)), tls_(std::move(tls)) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() { Close(); }

  absl::Status Open(Clock::time_point deadline);
  void Close();
  bool is_open() const { return socket_ >= 0; }

  // Between calls: closes this end if the server has closed its own.
  void CloseIfAbandoned();

  // Waits until it can send some of `bytes` or receive something, does both as
  // far as they go, and returns how much it sent. Doing both is what keeps a long
  // pipeline from blocking on a server that waits for its replies to be read.
  absl::StatusOr<std::size_t> Transfer(std::string_view bytes, Clock::time_point deadline);

  // The next message received, valid until `Transfer` or `Close`.
  absl::StatusOr<std::optional<std::string_view>> NextMessage();

 private:
  absl::Status OpenOne(const SocketAddress& target, Clock::time_point deadline);
  absl::Status Secure(Clock::time_point deadline);
  absl::Status Receive();

  Address address_;
  std::unique_ptr<Tls> tls_;
  int socket_ = -1;
  // Bytes [begin_, end_) of the buffer are received and not yet taken.
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace priorstream::client

#endif  // PRIORSTREAM_CLIENT_CHANNEL_H_
