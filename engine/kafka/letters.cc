#include "kafka/letters.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/messages.h"
#include "api/prescan.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "priorstream/limits.h"
#include "server/json.h"

namespace priorstream::kafka {

ColumnNames::ColumnNames(const v1::ModelOptions& options)
    : features_(absl::StrJoin(options.features(), ",")),
      shared_(absl::StrJoin(options.shared().columns(), ",")) {}

Properties ColumnNames::Headers() const {
  Properties headers = {{kFeaturesHeader, features_}};
  if (!shared_.empty()) headers.emplace_back(kSharedHeader, shared_);
  return headers;
}

absl::Status ColumnNames::Check(std::optional<std::string_view> features,
                                std::optional<std::string_view> shared) const {
  const auto differs = [](const char* kind, std::string_view named, const std::string& ours) {
    return learn::Invalid("the event has the ", kind, " ", Quote(named), ", and the group's are ",
                          Quote(ours));
  };
  if (features && *features != features_) return differs("features", *features, features_);
  if (shared && *shared != shared_) return differs("shared columns", *shared, shared_);
  return absl::OkStatus();
}

absl::Status ParseEvent(std::string_view value, v1::Request& request, bool& json) {
  using learn::Invalid;
  if (value.empty()) return Invalid("the value is empty; to delete a task, send a ForgetTask");
  if (value.size() > limits::kFrameBytes) {
    return Invalid("the value has ", value.size(), " bytes; the limit is ", limits::kFrameBytes);
  }
  // No serialised `Request` begins with a brace, white space or a byte-order mark.
  json = std::string_view("{ \t\r\n\xEF").find(value.front()) != std::string_view::npos;
  if (json) return server::ReadJson(value, "the value", request);
  RETURN_IF_ERROR(CheckEntries(value));
  if (ParseReusing(value, request)) return absl::OkStatus();
  return Invalid("the value is not a priorstream.v1.Request, in protobuf or in JSON");
}

Properties OriginOf(const Message& message) {
  return {{"priorstream-topic", std::string(message.topic())},
          {"priorstream-partition", absl::StrCat(message.partition())},
          {"priorstream-offset", absl::StrCat(message.offset())}};
}

Record DeadLetter(const Topic& topic, const Message& message, const absl::Status& reason) {
  Properties ours = OriginOf(message);
  ours.emplace_back("priorstream-reason", reason.message());
  Record record{&topic, message.partition() % topic.partitions, std::string(message.key()),
                std::string(message.value()), message.headers()};
  record.headers.insert(record.headers.end(), ours.begin(), ours.end());
  if (record.bytes() <= topic.room) return record;
  ours.back().second += " (the message is too large to be copied here)";
  return {&topic, record.partition, record.key.substr(0, limits::kNameBytes), "", ours};
}

}  // namespace priorstream::kafka
