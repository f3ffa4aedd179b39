#include "learn/sampled/sampled_learner.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/priors.h"
#include "learn/sampled/refusals.h"
#include "learn/sampled/sampled_family.h"
#include "learn/sampled/sampled_options.h"
#include "learn/sampled/sampled_rank.h"
#include "learn/sampled/version_clock.h"
#include "learn/theorem.h"
#include "meta/stored.h"

namespace priorstream::learn {
namespace {

// What tasks are solved under.
struct SampledPrior {
  gibbs::Units units;
  meta::ScoredFamily::Blend blend;
};

class SampledLearner final : public Learner {
 public:
  SampledLearner(const v1::ModelOptions& options, const std::vector<meta::FactoredMixture>& given)
      : options_(options),
        names_(CoefficientNames(options)),
        solver_(SolverOf(options)),
        rows_(options),
        family_(options, solver_, given) {
    Publish();
  }

  void Observe(std::span<Observation> batch, Host& host) override {
    for (Observation& observation : batch) {
      observation.status = Learn(*observation.request, *observation.task, *observation.reply, host);
    }
  }

  absl::Status Predict(const v1::PredictRequest& request, const TaskRecord& task,
                       v1::PredictReply& reply) const override {
    ASSIGN_OR_RETURN(const TaskRecord record,
                     Extended(request, request.rows(), request.context(), task));
    const auto posterior = Solve(record);
    PredictAll(*posterior, request.rows(), request.quantiles(), *reply.mutable_predictions());
    reply.set_prior_version(prior_version());
    reply.set_history(rows_.Count(task));
    if (request.want_posterior()) Describe(*posterior, *reply.mutable_posterior());
    return absl::OkStatus();
  }

  absl::Status Rank(const v1::RankRequest& request, const TaskRecord& task,
                    v1::RankReply& reply) const override {
    const v1::Rows& rows = request.candidates();
    ASSIGN_OR_RETURN(const TaskRecord record, Extended(request, rows, request.context(), task));
    const auto posterior = Solve(record);
    const std::uint64_t history = KeptRows::Hash(record);
    const Policy policy = Policy::Of(request, options_.seed(), history);
    gibbs::Random random(
        {options_.seed(), policy.seed, gibbs::StableHash(request.task()), history});
    reply.set_prior_version(prior_version());
    const auto candidate = [&](int i) { return RowAt(rows, i); };
    return RankByPosterior(policy, RowCount(options_, rows), *posterior, candidate, random, reply);
  }

  void GetTask(std::string_view /*id*/, const TaskRecord& task,
               v1::GetTaskReply& reply) const override {
    const auto posterior = Solve(task);
    reply.set_rows(rows_.Count(task));
    reply.mutable_cache()->set_weight(rows_.Weight(task));
    Describe(*posterior, *reply.mutable_posterior());
    ReportPartition(*posterior, task, reply);
  }

  void GetPrior(v1::GetPriorReply& reply) const override {
    const meta::ScoredFamily& family = family_.family();
    const Eigen::ArrayXd weights = family.Weights();
    for (const meta::ScoredFamily::Candidate& candidate : family.candidates()) {
      v1::Candidate& out = *reply.add_candidates();
      out.set_name(candidate.name);
      out.set_weight(weights[reply.candidates_size() - 1]);
      out.set_log_evidence(candidate.log_evidence);
      Describe(candidate.mixture, out);
    }
    *reply.mutable_prior() = frozen_ ? InUserUnits(prior_.blend.prior, prior_.units)
                                     : reply.candidates(static_cast<int>(family.Leader())).prior();
    reply.set_prior_version(prior_version());
    reply.set_frozen(frozen_);
    const bool papers = family_.given() || options_.variational();
    const char* obstacle = options_.family().has_isolation()
                               ? "the prior's units are learned"
                               : "the hyper-posterior is a Laplace approximation, not variational";
    const char* within = "the posteriors within tasks are variational, which is Open Question 1";
    ReportTheorem(options_, {papers ? nullptr : obstacle, solver_.variational() ? within : nullptr},
                  reply);
  }

