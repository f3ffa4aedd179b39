#ifndef PRIORSTREAM_CORE_MODEL_H_
#define PRIORSTREAM_CORE_MODEL_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/change_log.h"
#include "core/draft.h"
#include "core/expiry.h"
#include "core/fair_mutex.h"
#include "core/keys.h"
#include "core/producers.h"
#include "core/stored.pb.h"
#include "core/task_table.h"
#include "core/thread_pool.h"
#include "core/time_guard.h"
#include "learn/learner.h"
#include "learn/shared_table.h"
#include "learn/wide/effect_table.h"
#include "store/database.h"

namespace priorstream::core {

// Makes `reply` empty, and keeps the memory of its predictions.
template <class Result>
Result* Reuse(Result* reply) {
  v1::Predictions* predictions = reply->unsafe_arena_release_predictions();
  reply->Clear();
  reply->unsafe_arena_set_allocated_predictions(predictions);
  reply->mutable_predictions()->Clear();
  return reply;
}

// What the models of an engine have in common.
struct Commons {
  ThreadPool* pool = nullptr;
  decltype(&learn::MakeLearner) make_learner = nullptr;
  // Null in memory. `checkpoint` brings it up to date.
  const store::Database* database = nullptr;
  std::function<absl::Status()> checkpoint;
  // Shared by whoever scans the database for long. It comes after a writer's lock.
  std::shared_mutex scans;

  // Shared from the start of a change until it is in the log, so that whoever
  // holds it alone finds all models at one point of the log.
  FairMutex gate;
  ChangeLog log;
  Draft draft;

  // Of the tasks, pages, items and learners in memory.
  std::atomic<std::size_t> bytes = 0;
  // Since the last checkpoint: the bytes of the tasks and items that changed, those of
  // the learners, and the time that recovery would need to change them again.
  std::atomic<std::size_t> changed_bytes = 0;
  std::atomic<std::size_t> changed_learner_bytes = 0;
  std::atomic<std::int64_t> busy_nanoseconds = 0;
};

// Shares the gate for one change. An exception, as when memory runs out, may leave
// that half done, so it is abandoned before a checkpoint can see it.
class Changing {
 public:
  explicit Changing(Commons& commons) : log_(commons.log), gate_(commons.gate) {}
  ~Changing() {
    if (std::uncaught_exceptions() > exceptions_) {
      log_.Abandon(absl::InternalError("a change was interrupted, as when memory runs out"));
    }
  }

 private:
  ChangeLog& log_;
  const std::shared_lock<FairMutex> gate_;
  const int exceptions_ = std::uncaught_exceptions();
};

// One named model: its learner, tasks, items, producers and totals.
//
// Locks are taken in the order `writer`, the gate, `state_` or `copying_`, the draft's. Readers
// need only `state_`, which a writer holds for one short batch at a time, and never across a fit or
// a write to the disk.
class Model final : learn::Pages {
 public:
  // `learner` is saved state, or nothing for a new model.
  static absl::StatusOr<std::shared_ptr<Model>> Make(Commons& commons, const stored::Model& stored,
                                                     std::optional<std::string_view> learner);
  Model(Commons& commons, const stored::Model& stored);
  ~Model() override;

  std::uint64_t number() const { return number_; }
  const std::string& name() const { return name_; }
  v1::ModelOptions options() const;
  // No change may be under way.
  std::string SavedLearner() const { return learner_->Save(); }
  // Needs the gate to itself.
  std::size_t learner_bytes() const { return learner_bytes_; }
  // Of its tasks in memory, those that could be evicted, roughly.
  std::size_t evictable_bytes() const { return evictable_bytes_; }

  // Every verb that changes nothing.
  absl::Status Read(const v1::Request& request, v1::Reply& reply) const;
  void GetStats(v1::StatsReply::Model& stats) const;

  // The methods from here to `Restate` need this lock.
  std::mutex& writer() { return writer_; }
  bool retired() const { return retired_; }
  // Whether the request's sequence number is the next. If not, fills in `reply`.
  bool Admit(const v1::Request& request, v1::Reply& reply) const;

  // Applies a batch from the front of `requests`, and returns its size. The first
  // request is an admitted `Observe` that has passed the checks.
  std::size_t Observe(std::span<const v1::Request> requests, std::span<v1::Reply> replies);
  // As in `BlockService`. There is no database.
  bool Observe(RowBlock& block);
  // These take an admitted request. Unless they fail, they use up its number.
  absl::Status Forget(const v1::Request& request, v1::ForgetTaskReply& reply);
  absl::Status Retract(const v1::Request& request, v1::RetractReply& reply);
  absl::Status UpdateItems(const v1::Request& request, v1::UpdateItemsReply& reply);
  absl::Status CreateAgain(const v1::Request& request, v1::CreateModelReply& reply);
  absl::Status Update(const v1::Request& request, v1::UpdateModelReply& reply);
  // SetPrior and Refit.
  absl::Status Fit(const v1::Request& request, v1::Reply& reply);
  // Uses up the request's number, and changes nothing else.
  void Skip(const v1::Request& request);
  // The model has been deleted. Needs the gate too.
  void Retire();
  // Recovers an entry that holds a learner, options or no change.
  absl::Status Restate(const stored::Entry& entry, const v1::Request& envelope);

  // All that changed since `Seal`. It needs the gate to itself.
  void Export(store::Changes& changes) const;
  // A checkpoint's steps. `Seal` needs the gate to itself, takes no time, and says
  // whether the model has changed. If so, the others follow, without the gate.
  bool Seal();
  // Copies all but the tables, tasks and pages to the draft, unless a change has had to do that
  // first.
  void CopyShared();
  void CopyTasks();
  void Stored();

