// How a live model's options change.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/model.h"
#include "core/option_changes.h"

namespace priorstream::core {
namespace {

bool Expires(const v1::ModelOptions& options) { return options.expire_after_microseconds() > 0; }

}  // namespace

v1::ModelOptions Model::options() const {
  const std::shared_lock lock(state_);
  return options_;
}

absl::Status Model::CreateAgain(const v1::Request& request, v1::CreateModelReply& reply) {
  RETURN_IF_ERROR(CheckSameOptions(name_, request.create_model().options(), options_,
                                   first_options_.value_or(options_)));
  *reply.mutable_options() = options_;
  Skip(request);
  return absl::OkStatus();
}

absl::Status Model::Update(const v1::Request& request, v1::UpdateModelReply& reply) {
  stored::Update update;
  v1::ModelOptions& options = *update.mutable_options();
  ASSIGN_OR_RETURN(options, ChangedOptions(options_, request.update_model()));
  const bool begins_expiry = Expires(options) && !expiry_;
  const bool begins_guard = TimeGuard::JumpOf(options) > 0 && !time_guard_.on();
  if (begins_expiry || begins_guard || (UsesTime(options) && !UsesTime(options_))) {
    RETURN_IF_ERROR(FindTimes(update));
  }
  ASSIGN_OR_RETURN(auto learner, RevisedLearner(update));
  if (begins_expiry && update.has_times()) RETURN_IF_ERROR(DateTasks(update.times().newest()));

  const Changing changing(commons_);
  Host host(*this);
  producers_.Use(request);
  const absl::Status expired = Install(update, learner, host);
  host.Finish();
  commons_.log.Revised(request, update);
  if (!expired.ok()) commons_.log.Abandon(expired);
  *reply.mutable_options() = options;
  return absl::OkStatus();
}

absl::Status Model::ScanTasks(learn::TaskVisitor visit) {
  const std::shared_lock scanning(commons_.scans);
  return tasks_.WithScan(commons_.checkpoint, [&](learn::TaskScan scan) { return scan(visit); });
}

absl::Status Model::FindTimes(stored::Update& update) {
  std::string oldest_task;
  std::string newest_task;
  RETURN_IF_ERROR(ScanTasks([&](std::string_view id, const learn::TaskRecord& record) {
    const std::optional<std::int64_t> time =
        record.empty() ? std::nullopt : learner_->TimeOf(record);
    if (!time) return;
    const bool first = !update.has_times();
    stored::Model::Times& times = *update.mutable_times();
    if (first || *time < times.oldest()) times.set_oldest(*time), oldest_task = id;
    if (first || *time > times.newest()) times.set_newest(*time), newest_task = id;
  }));
  if (update.has_times()) {
    return time_guard_.on()
               ? absl::OkStatus()
               : TimeGuard::CheckTasks(update.options(), update.times(), oldest_task, newest_task);
  }
  if (tasks_.size() == 0 && (totals_.rows() == 0 || UsesTime(options_))) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "no task of model ", Quote(name_),
      " has a row with a time, so their ages are unknown. Send rows with times first, and then "
      "change it: the rows that had none will count as learned at that point. A half-life in "
      "rows needs no times. Zero-one, clipped and experts loss, and inference other than the "
      "default, keep no times, and need a new model"));
}

// Until tasks expire, nothing reads their places in that order. So they are given those a few at
// a time, within the memory budget, and a crash in between leaves the model as it was.
absl::Status Model::DateTasks(std::int64_t newest) {
  constexpr std::size_t kUnstoredBytes = std::size_t{16} << 20;
  absl::Status status;
  RETURN_IF_ERROR(ScanTasks([&](std::string_view id, const learn::TaskRecord& record) {
    if (!status.ok() || record.empty()) return;
    status = DateTask(id, learner_->TimeOf(record).value_or(newest));
    if (status.ok() && commons_.changed_bytes > kUnstoredBytes) status = commons_.checkpoint();
  }));
  // Recovery does not repeat this.
  return status.ok() && commons_.database != nullptr ? commons_.checkpoint() : status;
}

absl::Status Model::DateTask(std::string_view id, std::int64_t time) {
  const Changing changing(commons_);
  Host host(*this);
  TaskEntry& task = tasks_.Pin(id);
  const bool cold = task.cold;
  RETURN_IF_ERROR(Warm(task, host));
  // It should not push out those that are in use.
  if (cold) task.recent = false;
  task.changed = std::exchange(task.newest, time) != time;
  tasks_.UnpinAll();
  host.Finish();
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<learn::Learner>> Model::RevisedLearner(
    const stored::Update& update) {
  ASSIGN_OR_RETURN(auto learner, commons_.make_learner(update.options(), {&items_, &effects_}));
  RETURN_IF_ERROR(learner->Load(learner_->Save()));
  const bool begins_time = update.has_times() && !UsesTime(options_);
  learner->Succeed(options_, begins_time ? std::optional(update.times().newest()) : std::nullopt);
  return learner;
}

absl::Status Model::Install(const stored::Update& update, std::unique_ptr<learn::Learner>& learner,
                            Host& host) {
  if (!first_options_) first_options_ = options_;
  options_ = update.options();
  learner_.swap(learner);
  time_guard_.Change(update);
  if (!Expires(options_)) {
    expiry_.reset();
    return absl::OkStatus();
  }
  if (!expiry_) {
    newest_ = update.has_times() ? update.times().newest() : kNoTime;
    expiry_.emplace(number_, commons_.database, kNoTime);
    if (commons_.database == nullptr) {
      tasks_.ForEachInMemory(
          [&](const TaskEntry& task) { expiry_->Move(task.id, kNoTime, task.newest); });
    }
  }
  return ExpireTasks(host);
}

}  // namespace priorstream::core
