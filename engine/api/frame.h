#ifndef PRIORSTREAM_API_FRAME_H_
#define PRIORSTREAM_API_FRAME_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message_lite.h"

// A frame is a message's length as a varint, and then the message.
namespace priorstream {

// Removes the first frame from `bytes` and returns its message, as a view of the
// same memory. Returns nullopt, and removes nothing, if the frame is not all
// there yet. A length that is malformed or above limits::kFrameBytes is an error
// as soon as the length itself has arrived. Allocates only for an error.
absl::StatusOr<std::optional<std::string_view>> TakeFrame(std::string_view& bytes);

// Appends `message` as a frame, or nothing if it is above limits::kFrameBytes.
// `overrides`, which is serialised fields of the same type, goes in after it, so
// that a reader sees those fields in place of the message's own.
absl::Status AppendFrame(const google::protobuf::MessageLite& message, std::string& out,
                         std::string_view overrides = {});

}  // namespace priorstream

#endif  // PRIORSTREAM_API_FRAME_H_
