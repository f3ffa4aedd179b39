#ifndef PRIORSTREAM_SERVER_JSON_H_
#define PRIORSTREAM_SERVER_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

// Messages in protobuf's JSON.
namespace priorstream::server {

// Empty text is an empty message. `what` names the text in an error.
absl::Status ReadJson(std::string_view text, const char* what, google::protobuf::Message& message);

// With every field, even those that are 0.
absl::StatusOr<std::string> WriteJson(const google::protobuf::Message& message);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_JSON_H_
