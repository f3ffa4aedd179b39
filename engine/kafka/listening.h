#ifndef PRIORSTREAM_KAFKA_LISTENING_H_
#define PRIORSTREAM_KAFKA_LISTENING_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "kafka/front.h"
#include "kafka/priors.h"
#include "kafka/reader.h"
#include "learn/group.h"

namespace priorstream::kafka {

// Keeps a worker's copy of all that tasks share: it loads the leader's last checkpoint, and then
// hears the sums topic from there on.
class Listening {
 public:
  Listening(const Topics& topics, const Priors& priors, Front& front, Reader reader)
      : topics_(topics), priors_(priors), front_(front), reader_(std::move(reader)) {}

  // Null until it has caught up. Whoever changes it keeps the front's readers out.
  learn::Member* member() const { return caught_up_ ? member_.get() : nullptr; }
  // For the front. While a new member catches up, it has the last.
  const std::shared_ptr<const Published>& shown() const { return shown_; }
  std::size_t MemoryBytes() const { return member_ == nullptr ? 0 : member_->MemoryBytes(); }

  // Between transactions: takes in what has come, or comes within `wait`. True if anything has.
  // Aborted if it has fallen so far behind that it must `Restart`, with the priors read anew.
  absl::StatusOr<bool> Listen(std::chrono::milliseconds wait);
  // Starts again from a checkpoint, as the member may have changes that were not committed.
  absl::Status Restart();

 private:
  absl::Status Load(const Message& message);
  absl::Status Hear(const Message& message);

  const Topics& topics_;
  const Priors& priors_;
  Front& front_;
  Reader reader_;

  // What is being read, if anything is.
  std::optional<Place> place_;
  // The checkpoint that is loaded or being loaded, and so many of its parts.
  stored::Checkpoint checkpoint_;
  std::string loaded_;
  std::uint64_t parts_ = 0;
  // The id of one whose later reports are gone.
  std::uint64_t cut_off_ = 0;
  std::shared_ptr<learn::Member> member_;
  bool caught_up_ = false;
  std::shared_ptr<const Published> shown_;
};

// The error for reports that Kafka has deleted, and that the tables need.
absl::Status LostReports(const Place& sums);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LISTENING_H_
