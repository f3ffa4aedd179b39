#ifndef PRIORSTREAM_KAFKA_LEARNING_H_
#define PRIORSTREAM_KAFKA_LEARNING_H_

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/time_guard.h"
#include "kafka/backlog.h"
#include "kafka/cleanup.h"
#include "kafka/events.h"
#include "kafka/listening.h"
#include "kafka/partition_changes.h"
#include "kafka/shards.h"
#include "learn/group.h"

namespace priorstream::kafka {

// A worker's part as a member: it learns the events of its partitions, and turns
// them into the records of one transaction after another.
class Learning {
 public:
  Learning(const Topics& topics, const stored::Charter& charter, const EventCodec& codec,
           Copies& copies, Shards& shards, Reader& reader, const Listening& listening, Front& front)
      : topics_(topics),
        codec_(codec),
        copies_(copies),
        shards_(shards),
        reader_(reader),
        listening_(listening),
        front_(front),
        outputs_(topics, charter) {}

  // It needs a member.
  absl::Status Start(const Shard& shard);
  absl::Status Stop(const Shard& shard);
  // Whether the member has heard all that the partition's tasks rest on.
  bool Knows(int partition) const { return !unsynced_.contains(partition); }

  // Whether the next event needs something from the sums topic.
  bool blocked() const { return blocked_; }
  // Whether the last `Work` wrote to that.
  bool reported() const { return reported_; }

  // Whether the last `Work` passed offsets that hold no event. Transactions leave such holes, and
  // so does compaction.
  bool passed_hole() const { return passed_hole_; }

  // Learns one transaction's worth of events, if the first comes within `wait`.
  absl::Status Work(std::chrono::milliseconds wait, std::vector<Record>& records);
  // The rows that the last `Work` learned.
  std::uint64_t rows() const { return rows_; }
  // Of the rows that this worker has committed since it started.
  const v1::StatsReply::Sums& sums() const { return committed_watch_.sums(); }
  // The outputs and the tasks of the last `Work`, which are not among its records. `Committed` puts
  // the tasks in the copies, for the shards to apply.
  absl::Status Send(Writer& writer) const;
  void Committed();

 private:
  // Of the transaction that is being built.
  struct Partition {
    Partition(const Copies& copies, int number, std::size_t& bytes,
              const priorstream::stored::Model& model)
        : host(copies, number, bytes), time_guard(model) {}

    PartitionChanges host;
    core::TimeGuard time_guard;
  };

  learn::Member& member() const { return *listening_.member(); }
  const v1::ModelOptions& options() const {
    return listening_.shown()->version.charter().options();
  }
  Partition& PartitionOf(int number);
  // Into `event_`, with every refusal that is not the learner's. Those must come before the group
  // is asked for the event's names.
  void Read(Message& message, const core::TimeGuard& guard);
  absl::StatusOr<bool> ReadOne(std::chrono::milliseconds wait);
  // These two are for `Work`.
  absl::Status Gather(std::chrono::milliseconds wait, std::vector<Record>& records);
  absl::Status LookAhead(bool new_version);
  void NoteSkipped(const Shard& shard, std::int64_t next);
  absl::Status Take(const Message& message, std::vector<Record>& records);
  // An error is the worker's, and `refusal` the event's.
  absl::Status Apply(Shard& shard, absl::Status& refusal);

  const Topics& topics_;
  const EventCodec& codec_;
  Copies& copies_;
  Shards& shards_;
  Reader& reader_;
  const Listening& listening_;
  Front& front_;
  Outputs outputs_;

  std::set<int> unsynced_;
  // The member's version, when these were taken from it.
  std::optional<std::uint64_t> serial_;
  std::vector<std::string> coefficients_;
  Backlog backlog_;
  // The event at hand.
  Content event_;
  v1::Reply reply_;
  bool blocked_ = false;
  // Of the transaction that is being built: its partitions, and its size.
  std::map<int, Partition> partitions_;
  bool reported_ = false;
  std::size_t bytes_ = 0;
  std::uint64_t rows_ = 0;
  priorstream::stored::Watch watch_;
  priorstream::stored::Watch committed_watch_;
  bool passed_hole_ = false;
  Holes holes_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LEARNING_H_
