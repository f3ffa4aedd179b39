#ifndef PRIORSTREAM_KAFKA_REPLICA_MEMBER_H_
#define PRIORSTREAM_KAFKA_REPLICA_MEMBER_H_

#include <memory>
#include <stop_token>

#include "kafka/worker.h"

namespace priorstream::kafka::replica {

// A worker on a topic of one partition. Every one runs the whole engine on the whole topic, and
// the one that Kafka gives the partition writes the outputs and the checkpoints.
absl::StatusOr<std::unique_ptr<Participant>> MakeMember(WorkerOptions options,
                                                        const std::stop_token& stop);

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_MEMBER_H_
