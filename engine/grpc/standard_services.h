#ifndef PRIORSTREAM_GRPC_STANDARD_SERVICES_H_
#define PRIORSTREAM_GRPC_STANDARD_SERVICES_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "server/gateway.h"

// gRPC's health and reflection services, which need no token.
namespace priorstream::rpc {

const google::protobuf::ServiceDescriptor& VerbService();
const google::protobuf::ServiceDescriptor& HealthService();
const google::protobuf::ServiceDescriptor& ReflectionService();

// These append the response to a serialised request, as a frame. The first blocks.
absl::Status AnswerHealth(server::Gateway& gateway, std::string_view request, bool watching,
                          std::string& frames);
absl::Status AnswerReflection(std::string_view request, std::string& frames);

}  // namespace priorstream::rpc

#endif  // PRIORSTREAM_GRPC_STANDARD_SERVICES_H_
