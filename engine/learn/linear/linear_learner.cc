#include "learn/linear/linear_learner.h"

#include <utility>

#include "api/defaults.h"
#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/linear_peer.h"
#include "learn/linear/observer.h"
#include "learn/linear/parts.h"
#include "learn/linear/rank.h"
#include "learn/linear/reading.h"
#include "learn/linear/recommend.h"
#include "learn/linear/shared_reading.h"
#include "learn/linear/take_back.h"
#include "learn/linear/trainer.h"

namespace priorstream::learn {
namespace linear {
namespace {

class LinearLearner final : public Learner {
 public:
  LinearLearner(Snapshot first, const Tables& tables)
      : options_(first.shared_options), trainer_(std::move(first), tables), observer_(trainer_) {}

  void Observe(std::span<Observation> batch, Host& host) override {
    observer_.Observe(batch, host);
  }
  bool TakesBlock(const RowBlock& block) const override {
    return CheckBlock(*options_, block).ok();
  }

  absl::Status Predict(const v1::PredictRequest& request, const TaskRecord& record,
                       v1::PredictReply& reply) const override {
    RETURN_IF_ERROR(CheckRequest(snapshot().options(), request));
    if (request.want_parts()) {
      RETURN_IF_ERROR(CheckExplainable(trainer_.learned(), RowCount(*options_, request.rows())));
    }
    const Task task = TaskFor(request, record);
    PredictRows(trainer_.learned(), task, request.rows(), SpanOf(request.quantiles()),
                *reply.mutable_predictions());
    if (request.want_parts()) {
      ExplainRows(trainer_.learned(), task, request.rows(), SpanOf(reply.predictions().mean()),
                  *reply.mutable_parts());
    }
    if (request.want_posterior())
      DescribePosterior(trainer_.learned(), task, *reply.mutable_posterior());
    ListUnknown(trainer_.learned(), {&request.rows(), &request.context()}, request.attributes(),
                *reply.mutable_unknown_features());
    reply.set_history(Task::RowsOf(record));
    reply.set_prior_version(prior_version());
    return absl::OkStatus();
  }

  absl::Status Rank(const v1::RankRequest& request, const TaskRecord& record,
                    v1::RankReply& reply) const override {
    RETURN_IF_ERROR(CheckRequest(snapshot().options(), request));
    reply.set_prior_version(prior_version());
    ListUnknown(trainer_.learned(), {&request.candidates(), &request.context()},
                request.attributes(), *reply.mutable_unknown_features());
    return RankCandidates(trainer_.learned(), TaskFor(request, record), request,
                          request.candidates(), reply);
  }

  absl::Status Recommend(const v1::RecommendRequest& request, const TaskRecord& record,
                         const Pages& pages, v1::RecommendReply& reply) const override {
    if (!snapshot().items) return NoItems();
    RETURN_IF_ERROR(CheckRequest(snapshot().options(), request));
    reply.set_history(Task::RowsOf(record));
    reply.set_prior_version(prior_version());
    v1::Rows occasion;
    if (request.has_features()) *occasion.add_named() = request.features();
    ListUnknown(trainer_.learned(), {&occasion, &request.context()}, request.attributes(),
                *reply.mutable_unknown_features());
    return RecommendItems(trainer_.learned(), trainer_.sweep()->priors(), TaskFor(request, record),
                          request, pages, index_, reply);
  }
  absl::Status ListItems(const v1::ListItemsRequest& request,
                         v1::ListItemsReply& reply) const override {
    return snapshot().items ? DescribeItems(trainer_.learned(), request, reply) : NoItems();
  }
  absl::Status SimilarItems(const v1::SimilarItemsRequest& request,
                            v1::SimilarItemsReply& reply) const override {
    if (!snapshot().items) return NoItems();
    return FindLikeItems(trainer_.learned(), trainer_.sweep()->priors(), request, reply);
  }
  absl::Status UpdateItems(const v1::UpdateItemsRequest& request, Host& host,
                           v1::UpdateItemsReply& reply) override {
    if (!snapshot().items) return NoItems();
    for (int i = 0; i < request.items_size(); ++i) {
      RETURN_IF_ERROR(CheckSharedAsText(*options_, absl::StrCat("items[", i, "].features"),
                                        request.items(i).features()));
    }
    return trainer_.sweep()->UpdateItems(snapshot(), request, host, reply);
  }

