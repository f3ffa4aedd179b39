#include "kafka/replica/applier.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/letters.h"
#include "learn/checks.h"
#include "server/json.h"

namespace priorstream::kafka::replica {
namespace {

using learn::Invalid;

// For an output's key and headers, and all of its reply that is not about rows.
constexpr std::size_t kOutputRoom = 1024;

bool MakesOrDeletes(const v1::Request& request) {
  return request.has_create_model() || request.has_delete_model();
}

absl::Status Encode(const v1::Reply& reply, bool json, std::string& bytes) {
  if (!json) {
    reply.AppendToString(&bytes);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string text, server::WriteJson(reply));
  bytes += text;
  return absl::OkStatus();
}

}  // namespace

bool Applier::Add(Message message) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  const Mark mark = message.mark();
  positions_.push_back({message.next_offset(), mark.offset, mark.hash});
  bytes_ += message.value().size();
  Event& event = events_.emplace_back(Event{std::move(message)});
  if (requests_.size() < events_.size()) requests_.emplace_back();
  v1::Request& request = requests_[events_.size() - 1];
  event.call = event.message.header(kCallHeader);
  event.refusal = ParseEvent(event.message.value(), request, event.json);
  if (!event.refusal.ok()) {
    request.Clear();
  } else if (event.refusal = Check(event, request); !event.refusal.ok()) {
    IsChange(request) ? Disarm(request) : request.Clear();
  }
  event.message.PackHeaders();
  return events_.size() < most_events_ && bytes_ < kMostBytes && !MakesOrDeletes(request);
}

absl::Status Applier::Check(const Event& event, const v1::Request& request) {
  if (!IsChange(request)) {
    return Invalid("the value must be a priorstream.v1.Request with a change, such as observe");
  }
  if (const auto why = event.call ? event.message.header(kRefusalHeader) : std::nullopt) {
    return Invalid(std::string(*why));
  }
  if (request.forget_task().purge()) {
    return Invalid("purge is set, but a worker cannot rewrite Kafka's files; send it without");
  }
  const std::string_view key = event.message.key();
  const std::string& task = KeyOf(request);
  if (!key.empty() && !task.empty() && key != task) {
    return Invalid("the key is ", Quote(key), " and must be the task's id, ", Quote(task));
  }
  const bool has_rows = request.has_observe() || request.has_retract();
  const Shape* shape = has_rows ? ShapeOf(ModelOf(request)) : nullptr;
  if (shape == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(shape->columns.Check(event.message.header(kFeaturesHeader),
                                       event.message.header(kSharedHeader)));
  // An event that has been learned cannot be taken back, so this goes by an upper bound.
  const v1::ObserveRequest& observe = request.observe();
  std::size_t rows = learn::RowCount(shape->options, observe.rows());
  if (observe.has_queries()) rows += learn::RowCount(shape->options, observe.queries());
  const std::size_t bytes = kOutputRoom + task.size() +
                            rows * (4 + observe.quantiles_size()) *
                                (event.json ? server::kJsonNumberBytes : sizeof(double));
  if (bytes <= founding_.output_room()) return absl::OkStatus();
  return Invalid("the output could take ", bytes, " bytes, and topic ", Quote(topics_.output.name),
                 " has room for ", founding_.output_room(), "; send fewer rows in one event");
}

const Applier::Shape* Applier::ShapeOf(const std::string& model) {
  if (!shapes_) {
    v1::Request request;
    request.mutable_list_models();
    v1::Reply reply;
    replica_.Read(request, reply);
    shapes_.emplace();
    for (const v1::ListModelsReply::Model& each : reply.list_models().models()) {
      shapes_->emplace(each.name(), Shape{each.options(), ColumnNames(each.options())});
    }
  }
  const auto found = shapes_->find(model);
  return found == shapes_->end() ? nullptr : &found->second;
}

absl::StatusOr<Batch> Applier::Apply(std::int64_t first_output) {
  const std::size_t count = events_.size();
  replies_.resize(requests_.size());
  RETURN_IF_ERROR(replica_.Apply({requests_.data(), count}, positions_, {replies_.data(), count}));
  if (count > 0 && MakesOrDeletes(requests_[count - 1])) shapes_.reset();

  Batch batch{replica_.position().offset};
  batch.outputs.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Event& event = events_[i];
    v1::Reply& reply = replies_[i];
    if (!event.refusal.ok() && absl::IsInvalidArgument(StatusOf(reply))) {
      SetError(event.refusal, reply);
    }
    if (event.call) calls_.Answer(*event.call, reply);
    const std::int64_t offset = event.message.offset();
    if (offset < first_output) continue;
    if (reply.code() == 0) {
      RETURN_IF_ERROR(AddOutput(event, requests_[i], reply, batch));
      continue;
    }
    if (!event.call) {
      WarnSparingly(Concern::kEvents,
                    absl::StrCat("offset ", offset, " of ", Place{topics_.input.name}.Name(),
                                 " goes to the dead letters: ", reply.message()));
    }
    batch.dead_letters.emplace_back(
        offset, DeadLetter(topics_.dead_letters, event.message, StatusOf(reply)));
  }
  // So that each of them does not come to hold the largest.
  constexpr std::size_t kKeptBytes = std::size_t{64} << 10;
  for (std::size_t i = 0; i < count; ++i) {
    if (events_[i].message.value().size() < kKeptBytes) continue;
    v1::Request().Swap(&requests_[i]);
    v1::Reply().Swap(&replies_[i]);
  }
  events_.clear();
  positions_.clear();
  bytes_ = 0;
  return batch;
}

absl::Status Applier::AddOutput(const Event& event, const v1::Request& request,
                                const v1::Reply& reply, Batch& batch) const {
  const std::string_view key = KeyOf(request);
  batch.bytes += key;
  const std::size_t begin = batch.bytes.size();
  RETURN_IF_ERROR(Encode(reply, event.json, batch.bytes));
  const std::size_t bytes = batch.bytes.size() - begin;
  if (key.size() + bytes + kOutputRoom / 2 > topics_.output.room) {
    v1::Reply brief;
    brief.set_id(reply.id());
    SetError(absl::OutOfRangeError(absl::StrCat("the event was applied, but its reply of ", bytes,
                                                " bytes does not fit this topic")),
             brief);
    batch.bytes.resize(begin);
    RETURN_IF_ERROR(Encode(brief, event.json, batch.bytes));
  }
  if (batch.models.empty() || batch.models.back() != ModelOf(request)) {
    batch.models.push_back(ModelOf(request));
  }
  // A row of weight 0 is only predicted.
  const auto rows = !reply.has_observe() || event.call
                        ? 0
                        : reply.observe().predictions().loss_size() -
                              std::ranges::count(request.observe().rows().weights(), 0.0);
  const int partitions = topics_.output.partitions;
  batch.outputs.push_back(
      {event.message.offset(),
       partitions == 1 ? 0 : PartitionOf(key, founding_.partitioner(), partitions),
       static_cast<std::uint32_t>(key.size()),
       static_cast<std::uint32_t>(batch.bytes.size() - begin), static_cast<std::uint32_t>(rows),
       static_cast<std::uint32_t>(batch.models.size() - 1)});
  return absl::OkStatus();
}

}  // namespace priorstream::kafka::replica
