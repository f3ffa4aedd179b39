#ifndef PRIORSTREAM_GRPC_TRANSPORT_H_
#define PRIORSTREAM_GRPC_TRANSPORT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace priorstream::server {
class Transport;
}

namespace priorstream::rpc {

// Serves every method of the schema's service from its descriptor, with health and reflection.
// Fails in a build without gRPC. Starts threads.
absl::StatusOr<std::shared_ptr<server::Transport>> MakeTransport(
    const server::ServerOptions& options);

}  // namespace priorstream::rpc

#endif  // PRIORSTREAM_GRPC_TRANSPORT_H_
