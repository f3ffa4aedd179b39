#ifndef PRIORSTREAM_KAFKA_REPLICA_FOUNDING_H_
#define PRIORSTREAM_KAFKA_REPLICA_FOUNDING_H_

#include "kafka/replica/stored.pb.h"
#include "kafka/topics.h"

namespace priorstream::kafka::replica {

// What a group would be that this worker began, but for its format, id and first offset.
absl::StatusOr<stored::Founding> FoundingOf(const WorkerOptions& options, const Topics& topics);

// Says how a worker differs from its group.
absl::Status CheckFounding(const WorkerOptions& options, const Topics& topics,
                           const stored::Founding& group);

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_FOUNDING_H_
