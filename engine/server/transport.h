#ifndef PRIORSTREAM_SERVER_TRANSPORT_H_
#define PRIORSTREAM_SERVER_TRANSPORT_H_

#include "server/budget.h"
#include "server/gateway.h"

namespace priorstream::server {

// What speaks gRPC, on threads of its own. The server accepts, counts and decrypts the connections,
// as it does all others, and passes their bytes on.
class Transport {
 public:
  virtual ~Transport() = default;

  // Both must live until `Stop` returns.
  virtual void Start(Gateway& gateway, Budget& budget) = 0;
  // Takes over a non-blocking socket, and closes it in the end. From any thread, after `Start`.
  virtual void Adopt(int socket) = 0;
  // Returns when the requests that it had read in full are answered and its sockets are closed.
  virtual void Stop() = 0;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_TRANSPORT_H_
