#ifndef PRIORSTREAM_KAFKA_LEADING_H_
#define PRIORSTREAM_KAFKA_LEADING_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/events.h"
#include "kafka/shards.h"
#include "learn/group.h"

namespace priorstream::kafka {

// The part of the worker that holds the sums topic: it takes in the reports, and turns them into
// versions, checkpoints and the records of its own changelog.
class Leading {
 public:
  // A quiet group's reports must go too, as some have tasks' rows. So a checkpoint takes in each
  // within `longest_unsaved`.
  Leading(const Topics& topics, const EventCodec& codec, const Copies& copies, Shards& shards,
          Reader& reader, std::chrono::milliseconds longest_unsaved)
      : topics_(topics),
        codec_(codec),
        copies_(copies),
        shards_(shards),
        reader_(reader),
        longest_unsaved_(longest_unsaved) {}

  // `flags` are this worker's, from which a group that has no charter yet gets one.
  absl::Status Start(Shard& shard, const stored::Charter& flags);
  absl::Status Stop();

  // Takes in a message of the sums topic.
  absl::Status Read(const Message& message, std::vector<Record>& records);
  // Adds what follows from the messages since the last call.
  void Work(std::vector<Record>& records);
  // After a commit: now and then deletes the reports that a checkpoint has made needless.
  void Trim(Admin& admin);

 private:
  // That of the messages, so that a new leader goes on counting.
  using Clock = std::chrono::system_clock;

  // One that is being written, a few parts in each transaction.
  struct Writing {
    stored::Checkpoint checkpoint;
    std::string bytes;
    std::size_t written = 0;
  };

  absl::StatusOr<std::string> LoadCheckpoint();
  absl::Status CatchUp(const Message& message);
  absl::Status TakeLead();
  bool IsCheckpointDue() const;
  void WriteParts(std::vector<Record>& records);

  const Topics& topics_;
  const EventCodec& codec_;
  const Copies& copies_;
  Shards& shards_;
  Reader& reader_;
  const std::chrono::milliseconds longest_unsaved_;

  // Null unless this worker leads. The checkpoint's copy first hears the reports up to the shard's
  // position, and then becomes the leader.
  Shard* shard_ = nullptr;
  std::unique_ptr<learn::Member> copy_;
  std::unique_ptr<learn::Leader> leader_;
  // Whether the leader may have changed since `Work`.
  bool stirred_ = false;

  // The reports since the last checkpoint: their size, and when the first was written.
  std::size_t unsaved_bytes_ = 0;
  Clock::time_point unsaved_since_;
  bool lost_reports_ = false;
  std::optional<Writing> writing_;
  // The parts of other checkpoints than the last, to be deleted.
  std::vector<std::string> stale_keys_;
  // At that time, the reports before that offset go.
  Clock::time_point trim_time_;
  std::int64_t trim_offset_ = 0;
  std::int64_t trimmed_offset_ = 0;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LEADING_H_
