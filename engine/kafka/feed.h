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
  // By earlier runs under the same producer.
  std::uint64_t earlier_events = 0;
};

// It waits for a broker that is away, and so does `Feed`.
absl::StatusOr<int> PartitionsOf(const Cluster& cluster, const Input& input);

// Reads the source to its end, and refuses what a topic of so many partitions cannot carry.
absl::Status CheckFeed(replay::FileSource& source, int partitions,
                       const std::function<void()>& on_progress);

// Returns once all is written. With a `producer`, it goes on from where that name has got to.
absl::StatusOr<Fed> Feed(replay::FileSource& source, const Cluster& cluster, const Input& input,
                         const std::string& producer,
                         const std::function<void(std::uint64_t rows)>& on_progress);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_FEED_H_
