#ifndef PRIORSTREAM_LEARN_LEARNER_H_
#define PRIORSTREAM_LEARN_LEARNER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "api/row_block.h"
#include "gibbs/threads.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn {

class Peer;
class SharedTable;
namespace wide {
class EffectTable;
}

// What a model's tasks share. The core stores them, and they outlive the learner. One may be null
// if the options have no use for it.
struct Tables {
  SharedTable* items = nullptr;
  wide::EffectTable* effects = nullptr;
};

// All that is kept of one task. Only its learner knows the layout; the core
// stores, evicts and restores it bit for bit. Empty means no such task.
using TaskRecord = std::vector<double>;

// Visits every task of a model, in byte order of id. May be called many times.
using TaskVisitor = absl::FunctionRef<void(std::string_view id, const TaskRecord& record)>;
using TaskScan = absl::FunctionRef<absl::Status(TaskVisitor)>;

// A task may have pages beside its record, which are stored as records are. The empty id, which
// no task has, is for the learner's own.
class Pages {
 public:
  virtual ~Pages() = default;

  // One that does not exist is empty.
  virtual absl::Status ReadPage(std::string_view /*task*/, std::uint64_t /*number*/,
                                TaskRecord& /*page*/) const {
    return absl::InternalError("this host keeps no pages");
  }
};

// What the core lends to a learner while it changes. Pages and other tasks are for the writer's
// thread, outside `WithReaders`.
class Host : public gibbs::Threads, public Pages {
 public:
  // Runs long `work` with readers let in. It must write nothing that the
  // learner's answers to them rest on, task records included.
  virtual void WithReaders(absl::FunctionRef<void()> work) { work(); }

  // Writing an empty page drops it.
  virtual void WritePage(std::string_view /*task*/, std::uint64_t /*number*/,
                         const TaskRecord& /*page*/) {}
  // The record of any task, to be changed before the learner returns. It is empty if there is no
  // such task, and must stay empty or not as it is.
  virtual absl::StatusOr<TaskRecord*> Revisit(std::string_view /*task*/) {
    return absl::InternalError("this host keeps no tasks");
  }
};

// A time that a record keeps as a double, which the largest are too large for.
inline std::int64_t WholeTime(double time) {
  constexpr double kMost = 9e18;
  return static_cast<std::int64_t>(std::clamp(time, -kMost, kMost));
}

// As in `v1::StatsReply::WildRow`.
struct WildRow {
  std::uint64_t history;
  std::string field;
  double value;
};

// One `Observe` of a batch: a request, or a run of a block that `TakesBlock` has passed.
struct Observation {
  const v1::ObserveRequest* request = nullptr;
  // Updated in place. It stays empty if a new task learns no row.
  TaskRecord* task = nullptr;
  // Cleared by the caller.
  v1::ObserveReply* reply = nullptr;
  // Out. On an error the learner and the task are unchanged.
  absl::Status status;
  // In place of `request` and `reply`.
  const RowBlock* block = nullptr;
  RowBlock::Run* run = nullptr;
  // Out.
  std::vector<WildRow> wild = {};
  // Out, under choice loss: each learned row's log-loss by the items' popularity alone.
  std::vector<double> baseline = {};
};

// One model's learning: it checks requests, solves tasks and keeps the
// hyper-posterior. It does no I/O and holds no task id, only stable hashes.
//
// Its state is a function of the calls and their order: not of batching, of
// threads, or of a `Save` and `Load` between them. Const methods may run
// concurrently with each other, and with nothing else but `WithReaders` work.
class Learner {
 public:
  virtual ~Learner() = default;

  // Applies the batch in order. Observations of one task have the same `task`.
  virtual void Observe(std::span<Observation> batch, Host& host) = 0;
  // Whether the learner takes blocks, and this one passes its checks.
  virtual bool TakesBlock(const RowBlock& /*block*/) const { return false; }

