#include "kafka/events.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "learn/checks.h"
#include "priorstream/limits.h"
#include "server/json.h"

namespace priorstream::kafka {

using learn::Invalid;

Content EventCodec::Decode(const Sent& sent) const {
  Content content;
  Decode(sent, content);
  return content;
}

void EventCodec::Decode(const Sent& sent, Content& content) const {
  content.status = ParseEvent(sent.value, content.request, content.json);
  if (content.status.ok()) content.status = Check(sent, content.request);
}

void EventCodec::Read(const Message& message, Content& content) const {
  Decode({message.key(), message.value(), message.partition(), message.header(kFeaturesHeader),
          message.header(kSharedHeader)},
         content);
}

absl::Status EventCodec::Check(const Sent& sent, const v1::Request& request) const {
  if (!request.has_observe() && !request.has_retract() && !request.has_forget_task() &&
      !request.has_update_items()) {
    return Invalid(
        "in a group of several partitions, the value must be a priorstream.v1.Request with "
        "observe, retract, forget_task or update_items set");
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
  // These go on to the other workers, with a little more.
  constexpr std::size_t kReportBytes = std::size_t{128} << 10;
  const v1::ObserveRequest& observe = request.observe();
  if (request.has_update_items() || observe.has_attributes() || !observe.rows().named().empty()) {
    const std::size_t bytes = request.ByteSizeLong();
    const std::size_t room = topics_.sums.room - std::min(kReportBytes, topics_.sums.room / 2);
    if (bytes > room) {
      return Invalid("the event has ", bytes, " bytes, and topic ", Quote(topics_.sums.name),
                     " has room for ", room, "; send less in one event");
    }
  }
  if (request.has_update_items()) {
    // Its output has the same key.
    if (sent.key.size() <= limits::kNameBytes) return absl::OkStatus();
    return Invalid("the key has ", sent.key.size(), " bytes; the limit is ", limits::kNameBytes);
  }
  const std::string& task = KeyOf(request);
  if (sent.key != task) {
    return Invalid("the key is ", Quote(sent.key), " and must be the task's id, ", Quote(task));
  }
  const int partition = PartitionOf(task, charter_.partitioner(), topics_.input.partitions);
  if (partition != sent.partition) {
    return Invalid("task = ", Quote(task), " belongs in partition ", partition, " of ",
                   topics_.input.partitions, "; set the producer's partitioner to ",
                   charter_.partitioner());
  }
  return request.has_forget_task() ? absl::OkStatus() : columns_.Check(sent.features, sent.shared);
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

Record EventCodec::DeadLetter(const Message& message, const absl::Status& reason) const {
  return kafka::DeadLetter(topics_.dead_letters, message, reason);
}

void Outputs::Clear() {
  outputs_.clear();
  bytes_.clear();
}

absl::Status Outputs::Add(const Message& event, bool json, const v1::Reply& reply) {
  bytes_ += event.key();
  if (json) {
    ASSIGN_OR_RETURN(const std::string text, server::WriteJson(reply));
    bytes_ += text;
  } else {
    reply.AppendToString(&bytes_);
  }
  outputs_.push_back({event.offset(), event.partition(),
                      static_cast<std::uint32_t>(event.key().size()), bytes_.size()});
  return absl::OkStatus();
}

absl::Status Outputs::Send(Writer& writer) const {
  const auto view = [](const absl::AlphaNum& text) {
    return std::string_view(text.data(), text.size());
  };
  std::size_t begin = 0;
  for (const Output& output : outputs_) {
    const std::string_view both = std::string_view(bytes_).substr(begin, output.end - begin);
    const std::string_view key = both.substr(0, output.key_bytes);
    const absl::AlphaNum partition(output.partition);
    const absl::AlphaNum offset(output.offset);
    const std::array<Header, 3> origin = {{{"priorstream-topic", topics_.input.name},
                                           {"priorstream-partition", view(partition)},
                                           {"priorstream-offset", view(offset)}}};
    RETURN_IF_ERROR(writer.Send(topics_.output,
                                PartitionOf(key, charter_.partitioner(), topics_.output.partitions),
                                key, both.substr(key.size()), origin));
    begin = output.end;
  }
  return absl::OkStatus();
}

}  // namespace priorstream::kafka
