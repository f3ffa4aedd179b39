#include "learn/linear/reading.h"

#include <algorithm>
#include <cmath>

#include "gibbs/posterior.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/shared_reading.h"
#include "learn/priors.h"
#include "learn/theorem.h"

namespace priorstream::learn::linear {
namespace {

using gibbs::Matrix;

void DescribeCandidate(const Learned& learned, Index c, v1::Candidate& out) {
  const Snapshot& snapshot = learned.snapshot;
  const meta::Candidate& candidate = snapshot.ensemble.candidates()[c];
  const meta::Family& family = *candidate.family;
  const gibbs::Units& units = family.units();
  const std::vector<std::string> names = snapshot.features.Coefficients();
  const Index count = snapshot.features.columns() - 1;
  gibbs::Prior prior = family.Mode();
  const auto to_user = [&](const gibbs::Component& component) {
    return snapshot.features.ToUser(units.ToUser(component, count));
  };
  for (gibbs::Component& component : prior.components) component = to_user(component);
  const double noise = prior.noise * units.LabelVariance();

  out.set_name(candidate.name);
  out.set_log_evidence(learned.accumulator.standing(c).log_evidence);
  *out.mutable_prior() = WritePrior(prior.components, names);
  if (snapshot.likelihood == nullptr) out.mutable_prior()->set_noise_variance(noise);
  for (const Matrix& covariance : family.MeanCovariances()) {
    const Matrix user = to_user({1, gibbs::Vector::Zero(covariance.rows()), covariance}).covariance;
    AppendMatrix(user.bottomRightCorner(std::ssize(names), std::ssize(names)),
                 *out.mutable_mean_covariance());
  }
  if (snapshot.items) snapshot.items->Describe(learned.items->size(), noise, out);
  if (learned.factors != nullptr) learned.factors->Describe(out);
  auto& parameters = *out.mutable_parameters();
  if (snapshot.counts != nullptr) parameters["dispersion"] = snapshot.dispersion;
  if (!snapshot.noise.favoured) return;
  const NoiseShape& shape = snapshot.noise.shape;
  out.mutable_prior()->set_noise_variance(
      RowNoise{std::exp(shape.center), shape.heaviness}.Variance());
  if (snapshot.by_task()) {
    parameters["noise_spread"] = std::sqrt(shape.spread);
    parameters["noise_drift"] = std::sqrt(shape.drift);
  }
  if (shape.heaviness > 0) parameters["tail_degrees"] = 1 / shape.heaviness;
}

}  // namespace

Rows ResolveRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                 int end) {
  thread_local RowStore store;
  thread_local std::vector<SharedTable::Message> seen;
  const Snapshot& snapshot = learned.snapshot;
  store.Clear();
  snapshot.features.Resolve(rows, begin, end, store);
  seen.resize(end - begin);
  for (int i = 0; learned.items != nullptr && i < end - begin; ++i) {
    Row& row = store.rows[i];
    const SharedTable::Entry* entry = learned.items->Find(SharedTable::Key(*rows.items[begin + i]));
    if (entry != nullptr)
      row.item = &(seen[i] = snapshot.items->WithPrior(entry->committed, *entry));
    if (learned.factors == nullptr) continue;
    row.factors = learned.factors->Forecast(task.tastes, entry, Left(snapshot, row.time, task));
  }
  const Rows resolved = store.Slice(0, end - begin);
  for (int i = 0; learned.effects != nullptr && i < end - begin; ++i) {
    thread_local std::vector<wide::Effect> effects;
    store.rows[i].shared = FindEffects(*learned.effects, resolved.SharedOf(i), task,
                                       ItemHash(rows, begin + i), effects);
  }
  return resolved;
}

void SetAttributes(const Snapshot& snapshot, const v1::NamedFeatures& attributes, Task& task) {
  task.attributes.clear();
  snapshot.features.Resolve(attributes, task.attributes);
}