  std::uint64_t prior_version() const override { return clock_.version(); }

  void Forget(std::string_view id, const TaskRecord& task, Host& host) override {
    family_.Replace(id, task, {});
    NextVersion(host);
  }

  void Expire(std::string_view id) override { family_.Expire(id); }

  absl::Status SetPrior(const v1::SetPriorRequest& request, TaskScan tasks) override {
    // How many tasks' evidence a starting prior is worth.
    constexpr double kStrength = 100;
    RETURN_IF_ERROR(CheckPriorMode(options_, request, frozen_, family_.family().candidates().size(),
                                   CanStartFromPrior(options_.family())));
    const bool adds = request.mode() == v1::SetPriorRequest::MODE_ADD;
    const bool freezes = request.mode() == v1::SetPriorRequest::MODE_FREEZE;
    if (request.has_prior()) {
      ASSIGN_OR_RETURN(const meta::FactoredMixture given,
                       ReadMixture(request.prior(), "prior", options_));
      if (adds) {
        RETURN_IF_ERROR(family_.Add(given, tasks));
      } else if (freezes && !options_.family().has_fixed()) {
        prior_ = {rows_.Identity(), {given, static_cast<int>(given.size())}};
      } else {
        RETURN_IF_ERROR(CheckSize(given));
        family_.Start(given, kStrength);
      }
    }
    if (!adds) frozen_ = freezes && !options_.family().has_fixed();
    Advance();
    return absl::OkStatus();
  }

  absl::Status Refit(TaskScan tasks, v1::RefitReply& reply) override {
    RETURN_IF_ERROR(RefuseFrozenRefit(frozen_));
    RETURN_IF_ERROR(family_.Refit(tasks));
    Advance();
    reply.set_prior_version(prior_version());
    return tasks([&](std::string_view, const TaskRecord& task) {
      v1::GetTaskReply solved;
      ReportPartition(*Solve(task), task, solved);
      reply.set_tasks(reply.tasks() + 1);
      reply.set_log_likelihood(reply.log_likelihood() + solved.log_partition());
    });
  }

  std::string Save() const override {
    state::SampledLearner stored;
    *stored.mutable_clock() = clock_.state();
    family_.Save(stored);
    *stored.mutable_prior_units() = meta::Stored(prior_.units);
    meta::ScoredMixture(meta::ScoredMixture::Shape::kGiven, prior_.blend.prior)
        .Save(*stored.mutable_prior());
    stored.set_leading(prior_.blend.leading);
    stored.set_frozen(frozen_);
    return stored.SerializeAsString();
  }

  absl::Status Load(std::string_view saved) override {
    state::SampledLearner stored;
    if (!stored.ParseFromArray(saved.data(), static_cast<int>(saved.size())) ||
        stored.family().candidates().empty() || stored.prior().parts().empty() ||
        stored.prior().parts(0).mean().values_size() != rows_.dimension()) {
      return absl::DataLossError("the model's stored state does not fit its options");
    }
    clock_.Load(stored.clock());
    family_.Load(stored);
    prior_ = {meta::Restored(stored.prior_units()),
              {meta::ScoredMixture(stored.prior()).Centre(), stored.leading()}};
    frozen_ = stored.frozen();
    return absl::OkStatus();
  }

  std::size_t MemoryBytes() const override { return family_.bytes(); }

 private:
  using Levels = google::protobuf::RepeatedField<double>;

  // Checks a request, and returns the task with the `labelled` rows added.
  template <typename Request>
  absl::StatusOr<TaskRecord> Extended(const Request& request, const v1::Rows& predicted,
                                      const v1::Rows& labelled, TaskRecord task) const {
    RETURN_IF_ERROR(CheckRequest(options_, request));
    if (request.attributes().ByteSizeLong() > 0 || !predicted.named().empty() ||
        !labelled.named().empty()) {
      return Invalid("named features, categories and attributes are not available with ",
                     solver_.name(), "; send numeric columns in features");
    }
    rows_.Append(labelled, task);
    if (rows_.Count(task) <= KeptRows::kLimit) return task;
    return Invalid("the task would have ", rows_.Count(task), " rows, and the limit with ",
                   solver_.name(), " is ", KeptRows::kLimit);
  }

