#ifndef PRIORSTREAM_KAFKA_CLIENT_H_
#define PRIORSTREAM_KAFKA_CLIENT_H_

#include <librdkafka/rdkafka.h>

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kafka/options.h"

// librdkafka's handles and errors, in this project's terms.
namespace priorstream::kafka {

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};
template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
using GroupMetadata =
    Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy>;
using Error = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

struct Place {
  std::string topic;
  int partition = 0;

  std::strong_ordering operator<=>(const Place&) const = default;
  // For a message.
  std::string Name() const;
};

using Offsets = std::map<Place, std::int64_t>;
PartitionList ListOf(const Offsets& offsets);

// Unavailable if trying again may help, and otherwise FailedPrecondition.
absl::Status Failure(rd_kafka_resp_err_t code, std::string_view doing,
                     const char* detail = nullptr);
// The same, and OK for null.
absl::Status Failure(const Error& error, std::string_view doing);

// What work returns that was told to stop.
inline absl::Status Stopped() { return absl::CancelledError("stopped"); }

// Logs a warning, unless one of the same concern has just been logged.
enum class Concern : std::uint8_t { kLibrary, kBroker, kEvents };
void WarnSparingly(Concern concern, const std::string& text);

// A number that no other worker has drawn.
std::uint64_t RandomId();

// The value that a property has for this client.
std::string PropertyOf(rd_kafka_t* handle, const char* name);

class Client {
 public:
  struct Setup {
    rd_kafka_type_t type = RD_KAFKA_PRODUCER;
    // The user's properties go over the first, and under the second.
    Properties defaults = {};
    Properties required = {};
    // Both are called from `rd_kafka_poll` and its like. A member of a group only hears of its
    // partitions, and fetches none.
    std::function<void(const rd_kafka_message_t&)> on_delivery = {};
    std::function<void(rd_kafka_t*, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t*)>
        on_rebalance = {};
  };

  // Does not wait for a broker.
  static absl::StatusOr<std::unique_ptr<Client>> Make(const Cluster& cluster, Setup setup);
  // Leaves any group. It takes a few seconds at most, whatever the state of the cluster.
  ~Client();

  rd_kafka_t* get() const { return handle_.get(); }
  // Not OK once a broker has refused the credentials.
  const absl::Status& refusal() const { return hooks_->refusal; }

 private:
  // What librdkafka's callbacks use, which may outlast this.
  struct Hooks {
    Setup setup;
    absl::Status refusal = {};
    // Of a member of a group, until its first assignment.
    bool joining = static_cast<bool>(setup.on_rebalance);
  };

  explicit Client(Setup setup) : hooks_(new Hooks{std::move(setup)}) {}
  void SetCallbacks(rd_kafka_conf_t* conf);

  std::unique_ptr<Hooks> hooks_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_CLIENT_H_
