#ifndef PRIORSTREAM_KAFKA_EVENTS_H_
#define PRIORSTREAM_KAFKA_EVENTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kafka/letters.h"
#include "kafka/reader.h"
#include "kafka/stored.pb.h"
#include "kafka/topics.h"
#include "kafka/writer.h"
#include "priorstream/v1/service.pb.h"

// The messages that users write and read: events, their outputs and dead letters.
namespace priorstream::kafka {

// The key of a report in the sums topic.
inline constexpr char kReportKey[] = "report";

// What a producer has chosen of a message.
struct Sent {
  std::string_view key;
  std::string_view value;
  int partition;
  // Its `kFeaturesHeader` and `kSharedHeader`.
  std::optional<std::string_view> features;
  std::optional<std::string_view> shared = {};
};

struct Content {
  // A change that a member can make, in its right partition, unless `status` says why not.
  v1::Request request = {};
  absl::Status status = {};
  bool json = false;
};

class EventCodec {
 public:
  EventCodec(const Topics& topics, const stored::Charter& charter)
      : topics_(topics), charter_(charter), columns_(charter.options()) {}

  Content Decode(const Sent& sent) const;
  // It overwrites `content`, and reuses its memory.
  void Read(const Message& message, Content& content) const;
  // For an `Observe`, under a version whose coefficients have these names.
  absl::Status CheckOutputSize(const Content& event, const std::vector<std::string>& names) const;
  // It fits its topic, whatever the message.
  Record DeadLetter(const Message& message, const absl::Status& reason) const;

 private:
  void Decode(const Sent& sent, Content& content) const;
  absl::Status Check(const Sent& sent, const v1::Request& request) const;

  const Topics& topics_;
  const stored::Charter& charter_;
  const ColumnNames columns_;
};

// Those of one transaction, close together.
class Outputs {
 public:
  Outputs(const Topics& topics, const stored::Charter& charter)
      : topics_(topics), charter_(charter) {}

  std::size_t bytes() const { return bytes_.size(); }
  void Clear();
  // In the event's own encoding.
  absl::Status Add(const Message& event, bool json, const v1::Reply& reply);
  absl::Status Send(Writer& writer) const;

 private:
  struct Output {
    // Of the event.
    std::int64_t offset;
    int partition;
    // Its key and then its value are in `bytes_`.
    std::uint32_t key_bytes;
    std::size_t end;
  };

  const Topics& topics_;
  const stored::Charter& charter_;
  std::vector<Output> outputs_;
  std::string bytes_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_EVENTS_H_