  absl::Status CheckSize(const meta::FactoredMixture& start) const {
    const v1::Family& family = options_.family();
    const std::size_t wanted = family.has_mixture() ? family.mixture().components() : 1;
    if (family.has_fixed() || wanted == 0 || start.size() == wanted) return absl::OkStatus();
    return Invalid("prior has ", start.size(), " components, but the model's family has ", wanted);
  }

  // Learns the rows of `known`, with which `record` begins. The seed depends on
  // no later row, and not on the task's id.
  std::unique_ptr<TaskPosterior> Begin(const TaskRecord& known, const TaskRecord& record) const {
    std::unique_ptr<TaskPosterior> posterior = solver_.Begin(
        rows_.Standardised(record, prior_.units), prior_.blend.prior,
        KeptRows::Hash(known) ^ gibbs::StableHash({options_.seed(), prior_version()}));
    posterior->LearnUpTo(rows_.Count(known));
    return posterior;
  }
  std::unique_ptr<TaskPosterior> Solve(const TaskRecord& record) const {
    return Begin(record, record);
  }

  TaskPosterior::Row RowAt(const v1::Rows& rows, int i) const {
    return {rows_.Design(rows, i, prior_.units), KeptRows::Offset(rows, i, prior_.units)};
  }

  void PredictRow(const TaskPosterior& posterior, const v1::Rows& rows, int i, const Levels& levels,
                  v1::Predictions& out) const {
    posterior.Predict(RowAt(rows, i),
                      rows.labels().empty() ? std::nullopt : std::optional(rows.labels(i)),
                      {levels.data(), static_cast<std::size_t>(levels.size())},
                      options_.has_label_range() ? &options_.label_range() : nullptr, out);
  }

  void PredictAll(const TaskPosterior& posterior, const v1::Rows& rows, const Levels& levels,
                  v1::Predictions& out) const {
    for (int i = 0; i < RowCount(options_, rows); ++i) PredictRow(posterior, rows, i, levels, out);
  }

  template <typename Reply>
  void ReportPartition(const TaskPosterior& posterior, const TaskRecord& record,
                       Reply& reply) const {
    const TaskPosterior::Evidence evidence = posterior.EvidenceOf(0, prior_.blend.leading);
    // Squared loss is reported as a density, as its exact learner does.
    const double constant =
        options_.loss().has_squared()
            ? 0.5 * rows_.Weight(record) * std::log(solver_.loss.alpha / std::numbers::pi)
            : 0;
    reply.set_log_partition(evidence.log_partition + constant);
    reply.set_log_partition_error(evidence.error);
    reply.set_prior_version(prior_version());
  }

  void Describe(const TaskPosterior& posterior, v1::Posterior& out) const {
    const gibbs::Component moments = rows_.ToUser(posterior.Moments(), prior_.units);
    const Eigen::ArrayXd shares = posterior.EvidenceOf(0, prior_.blend.leading).shares;
    out.mutable_features()->Assign(names_.begin(), names_.end());
    AppendMatrix(moments.mean, *out.mutable_mean());
    AppendMatrix(moments.covariance, *out.mutable_covariance());
    out.mutable_component_probabilities()->Assign(shares.begin(), shares.end());
  }

  v1::Prior InUserUnits(const meta::FactoredMixture& mixture, const gibbs::Units& units) const {
    std::vector<gibbs::Component> components = meta::Unfactored(mixture);
    for (gibbs::Component& component : components) component = rows_.ToUser(component, units);
    v1::Prior prior = WritePrior(components, names_);
    if (options_.loss().has_squared()) prior.set_noise_variance(0.5 / solver_.loss.alpha);
    return prior;
  }

