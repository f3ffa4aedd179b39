#ifndef PRIORSTREAM_CLIENT_TLS_H_
#define PRIORSTREAM_CLIENT_TLS_H_

#include <openssl/types.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace priorstream::client {

// A client's end of TLS, over non-blocking sockets, one after another. What no further attempt
// would cure is FailedPrecondition, and a broken connection is Unavailable.
class Tls {
 public:
  // The server must show a certificate for `host`, from an authority in `ca_file` or, if that is
  // empty, from one of the system's.
  static absl::StatusOr<std::unique_ptr<Tls>> Make(const std::string& host,
                                                   const std::string& ca_file);
  ~Tls();

  absl::Status Begin(int socket);
  // Returns the events of `poll` to wait for before the next try, or 0 when it is done.
  absl::StatusOr<int> Handshake();

  // These return 0 if they must wait. After that, `Send` must be given the same bytes again.
  std::size_t Send(std::string_view bytes);
  // With room for 16 KiB it takes a whole record, and leaves nothing that `poll` would miss.
  absl::StatusOr<std::size_t> Receive(std::span<char> buffer);

 private:
  explicit Tls(std::string host) : host_(std::move(host)) {}

  const std::string host_;
  int socket_ = -1;
  SSL_CTX* context_ = nullptr;
  SSL* session_ = nullptr;
};

}  // namespace priorstream::client

#endif  // PRIORSTREAM_CLIENT_TLS_H_
