#ifndef PRIORSTREAM_SERVER_REPLY_SIZE_H_
#define PRIORSTREAM_SERVER_REPLY_SIZE_H_

#include <cstddef>

#include "priorstream/v1/service.pb.h"

// A short request can have a long reply. These go by the request alone.
namespace priorstream::server {

// Roughly the most that the reply can take, as a message or as a frame.
std::size_t ReplyBytes(const v1::Request& request);

// The room to find before running it, where a number is sent as `number_bytes`. None for
// the verbs that an operator needs when room is short.
std::size_t RoomForReply(const v1::Request& request, std::size_t number_bytes);

// Whether that room is for a model as wide as any can be, or for the longest ids, rather than for
// many rows.
bool IsLikelyLittle(const v1::Request& request);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_REPLY_SIZE_H_
