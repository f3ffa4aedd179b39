#ifndef PRIORSTREAM_KAFKA_LETTERS_H_
#define PRIORSTREAM_KAFKA_LETTERS_H_

#include <string>
#include <string_view>

#include "kafka/reader.h"
#include "kafka/topics.h"
#include "kafka/writer.h"
#include "priorstream/v1/service.pb.h"

// The form of events and dead letters, in every kind of group.
namespace priorstream::kafka {

// An event may name its columns in this header, with commas between them.
inline constexpr char kFeaturesHeader[] = "priorstream-features";
std::string FeaturesHeader(const v1::ModelOptions& options);

// Overwrites `request`, reusing its memory, and says whether the value is JSON.
absl::Status ParseEvent(std::string_view value, v1::Request& request, bool& json);

// The headers that say where an event was.
Properties OriginOf(const Message& message);

// It fits `topic`, whatever the message.
Record DeadLetter(const Topic& topic, const Message& message, const absl::Status& reason);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LETTERS_H_
