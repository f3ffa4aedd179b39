// What the commands say of gRPC in a build that lacks it.
#ifndef PRIORSTREAM_WITH_GRPC

#include "grpc/transport.h"

namespace priorstream::rpc {

absl::StatusOr<std::shared_ptr<server::Transport>> MakeTransport(const server::ServerOptions&) {
  return absl::UnimplementedError(
      "this priorstream was built without gRPC; install gRPC 1.51 or later, and build it with "
      "-DPRIORSTREAM_GRPC=ON");
}

}  // namespace priorstream::rpc

#endif  // PRIORSTREAM_WITH_GRPC
