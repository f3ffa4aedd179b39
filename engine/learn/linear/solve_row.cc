// One row of one task, through a filter for each Gaussian that the task is solved under.

#include <algorithm>

#include "learn/linear/solve.h"

namespace priorstream::learn::linear {
namespace {

// After so many rows, filters are made again from the cache.
constexpr std::uint64_t kFilterLife = 256;

}  // namespace

void TaskSolver::LearnRow(const Work& work, bool scores, Task& task) {
  const Snapshot& snapshot = work.snapshot;
  gibbs::Tally before = task.cache.tally();
  before += task.window.tally();
  work.solved.earlier_weight = before.weight;
  const gibbs::Filter& reference = ForecastRow(work, task);
  const gibbs::Moments linear = reference.score();

  const Row& row = work.rows[0];
  bool plain = true;
  if (snapshot.guarded()) {
    if (task.guard.IsWatched(snapshot, task.rows)) {
      task.guard.Trust(snapshot, reference.Outlyingness(), task.rows);
    }
    plain = Judge(snapshot, row, linear, task.rows, task.guard, terms_[0], work.solved);
    NoteShare(work, task);
  }
  gibbs::Site site;
  if (plain && snapshot.likelihood == nullptr && !snapshot.has_effects()) {
    WeighExactly(work);
  } else {
    site = Weigh(snapshot, row, terms_[0], linear, fresh_, task, work.solved);
    terms_[0].matched = linear;
    terms_[0].log_mass = site.log_mass;
    terms_[0].label = site.label;
    work.solved.has_densities =
        work.Predictive() && snapshot.options().alpha() * terms_[0].verdict.count == 1;
  }

  std::span<gibbs::Filter> left = std::span(filters_).first(attached_);
  for (Index c = 0; c < std::ssize(snapshot.ensemble.candidates()); ++c) {
    if (!work.Needs(c)) continue;
    const std::size_t count = snapshot.ensemble.candidates()[c].published->gaussians().size();
    FilterCandidate(work, c, left.first(count), before, scores && work.Follows(c));
    left = left.subspan(count);
  }
  for (gibbs::Filter& collapsed : left) {
    collapsed.Learn(fresh_.row(0)[gibbs::kTarget], fresh_.weights()[0]);
  }

  if (task.window.size() == 0) return task.cache.Add(fresh_);
  task.window.Add(fresh_.row(0), fresh_.columns(), terms_[0].OutcomeOf(snapshot, row.label), site);
  task.window.Spill(task.cache);
}

// Has each filter forecast the row, and returns the reference's, taken as one Gaussian.
// Which filters a task has depends on the snapshot and its hash alone.
const gibbs::Filter& TaskSolver::ForecastRow(const Work& work, Task& task) {
  const meta::Ensemble& ensemble = work.snapshot.ensemble;
  const gibbs::FactoredPrior& reference = work.snapshot.reference();
  const auto for_each_gaussian = [&](auto visit) {
    for (Index c = 0; c < std::ssize(ensemble.candidates()); ++c) {
      if (!work.Needs(c)) continue;
      const gibbs::FactoredPrior& prior = *ensemble.candidates()[c].published;
      for (const auto& gaussian : prior.gaussians()) visit(prior, gaussian);
    }
    const bool weighs = work.snapshot.likelihood != nullptr || work.snapshot.has_effects() ||
                        work.snapshot.guarded();
    if (weighs && reference.gaussians().size() > 1) visit(reference, reference.collapsed());
  };

  std::size_t size = 0;
  for_each_gaussian(
      [&](const auto& prior, const auto&) { size += gibbs::Filter::StateSize(prior); });
  bool current = task.filters.size() == size && task.rows % kFilterLife != 0;
  task.filters.resize(size);
  double* state = task.filters.data();
  const double weight = work.solved.weights[0];
  std::size_t of_reference = 0;
  attached_ = 0;
  for_each_gaussian([&](const gibbs::FactoredPrior& prior, const auto& gaussian) {
    if (&gaussian == &reference.collapsed()) of_reference = attached_;
    if (filters_.size() == attached_) filters_.emplace_back();
    gibbs::Filter& filter = filters_[attached_++];
    filter.Attach(prior, gaussian, state);
    state += gibbs::Filter::StateSize(prior);
    current = current && filter.Forecast(fresh_.row(0), weight);
  });
  if (!current) {
    task.ToPotential(fresh_.columns(), joined_);
    fresh_.weights()[0] = weight;
    joined_.Append(fresh_);
    for (gibbs::Filter& filter : std::span(filters_).first(attached_))
      filter.Start(joined_, starter_);
  }
  return filters_[of_reference];
}

void TaskSolver::FilterCandidate(const Work& work, Index c, std::span<gibbs::Filter> filters,
                                 const gibbs::Tally& before, bool scores) {
  const meta::Ensemble& ensemble = work.snapshot.ensemble;
  gibbs::Tally after = before;
  after += fresh_.tally();
  const Index first = std::ssize(work.solved.forecasts);
  was_.resize(filters.size());
  is_.resize(filters.size());
  for (std::size_t k = 0; k < filters.size(); ++k) {
    gibbs::Filter& filter = filters[k];
    was_[k] = filter.LogMass(before);
    const double gain = filter.Learn(fresh_.row(0)[gibbs::kTarget], fresh_.weights()[0]);
    is_[k] = filter.LogMass(after);
    SetCell(work, c, 0, filter.score(), gain, *AddForecast(work, c, was_[k]));
  }
  EndForecasts(work, c, first);
  if (!scores) return;

  // From here on, the components' probabilities.
  const double old_log_partition = gibbs::Softmax(was_);
  work.solved.log_partitions[c] = gibbs::Softmax(is_);
  const double old_weight = work.solved.old_share * ensemble.TaskWeight(before.weight);
  const double new_weight = work.solved.new_share * ensemble.TaskWeight(after.weight);
  if (!work.Predictive()) {
    work.solved.gains[c] =
        new_weight * work.solved.log_partitions[c] - old_weight * old_log_partition;
  }
  meta::Sums* sums = work.scoring->Lane(c);
  const double stands_for = ensemble.Following(c, work.scoring->task_hash);
  for (Index k = 0; sums != nullptr && k < std::ssize(filters); ++k) {
    if (std::max(is_[k], old_weight == 0 ? 0 : was_[k]) < meta::Sums::kNegligible) continue;
    sums->Add(k, filters[k], {{0, before}, stands_for * old_weight * was_[k]},
              {{0, after}, stands_for * new_weight * is_[k]});
  }
}

}  // namespace priorstream::learn::linear
