#include "learn/choice/choice_learner.h"

#include <string>
#include <utility>

#include "api/status_macros.h"
#include "learn/catalogue.h"
#include "learn/checks.h"
#include "learn/choice/choice_peer.h"
#include "learn/choice/lists.h"
#include "learn/choice/observe.h"
#include "learn/choice/outlook.h"
#include "learn/choice/take_back.h"
#include "learn/options.h"
#include "learn/theorem.h"

namespace priorstream::learn {
namespace choice {
namespace {

class ChoiceLearner final : public Learner {
 public:
  ChoiceLearner(const v1::ModelOptions& options, SharedTable& items) : learned_(options, items) {}

  void Observe(std::span<Observation> batch, Host& host) override {
    for (Observation& observation : batch) {
      if (observation.request != nullptr) {
        observation.status = CheckRequest(learned_.options, *observation.request);
      }
      if (observation.status.ok()) observation.status = ObserveRows(learned_, observation, host);
    }
  }
  bool TakesBlock(const RowBlock& block) const override {
    return CheckBlock(learned_.options, block).ok();
  }

  absl::Status Predict(const v1::PredictRequest& request, const TaskRecord& task,
                       v1::PredictReply& reply) const override {
    RETURN_IF_ERROR(CheckRequest(learned_.options, request));
    TaskRecord room;
    const TaskRecord& whole = WithContext(learned_, task, request.context(), room);
    PredictRows(learned_, whole, request.rows(), SpanOf(request.quantiles()),
                *reply.mutable_predictions(),
                request.want_parts() ? reply.mutable_parts() : nullptr);
    reply.set_prior_version(prior_version());
    reply.set_history(RowsOf(task));
    if (request.want_posterior()) DescribeTask(learned_, whole, *reply.mutable_posterior());
    return absl::OkStatus();
  }

  absl::Status Rank(const v1::RankRequest& request, const TaskRecord& task,
                    v1::RankReply& reply) const override {
    RETURN_IF_ERROR(CheckRequest(learned_.options, request));
    reply.set_prior_version(prior_version());
    if (request.candidates().items().empty()) {
      reply.set_warning("candidates is empty; Recommend chooses from the whole catalogue");
    }
    return RankChoices(learned_, task, request, reply);
  }

  absl::Status Recommend(const v1::RecommendRequest& request, const TaskRecord& task,
                         const Pages& /*pages*/, v1::RecommendReply& reply) const override {
    RETURN_IF_ERROR(CheckRequest(learned_.options, request));
    reply.set_prior_version(prior_version());
    reply.set_history(RowsOf(task));
    return RecommendChoices(learned_, task, request, reply);
  }

  absl::Status ListItems(const v1::ListItemsRequest& request,
                         v1::ListItemsReply& reply) const override {
    const auto describe = [&](const SharedTable::Entry& entry, v1::ListItemsReply::Item& listed) {
      const ItemView item(entry.state);
      listed.set_effect(learned_.weights.Score(ItemSignals(item, learned_.influence.clock(), 0)));
      listed.set_effect_sd(ScoreSd(item));
      if (!request.want_embeddings()) return;
      for (int d = 0; d < kEmbeddingSize; ++d) listed.add_embedding(item.embedding()[d]);
    };
    return ListCatalogue(learned_.table, request, describe, reply);
  }

  absl::Status SimilarItems(const v1::SimilarItemsRequest& request,
                            v1::SimilarItemsReply& reply) const override {
    return ListSimilar(learned_, request, reply);
  }

  absl::Status UpdateItems(const v1::UpdateItemsRequest& request, Host& host,
                           v1::UpdateItemsReply& reply) override {
    absl::Status status;
    host.WithReaders([&] { status = CheckUpdates(learned_.table, request); });
    RETURN_IF_ERROR(status);
    const auto refeatured = [&](SharedTable::Entry& item, const FeatureList& before) {
      learned_.kinds.Refeature(learned_.table, item, before);
    };
    ApplyUpdates(learned_.table, request, refeatured, host, reply);
    for (const auto& update : request.items()) learned_.Promote(learned_.NumberOf(update.item()));
    return absl::OkStatus();
  }

  void GetTask(std::string_view /*id*/, const TaskRecord& task,
               v1::GetTaskReply& reply) const override {
    reply.set_rows(RowsOf(task));
    reply.mutable_cache()->set_weight(History(task).Get(History::kWeight));
    DescribeTask(learned_, task, *reply.mutable_posterior());
    reply.set_prior_version(prior_version());
  }

