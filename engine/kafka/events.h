#ifndef PRIORSTREAM_KAFKA_EVENTS_H_
#define PRIORSTREAM_KAFKA_EVENTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/reader.h"
#include "kafka/stored.pb.h"
#include "kafka/topics.h"
#include "kafka/writer.h"
#include "priorstream/v1/service.pb.h"

// The messages that users write and read: events, their outputs and dead letters.
namespace priorstream::kafka {

inline constexpr char kNoRetract[] =
    "a Kafka group keeps no rows, and so cannot run Retract; use ForgetTask, or a server with a "
    "data directory";
inline constexpr char kNoItems[] =
    "a Kafka group has no items, and so cannot run Recommend, UpdateItems, ListItems or "
    "SimilarItems; use Rank with candidates, or a server with a data directory";

// Why no group can run the request's verb, or null.
inline const char* WhyNotInGroup(const v1::Request& request) {
  if (request.has_retract()) return kNoRetract;
  const bool of_items = request.has_recommend() || request.has_update_items() ||
                        request.has_list_items() || request.has_similar_items();
  return of_items ? kNoItems : nullptr;
}

// The key of a report in the sums topic.
inline constexpr char kReportKey[] = "report";

// An event may name its columns in this header, with commas between them.
inline constexpr char kFeaturesHeader[] = "priorstream-features";
std::string FeaturesHeader(const v1::ModelOptions& options);

// What a producer has chosen of a message.
struct Sent {
  std::string_view key;
  std::string_view value;
  int partition;
  // Its `kFeaturesHeader`.
  std::optional<std::string_view> features;
};

struct Content {
  // An `Observe` or a `ForgetTask` in its right partition, unless `status` says why not.
  v1::Request request = {};
  absl::Status status = {};
  bool json = false;
};

struct Event : Content {
  Message message;
};

class EventCodec {
 public:
  EventCodec(const Topics& topics, const stored::Charter& charter)
      : topics_(topics), charter_(charter), features_(FeaturesHeader(charter.options())) {}

  Content Decode(const Sent& sent) const;
  Event Read(Message message) const;
  // For an `Observe`, under a version whose coefficients have these names.
  absl::Status CheckOutputSize(const Content& event, const std::vector<std::string>& names) const;
  // In the event's own encoding.
  absl::StatusOr<Record> Output(const Event& event, const v1::Reply& reply) const;
  // It fits its topic, whatever the message.
  Record DeadLetter(const Message& message, const absl::Status& reason) const;

 private:
  absl::Status Check(const Sent& sent, const v1::Request& request) const;

  const Topics& topics_;
  const stored::Charter& charter_;
  const std::string features_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_EVENTS_H_
