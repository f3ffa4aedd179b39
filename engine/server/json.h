#ifndef PRIORSTREAM_SERVER_JSON_H_
#define PRIORSTREAM_SERVER_JSON_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"

// Messages in protobuf's JSON. Protobuf's own parser and printer take many times a message's
// size in memory, and the parser loses the shape of lists and keys that come twice.
namespace priorstream::server {

// Overwrites `message`, which is a `Request` or a part of one. Empty text is an empty message.
// `what` names the text in an error. What is accepted means what it does to protobuf, except
// that `features` or `losses` given as a list of rows also sets `Rows.count`, so that the rows'
// width is checked against the model's. Refuses what passes parse_limits.h or has no one
// meaning: a key given twice, null in a list or map, and nested lists that are ragged or do
// not have their field's shape.
absl::Status ReadJson(std::string_view text, const char* what, google::protobuf::Message& message);

// About the most that `ReadJson` would hold.
std::size_t HeldBytesOfJson(std::string_view text);

// With every field, even those that are 0.
absl::StatusOr<std::string> WriteJson(const google::protobuf::Message& message);

// `text`, which is UTF-8, in quotes.
std::string WriteJsonString(const std::string& text);

// The longest that a number is written, with its comma.
inline constexpr std::size_t kJsonNumberBytes = 25;

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_JSON_H_
