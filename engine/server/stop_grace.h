#ifndef PRIORSTREAM_SERVER_STOP_GRACE_H_
#define PRIORSTREAM_SERVER_STOP_GRACE_H_

#include <chrono>

namespace priorstream::server {

// How long a server that is stopping waits for a peer.
inline constexpr std::chrono::milliseconds kStopGrace = std::chrono::seconds(5);

// What becomes of a timeout, where 0 is none. Once a peer has spent the grace, those that waited
// for its room get less.
inline std::chrono::milliseconds WhileStopping(std::chrono::milliseconds limit, bool grace_spent) {
  const auto grace = grace_spent ? std::chrono::milliseconds(500) : kStopGrace;
  return limit.count() == 0 || limit > grace ? grace : limit;
}

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_STOP_GRACE_H_
