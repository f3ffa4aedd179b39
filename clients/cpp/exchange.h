#ifndef PRIORSTREAM_CLIENT_EXCHANGE_H_
#define PRIORSTREAM_CLIENT_EXCHANGE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "channel.h"
#include "priorstream/client.h"

namespace priorstream::client {

// A request on its way to the server.
struct Outgoing {
  const v1::Request* request = nullptr;
  v1::Reply* reply = nullptr;
  // The number that the client gave it, or 0.
  std::uint64_t sequence = 0;
  // How often all of it was written to a server that may have run it.
  int sends = 0;
  bool answered = false;
};

// Pipelines the requests and collects their replies, over as many connections as
// it takes. None may be above the frame limit. After a failure the channel is
// closed, and the requests that are not `answered` are the last ones.
absl::Status Exchange(Channel& channel, const ClientOptions& options, std::span<Outgoing> batch);

// When a wait that starts now must end.
Clock::time_point DeadlineFromNow(const ClientOptions& options);

}  // namespace priorstream::client

#endif  // PRIORSTREAM_CLIENT_EXCHANGE_H_