Task WithContext(const Learned& learned, const TaskRecord& record,
                 const v1::NamedFeatures* attributes, const RowColumns& context) {
  const Snapshot& snapshot = learned.snapshot;
  Task task;
  task.Unpack(record);
  // They are for the candidates that the task is scored under, which may be more.
  task.filters.clear();
  TaskSolver::Local().Refresh(snapshot, task);
  if (attributes != nullptr) SetAttributes(snapshot, *attributes, task);
  Solved solved;
  const int count = static_cast<int>(context.labels.size());
  for (int begin = 0, end = 0; begin < count; begin = end) {
    end = EndOfRun(context, begin, std::min(begin + TaskSolver::MostLearned(snapshot), count));
    if (context.weight(begin) == 0) continue;
    TaskSolver::Local().Learn(snapshot, ResolveRows(learned, task, context, begin, end), nullptr,
                              task, solved);
    if (learned.factors == nullptr) continue;
    learned.factors->Learn(learned.items->Find(SharedTable::Key(*context.items[begin])),
                           solved.news.clue, task.tastes);
  }
  return task;
}

void ForecastRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                  int end, absl::FunctionRef<void(int first, const Rows&, const Solved&)> visit) {
  const int most = TaskSolver::MostQueried(learned.snapshot, !rows.times.empty());
  thread_local Solved solved;
  for (; begin < end; begin += most) {
    const Rows some = ResolveRows(learned, task, rows, begin, std::min(begin + most, end));
    TaskSolver::Local().Query(learned.snapshot, some, task, solved);
    solved.Weigh(learned.accumulator);
    visit(begin, some, solved);
  }
}

void PredictRows(const Learned& learned, const Task& task, const RowColumns& rows, int begin,
                 int end, std::span<const double> levels, const PredictionColumns& out) {
  ForecastRows(learned, task, rows, begin, end,
               [&](int first, const Rows& some, const Solved& solved) {
                 Mix(learned.snapshot, some, solved, levels, From(out, first, levels.size()));
               });
}

void PredictRows(const Learned& learned, const Task& task, const v1::Rows& rows,
                 std::span<const double> levels, v1::Predictions& out) {
  const int count = RowCount(learned.snapshot.options(), rows);
  PredictRows(learned, task, rows, 0, count, levels,
              Extend(out, count, levels.size(), !rows.labels().empty()));
}

double LogPartitionOf(const Learned& learned, const Task& task) {
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(learned.snapshot, task);
  gibbs::MixtureSolver solver;
  solver.Solve(*learned.best().published, potential);
  return solver.LogPartition(potential.extent());
}

std::vector<PosteriorPart> PosteriorParts(const Learned& learned,
                                          const gibbs::Potential& potential) {
  const meta::Ensemble& ensemble = learned.snapshot.ensemble;
  const meta::Accumulator& now = learned.accumulator;
  const double leading = now.standing(ensemble.Best(now)).log_weight;
  std::vector<PosteriorPart> parts;
  gibbs::MixtureSolver solver;
  double total = 0;
  for (Index c = 0; c < std::ssize(ensemble.candidates()); ++c) {
    if (!ensemble.IsUsed(c)) continue;
    const gibbs::FactoredPrior& prior = *ensemble.candidates()[c].published;
    std::vector<double> probabilities = {1};
    if (prior.gaussians().size() > 1) {
      solver.Solve(prior, potential);
      solver.LogPartition(potential.extent(), probabilities);
    }
    const double weight = std::exp(now.standing(c).log_weight - leading);
    total += weight;
    for (Index k = 0; k < std::ssize(probabilities); ++k) {
      parts.push_back({weight * probabilities[k], &prior, c, k});
    }
  }
  for (PosteriorPart& part : parts) part.weight /= total;
  return parts;
}