  void Evict(std::size_t wanted);

 private:
  class Host;
  using Clock = std::chrono::steady_clock;
  // How long a change took, and how much of that it kept readers out.
  struct Spent {
    Clock::duration busy;
    Clock::duration held;
  };

  absl::Status LoadTables();
  absl::StatusOr<std::unique_ptr<learn::Learner>> NewLearner();
  absl::StatusOr<std::unique_ptr<learn::Learner>> LoadLearner(std::string_view saved);
  absl::Status ReadTask(const v1::Request& request, const std::string& id, v1::Reply& reply) const;

  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override;

  // The parts of `Observe`.
  bool JoinsBatch(const v1::Request& request) const;
  bool JoinsBatch(const RowTimes& rows) const;
  void StartBatch();
  // Takes in the observation that was just put in the batch. False if it must be the last.
  bool Gather(std::string_view id);
  void ApplyBatch(Host& host);
  void FetchCold(Host& host);
  void Learn(Host& host);
  void Record(const learn::Observation& observation, TaskEntry& task);
  void Pace(const Spent& spent);

  // The parts of `Update`. Only `Install` changes what a caller can see. It leaves the former
  // learner in `learner`, and fails only where a task that expires cannot be read.
  absl::Status ScanTasks(learn::TaskVisitor visit);
  absl::Status FindTimes(stored::Update& update);
  // A task with no time gets `newest`.
  absl::Status DateTasks(std::int64_t newest);
  absl::Status DateTask(std::string_view id, std::int64_t time);
  absl::StatusOr<std::unique_ptr<learn::Learner>> RevisedLearner(const stored::Update& update);
  absl::Status Install(const stored::Update& update, std::unique_ptr<learn::Learner>& learner,
                       Host& host);

  // Gives the one task that is pinned its record, or unpins it.
  absl::Status Warm(TaskEntry& task, Host& host);
  void Drop(TaskEntry& task);
  // A task expires when its newest time is at or before this.
  std::int64_t Horizon(std::int64_t newest) const;
  absl::Status ExpireTasks(Host& host);

  // All but the tables, tasks and pages.
  void ExportShared(std::string_view learner, std::uint64_t tasks, store::Changes& changes) const;
  void ExportRecord(Table table, std::uint64_t record, std::string_view value,
                    store::Changes& changes) const;

  // Brings the engine's counts up to date. Only the writer may measure.
  void Measure();
  void Account();

  Commons& commons_;
  const std::uint64_t number_;
  const std::string name_;

  std::mutex writer_;
  mutable FairMutex state_;
  v1::ModelOptions options_;
  // Once they have changed.
  std::optional<v1::ModelOptions> first_options_;
  learn::SharedTable items_;
  learn::wide::EffectTable effects_;
  const std::array<std::pair<Table, learn::StoredTable*>, 2> tables_ = {
      {{Table::kShared, &items_}, {Table::kEffects, &effects_}}};
  std::unique_ptr<learn::Learner> learner_;
  TaskTable tasks_;
  TaskTable pages_;
  Producers producers_;
  stored::Totals totals_;
  stored::Watch watch_;
  TimeGuard time_guard_;
  std::int64_t newest_;
  // Only if tasks expire.
  std::optional<ExpiryQueue> expiry_;
  bool retired_ = false;
  // Whether it differs from the last checkpoint.
  bool changed_ = false;
  // Whether `CopyShared` has work to do, and its lock.
  std::atomic<bool> uncopied_ = false;
  std::mutex copying_;
  // Their number at `Seal`.
  std::uint64_t sealed_tasks_ = 0;

  // The batch in progress, and its tasks.
  std::vector<learn::Observation> batch_;
  std::vector<std::string_view> batch_ids_;
  std::vector<TaskEntry*> batch_tasks_;
  // If tasks expire: no task is older, and no row newer, than these.
  std::int64_t batch_earliest_ = 0;
  std::int64_t batch_newest_ = 0;
  std::size_t batch_limit_ = 0;

  // What `commons_` was last told.
  std::uint32_t steps_ = 0;
  std::size_t learner_bytes_ = 0;
  std::size_t table_bytes_ = 0;
  std::size_t changed_table_bytes_ = 0;
  std::size_t counted_bytes_ = 0;
  std::size_t counted_changed_bytes_ = 0;
  std::size_t counted_learner_bytes_ = 0;
  std::size_t sealed_bytes_ = 0;
  std::atomic<std::size_t> evictable_bytes_ = 0;
};

// Lends a learner the threads, the pages, and the model's lock for its readers.
class Model::Host final : public learn::Host {
 public:
  // Begins a change.
  explicit Host(Model& model);

  void WithReaders(absl::FunctionRef<void()> work) override;
  void ParallelFor(std::size_t count, absl::FunctionRef<void(std::size_t)> work) override {
    model_.commons_.pool->ParallelFor(count, work);
  }
  int threads() const override { return model_.commons_.pool->threads(); }
  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override {
    return model_.ReadPage(task, number, page);
  }
  // The task stays pinned with the change's own.
  absl::StatusOr<learn::TaskRecord*> Revisit(std::string_view task) override;
  void WritePage(std::string_view task, std::uint64_t number,
                 const learn::TaskRecord& page) override {
    model_.pages_.Overwrite(PageId(task, number), page);
  }

  // Lets readers in for good.
  Spent Finish();

 private:
  Model& model_;
  std::unique_lock<FairMutex> lock_;
  Clock::time_point start_;
  Clock::duration lent_{};
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_MODEL_H_