  virtual absl::Status Predict(const v1::PredictRequest& request, const TaskRecord& task,
                               v1::PredictReply& reply) const = 0;
  virtual absl::Status Rank(const v1::RankRequest& request, const TaskRecord& task,
                            v1::RankReply& reply) const = 0;
  // For a model with items; see catalogue.h. On an error nothing has changed.
  virtual absl::Status Recommend(const v1::RecommendRequest& /*request*/,
                                 const TaskRecord& /*task*/, const Pages& /*pages*/,
                                 v1::RecommendReply& /*reply*/) const {
    return NoItems();
  }
  virtual absl::Status ListItems(const v1::ListItemsRequest& /*request*/,
                                 v1::ListItemsReply& /*reply*/) const {
    return NoItems();
  }
  virtual absl::Status SimilarItems(const v1::SimilarItemsRequest& /*request*/,
                                    v1::SimilarItemsReply& /*reply*/) const {
    return NoItems();
  }
  virtual absl::Status UpdateItems(const v1::UpdateItemsRequest& /*request*/, Host& /*host*/,
                                   v1::UpdateItemsReply& /*reply*/) {
    return NoItems();
  }

  // `task` is not empty, here and in `Forget`.
  virtual void GetTask(std::string_view id, const TaskRecord& task,
                       v1::GetTaskReply& reply) const = 0;
  virtual void GetPrior(v1::GetPriorReply& reply) const = 0;
  virtual std::uint64_t prior_version() const = 0;
  // Adds what only the learner knows.
  virtual void GetStats(v1::StatsReply::Model& /*stats*/) const {}

  // `task` may be empty, and is left empty if it loses all its rows. On an error nothing
  // has changed.
  virtual absl::Status Retract(const v1::RetractRequest& /*request*/, TaskRecord& /*task*/,
                               Host& /*host*/) {
    return absl::FailedPreconditionError(
        "this model's loss or inference cannot take rows back; use ForgetTask");
  }
  virtual std::uint64_t RowsOf(const TaskRecord& /*task*/) const { return 0; }
  // Its latest event time, if the record has one.
  virtual std::optional<std::int64_t> TimeOf(const TaskRecord& /*task*/) const {
    return std::nullopt;
  }

  // Before `Forget`: takes the task's rows out of the tables, and returns how many it
  // could not. On an error nothing has changed.
  virtual absl::StatusOr<std::uint64_t> Withdraw(std::string_view /*id*/,
                                                 const TaskRecord& /*task*/, Host& /*host*/) {
    return 0;
  }
  // For a task that is forgotten or expires.
  virtual void DropPages(std::string_view /*id*/, const TaskRecord& /*task*/, Host& /*host*/) {}

  // Drops every copy of the task's cache and rows. Its evidence leaves the
  // hyper-posterior with the next version that is begun.
  virtual void Forget(std::string_view id, const TaskRecord& task, Host& host) = 0;
  // Brings that version about now, if tasks were forgotten since the last.
  virtual void Settle(Host& /*host*/) {}
  // Drops every copy of the task's cache and rows, and leaves its evidence.
  virtual void Expire(std::string_view id) = 0;

  // These two may be slow, and may leave the learner unusable when they fail:
  // call them on a copy made by `Save` and `Load`, and swap that in.
  virtual absl::Status SetPrior(const v1::SetPriorRequest& request, TaskScan tasks) = 0;
  virtual absl::Status Refit(TaskScan tasks, v1::RefitReply& reply) = 0;

  // Everything but the options, the task records and the tables. Equal states
  // give equal bytes. `Load` needs a new learner with the same options. Format 1's
  // bytes have the items too, and `Load` moves those into the table.
  virtual std::string Save() const = 0;
  virtual absl::Status Load(std::string_view saved) = 0;
  // After a `Load` of what was saved under the options `before`, which differ from this learner's
  // in their half-lives, expiry and label range at most. `now` is given if those made no use of
  // event time and these do.
  virtual void Succeed(const v1::ModelOptions& /*before*/, std::optional<std::int64_t> /*now*/) {}
  // Roughly what the learner holds in memory, and so what `Save` costs.
  virtual std::size_t MemoryBytes() const = 0;
  // What it holds beside that, and makes again from the shared table.
  virtual std::size_t IndexBytes() const { return 0; }

  // Its part in a group, or null if it can have none; see group/peer.h.
  virtual Peer* peer() { return nullptr; }

 protected:
  static absl::Status NoItems() {
    return absl::FailedPreconditionError(
        "the model has no items; create it with options.items (--item)");
  }
};

// Checks `options` and fills in the defaults. Resolving twice changes nothing.
absl::StatusOr<v1::ModelOptions> ResolveOptions(v1::ModelOptions options);

// `options` must be resolved.
absl::StatusOr<std::unique_ptr<Learner>> MakeLearner(const v1::ModelOptions& options,
                                                     const Tables& tables = {});

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_LEARNER_H_
