// How a model takes a run of `Observe` requests as one batch.

#include <algorithm>
#include <array>

#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/model.h"
#include "core/totals.h"

namespace priorstream::core {
namespace {

absl::Status CheckHasTimes(const v1::Rows& rows) {
  if (!rows.times().empty() || (rows.labels().empty() && rows.losses().empty())) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      "rows.times is empty, and the model has expire_after_microseconds; give each row a time");
}

}  // namespace

std::size_t Model::Observe(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  const Changing changing(commons_);
  Host host(*this);
  Gather(requests, replies);
  FetchCold(host);
  Learn(host);
  for (std::size_t i = 0; i < batch_.size(); ++i) Settle(batch_[i], *batch_tasks_[i]);
  const absl::Status expired = expiry_ ? ExpireTasks(host) : absl::OkStatus();
  Pace(host.Finish());

  if (!expired.ok()) commons_.log.Abandon(expired);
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

// Any other request starts the next step, which answers it.
bool Model::JoinsBatch(const v1::Request& request) const {
  if (!request.has_observe() || ModelOf(request) != name_) return false;
  const bool in_turn =
      request.producer().empty() || request.sequence() == producers_.Last(request.producer()) + 1;
  return in_turn && CheckEnvelope(request).ok() && CheckContents(request).ok();
}

void Model::Gather(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  batch_.clear();
  batch_tasks_.clear();
  std::int64_t earliest = expiry_ ? expiry_->Earliest() : 0;
  std::int64_t newest = newest_;
  for (std::size_t i = 0; i < std::min(requests.size(), batch_limit_); ++i) {
    if (i > 0 && !JoinsBatch(requests[i])) break;
    if (constexpr std::size_t kAhead = 16; i % kAhead == 1) {
      std::array<std::string_view, kAhead> ids;
      const std::size_t count = std::min(kAhead, requests.size() - i);
      for (std::size_t k = 0; k < count; ++k) ids[k] = requests[i + k].observe().task();
      tasks_.Prefetch(std::span(ids).first(count));
    }
    const v1::ObserveRequest& request = requests[i].observe();
    Task* task = tasks_.Pin(request.task());
    if (task == nullptr) break;
    producers_.Use(requests[i]);
    batch_.push_back({&request, &task->record, Reuse(replies[i].mutable_observe()), {}});
    batch_tasks_.push_back(task);
    if (!expiry_) continue;

    // The batch ends where a task might expire, as it would between single calls.
    batch_.back().status = CheckHasTimes(request.rows());
    const std::int64_t time = NewestTime(request.rows());
    if (time == kNoTime) continue;
    earliest = std::min(earliest, time);
    newest = std::max(newest, time);
    if (earliest <= Horizon(newest)) break;
  }
}

void Model::FetchCold(Host& host) {
  if (std::none_of(batch_tasks_.begin(), batch_tasks_.end(), [](Task* t) { return t->cold; })) {
    return;
  }
  std::vector<std::size_t> cold;
  for (std::size_t i = 0; i < batch_.size(); ++i) {
    if (batch_tasks_[i]->cold && batch_[i].status.ok()) cold.push_back(i);
  }
  host.WithReaders([&] {
    host.ParallelFor(cold.size(), [&](std::size_t k) {
      batch_[cold[k]].status = tasks_.Fetch(*batch_tasks_[cold[k]]);
    });
  });
  for (const std::size_t i : cold) {
    if (batch_[i].status.ok()) tasks_.Warm(*batch_tasks_[i]);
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

void Model::Settle(const learn::Observation& observation, Task& task) {
  const bool applied = observation.status.ok();
  if (applied) AddRows(observation.request->rows(), observation.reply->predictions(), totals_);
  if (applied && expiry_ && !task.record.empty()) {
    // A task that has only attributes so far is as old as the model is now.
    std::int64_t time = std::max(task.newest, NewestTime(observation.request->rows()));
    if (time == kNoTime) time = std::max(newest_, kNoTime + 1);
    expiry_->Move(task.id, task.newest, time);
    task.newest = time;
    newest_ = std::max(newest_, time);
  }
  tasks_.Unpin(task, applied);
}

std::int64_t Model::Horizon(std::int64_t newest) const {
  const std::int64_t age = options_.expire_after_microseconds();
  return newest < kNoTime + age ? kNoTime : newest - age;
}

absl::Status Model::ExpireTasks(Host& host) {
  constexpr int kTasksBetweenReaders = 64;
  for (int count = 1;; ++count) {
    ASSIGN_OR_RETURN(const std::optional<std::string> key, expiry_->Pop(Horizon(newest_)));
    if (!key) return absl::OkStatus();
    Task* task = tasks_.Pin(IdOfExpiryKey(*key));
    if (task->cold) tasks_.WarmWithoutRecord(*task, TimeOfExpiryKey(*key));
    if (task->newest == TimeOfExpiryKey(*key)) {
      learner_->Expire(task->id);
      Drop(*task);
    } else {
      tasks_.Unpin(*task, /*changed=*/false);
    }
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
