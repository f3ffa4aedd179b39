// How a model takes `Observe` requests, or the runs of a block, in batches.

#include <algorithm>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/model.h"
#include "core/totals.h"
#include "core/watch.h"

namespace priorstream::core {
namespace {

// A run's part of a column, which may be absent.
template <class T>
std::span<const T> PartOf(const T* column, const RowBlock::Run& run) {
  if (column == nullptr) return {};
  return {column + run.begin, column + run.end};
}

template <class T>
std::span<const T> PartOf(std::span<const T> column, const RowBlock::Run& run) {
  return PartOf(column.empty() ? nullptr : column.data(), run);
}

RowTimes TimesOf(const v1::Rows& rows) { return {SpanOf(rows.times()), SpanOf(rows.weights())}; }

RowTimes TimesOf(const RowBlock& block, const RowBlock::Run& run) {
  return {PartOf(block.rows.times, run), PartOf(block.rows.weights, run)};
}

RowTimes TimesOf(const learn::Observation& observation) {
  return observation.block == nullptr ? TimesOf(observation.request->rows())
                                      : TimesOf(*observation.block, *observation.run);
}

absl::Status CheckHasTimes(const RowColumns& rows) {
  if (!rows.times.empty() || (rows.labels.empty() && rows.losses.empty())) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "rows.times is empty, and the model has expire_after_microseconds; give each row a time");
}

}  // namespace

std::size_t Model::Observe(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  const Changing changing(commons_);
  Host host(*this);
  StartBatch();
  for (std::size_t i = 0; i < requests.size() && (i == 0 || JoinsBatch(requests[i])); ++i) {
    const v1::ObserveRequest& request = requests[i].observe();
    producers_.Use(requests[i]);
    batch_.push_back({&request, nullptr, Reuse(replies[i].mutable_observe()), {}});
    if (!Gather(request.task())) break;
  }
  ApplyBatch(host);

  for (std::size_t i = 0; i < batch_.size(); ++i) {
    if (batch_[i].status.ok()) {
      commons_.log.Observed(requests[i]);
    } else {
      SetError(batch_[i].status, replies[i]);
      commons_.log.Unchanged(requests[i]);
    }
  }
  return batch_.size();
}

bool Model::Observe(RowBlock& block) {
  if (!learner_->TakesBlock(block)) return false;
  for (std::span<RowBlock::Run> runs = block.runs; !runs.empty();) {
    const Changing changing(commons_);
    Host host(*this);
    StartBatch();
    for (RowBlock::Run& run : runs) {
      if (time_guard_.on() && !batch_.empty() && !JoinsBatch(TimesOf(block, run))) break;
      batch_.push_back({nullptr, nullptr, nullptr, {}, &block, &run});
      if (!Gather(run.task)) break;
    }
    ApplyBatch(host);
    for (learn::Observation& done : batch_) done.run->status = std::move(done.status);
    runs = runs.subspan(batch_.size());
  }
  return true;
}

// Any other request starts the next step, which answers it.
bool Model::JoinsBatch(const v1::Request& request) const {
  if (!request.has_observe() || ModelOf(request) != name_) return false;
  if (time_guard_.on() && !JoinsBatch(TimesOf(request.observe().rows()))) return false;
  const bool in_turn =
      request.producer().empty() || request.sequence() == producers_.Last(request.producer()) + 1;
  return in_turn && CheckProducer(request).ok() && CheckContents(request).ok();
}

// Only if the guard passes the rows whichever of the batch's others turn out to be learned.
bool Model::JoinsBatch(const RowTimes& rows) const {
  return time_guard_.settled() && time_guard_.Check(rows).ok();
}

void Model::StartBatch() {
  batch_.clear();
  batch_ids_.clear();
  batch_earliest_ = expiry_ ? expiry_->Earliest() : 0;
  batch_newest_ = newest_;
}

bool Model::Gather(std::string_view id) {
  batch_ids_.push_back(id);
  learn::Observation& last = batch_.back();
  // The others have passed already.
  if (batch_.size() == 1) last.status = time_guard_.Check(TimesOf(last));
  if (expiry_) {
    last.status.Update(
        CheckHasTimes(last.block == nullptr ? last.request->rows() : last.block->rows));
    // Rows without a time may leave no task, which a later observation of it would hide.
    const std::int64_t time = NewestTime(TimesOf(last));
    if (time == kNoTime) return false;
    // The batch ends where a task might expire, as it would between single calls.
    batch_earliest_ = std::min(batch_earliest_, time);
    batch_newest_ = std::max(batch_newest_, time);
    if (batch_earliest_ <= Horizon(batch_newest_)) return false;
  }
  return batch_.size() < batch_limit_;
}

