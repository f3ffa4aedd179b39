#ifndef PRIORSTREAM_KAFKA_REPLICA_LEDGER_H_
#define PRIORSTREAM_KAFKA_REPLICA_LEDGER_H_

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kafka/reader.h"
#include "kafka/replica/stored.pb.h"
#include "kafka/topics.h"
#include "kafka/writer.h"

namespace priorstream::kafka::replica {

inline constexpr char kFoundingKey[] = "engine";
inline constexpr char kPriorKey[] = "prior";
inline constexpr char kOutputsKey[] = "outputs";
inline constexpr char kCheckpointKey[] = "checkpoint";

// Refuses a format of a later release.
absl::StatusOr<stored::Founding> ReadFounding(std::string_view value);

// What has been committed to the priors and the leader topic.
class Ledger {
 public:
  Ledger(const Topics& topics, Reader reader) : topics_(topics), reader_(std::move(reader)) {}

  absl::Status Start();
  // Takes in all that has come, or comes within `wait`.
  absl::Status Read(std::chrono::milliseconds wait);
  bool caught_up() const { return unread_.empty(); }

  // Records to commit. Whoever has read them back has seen the outcome of all that was
  // written before them.
  std::vector<Record> NewClaim();
  bool has_claim() const { return unclaimed_.empty(); }

  // The records that begin a group, from its worker's flags.
  std::vector<Record> Found(stored::Founding founding, const std::string& build) const;

  const std::optional<stored::Founding>& founding() const { return founding_; }
  const std::optional<stored::Checkpoint>& checkpoint() const { return checkpoint_; }
  std::int64_t outputs() const { return outputs_ ? outputs_->offset() : 0; }
  // Whether it has all of them, and whether it has none.
  bool whole() const { return founding_ && checkpoint_ && outputs_; }
  bool empty() const { return !founding_ && !checkpoint_ && !outputs_; }

 private:
  absl::Status Take(const Message& message);

  const Topics& topics_;
  Reader reader_;
  // By the topics' names.
  std::set<std::string> unread_;
  std::set<std::string> unclaimed_;
  std::string claim_;
  std::optional<stored::Founding> founding_;
  std::optional<stored::Checkpoint> checkpoint_;
  std::optional<stored::Outputs> outputs_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_LEDGER_H_
