#include "kafka/learning.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "core/totals.h"
#include "core/watch.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

using Clock = std::chrono::steady_clock;

// A transaction costs several round trips, and writes each task once however many events it had. So
// it waits this long for more events, and takes those that are there already for longer.
constexpr auto kGathering = std::chrono::milliseconds(100);
constexpr auto kLongestGathering = std::chrono::milliseconds(500);
constexpr std::size_t kTransactionBytes = std::size_t{32} << 20;
// A worker looks this far ahead for new names, so that one round trip brings many.
constexpr std::size_t kLookAheadBytes = std::size_t{32} << 20;

void ClearKeepingMemory(v1::ObserveReply& reply) {
  v1::Predictions* predictions = reply.release_predictions();
  reply.Clear();
  if (predictions != nullptr) predictions->Clear();
  reply.set_allocated_predictions(predictions);
}

core::RowTimes TimesOf(const v1::Rows& rows) {
  return {SpanOf(rows.times()), SpanOf(rows.weights())};
}

}  // namespace

absl::Status Learning::Start(const Shard& shard) {
  member().Sync();
  unsynced_.insert(shard.number);
  serial_.reset();
  return shard.Resume(reader_);
}

absl::Status Learning::Stop(const Shard& shard) {
  backlog_.Drop(shard.number);
  unsynced_.erase(shard.number);
  return reader_.Stop(shard.source);
}

absl::StatusOr<bool> Learning::ReadOne(std::chrono::milliseconds wait) {
  ASSIGN_OR_RETURN(std::optional<Message> message, reader_.Next(wait));
  const Shard* shard = message ? shards_.Find(message->partition()) : nullptr;
  if (shard == nullptr || shard->phase != Shard::Phase::kRunning) return false;
  if (message->is_gap()) return LostEvents(shard->source, shard->position.offset());
  backlog_.Add(*std::move(message));
  return true;
}

void Learning::Read(Message& message, const core::TimeGuard& guard) {
  codec_.Read(message, event_);
  message.PackHeaders();
  if (!event_.status.ok() || !event_.request.has_observe()) return;
  event_.status = codec_.CheckOutputSize(event_, coefficients_);
  event_.status.Update(guard.Check(TimesOf(event_.request.observe().rows())));
}

absl::Status Learning::Work(std::chrono::milliseconds wait, std::vector<Record>& records) {
  bytes_ = rows_ = 0;
  outputs_.Clear();
  partitions_.clear();
  watch_ = committed_watch_;
  passed_hole_ = blocked_ = reported_ = false;
  if (listening_.member() == nullptr) return absl::OkStatus();
  const bool new_version = std::exchange(serial_, member().serial()) != member().serial();
  if (new_version) coefficients_ = member().Coefficients();
  if (member().synced()) unsynced_.clear();
  const auto is_input = [&](const auto& shard) { return shard.first != shards_.leader_number(); };
  member().SetShare(static_cast<double>(std::ranges::count_if(shards_.all(), is_input)) /
                    topics_.input.partitions);
  RETURN_IF_ERROR(Gather(wait, records));
  RETURN_IF_ERROR(LookAhead(new_version));

  std::unique_lock alone(front_.mutex());
  std::vector<std::string> reports = member().TakeReports();
  alone.unlock();
  for (std::string& report : reports) {
    records.push_back({&topics_.sums, 0, kReportKey, std::move(report)});
    reported_ = true;
  }
  for (auto& [number, partition] : partitions_) {
    Shard& shard = *shards_.Find(number);
    partition.host.Finish(member());
    priorstream::stored::Model model;
    partition.time_guard.Export(model);
    if (model.has_times()) *shard.position.mutable_times() = model.times();
  }
  return absl::OkStatus();
}

absl::Status Learning::Gather(std::chrono::milliseconds wait, std::vector<Record>& records) {
  blocked_ = !member().synced();
  std::optional<Clock::time_point> start;
  while (!blocked_ && bytes_ + outputs_.bytes() < kTransactionBytes) {
    const Clock::duration spent = start ? Clock::now() - *start : Clock::duration();
    if (spent > kLongestGathering) break;
    if (backlog_.empty()) {
      if (start) wait = std::chrono::ceil<std::chrono::milliseconds>(kGathering - spent);
      ASSIGN_OR_RETURN(const bool read, ReadOne(std::max(wait, std::chrono::milliseconds(0))));
      if (!read) break;
    }
    Message& message = backlog_.Next();
    if (!message.is_end()) {
      Read(message, PartitionOf(message.partition()).time_guard);
      blocked_ = event_.status.ok() && (member().AskFor(event_.request) || member().IsAhead());
      if (blocked_) break;
    }
    if (!start) start = Clock::now();
    RETURN_IF_ERROR(Take(message, records));
    backlog_.Pop();
  }
  return absl::OkStatus();
}

absl::Status Learning::LookAhead(bool new_version) {
  for (bool more = true; more && backlog_.bytes() < kLookAheadBytes;) {
    ASSIGN_OR_RETURN(more, ReadOne({}));
  }
  // As they will be when each event has its turn.
  std::map<int, core::TimeGuard> guards;
  // An item is asked for once, and a feature under each version.
  backlog_.Examine(new_version, [&](Message& message) {
    if (message.is_end()) return false;
    const int number = message.partition();
    core::TimeGuard& guard =
        guards.try_emplace(number, PartitionOf(number).time_guard).first->second;
    Read(message, guard);
    if (!event_.status.ok()) return false;
    const v1::ObserveRequest& observe = event_.request.observe();
    guard.Add(TimesOf(observe.rows()));
    return member().AskFor(event_.request) &&
           (observe.has_attributes() || !observe.rows().named().empty());
  });
  return absl::OkStatus();
}

