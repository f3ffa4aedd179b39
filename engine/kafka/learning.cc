#include "kafka/learning.h"

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "core/totals.h"
#include "core/watch.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

using Clock = std::chrono::steady_clock;

// A transaction takes events for this long, or up to this size. Each costs several round trips.
constexpr auto kGathering = std::chrono::milliseconds(100);
constexpr std::size_t kTransactionBytes = std::size_t{16} << 20;
// While it waits for a version, a worker looks this far ahead for new features.
constexpr std::size_t kLookAheadBytes = std::size_t{4} << 20;

std::size_t Footprint(const Event& event) { return 512 + event.message.value().size(); }

}  // namespace

absl::Status Learning::Adopt(const Published& published) {
  ASSIGN_OR_RETURN(member_, learn::Member::Make(published.version.charter().options(),
                                                published.version.learner()));
  options_ = published.version.charter().options();
  version_ = published.learner->prior_version();
  coefficients_ = member_->Coefficients();
  examined_ = 0;
  return absl::OkStatus();
}

absl::Status Learning::Start(const Shard& shard) { return shard.Resume(reader_); }

absl::Status Learning::Stop(const Shard& shard) {
  std::erase_if(waiting_, [&](const Event& e) { return e.message.partition() == shard.number; });
  waiting_bytes_ = examined_ = 0;
  for (const Event& event : waiting_) waiting_bytes_ += Footprint(event);
  return reader_.Stop(shard.source);
}

absl::StatusOr<bool> Learning::ReadOne(std::chrono::milliseconds wait) {
  ASSIGN_OR_RETURN(std::optional<Message> message, reader_.Next(wait));
  const Shard* shard = message ? shards_.Find(message->partition()) : nullptr;
  if (shard == nullptr || shard->phase != Shard::Phase::kRunning) return false;
  if (message->is_gap()) {
    return absl::DataLossError(absl::StrCat(
        shard->source.Name(), " no longer has offset ", shard->position.offset(),
        ": events were deleted before they were learned, or the topic was made anew. To go on "
        "without them, give --kafka auto.offset.reset=earliest"));
  }
  waiting_bytes_ += Footprint(waiting_.emplace_back(codec_.Read(*std::move(message))));
  return true;
}

bool Learning::MustWait(const Event& event) {
  return event.status.ok() && event.request.has_observe() &&
         member_->MustWait(event.request.observe());
}

absl::Status Learning::Work(std::chrono::milliseconds wait, std::vector<Record>& records) {
  if (member_ == nullptr) return absl::OkStatus();
  std::optional<Clock::time_point> end;
  bytes_ = rows_ = 0;
  watch_ = committed_watch_;
  passed_hole_ = false;
  while (bytes_ < kTransactionBytes && (!end || Clock::now() < *end)) {
    if (end) wait = std::chrono::ceil<std::chrono::milliseconds>(*end - Clock::now());
    if (waiting_.empty()) {
      ASSIGN_OR_RETURN(const bool read, ReadOne(std::max(wait, std::chrono::milliseconds(0))));
      if (!read) break;
    }
    if (MustWait(waiting_.front())) break;
    if (!end) end = Clock::now() + kGathering;
    RETURN_IF_ERROR(Take(waiting_.front(), records));
    waiting_bytes_ -= Footprint(waiting_.front());
    waiting_.pop_front();
    examined_ = 0;
  }
  for (bool more = blocked(); more && waiting_bytes_ < kLookAheadBytes;) {
    ASSIGN_OR_RETURN(more, ReadOne({}));
  }
  for (; examined_ < waiting_.size(); ++examined_) MustWait(waiting_[examined_]);

  for (const auto& [number, tasks] : std::exchange(changed_, {})) {
    for (const auto& [id, task] : tasks) {
      records.push_back(shards_.Change(
          *shards_.Find(number), RecordKey(id),
          {reinterpret_cast<const char*>(task.data()), task.size() * sizeof(double)}));
    }
  }
  for (std::string& report : member_->TakeReports()) {
    records.push_back({&topics_.sums, 0, kReportKey, std::move(report)});
  }
  return absl::OkStatus();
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
  // A producer that uses transactions leaves a hole after each.
  hole_offsets_ += next - from;
  if (hole_offsets_ < 10 * told_offsets_) return;
  told_offsets_ = hole_offsets_;
  server::Log(server::Level::kWarning,
              absl::StrCat(offsets(next), " hold no event (", hole_offsets_,
                           " so far on this worker). Transactions leave such holes; if no producer "
                           "uses them, the topic has been compacted and events are lost"));
}

absl::Status Learning::Take(const Event& event, std::vector<Record>& records) {
  Shard& shard = *shards_.Find(event.message.partition());
  NoteSkipped(shard, event.message.offset());
  RETURN_IF_ERROR(shard.Pass(event.message));
  if (event.message.is_end()) return absl::OkStatus();

  v1::Reply reply;
  reply.set_id(event.request.id());
  absl::Status refusal = event.status;
  if (refusal.ok() && event.request.has_observe()) {
    refusal = codec_.CheckOutputSize(event, coefficients_);
  }
  if (refusal.ok()) RETURN_IF_ERROR(Apply(event, shard, reply, refusal));
  if (refusal.ok()) {
    ASSIGN_OR_RETURN(Record output, codec_.Output(event, reply));
    records.push_back(std::move(output));
  } else {
    WarnSparingly(Concern::kEvents,
                  absl::StrCat("offset ", event.message.offset(), " of ", shard.source.Name(),
                               " goes to the dead letters: ", refusal.message()));
    records.push_back(codec_.DeadLetter(event.message, refusal));
  }
  bytes_ += 256 + records.back().bytes();
  return absl::OkStatus();
}

absl::Status Learning::Apply(const Event& event, Shard& shard, v1::Reply& reply,
                             absl::Status& refusal) {
  auto& changed = changed_[shard.number];
  const auto [entry, first] = changed.try_emplace(std::string(event.message.key()));
  learn::TaskRecord& task = entry->second;
  if (first) {
    ASSIGN_OR_RETURN(task, copies_.GetTask(shard.number, entry->first));
  }
  const bool existed = !task.empty();
  stored::Position& position = shard.position;
  if (event.request.has_observe()) {
    const v1::ObserveRequest& request = event.request.observe();
    refusal = member_->Observe(request, task, *reply.mutable_observe());
    if (refusal.ok()) {
      const std::uint64_t before = position.totals().rows();
      core::AddRows(request.rows(), reply.observe().predictions(), *position.mutable_totals());
      rows_ += position.totals().rows() - before;
      core::WatchRows(options_, {&request, &task, reply.mutable_observe(), {}}, watch_);
    }
  } else {
    reply.mutable_forget_task()->set_forgotten(existed);
    if (existed) member_->Forget(entry->first, task);
    task.clear();
  }
  position.set_tasks(position.tasks() + (task.empty() ? 0 : 1) - (existed ? 1 : 0));
  position.set_version(version_);
  if (first) bytes_ += task.size() * sizeof(double);
  if (first && (!refusal.ok() || (!existed && task.empty()))) changed.erase(entry);
  return absl::OkStatus();
}

}  // namespace priorstream::kafka