  void Describe(const meta::ScoredMixture& mixture, v1::Candidate& out) const {
    *out.mutable_prior() = InUserUnits(mixture.Mode(), family_.units());
    if (mixture.shape() == meta::ScoredMixture::Shape::kGiven) return;
    for (int k = 0; k < mixture.size(); ++k) {
      const gibbs::Component spread{1, Eigen::VectorXd::Zero(rows_.dimension()),
                                    mixture.mean_covariance(k)};
      AppendMatrix(rows_.ToUser(spread, family_.units()).covariance,
                   *out.mutable_mean_covariance());
      if (!mixture.variational()) continue;
      const meta::Variational q = mixture.Parameters();
      (*out.mutable_parameters())[absl::StrCat("b/", k)] = q.b[k];
      (*out.mutable_parameters())[absl::StrCat("delta/", k)] = q.delta[k];
    }
  }

  absl::Status Learn(const v1::ObserveRequest& request, TaskRecord& task, v1::ObserveReply& reply,
                     Host& host) {
    const v1::Rows& rows = request.rows();
    ASSIGN_OR_RETURN(TaskRecord record, Extended(request, request.queries(), rows, task));
    Eigen::Index learned = rows_.Count(task);
    reply.set_history(learned);
    const auto posterior = Begin(task, record);
    for (int i = 0; i < rows.labels_size(); ++i) {
      PredictRow(*posterior, rows, i, request.quantiles(), *reply.mutable_predictions());
      if (WeightOf(rows, i) > 0) posterior->LearnUpTo(++learned);
    }
    if (request.has_queries()) {
      PredictAll(*posterior, request.queries(), request.quantiles(), *reply.mutable_queries());
    }
    ReportPartition(*posterior, record, reply);
    if (request.want_posterior()) Describe(*posterior, *reply.mutable_posterior());
    if (record.size() == task.size()) return absl::OkStatus();

    family_.Replace(request.task(), task, record);
    task = std::move(record);
    if (clock_.Count(learned - reply.history())) {
      NextVersion(host);
    } else if (options_.family().has_finite() &&
               options_.estimator() == v1::ModelOptions::ESTIMATOR_AVERAGE) {
      Publish();
    }
    return absl::OkStatus();
  }

  // Learning goes on behind a frozen prior.
  void NextVersion(Host& host) {
    if (options_.family().has_fixed()) return;
    std::optional<SampledFamily> next;
    host.WithReaders([&] { next.emplace(family_).Learn(); });
    family_ = *std::move(next);
    frozen_ ? clock_.Postpone(GrowthParts()) : Advance();
  }

  // A refit costs passes over every task, and a step almost nothing.
  int GrowthParts() const { return family_.streaming() ? 16 : 3; }

  void Advance() {
    clock_.Advance(GrowthParts());
    Publish();
  }

  void Publish() {
    if (frozen_) return;
    const meta::ScoredFamily& family = family_.family();
    prior_.units = family_.units();
    if (options_.estimator() == v1::ModelOptions::ESTIMATOR_AVERAGE) {
      prior_.blend = family.Average();
      return;
    }
    gibbs::Random random({options_.seed(), prior_version()});
    prior_.blend.prior = options_.estimator() == v1::ModelOptions::ESTIMATOR_DRAW
                             ? family.Draw(random)
                             : family.candidates()[family.Leader()].mixture.Mode();
    prior_.blend.leading = static_cast<int>(prior_.blend.prior.size());
  }

  v1::ModelOptions options_;
  std::vector<std::string> names_;
  SampledSolver solver_;
  KeptRows rows_;
  SampledFamily family_;
  SampledPrior prior_;
  VersionClock clock_;
  bool frozen_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Learner>> MakeSampledLearner(const v1::ModelOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<meta::FactoredMixture> given, GivenMixtures(options));
  return std::make_unique<SampledLearner>(options, given);
}

}  // namespace priorstream::learn