  void GetPrior(v1::GetPriorReply& reply) const override {
    v1::Candidate& candidate = *reply.add_candidates();
    candidate.set_name("choice");
    candidate.set_weight(1);
    learned_.weights.Describe(candidate);
    *reply.mutable_prior() = candidate.prior();
    reply.set_prior_version(prior_version());
    ReportTheorem(learned_.options, {}, reply);
  }

  std::uint64_t prior_version() const override { return learned_.weights.steps(); }

  std::optional<std::int64_t> TimeOf(const TaskRecord& task) const override {
    const double newest = History(task).Get(History::kNewest);
    return newest == kUntimed ? std::nullopt : std::optional(WholeTime(newest));
  }

  absl::Status Retract(const v1::RetractRequest& request, TaskRecord& task, Host& host) override {
    RETURN_IF_ERROR(CheckRequest(learned_.options, request));
    return RetractChoices(learned_, request, task, host);
  }
  std::uint64_t RowsOf(const TaskRecord& task) const override { return History(task).rows(); }

  absl::StatusOr<std::uint64_t> Withdraw(std::string_view id, const TaskRecord& task,
                                         Host& host) override {
    return WithdrawChoices(learned_, id, task, host);
  }
  void DropPages(std::string_view id, const TaskRecord& task, Host& host) override {
    DropTrail(id, task, host);
    if (learned_.options.trail_rows() > 0) DropFirstRows(id, task, host);
  }
  void Forget(std::string_view /*id*/, const TaskRecord& task, Host& /*host*/) override {
    learned_.influence.RemoveTask(History(task));
  }
  // Nothing is kept of a task but its record and its pages.
  void Expire(std::string_view /*id*/) override {}

  absl::Status SetPrior(const v1::SetPriorRequest& /*request*/, TaskScan /*tasks*/) override {
    return absl::FailedPreconditionError(
        "SetPrior is not available with choice loss: the signals' weights mean nothing without "
        "the counts that they were learned on");
  }
  absl::Status Refit(TaskScan /*tasks*/, v1::RefitReply& /*reply*/) override {
    return absl::FailedPreconditionError(
        "Refit is not available with choice loss, which learns as the rows come; replay the log "
        "into a new model");
  }

  std::string Save() const override { return learned_.Save(); }
  absl::Status Load(std::string_view saved) override { return learned_.Load(saved); }
  std::size_t MemoryBytes() const override {
    // Each is in a list and in a hash table.
    constexpr std::size_t kPooledBytes = 16;
    return sizeof(*this) +
           kPooledBytes * (learned_.urn.items().size() + learned_.front.items().size() +
                           learned_.reserve.items().size());
  }
  std::size_t IndexBytes() const override { return learned_.kinds.bytes(); }
  Peer* peer() override { return &peer_; }

 private:
  Learned learned_;
  ChoicePeer peer_{*this, learned_};
};

}  // namespace
}  // namespace choice

bool HasChoices(const v1::ModelOptions& options) { return options.loss().has_choice(); }

absl::Status ResolveChoiceOptions(v1::ModelOptions& options) {
  using Options = v1::ModelOptions;
  if (!options.family().has_automatic()) {
    return Invalid("the ", FamilyName(options.family()),
                   " family is not available with choice loss");
  }
  const v1::ItemOptions& items = *options.mutable_items();
  for (const auto& [name, given] :
       {std::pair("features", !options.features().empty()),
        {"no_intercept", options.no_intercept()},
        {"label_range", options.has_label_range()},
        {"bernstein_constant", options.has_bernstein_constant()},
        {"alpha", options.alpha() != 1},
        {"beta", options.has_beta()},
        {"estimator", options.estimator() != Options::ESTIMATOR_AVERAGE},
        {"inference", options.inference() != Options::INFERENCE_DEFAULT},
        {"particles", options.particles() != 0},
        {"items.no_effects", items.no_effects()},
        {"items.no_slope", items.no_slope()},
        {"items.no_mood", items.no_mood()},
        {"prior_half_life", options.has_prior_half_life()},
        {"noise", options.noise() != Options::NOISE_DEFAULT},
        {"tails", options.tails() != Options::TAILS_DEFAULT},
        {"factors", options.factors().automatic() || options.factors().count() > 0}}) {
    if (given) return Invalid(name, " is not available with choice loss");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Learner>> MakeChoiceLearner(const v1::ModelOptions& options,
                                                           SharedTable* items) {
  if (items == nullptr)
    return Invalid("choice loss needs a table of items, and there is none here");
  return std::make_unique<choice::ChoiceLearner>(options, *items);
}

}  // namespace priorstream::learn
