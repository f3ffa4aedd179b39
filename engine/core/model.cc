#include "core/model.h"

#include <algorithm>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/totals.h"

namespace priorstream::core {
namespace {

template <class Result>
Result& Cleared(Result* result) {
  result->Clear();
  return *result;
}

}  // namespace

Model::Host::Host(Model& model) : model_(model), lock_(model.state_, std::defer_lock) {
  model.CopyShared();
  lock_.lock();
  start_ = Clock::now();
}

void Model::Host::WithReaders(absl::FunctionRef<void()> work) {
  if (!lock_.owns_lock()) return work();
  const Clock::time_point start = Clock::now();
  lock_.unlock();
  work();
  lock_.lock();
  lent_ += Clock::now() - start;
}

absl::Status Model::ReadPage(std::string_view task, std::uint64_t number,
                             learn::TaskRecord& page) const {
  TaskEntry scratch;
  ASSIGN_OR_RETURN(const learn::TaskRecord* found, pages_.Find(PageId(task, number), scratch));
  page = *found;
  return absl::OkStatus();
}

absl::StatusOr<learn::TaskRecord*> Model::Host::Revisit(std::string_view id) {
  TaskEntry& task = model_.tasks_.Pin(id);
  if (task.cold) {
    absl::Status status;
    WithReaders([&] { status = model_.tasks_.Fetch(task); });
    RETURN_IF_ERROR(status);
    model_.tasks_.Warm(task);
    // It should not push out those that are in use.
    task.recent = false;
  }
  task.changed = true;
  return &task.record;
}

Model::Spent Model::Host::Finish() {
  model_.changed_ = true;
  model_.Measure();
  lock_.unlock();
  const std::chrono::nanoseconds busy = Clock::now() - start_;
  model_.commons_.busy_nanoseconds += busy.count();
  return {busy, busy - lent_};
}

absl::StatusOr<std::shared_ptr<Model>> Model::Make(Commons& commons, const stored::Model& stored,
                                                   std::optional<std::string_view> learner) {
  auto model = std::make_shared<Model>(commons, stored);
  if (learner) {
    RETURN_IF_ERROR(model->LoadTables());
    ASSIGN_OR_RETURN(model->learner_, model->LoadLearner(*learner));
  } else {
    ASSIGN_OR_RETURN(model->learner_, model->NewLearner());
  }
  // A learner of format 1 has moved its items to the table, and both are stored together.
  model->changed_ = !learner || model->items_.changed_bytes() > 0;
  model->Measure();
  return model;
}

absl::Status Model::LoadTables() {
  for (const auto& [key, table] : tables_) {
    store::Cursor cursor = commons_.database->Scan(Key(key, number_), Key(key, number_ + 1));
    while (cursor.Next()) {
      RETURN_IF_ERROR(table->Load(NumberAfterPrefix(cursor.key()), cursor.value()));
    }
    RETURN_IF_ERROR(cursor.status());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<learn::Learner>> Model::NewLearner() {
  return commons_.make_learner(options_, {&items_, &effects_});
}

Model::Model(Commons& commons, const stored::Model& stored)
    : commons_(commons),
      number_(stored.number()),
      name_(stored.name()),
      options_(stored.options()),
      tasks_(number_, commons.database, commons.draft, stored.tasks()),
      pages_(number_, commons.database, commons.draft),
      producers_(stored),
      totals_(stored.totals()),
      watch_(stored.watch()),
      time_guard_(stored),
      newest_(stored.newest()) {
  if (stored.has_first_options()) first_options_ = stored.first_options();
  if (options_.expire_after_microseconds() > 0) {
    expiry_.emplace(number_, commons.database, Horizon(newest_));
  }
  Pace({});
}

Model::~Model() {
  commons_.bytes -= counted_bytes_;
  commons_.changed_bytes -= counted_changed_bytes_;
  commons_.changed_learner_bytes -= counted_learner_bytes_;
}

void Model::Measure() {
  // Measuring a learner can cost as much as a small change does.
  if (steps_++ % 64 == 0) learner_bytes_ = learner_->MemoryBytes();
  table_bytes_ = items_.MemoryBytes() + effects_.MemoryBytes() + learner_->IndexBytes();
  changed_table_bytes_ = items_.changed_bytes() + effects_.changed_bytes();
  Account();
}

void Model::Account() {
  const std::size_t bytes = tasks_.bytes() + pages_.bytes() + table_bytes_ + learner_bytes_;
  // The differences may wrap around, and still add up.
  commons_.bytes += bytes - std::exchange(counted_bytes_, bytes);
  if (commons_.database == nullptr) return;
  const std::size_t changed =
      tasks_.changed_bytes() + pages_.changed_bytes() + changed_table_bytes_;
  commons_.changed_bytes += changed - std::exchange(counted_changed_bytes_, changed);
  const std::size_t learner = changed_ ? learner_bytes_ : 0;
  commons_.changed_learner_bytes += learner - std::exchange(counted_learner_bytes_, learner);
  const std::size_t unstored = tasks_.changed_bytes() + sealed_bytes_;
  evictable_bytes_ = tasks_.bytes() - std::min(tasks_.bytes(), unstored);
}

absl::Status Model::Read(const v1::Request& request, v1::Reply& reply) const {
  const std::shared_lock lock(state_);
  if (retired_) return UnknownModel(name_);
  if (request.has_predict()) return ReadTask(request, request.predict().task(), reply);
  if (request.has_rank()) return ReadTask(request, request.rank().task(), reply);
  if (request.has_get_task()) return ReadTask(request, request.get_task().task(), reply);
  if (request.has_recommend()) return ReadTask(request, request.recommend().task(), reply);
  if (request.has_list_items()) {
    return learner_->ListItems(request.list_items(), Cleared(reply.mutable_list_items()));
  }
  if (request.has_similar_items()) {
    return learner_->SimilarItems(request.similar_items(), Cleared(reply.mutable_similar_items()));
  }
  learner_->GetPrior(Cleared(reply.mutable_get_prior()));
  return absl::OkStatus();
}

absl::Status Model::ReadTask(const v1::Request& request, const std::string& id,
                             v1::Reply& reply) const {
  TaskEntry scratch;
  ASSIGN_OR_RETURN(const learn::TaskRecord* record, tasks_.Find(id, scratch));
  if (request.has_predict()) {
    v1::PredictReply& result = *Reuse(reply.mutable_predict());
    RETURN_IF_ERROR(learner_->Predict(request.predict(), *record, result));
    if (request.predict().want_parts() && result.parts_size() != result.predictions().mean_size()) {
      return absl::FailedPreconditionError(
          "want_parts is not available with this model's loss and inference");
    }
    return absl::OkStatus();
  }
  if (request.has_rank()) {
    RETURN_IF_ERROR(learner_->Rank(request.rank(), *record, Cleared(reply.mutable_rank())));
    if (reply.rank().indices().empty() && options_.has_items()) {
      reply.mutable_rank()->set_warning(
          "candidates is empty, so nothing was ranked; Recommend chooses from the whole catalogue");
    }
    return absl::OkStatus();
  }
  if (request.has_recommend()) {
    return learner_->Recommend(request.recommend(), *record, *this,
                               Cleared(reply.mutable_recommend()));
  }
  if (record->empty()) {
    return absl::NotFoundError(
        absl::StrCat("task = ", Quote(id), " is not in model ", Quote(name_)));
  }
  learner_->GetTask(id, *record, Cleared(reply.mutable_get_task()));
  return absl::OkStatus();
}

void Model::GetStats(v1::StatsReply::Model& stats) const {
  const std::shared_lock lock(state_);
  stats.set_name(name_);
  Describe(totals_, stats);
  if (watch_.has_sums()) *stats.mutable_sums() = watch_.sums();
  stats.set_tasks(tasks_.size());
  stats.set_tasks_in_memory(tasks_.in_memory());
  stats.set_prior_version(learner_->prior_version());
  learner_->GetStats(stats);
  producers_.Export(stats);
}

bool Model::Admit(const v1::Request& request, v1::Reply& reply) const {
  return AdmitAfter(producers_.Last(request.producer()), request, reply);
}

void Model::Skip(const v1::Request& request) {
  if (request.producer().empty()) return;
  const Changing changing(commons_);
  Host host(*this);
  producers_.Use(request);
  host.Finish();
  commons_.log.Unchanged(request);
}

void Model::Retire() {
  const std::lock_guard lock(state_);
  retired_ = true;
}

absl::Status Model::Warm(TaskEntry& task, Host& host) {
  if (!task.cold) return absl::OkStatus();
  absl::Status status;
  host.WithReaders([&] { status = tasks_.Fetch(task); });
  if (status.ok()) {
    tasks_.Warm(task);
  } else {
    tasks_.UnpinAll();
  }
  return status;
}

void Model::Drop(TaskEntry& task) {
  if (expiry_) expiry_->Move(task.id, task.newest, kNoTime);
  UnnameWildRows(task.id, totals_);
  task.newest = kNoTime;
  task.record = learn::TaskRecord();
  task.changed = true;
}

absl::Status Model::Forget(const v1::Request& request, v1::ForgetTaskReply& reply) {
  const Changing changing(commons_);
  Host host(*this);
  TaskEntry& task = tasks_.Pin(request.forget_task().task());
  RETURN_IF_ERROR(Warm(task, host));
  reply.set_forgotten(!task.record.empty());
  if (reply.forgotten()) {
    const absl::StatusOr<std::uint64_t> left = learner_->Withdraw(task.id, task.record, host);
    if (!left.ok()) {
      tasks_.UnpinAll();
      return left.status();
    }
    reply.set_rows_left_in_items(*left);
    learner_->Forget(task.id, task.record, host);
    learner_->DropPages(task.id, task.record, host);
  }
  Drop(task);
  tasks_.UnpinAll();
  const bool settles = request.forget_task().purge();
  if (settles) learner_->Settle(host);
  producers_.Use(request);
  host.Finish();
  if (reply.forgotten() || settles) {
    commons_.log.Forgot(request);
  } else {
    commons_.log.Unchanged(request);
  }
  return absl::OkStatus();
}

absl::Status Model::Retract(const v1::Request& request, v1::RetractReply& reply) {
  const Changing changing(commons_);
  Host host(*this);
  TaskEntry& task = tasks_.Pin(request.retract().task());
  RETURN_IF_ERROR(Warm(task, host));
  const auto rows = [&] { return task.record.empty() ? 0 : learner_->RowsOf(task.record); };
  const std::uint64_t before = rows();
  if (absl::Status status = learner_->Retract(request.retract(), task.record, host); !status.ok()) {
    tasks_.UnpinAll();
    return status;
  }
  reply.set_history(rows());
  totals_.set_retracted_rows(totals_.retracted_rows() + before - reply.history());
  task.changed = true;
  if (task.record.empty()) Drop(task);
  tasks_.UnpinAll();
  producers_.Use(request);
  host.Finish();
  commons_.log.Retracted(request);
  return absl::OkStatus();
}

absl::Status Model::UpdateItems(const v1::Request& request, v1::UpdateItemsReply& reply) {
  const Changing changing(commons_);
  Host host(*this);
  RETURN_IF_ERROR(learner_->UpdateItems(request.update_items(), host, reply));
  producers_.Use(request);
  host.Finish();
  commons_.log.Updated(request);
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<learn::Learner>> Model::LoadLearner(std::string_view saved) {
  ASSIGN_OR_RETURN(auto learner, NewLearner());
  RETURN_IF_ERROR(learner->Load(saved));
  return learner;
}

// Only the writer changes the learner and the records, so it reads them freely.
absl::Status Model::Fit(const v1::Request& request, v1::Reply& reply) {
  ASSIGN_OR_RETURN(auto learner, LoadLearner(learner_->Save()));
  std::shared_lock scanning(commons_.scans);
  RETURN_IF_ERROR(tasks_.WithScan(commons_.checkpoint, [&](learn::TaskScan scan) {
    if (request.has_refit()) return learner->Refit(scan, Cleared(reply.mutable_refit()));
    RETURN_IF_ERROR(learner->SetPrior(request.set_prior(), scan));
    reply.mutable_set_prior()->set_prior_version(learner->prior_version());
    return absl::OkStatus();
  }));
  scanning.unlock();
  std::string saved = commons_.database == nullptr ? "" : learner->Save();

  const Changing changing(commons_);
  Host host(*this);
  learner_.swap(learner);
  producers_.Use(request);
  host.Finish();
  commons_.log.Replaced(request, std::move(saved));
  return absl::OkStatus();
}

absl::Status Model::Restate(const stored::Entry& entry, const v1::Request& envelope) {
  Host host(*this);
  if (entry.has_learner()) {
    ASSIGN_OR_RETURN(learner_, LoadLearner(entry.learner()));
  } else if (entry.has_update_model()) {
    ASSIGN_OR_RETURN(auto learner, RevisedLearner(entry.update_model()));
    RETURN_IF_ERROR(Install(entry.update_model(), learner, host));
  }
  producers_.Use(envelope);
  host.Finish();
  return absl::OkStatus();
}

void Model::Evict(std::size_t wanted) {
  const std::shared_lock gate(commons_.gate);
  const std::lock_guard lock(state_);
  const std::size_t before = tasks_.bytes();
  tasks_.Evict(wanted);
  Account();
  // Until the next change, there is no use in trying again.
  if (tasks_.bytes() == before) evictable_bytes_ = 0;
}

}  // namespace priorstream::core
