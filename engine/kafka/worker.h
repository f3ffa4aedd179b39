#ifndef PRIORSTREAM_KAFKA_WORKER_H_
#define PRIORSTREAM_KAFKA_WORKER_H_

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "kafka/options.h"
#include "priorstream/service.h"

namespace priorstream::kafka {

// A process's place in a group.
class Participant {
 public:
  virtual ~Participant() = default;

  // Answers requests, on any thread, from before `Run` until this is destroyed.
  virtual Service& service() = 0;
  // Works until it is told to stop, or meets a fault that waiting does not end.
  virtual absl::Status Run(const std::stop_token& stop) = 0;
};

// These check their options, and do not yet contact a broker.

// A replica of the whole engine on a topic of one partition, and otherwise the next.
absl::StatusOr<std::unique_ptr<Participant>> MakeWorker(WorkerOptions options);
// Learns the events of the partitions that Kafka gives it. `MakeWorker` has checked the names.
absl::StatusOr<std::unique_ptr<Participant>> MakeSharingWorker(WorkerOptions options);
// Only follows the group's prior, and takes every task for a new one.
absl::StatusOr<std::unique_ptr<Participant>> MakeFollower(const Cluster& cluster,
                                                          const std::string& group);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_WORKER_H_
