#include "learn/linear/reading.h"

#include <algorithm>
#include <cmath>

#include "gibbs/posterior.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/priors.h"
#include "learn/theorem.h"

namespace priorstream::learn::linear {
namespace {

using gibbs::Matrix;

void DescribeCandidate(const Model& model, const meta::Candidate& candidate, v1::Candidate& out) {
  const meta::Family& family = *candidate.family;
  const gibbs::Units& units = family.units();
  const std::vector<std::string> names = model.features.Coefficients();
  const Index count = model.features.columns() - 1;
  gibbs::Prior prior = family.Mode();
  for (gibbs::Component& component : prior.components) component = units.ToUser(component, count);
  const double noise = prior.noise * units.LabelVariance();

  out.set_name(candidate.name);
  out.set_log_evidence(candidate.log_evidence);
  *out.mutable_prior() = WritePrior(prior.components, names);
  if (model.likelihood == nullptr) out.mutable_prior()->set_noise_variance(noise);
  for (const Matrix& covariance : family.MeanCovariances()) {
    const Matrix user =
        units.ToUser({1, gibbs::Vector::Zero(covariance.rows()), covariance}, count).covariance;
    AppendMatrix(user.bottomRightCorner(std::ssize(names), std::ssize(names)),
                 *out.mutable_mean_covariance());
  }
  if (model.items) model.items->Describe(noise, out);
}

}  // namespace

RowRange RunOfRows(const v1::Rows& rows, int begin, int most) {
  const int limit = begin + std::min(most, rows.labels_size() - begin);
  if (rows.weights().empty()) return {rows, begin, limit};
  int end = begin + 1;
  while (end < limit && (rows.weights(end) > 0) == (rows.weights(begin) > 0)) ++end;
  return {rows, begin, end};
}

Task WithContext(const Model& model, const TaskRecord& record, const v1::NamedFeatures* attributes,
                 const v1::Rows& context) {
  Task task;
  task.Unpack(record);
  if (attributes != nullptr) model.features.Resolve(*attributes, task.attributes);
  Chunk chunk;
  for (int begin = 0; begin < context.labels_size();) {
    const RowRange range = RunOfRows(context, begin, TaskSolver::MostLearned(model));
    if (WeightOf(context, begin) > 0) TaskSolver::Local().Learn(model, range, nullptr, task, chunk);
    begin = range.end;
  }
  return task;
}

void PredictRows(const Model& model, const Task& task, const v1::Rows& rows,
                 absl::Span<const double> levels, v1::Predictions& out) {
  const int count = RowCount(model.options, rows);
  const int most = TaskSolver::MostQueried(model, rows);
  thread_local Chunk chunk;
  // At once, so that a large reply leaves no smaller copies behind.
  out.mutable_mean()->Reserve(count);
  out.mutable_sd()->Reserve(count);
  out.mutable_quantiles()->Reserve(count * static_cast<int>(levels.size()));
  for (int begin = 0; begin < count; begin += most) {
    const RowRange range{rows, begin, std::min(begin + most, count)};
    TaskSolver::Local().Query(model, range, task, chunk);
    Mix(model, range, chunk, levels, out);
  }
}

double LogPartitionOf(const Model& model, const Task& task) {
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(model, task);
  gibbs::MixtureSolver solver;
  solver.Solve(*model.ensemble.candidates()[model.ensemble.Leader()].published, potential);
  return solver.LogPartition(potential.extent());
}

std::vector<PosteriorPart> PosteriorParts(const Model& model, const gibbs::Potential& potential) {
  const meta::Ensemble& ensemble = model.ensemble;
  const double leading = ensemble.candidates()[ensemble.Leader()].log_weight;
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
    const double weight = std::exp(ensemble.candidates()[c].log_weight - leading);
    total += weight;
    for (Index k = 0; k < std::ssize(probabilities); ++k) {
      parts.push_back({weight * probabilities[k], &prior, c, k});
    }
  }
  for (PosteriorPart& part : parts) part.weight /= total;
  return parts;
}

void DescribePosterior(const Model& model, const Task& task, v1::Posterior& out) {
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(model, task);
  std::vector<gibbs::Component> components;
  double leading = 0;
  for (const PosteriorPart& part : PosteriorParts(model, potential)) {
    if (part.candidate == model.ensemble.Leader()) {
      out.add_component_probabilities(part.weight);
      leading += part.weight;
    }
    if (part.weight < 1e-15) continue;
    const auto [mean, factor] = gibbs::PosteriorOf(*part.prior, part.component, potential);
    components.push_back(
        part.prior->units().ToUser({part.weight, mean, gibbs::Multiply(factor, factor.transpose())},
                                   model.features.columns() - 1));
    // Collapsed as it goes: a finite family may have thousands of parts.
    components = {gibbs::Collapse(components)};
  }
  for (double& probability : *out.mutable_component_probabilities()) probability /= leading;
  v1::Prior whole = WritePrior(components, model.features.Coefficients());
  out.mutable_features()->Swap(whole.mutable_features());
  out.mutable_mean()->Swap(whole.mutable_components(0)->mutable_mean());
  out.mutable_covariance()->Swap(whole.mutable_components(0)->mutable_covariance());
}

void DescribeCache(const Model& model, const Task& task, v1::Cache& out) {
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(model, task);
  const Index n = potential.rows();
  const Matrix rows =
      gibbs::RowMatrix::Map(potential.row(0), n, potential.stride()).leftCols(potential.columns());
  const Matrix gram = gibbs::Multiply(
      rows.transpose(), gibbs::Vector::Map(potential.weights(), n).asDiagonal() * rows);
  const Index d = potential.columns() - (model.features.intercept() ? 1 : 2);
  out.set_weight(potential.tally().weight);
  AppendMatrix(gram.bottomRightCorner(d, d), *out.mutable_a());
  AppendMatrix(gram.col(gibbs::kTarget).tail(d), *out.mutable_b());
  const double constant = model.likelihood == nullptr ? 0 : -2 * potential.tally().log_scale;
  out.set_c(gram(gibbs::kTarget, gibbs::kTarget) + constant);
}

void DescribePrior(const Model& model, v1::GetPriorReply& out) {
  const meta::Ensemble& ensemble = model.ensemble;
  const std::vector<double> weights = ensemble.Weights();
  for (const meta::Candidate& candidate : ensemble.candidates()) {
    DescribeCandidate(model, candidate, *out.add_candidates());
    out.mutable_candidates()->rbegin()->set_weight(weights[out.candidates_size() - 1]);
  }
  *out.mutable_prior() = out.candidates(static_cast<int>(ensemble.Leader())).prior();
  out.set_frozen(ensemble.frozen());
  const bool laplace = model.learns() && !model.options.variational();
  ReportTheorem(
      model.options,
      {model.likelihood == nullptr ? nullptr
                                   : "posteriors are by expectation propagation, not exact",
       laplace ? "the hyper-posterior is a Laplace approximation" : nullptr},
      out);
}

}  // namespace priorstream::learn::linear
