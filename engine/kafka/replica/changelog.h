#ifndef PRIORSTREAM_KAFKA_REPLICA_CHANGELOG_H_
#define PRIORSTREAM_KAFKA_REPLICA_CHANGELOG_H_

#include <stop_token>

#include "core/replica.h"
#include "kafka/replica/stored.pb.h"
#include "kafka/topics.h"
#include "kafka/writer.h"
#include "store/database.h"

// The engine's database as a compacted topic. Each checkpoint is one transaction, however large.
namespace priorstream::kafka::replica {

inline constexpr char kHeadKey[] = "h";

// Sends what has changed since the checkpoint `head`, and makes that the snapshot's.
absl::Status WriteCheckpoint(const Topics& topics, core::Replica::Snapshot& snapshot,
                             const std::stop_token& stop, Writer& writer, stored::Checkpoint& head);

// Makes `database` hold a checkpoint that is no older than `known`, and returns that one. The
// last of it is left in `unwritten`, for the caller to commit.
absl::StatusOr<stored::Checkpoint> Restore(const Cluster& cluster, const std::string& group,
                                           const Topics& topics, const stored::Checkpoint& known,
                                           const std::stop_token& stop, store::Database& database,
                                           store::Changes& unwritten);

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_CHANGELOG_H_