absl::Status Learning::Send(Writer& writer) const {
  RETURN_IF_ERROR(outputs_.Send(writer));
  for (const auto& partition : partitions_) {
    RETURN_IF_ERROR(
        partition.second.host.ForEach([&](std::string_view key, std::string_view value) {
          return writer.Send(topics_.tasks, partition.first, key, value);
        }));
  }
  return absl::OkStatus();
}

void Learning::Committed() {
  committed_watch_ = watch_;
  for (const auto& partition : partitions_) {
    const auto put = [&](std::string_view key, std::string_view value) {
      copies_.Put(partition.first, key, value);
      return absl::OkStatus();
    };
    partition.second.host.ForEach(put).IgnoreError();
  }
}

// Says what has become of the offsets between the shard's position and `next`.
void Learning::NoteSkipped(const Shard& shard, std::int64_t next) {
  std::int64_t from = shard.position.offset();
  if (next <= from) return;
  const auto offsets = [&](std::int64_t end) {
    return absl::StrCat("offsets ", from, " to ", end - 1, " of ", shard.source.Name());
  };
  // A beginning past `next` has moved since that was fetched.
  const std::int64_t begin = reader_.Begin(shard.source).value_or(0);
  if (begin > from && begin <= next) {
    const bool fresh = from == 0 && !shard.position.begun();
    server::Log(fresh ? server::Level::kInfo : server::Level::kWarning,
                offsets(begin) + (fresh ? " were deleted before the group began"
                                        : " were deleted unread; going on without them"));
    from = begin;
  }
  if (next == from) return;
  passed_hole_ = true;
  holes_.Note(shard.source, from, next);
}

absl::Status Learning::Take(const Message& message, std::vector<Record>& records) {
  Shard& shard = *shards_.Find(message.partition());
  NoteSkipped(shard, message.offset());
  RETURN_IF_ERROR(shard.Pass(message));
  if (message.is_end()) return absl::OkStatus();

  absl::Status refusal = event_.status;
  if (refusal.ok()) RETURN_IF_ERROR(Apply(shard, refusal));
  if (refusal.ok()) return outputs_.Add(message, event_.json, reply_);
  WarnSparingly(Concern::kEvents,
                absl::StrCat("offset ", message.offset(), " of ", shard.source.Name(),
                             " goes to the dead letters: ", refusal.message()));
  bytes_ += records.emplace_back(codec_.DeadLetter(message, refusal)).bytes();
  return absl::OkStatus();
}

Learning::Partition& Learning::PartitionOf(int number) {
  if (const auto found = partitions_.find(number); found != partitions_.end()) return found->second;
  priorstream::stored::Model model;
  *model.mutable_options() = options();
  if (const stored::Position& position = shards_.Find(number)->position; position.has_times()) {
    *model.mutable_times() = position.times();
  } else if (member().clock() != 0 && core::TimeGuard::JumpOf(options()) > 0) {
    // A partition's first row is measured against the others'.
    model.mutable_times()->set_oldest(learn::WholeTime(member().clock()));
    model.mutable_times()->set_newest(model.times().oldest());
  }
  return partitions_.try_emplace(number, copies_, number, bytes_, model).first->second;
}

absl::Status Learning::Apply(Shard& shard, absl::Status& refusal) {
  const v1::Request& request = event_.request;
  v1::Reply& reply = reply_;
  if (request.observe().rows().labels_size() > 0 && reply.has_observe()) {
    ClearKeepingMemory(*reply.mutable_observe());
  } else {
    reply.Clear();
  }
  reply.set_id(request.id());
  auto& [host, time_guard] = PartitionOf(shard.number);
  const v1::Rows& rows = request.observe().rows();
  const std::string& id = KeyOf(request);
  learn::TaskRecord nobody;
  learn::TaskRecord* task = &nobody;
  if (!id.empty()) {
    ASSIGN_OR_RETURN(task, host.Revisit(id));
  }
  const bool existed = !task->empty();
  const std::uint64_t had = existed ? member().learner().RowsOf(*task) : 0;
  learn::Observation observation;
  {
    const std::lock_guard alone(front_.mutex());
    refusal = member().Apply(request, *task, host, reply, observation);
  }
  if (!refusal.ok()) return host.failure();

  stored::Position& position = shard.position;
  priorstream::stored::Totals& totals = *position.mutable_totals();
  position.set_tasks(position.tasks() + (task->empty() ? 0 : 1) - (existed ? 1 : 0));
  if (request.has_observe()) {
    const std::uint64_t before = totals.rows();
    core::AddRows(rows, reply.observe().predictions(), totals);
    rows_ += totals.rows() - before;
    core::AddWildRows(id, observation.wild, totals);
    core::WatchRows(options(), observation, watch_);
    if (time_guard.on()) time_guard.Add(TimesOf(rows));
    if (!existed) bytes_ += task->size() * sizeof(double);
  } else if (request.has_retract()) {
    totals.set_retracted_rows(totals.retracted_rows() + had - reply.retract().history());
  }
  if (existed && task->empty()) core::UnnameWildRows(id, totals);
  return host.failure();
}

}  // namespace priorstream::kafka
