#ifndef PRIORSTREAM_SERVER_CERTIFICATE_H_
#define PRIORSTREAM_SERVER_CERTIFICATE_H_

#include <openssl/types.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace priorstream::server {

struct FreeTlsSession {
  void operator()(SSL* session) const;
};
using TlsSession = std::unique_ptr<SSL, FreeTlsSession>;

// What the server shows in a TLS handshake: a chain and its key, from two PEM files. Thread-safe.
class Certificate {
 public:
  Certificate(std::string chain_file, std::string key_file)
      : chain_file_(std::move(chain_file)), key_file_(std::move(key_file)) {}

  // Reads the files, for the connections that begin afterwards. A failure changes nothing. A
  // certificate that is out of date fails too, unless it is the first, which is only warned of.
  absl::Status Load();

  // These need a `Load` to have succeeded. `protocol` is offered by ALPN, unless it is empty, and
  // must outlive the session.
  TlsSession NewSession(int socket, const char* protocol) const;
  bool Covers(const std::string& host) const;

 private:
  std::shared_ptr<SSL_CTX> Current() const;

  const std::string chain_file_;
  const std::string key_file_;
  mutable std::mutex mutex_;
  std::shared_ptr<SSL_CTX> context_;
};

// Why this thread's last call to OpenSSL failed. Empty if the cause is not OpenSSL's.
std::string TakeTlsError();

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_CERTIFICATE_H_
