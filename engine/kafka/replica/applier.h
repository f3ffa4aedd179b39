#ifndef PRIORSTREAM_KAFKA_REPLICA_APPLIER_H_
#define PRIORSTREAM_KAFKA_REPLICA_APPLIER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/replica.h"
#include "kafka/letters.h"
#include "kafka/reader.h"
#include "kafka/replica/calls.h"
#include "kafka/replica/outbox.h"
#include "kafka/replica/stored.pb.h"

namespace priorstream::kafka::replica {

// Turns events into changes of a replica, and its replies into outputs and answers to callers.
// What it refuses depends only on the events and the founding, so all workers refuse the same.
class Applier {
 public:
  Applier(const Topics& topics, const stored::Founding& founding, core::Replica& replica,
          Calls& calls, int threads)
      : topics_(topics),
        founding_(founding),
        replica_(replica),
        calls_(calls),
        most_events_(kEventsPerThread * threads) {}

  // False if `Apply` must come before the next.
  bool Add(Message message);
  // Applies what was added. The batch has the outputs from offset `first_output` on.
  absl::StatusOr<Batch> Apply(std::int64_t first_output);

 private:
  // With more, a batch's messages have left the processor's cache before their outputs are made.
  static constexpr std::size_t kEventsPerThread = 48;

  struct Event {
    Message message;
    std::optional<std::string> call = {};
    bool json = false;
    absl::Status refusal = {};
  };
  struct Shape {
    v1::ModelOptions options;
    ColumnNames columns;
  };

  absl::Status Check(const Event& event, const v1::Request& request);
  // Null if there is no such model.
  const Shape* ShapeOf(const std::string& model);
  absl::Status AddOutput(const Event& event, const v1::Request& request, const v1::Reply& reply,
                         Batch& batch) const;

  const Topics& topics_;
  const stored::Founding& founding_;
  core::Replica& replica_;
  Calls& calls_;
  const std::size_t most_events_;

  std::vector<Event> events_;
  std::vector<core::Replica::Position> positions_;
  std::size_t bytes_ = 0;
  // These keep their memory from one batch to the next.
  std::vector<v1::Request> requests_;
  std::vector<v1::Reply> replies_;
  // Of all models, unless one has been made or deleted since.
  std::optional<std::map<std::string, Shape>> shapes_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_APPLIER_H_
