#ifndef PRIORSTREAM_KAFKA_FEED_H_
#define PRIORSTREAM_KAFKA_FEED_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "kafka/options.h"
#include "replay/source.h"

// Writes a log into a topic, as events for a group.
namespace priorstream::kafka {

struct Fed {
  std::uint64_t rows = 0;
  std::uint64_t events = 0;
};

// Reads the source to its end, and refuses what a topic cannot carry.
absl::Status CheckFeed(replay::FileSource& source, const std::function<void()>& on_progress);

// Returns once all is written. It waits for a broker that is away.
absl::StatusOr<Fed> Feed(replay::FileSource& source, const Cluster& cluster, const Input& input,
                         const std::function<void(std::uint64_t rows)>& on_progress);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_FEED_H_
