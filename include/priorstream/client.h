#ifndef PRIORSTREAM_CLIENT_H_
#define PRIORSTREAM_CLIENT_H_

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "priorstream/service.h"

namespace priorstream {

struct ClientOptions {
  // For a server that asks for one.
  std::string token;
  // The longest wait for the next reply, reconnecting included. 0: no limit.
  std::chrono::milliseconds deadline = std::chrono::seconds(60);
  // A name that no other live client uses. With one, the client numbers its
  // changes, going on from the last number that the server has for the name, and
  // so can resend them. A request that names a producer keeps its own number:
  // that is how a restarted program skips what it has sent before.
  std::string producer;
  // A PEM file of the authorities that may vouch for the server, in place of the system's.
  // Giving one turns TLS on, as tls:// in the address does.
  std::string tls_ca = {};
};

// The verbs, on a server. `CallMany` pipelines its requests. Thread-safe, but
// calls take turns on the one connection.
//
// When the connection breaks, the client makes another and resends reads and
// numbered changes. If a change had been applied already, its reply is marked
// `duplicate` and has no result. A request that gets no reply fails with:
//
//   Unavailable       It was not sent.
//   Aborted           It was sent, and the connection broke under a request that
//                     is not safe to resend.
//   DeadlineExceeded  It was sent, and time ran out.
//
// After the last two a change may or may not have been applied. If the client
// numbered it, do not send it again: the next call completes it first.
//
// If the server is a Kafka worker that does not hold a read's task, the client takes
// the read to the worker that does, and until the deadline waits for one that is moving.
class Client : public Service {
 public:
  // `address` is HOST:PORT, [IPV6]:PORT, tls://HOST:PORT or unix:PATH. Fails at once if nothing
  // listens there or, with FailedPrecondition, if its certificate does not prove that it is HOST.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& address,
                                                         const ClientOptions& options = {});
};

}  // namespace priorstream

#endif  // PRIORSTREAM_CLIENT_H_