  void GetTask(std::string_view, const TaskRecord& record, v1::GetTaskReply& reply) const override {
    Task task;
    task.Unpack(record);
    TaskSolver::Local().Refresh(snapshot(), task);
    reply.set_rows(task.rows);
    DescribePosterior(trainer_.learned(), task, *reply.mutable_posterior());
    DescribeCache(snapshot(), task, *reply.mutable_cache());
    reply.set_log_partition(LogPartitionOf(trainer_.learned(), task));
    reply.set_prior_version(prior_version());
  }

  void GetPrior(v1::GetPriorReply& reply) const override {
    DescribePrior(trainer_.learned(), reply);
    reply.set_prior_version(prior_version());
  }
  std::uint64_t prior_version() const override { return trainer_.version(); }
  void GetStats(v1::StatsReply::Model& stats) const override {
    if (const auto* effects = trainer_.learned().effects)
      effects->Describe(*stats.mutable_shared());
  }

  absl::Status Retract(const v1::RetractRequest& request, TaskRecord& task, Host& host) override {
    RETURN_IF_ERROR(CheckRequest(*options_, request));
    return RetractRows(trainer_, request, task, host);
  }
  std::uint64_t RowsOf(const TaskRecord& task) const override { return Task::RowsOf(task); }
  std::optional<std::int64_t> TimeOf(const TaskRecord& record) const override {
    thread_local Task task;
    task.Unpack(record);
    return task.time == 0 ? std::nullopt : std::optional(WholeTime(task.time));
  }
  absl::StatusOr<std::uint64_t> Withdraw(std::string_view id, const TaskRecord& task,
                                         Host& host) override {
    return WithdrawRows(trainer_, id, task, host);
  }
  void DropPages(std::string_view id, const TaskRecord& record, Host& host) override {
    Task task;
    task.Unpack(record);
    DropTrail(id, task.trail, host);
    if (Sweep* sweep = trainer_.sweep()) sweep->Leave(task, host);
  }

  void Forget(std::string_view id, const TaskRecord& task, Host& host) override {
    trainer_.Forget(gibbs::StableHash(id), task, host);
  }
  void Settle(Host& host) override { trainer_.Settle(host); }
  void Expire(std::string_view id) override { trainer_.Expire(gibbs::StableHash(id)); }

  absl::Status SetPrior(const v1::SetPriorRequest& request, TaskScan tasks) override {
    return trainer_.SetPrior(request, tasks);
  }
  absl::Status Refit(TaskScan tasks, v1::RefitReply& reply) override {
    return trainer_.Refit(tasks, reply);
  }

  std::string Save() const override { return trainer_.Save(); }
  absl::Status Load(std::string_view saved) override { return trainer_.Load(saved); }
  void Succeed(const v1::ModelOptions& before, std::optional<std::int64_t> now) override {
    trainer_.Succeed(before, now);
  }
  std::size_t MemoryBytes() const override {
    return trainer_.MemoryBytes() + observer_.MemoryBytes();
  }
  std::size_t IndexBytes() const override { return index_.MemoryBytes(); }
  Peer* peer() override { return &peer_; }

 private:
  const Snapshot& snapshot() const { return trainer_.snapshot(); }

  template <class Request>
  Task TaskFor(const Request& request, const TaskRecord& record) const {
    return WithContext(trainer_.learned(), record,
                       request.has_attributes() ? &request.attributes() : nullptr,
                       request.context());
  }

  const std::shared_ptr<const v1::ModelOptions> options_;
  Trainer trainer_;
  Observer observer_;
  LinearPeer peer_{trainer_};
  mutable ItemIndex index_;
};

}  // namespace
}  // namespace linear

absl::StatusOr<std::unique_ptr<Learner>> MakeLinearLearner(const v1::ModelOptions& options,
                                                           const Tables& tables) {
  if ((options.has_items() && tables.items == nullptr) ||
      (CanShare(options) && tables.effects == nullptr)) {
    return absl::InternalError("a model with items or shared columns needs their tables");
  }
  ASSIGN_OR_RETURN(linear::Snapshot snapshot, linear::Snapshot::First(options));
  return std::make_unique<linear::LinearLearner>(std::move(snapshot), tables);
}

}  // namespace priorstream::learn
