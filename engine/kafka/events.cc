#include "kafka/events.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/messages.h"
#include "api/prescan.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "learn/checks.h"
#include "priorstream/limits.h"
#include "server/json.h"

namespace priorstream::kafka {
namespace {

using learn::Invalid;

// No serialised `Request` begins with a brace, white space or a byte-order mark.
bool IsJson(std::string_view value) {
  return std::string_view("{ \t\r\n\xEF").find(value.front()) != std::string_view::npos;
}

absl::Status Parse(std::string_view value, Content& event) {
  if (value.empty()) return Invalid("the value is empty; to delete a task, send a ForgetTask");
  if (value.size() > limits::kFrameBytes) {
    return Invalid("the value has ", value.size(), " bytes; the limit is ", limits::kFrameBytes);
  }
  event.json = IsJson(value);
  if (event.json) return server::ReadJson(value, "the value", event.request);
  RETURN_IF_ERROR(CheckEntries(value));
  if (event.request.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
    return absl::OkStatus();
  }
  return Invalid("the value is not a priorstream.v1.Request, in protobuf or in JSON");
}

Properties OriginOf(const Message& message) {
  return {{"priorstream-topic", std::string(message.topic())},
          {"priorstream-partition", absl::StrCat(message.partition())},
          {"priorstream-offset", absl::StrCat(message.offset())}};
}

}  // namespace

std::string FeaturesHeader(const v1::ModelOptions& options) {
  return absl::StrJoin(options.features(), ",");
}

Content EventCodec::Decode(const Sent& sent) const {
  Content content;
  content.status = Parse(sent.value, content);
  if (content.status.ok()) content.status = Check(sent, content.request);
  return content;
}

Event EventCodec::Read(Message message) const {
  if (message.is_end()) return {{}, std::move(message)};
  const Sent sent{message.key(), message.value(), message.partition(),
                  message.header(kFeaturesHeader)};
  return {Decode(sent), std::move(message)};
}

absl::Status EventCodec::Check(const Sent& sent, const v1::Request& request) const {
  if (const char* reason = WhyNotInGroup(request)) return Invalid(reason);
  if (!request.has_observe() && !request.has_forget_task()) {
    return Invalid("the value must be a priorstream.v1.Request with observe or forget_task set");
  }
  if (!request.producer().empty() || request.sequence() != 0) {
    return Invalid(
        "producer and sequence cannot be honoured across partitions; leave them out, "
        "and use Kafka's idempotent producer");
  }
  RETURN_IF_ERROR(core::CheckEnvelope(request));
  RETURN_IF_ERROR(core::CheckContents(request));
  if (ModelOf(request) != charter_.model()) {
    return Invalid("model = ", Quote(ModelOf(request)), ", but the group's is ",
                   Quote(charter_.model()));
  }
  if (request.forget_task().purge()) {
    return Invalid("purge is set, but a worker cannot rewrite Kafka's files; send it without");
  }
  const std::string& task =
      request.has_observe() ? request.observe().task() : request.forget_task().task();
  if (sent.key != task) {
    return Invalid("the key is ", Quote(sent.key), " and must be the task's id, ", Quote(task));
  }
  const int partition = PartitionOf(task, charter_.partitioner(), topics_.input.partitions);
  if (partition != sent.partition) {
    return Invalid("task = ", Quote(task), " belongs in partition ", partition, " of ",
                   topics_.input.partitions, "; set the producer's partitioner to ",
                   charter_.partitioner());
  }
  if (request.has_observe() && sent.features && *sent.features != features_) {
    return Invalid("the event has the features ", Quote(*sent.features), ", and the group's are ",
                   Quote(features_));
  }
  return absl::OkStatus();
}

// An event that has been learned cannot be taken back, so this goes by an upper bound.
absl::Status EventCodec::CheckOutputSize(const Content& event,
                                         const std::vector<std::string>& names) const {
  const v1::ObserveRequest& observe = event.request.observe();
  const auto count = [&](const v1::Rows& rows) {
    return static_cast<std::size_t>(learn::RowCount(charter_.options(), rows));
  };
  std::size_t numbers =
      (count(observe.rows()) + count(observe.queries())) * (4 + observe.quantiles_size());
  std::size_t text = 1024 + observe.task().size();
  if (observe.want_posterior()) {
    numbers += names.size() * (names.size() + 1);
    // JSON may spell a byte as six.
    for (const std::string& name : names) text += 4 + name.size() * (event.json ? 6 : 1);
  }
  const std::size_t bytes = text + numbers * (event.json ? 25 : sizeof(double));
  if (bytes <= topics_.output.room) return absl::OkStatus();
  return Invalid("the output could take ", bytes, " bytes, and topic ", Quote(topics_.output.name),
                 " has room for ", topics_.output.room, "; send fewer rows in one event");
}

absl::StatusOr<Record> EventCodec::Output(const Event& event, const v1::Reply& reply) const {
  const std::string_view key = event.message.key();
  Record record{&topics_.output,
                PartitionOf(key, charter_.partitioner(), topics_.output.partitions),
                std::string(key), "", OriginOf(event.message)};
  if (event.json) {
    ASSIGN_OR_RETURN(record.value, server::WriteJson(reply));
  } else {
    reply.SerializeToString(&record.value);
  }
  return record;
}

Record EventCodec::DeadLetter(const Message& message, const absl::Status& reason) const {
  const Topic& topic = topics_.dead_letters;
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