void DescribePosterior(const Learned& learned, const Task& task, v1::Posterior& out) {
  const Snapshot& snapshot = learned.snapshot;
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(snapshot, task);
  std::vector<gibbs::Component> components;
  double leading = 0;
  for (const PosteriorPart& part : PosteriorParts(learned, potential)) {
    if (part.candidate == snapshot.ensemble.Best(learned.accumulator)) {
      out.add_component_probabilities(part.weight);
      leading += part.weight;
    }
    if (part.weight < 1e-15) continue;
    const auto [mean, factor] = gibbs::PosteriorOf(*part.prior, part.component, potential);
    components.push_back(
        part.prior->units().ToUser({part.weight, mean, gibbs::Multiply(factor, factor.transpose())},
                                   snapshot.features.columns() - 1));
    // Collapsed as it goes: a finite family may have thousands of parts.
    components = {gibbs::Collapse(components)};
  }
  for (double& probability : *out.mutable_component_probabilities()) probability /= leading;
  components[0].covariance *= task.guard.widening();
  components[0].mean[0] += task.guard.level().mean;
  components[0].covariance(0, 0) += task.guard.level().variance;
  v1::Prior whole =
      WritePrior({snapshot.features.ToUser(components[0])}, snapshot.features.Coefficients());
  out.mutable_features()->Swap(whole.mutable_features());
  out.mutable_mean()->Swap(whole.mutable_components(0)->mutable_mean());
  out.mutable_covariance()->Swap(whole.mutable_components(0)->mutable_covariance());
}

std::vector<double> Coefficients(const Learned& learned, const Task& task) {
  v1::Posterior posterior;
  DescribePosterior(learned, task, posterior);
  const std::vector<Index> columns = learned.snapshot.features.UserColumns();
  std::vector<double> coefficients(columns.size());
  const Index first = std::ssize(columns) - posterior.mean_size();
  for (int i = 0; i < posterior.mean_size(); ++i)
    coefficients[columns[first + i]] = posterior.mean(i);
  return coefficients;
}

std::vector<double> UsualRow(const Snapshot& snapshot) {
  const Features& features = snapshot.features;
  std::vector<double> usual(features.columns());
  usual[gibbs::kConstant] = 1;
  for (Index j = gibbs::kFirstFeature;
       j < std::min(features.columns(), snapshot.units.center.size()); ++j) {
    const bool category = features.Name(j).find('=') != std::string::npos;
    if (j != features.slope_column() && !category) usual[j] = snapshot.units.center[j];
  }
  return usual;
}

void DescribeCache(const Snapshot& snapshot, const Task& task, v1::Cache& out) {
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(snapshot, task);
  const Index n = potential.rows();
  const Matrix rows = gibbs::RowMatrix::Map(potential.row(0), n, potential.stride())(
      Eigen::all, snapshot.features.UserColumns());
  const Matrix gram = gibbs::Multiply(
      rows.transpose(), gibbs::Vector::Map(potential.weights(), n).asDiagonal() * rows);
  const Index d = potential.columns() - (snapshot.features.intercept() ? 1 : 2);
  out.set_weight(potential.tally().weight);
  AppendMatrix(gram.bottomRightCorner(d, d), *out.mutable_a());
  AppendMatrix(gram.col(gibbs::kTarget).tail(d), *out.mutable_b());
  const double constant = snapshot.likelihood == nullptr ? 0 : -2 * potential.tally().log_scale;
  out.set_c(gram(gibbs::kTarget, gibbs::kTarget) + constant);
}

void DescribePrior(const Learned& learned, v1::GetPriorReply& out) {
  const Snapshot& snapshot = learned.snapshot;
  const meta::Ensemble& ensemble = snapshot.ensemble;
  const std::vector<double> weights = ensemble.Weights(learned.accumulator);
  for (Index c = 0; c < std::ssize(weights); ++c) {
    DescribeCandidate(learned, c, *out.add_candidates());
    out.mutable_candidates()->rbegin()->set_weight(weights[c]);
  }
  *out.mutable_prior() =
      out.candidates(static_cast<int>(ensemble.Best(learned.accumulator))).prior();
  if (learned.effects != nullptr) DescribeGroups(learned, *out.mutable_shared());
  out.set_frozen(ensemble.frozen());
  const bool laplace = snapshot.learns() && !snapshot.options().variational();
  ReportTheorem(
      snapshot.options(),
      {snapshot.likelihood == nullptr ? nullptr
                                      : "posteriors are by expectation propagation, not exact",
       laplace ? "the hyper-posterior is a Laplace approximation" : nullptr},
      out);
}

}  // namespace priorstream::learn::linear
