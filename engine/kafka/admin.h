#ifndef PRIORSTREAM_KAFKA_ADMIN_H_
#define PRIORSTREAM_KAFKA_ADMIN_H_

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "kafka/client.h"
#include "kafka/topics.h"

namespace priorstream::kafka {

// Describes and creates topics, and describes groups.
class Admin {
 public:
  struct Shape {
    int partitions;
    // It gets this one's replicas, and the rules for them.
    const Topic& as_safe_as;
    bool compacted;
    // Whether nothing leaves it but by `DeleteBefore`.
    bool trimmed = false;
  };

  struct Bounds {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };
  // Whether a partition ends after its last message, or before its first open transaction.
  enum class Ends : std::uint8_t { kWritten, kDecided };

  static absl::StatusOr<Admin> Make(const Cluster& cluster, const std::stop_token& stop,
                                    Ends ends = Ends::kDecided);

  // These wait for a broker that is away. The first is NotFound if there is no such topic.
  absl::StatusOr<Topic> Find(const std::string& name);
  absl::StatusOr<Topic> FindOrCreate(const std::string& name, const Shape& shape);

  // Brings the topics' settings up to date, those that they inherit from the broker too. It
  // asks once, and is Unavailable if no answer comes within `patience`, and NotFound if one of
  // them does not exist.
  absl::Status ReadSettings(std::span<Topic> topics, std::chrono::milliseconds patience);
  // These ask once too.
  absl::Status DeleteBefore(const Place& place, std::int64_t offset);
  absl::StatusOr<Bounds> BoundsOf(const Place& place, std::chrono::milliseconds patience);
  // The host of a member that has been given a partition of the topic. Aborted while the group is
  // not at rest, as it then shows no assignments.
  absl::StatusOr<std::optional<std::string>> HolderOf(const std::string& group,
                                                      const std::string& topic);
  // Repeats what asks once, for as long as that is Unavailable.
  absl::Status Patiently(absl::FunctionRef<absl::Status()> attempt);

 private:
  using Answer = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

  Admin(std::unique_ptr<Client> client, std::stop_token stop)
      : client_(std::move(client)), stop_(std::move(stop)) {}

  absl::StatusOr<Answer> Ask(
      const std::string& doing, std::chrono::milliseconds patience,
      absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)> request);
  absl::Status Describe(Topic& topic);
  absl::Status Create(const std::string& name, const Shape& shape);

  std::unique_ptr<Client> client_;
  std::stop_token stop_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_ADMIN_H_
