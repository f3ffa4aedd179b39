#ifndef PRIORSTREAM_KAFKA_CLEANUP_H_
#define PRIORSTREAM_KAFKA_CLEANUP_H_

#include <chrono>

#include "kafka/admin.h"
#include "kafka/topics.h"

// The cleanup.policy that each topic needs, so that Kafka drops nothing that a group still wants.
namespace priorstream::kafka {

// Events are keyed by task, so compaction would keep one of each task's.
absl::Status CheckInputCleanup(const Topic& input);
// For one of the topics that only the workers use.
absl::Status CheckOwnCleanup(const Topic& topic, bool compacted);

// Offsets of the input that hold no event. Transactions leave such holes, and so does compaction.
class Holes {
 public:
  // Warns of the first, and each time that their total has grown tenfold.
  void Note(const Place& place, std::int64_t begin, std::int64_t end);

 private:
  std::int64_t offsets_ = 0;
  std::int64_t told_offsets_ = 0;
};

// Notices a policy that changes, or a topic that is deleted, while a worker runs.
class CleanupWatch {
 public:
  // `topics` have just been checked.
  CleanupWatch(Admin admin, const Topics& topics) : admin_(std::move(admin)), topics_(topics) {}

  // Asks the broker. Unavailable if that does not answer.
  absl::Status Check();
  // The same every few seconds, and OK if there is no answer.
  absl::Status CheckAtTimes();

  Admin& admin() { return admin_; }

 private:
  static constexpr std::chrono::seconds kInterval{5};

  Admin admin_;
  const Topics& topics_;
  bool missed_ = false;
  std::chrono::steady_clock::time_point due_ = std::chrono::steady_clock::now() + kInterval;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_CLEANUP_H_
