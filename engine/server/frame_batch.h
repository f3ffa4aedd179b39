#ifndef PRIORSTREAM_SERVER_FRAME_BATCH_H_
#define PRIORSTREAM_SERVER_FRAME_BATCH_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "server/gateway.h"

namespace priorstream::server {

struct BatchResult {
  // How many bytes of the frames were dealt with, and their replies, as frames.
  std::size_t consumed = 0;
  std::string replies;
  // To be kept until they are sent.
  Room::Lease room;
  // Whether any of the requests was let in.
  bool admitted = false;
  // If not OK, the next frame holds no request, and the connection must end.
  absl::Status malformed;
};

// Answers the first of `frames`, which are whole, and as many more as should have
// replies of `reply_bytes` in all and find room at once. They share one call, and so
// one sync. `access`, if it is given, stands in for their own tokens. Blocks.
BatchResult RunFrames(Gateway& gateway, std::string_view frames, std::size_t reply_bytes,
                      Clock::time_point arrival, std::optional<Access> access = {});

// The frame with id 0 that tells a peer why its connection ends.
std::string RefusalFrame(const absl::Status& status);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_FRAME_BATCH_H_
