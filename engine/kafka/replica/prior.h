#ifndef PRIORSTREAM_KAFKA_REPLICA_PRIOR_H_
#define PRIORSTREAM_KAFKA_REPLICA_PRIOR_H_

#include <cstdint>
#include <optional>
#include <string>

#include "core/replica.h"

namespace priorstream::kafka::replica {

// What followers are told of a model.
class PriorWatch {
 public:
  explicit PriorWatch(std::string model) : model_(std::move(model)) {}

  // A stored::Prior, if it is not the last one. For the thread that applies.
  std::optional<std::string> Look(core::Replica& replica);
  void Forget() { seen_.clear(); }

 private:
  const std::string model_;
  std::string seen_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_PRIOR_H_
