#ifndef PRIORSTREAM_KAFKA_LETTERS_H_
#define PRIORSTREAM_KAFKA_LETTERS_H_

#include <optional>
#include <string>
#include <string_view>

#include "kafka/reader.h"
#include "kafka/topics.h"
#include "kafka/writer.h"
#include "priorstream/v1/service.pb.h"

// The form of events and dead letters, in every kind of group.
namespace priorstream::kafka {

// An event may name its columns in these headers, with commas between them.
inline constexpr char kFeaturesHeader[] = "priorstream-features";
inline constexpr char kSharedHeader[] = "priorstream-shared";

// A model's columns, as those headers have them.
class ColumnNames {
 public:
  explicit ColumnNames(const v1::ModelOptions& options);

  Properties Headers() const;
  // Refuses an event with rows that names others.
  absl::Status Check(std::optional<std::string_view> features,
                     std::optional<std::string_view> shared) const;

 private:
  std::string features_;
  std::string shared_;
};

// Overwrites `request`, reusing its memory, and says whether the value is JSON.
absl::Status ParseEvent(std::string_view value, v1::Request& request, bool& json);

// The headers that say where an event was.
Properties OriginOf(const Message& message);

// It fits `topic`, whatever the message.
Record DeadLetter(const Topic& topic, const Message& message, const absl::Status& reason);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LETTERS_H_
