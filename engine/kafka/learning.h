#ifndef PRIORSTREAM_KAFKA_LEARNING_H_
#define PRIORSTREAM_KAFKA_LEARNING_H_

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kafka/events.h"
#include "kafka/priors.h"
#include "kafka/shards.h"
#include "learn/group.h"

namespace priorstream::kafka {

// A worker's part as a member: it learns the events of its partitions, and turns
// them into the records of one transaction after another.
class Learning {
 public:
  Learning(const Topics& topics, const EventCodec& codec, const Copies& copies, Shards& shards,
           Reader& reader)
      : topics_(topics), codec_(codec), copies_(copies), shards_(shards), reader_(reader) {}

  // Between transactions. Also drops what a failed one had done.
  absl::Status Adopt(const Published& published);

  absl::Status Start(const Shard& shard);
  absl::Status Stop(const Shard& shard);

  // Whether the next event needs a later version.
  bool blocked() const { return !waiting_.empty(); }

  // Whether the last `Work` passed offsets that hold no event. Transactions leave such holes, and
  // so does compaction.
  bool passed_hole() const { return passed_hole_; }

  // Learns one transaction's worth of events, if the first comes within `wait`.
  absl::Status Work(std::chrono::milliseconds wait, std::vector<Record>& records);
  // The rows that the last `Work` learned.
  std::uint64_t rows() const { return rows_; }
  // Of the rows that this worker has committed since it started.
  const v1::StatsReply::Sums& sums() const { return committed_watch_.sums(); }
  void Committed() { committed_watch_ = watch_; }

 private:
  absl::StatusOr<bool> ReadOne(std::chrono::milliseconds wait);
  bool MustWait(const Event& event);
  void NoteSkipped(const Shard& shard, std::int64_t next);
  absl::Status Take(const Event& event, std::vector<Record>& records);
  // An error is the worker's, and `refusal` the event's.
  absl::Status Apply(const Event& event, Shard& shard, v1::Reply& reply, absl::Status& refusal);

  const Topics& topics_;
  const EventCodec& codec_;
  const Copies& copies_;
  Shards& shards_;
  Reader& reader_;

  std::unique_ptr<learn::Member> member_;
  std::uint64_t version_ = 0;
  v1::ModelOptions options_;
  std::vector<std::string> coefficients_;
  // Read and not yet learned. The first `examined_` have been shown to this member.
  std::deque<Event> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::size_t examined_ = 0;
  // Of the transaction that is being built: its tasks by shard, and its size.
  std::map<int, absl::flat_hash_map<std::string, learn::TaskRecord>> changed_;
  std::size_t bytes_ = 0;
  std::uint64_t rows_ = 0;
  priorstream::stored::Watch watch_;
  priorstream::stored::Watch committed_watch_;
  bool passed_hole_ = false;
  // The offsets in all holes so far, and their number at the last warning.
  std::int64_t hole_offsets_ = 0;
  std::int64_t told_offsets_ = 0;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LEARNING_H_
