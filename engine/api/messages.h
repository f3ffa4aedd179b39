#ifndef PRIORSTREAM_API_MESSAGES_H_
#define PRIORSTREAM_API_MESSAGES_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"

// What every layer needs to know of the messages.
namespace priorstream {

// Makes `reply` carry `status` and no result. Keeps its id.
void SetError(const absl::Status& status, v1::Reply& reply);

// Whether the request's verb can change a model.
bool IsChange(const v1::Request& request);

// The model that the request addresses, with empty resolved to "default".
const std::string& ModelOf(const v1::Request& request);

// A user's text for a message or a log: in quotes, escaped, and cut if long.
std::string Quote(std::string_view text);

// A number for a message: the shortest text that reads back as `value`.
std::string Number(double value);

}  // namespace priorstream

#endif  // PRIORSTREAM_API_MESSAGES_H_