void Model::ApplyBatch(Host& host) {
  batch_tasks_.resize(batch_.size());
  tasks_.Pin(batch_ids_, batch_tasks_);
  for (std::size_t i = 0; i < batch_.size(); ++i) batch_[i].task = &batch_tasks_[i]->record;
  if (commons_.database != nullptr) FetchCold(host);
  Learn(host);
  for (std::size_t i = 0; i < batch_.size(); ++i) {
    if (batch_[i].status.ok()) Record(batch_[i], *batch_tasks_[i]);
  }
  tasks_.UnpinAll();
  const absl::Status expired = expiry_ ? ExpireTasks(host) : absl::OkStatus();
  Pace(host.Finish());
  if (!expired.ok()) commons_.log.Abandon(expired);
}

void Model::FetchCold(Host& host) {
  std::vector<std::pair<TaskEntry*, absl::Status>> cold;
  for (TaskEntry* task : tasks_.pinned()) {
    if (task->cold) cold.emplace_back(task, absl::OkStatus());
  }
  if (cold.empty()) return;
  host.WithReaders([&] {
    host.ParallelFor(cold.size(),
                     [&](std::size_t k) { cold[k].second = tasks_.Fetch(*cold[k].first); });
  });
  for (const auto& [task, status] : cold) {
    if (status.ok()) {
      tasks_.Warm(*task);
      continue;
    }
    for (learn::Observation& observation : batch_) {
      if (observation.task == &task->record) observation.status.Update(status);
    }
  }
}

// The learner gets the stretches between the requests that have failed already.
void Model::Learn(Host& host) {
  for (auto begin = batch_.begin(); begin != batch_.end();) {
    const auto end = std::find_if(begin, batch_.end(), [](auto& o) { return !o.status.ok(); });
    if (begin != end) learner_->Observe({begin, end}, host);
    begin = end == batch_.end() ? end : end + 1;
  }
}

void Model::Record(const learn::Observation& observation, TaskEntry& task) {
  task.changed = true;
  if (const RowBlock* block = observation.block) {
    const RowBlock::Run& run = *observation.run;
    AddRows(PartOf(block->rows.weights, run), PartOf(block->predictions.loss, run),
            PartOf(block->predictions.log_density, run), totals_);
  } else {
    AddRows(observation.request->rows(), observation.reply->predictions(), totals_);
  }
  WatchRows(options_, observation, watch_);
  if (!observation.wild.empty()) AddWildRows(task.id, observation.wild, totals_);
  if (time_guard_.on()) time_guard_.Add(TimesOf(observation));
  if (!expiry_ || task.record.empty()) return;
  // A task that has only attributes so far is as old as the model is now.
  std::int64_t time = std::max(task.newest, NewestTime(TimesOf(observation)));
  if (time == kNoTime) time = std::max(newest_, kNoTime + 1);
  expiry_->Move(task.id, task.newest, time);
  task.newest = time;
  newest_ = std::max(newest_, time);
}

std::int64_t Model::Horizon(std::int64_t newest) const {
  const std::int64_t age = options_.expire_after_microseconds();
  return newest < kNoTime + age ? kNoTime : newest - age;
}

absl::Status Model::ExpireTasks(Host& host) {
  constexpr int kTasksBetweenReaders = 64;
  const bool has_pages = options_.trail_rows() > 0;
  for (int count = 1;; ++count) {
    ASSIGN_OR_RETURN(const std::optional<std::string> key, expiry_->Pop(Horizon(newest_)));
    if (!key) return absl::OkStatus();
    TaskEntry& task = tasks_.Pin(IdOfExpiryKey(*key));
    // Only its record tells which pages a task has.
    if (has_pages) RETURN_IF_ERROR(Warm(task, host));
    if (task.cold) tasks_.WarmWithoutRecord(task, TimeOfExpiryKey(*key));
    if (task.newest == TimeOfExpiryKey(*key)) {
      learner_->Expire(task.id);
      if (has_pages) learner_->DropPages(task.id, task.record, host);
      Drop(task);
    }
    tasks_.UnpinAll();
    if (count % kTasksBetweenReaders == 0) host.WithReaders([] {});
  }
}

// Larger batches are faster, and keep readers and checkpoints waiting longer. No
// result depends on their size, so it may follow the clock.
void Model::Pace(const Spent& spent) {
  constexpr std::chrono::microseconds kHeld(200);
  constexpr std::chrono::milliseconds kBusy(5);
  constexpr std::size_t kLargest = 1024;
  const std::size_t smallest = 8 * static_cast<std::size_t>(commons_.pool->threads());
  if (spent.held > 2 * kHeld || spent.busy > 2 * kBusy) {
    batch_limit_ /= 2;
  } else if (spent.held < kHeld && spent.busy < kBusy && batch_.size() == batch_limit_) {
    batch_limit_ = std::min(2 * batch_limit_, kLargest);
  }
  batch_limit_ = std::max(batch_limit_, smallest);
}

}  // namespace priorstream::core
