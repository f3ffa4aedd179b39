#ifndef PRIORSTREAM_KAFKA_SHARDS_H_
#define PRIORSTREAM_KAFKA_SHARDS_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kafka/copies.h"
#include "kafka/reader.h"
#include "kafka/stored.pb.h"
#include "kafka/topics.h"
#include "kafka/writer.h"

namespace priorstream::kafka {

// A partition that this worker has been given, with the changelog of its state: one
// of the input's with its tasks, or the sums topic's one with the leader.
struct Shard {
  enum class Phase : std::uint8_t { kUnclaimed, kRestoring, kRestored, kRunning };

  // The input's partitions come first, and then the leader.
  int number;
  Place source;
  const Topic* log;
  int log_partition;

  Phase phase = Phase::kUnclaimed;
  // The key of the record that ends its restore, and the offset after that.
  std::string claim = {};
  std::int64_t claim_end = 0;
  stored::Copy copy = {};
  stored::Position position = {};
  // Whether `position` and the transaction that is being built have anything new.
  bool changed = false;

  Place log_place() const { return {log->name, log_partition}; }
  // Starts to read its source at its position.
  absl::Status Resume(Reader& reader) const;
  // Moves past a message of its source, or to the end that the message marks. That lies
  // past the markers of transactions: Kafka may delete those, and a position before them
  // would then look like a loss.
  absl::Status Pass(const Message& message);
};

// Keeps the copies of the shards' changelogs in step with Kafka.
//
// To restore a shard, it writes a claim to the changelog and reads up to that. A reader
// of committed records gets there only once every earlier transaction is decided, and a
// former owner's later ones are refused. So this also settles a commit that failed.
class Shards {
 public:
  Shards(const Topics& topics, Copies& copies, Reader& reader, Transactor& transactor)
      : topics_(topics), copies_(copies), reader_(reader), transactor_(transactor) {}

  int leader_number() const { return topics_.input.partitions; }
  std::map<int, Shard>& all() { return shards_; }
  // Null if it is not this worker's.
  Shard* Find(int number);
  int NumberOf(std::string_view topic, int partition) const;

  absl::Status Add(const Place& source);
  // Makes it unclaimed. Its source must not be read any more.
  absl::Status Release(Shard& shard);
  absl::Status Remove(Shard& shard);

  // Starts to restore those that are unclaimed. `group` is the charter's id. Without
  // one, only the leader is restored.
  absl::Status Claim(std::uint64_t group);
  // Takes in a message of a changelog, and then all of them.
  absl::Status Restore(const Message& message);
  absl::Status EndRestores();

  // A changelog's record, for the transaction that is being built.
  Record Change(const Shard& shard, std::string key, std::string value) const;
  // Takes in a transaction that has committed.
  absl::Status Committed(const std::vector<Record>& records, std::uint64_t group);

  // Drops the copies of shards that went elsewhere and have not come back.
  absl::Status Sweep();
  absl::Status Save();

 private:
  absl::Status StartRestore(Shard& shard, std::uint64_t group);
  void StartAfresh(Shard& shard, std::uint64_t group);
  absl::Status CheckTasks(const Shard& shard) const;
  void PutCopy(const Shard& shard);

  const Topics& topics_;
  Copies& copies_;
  Reader& reader_;
  Transactor& transactor_;
  std::map<int, Shard> shards_;
  // When the copies are next swept.
  std::optional<std::chrono::steady_clock::time_point> sweep_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_SHARDS_H_
