#include "learn/linear/solve.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace priorstream::learn::linear {
namespace {

// A solve costs the square of its rows, and a new one costs the cache again.
int RowsAtOnce(const Snapshot& snapshot) {
  return std::max(32, static_cast<int>(snapshot.features.columns()));
}

bool IsOutdated(const Snapshot& snapshot, const Task& task) {
  return task.generation != snapshot.generation && task.trail.IsWhole();
}

bool IsStale(const Snapshot& snapshot, const Task& task) {
  return IsOutdated(snapshot, task) ||
         (task.window.size() > 0 && task.epoch != snapshot.ensemble.epoch());
}

// A row changes the earlier sites little once the window is full. From then on they are
// matched again twice while they are in it, and not at every row.
bool LeavesSites(const Snapshot& snapshot, const Task& task) {
  constexpr std::uint64_t kCapacity = gibbs::SiteWindow::kCapacity;
  return !snapshot.has_window() || (task.rows > kCapacity && task.rows % (kCapacity / 2) != 0 &&
                                    !snapshot.options().has_task_half_life());
}

void BeginSolved(const Snapshot& snapshot, const Rows& rows, Solved& solved) {
  solved.rows = rows.size();
  solved.forecasts.clear();
  solved.weights.clear();
  solved.has_densities = false;
  solved.noises.clear();
  solved.deviations.clear();
  solved.old_share = solved.new_share = solved.influence = 1;
  solved.alarm = 0;
  solved.residuals.clear();
  solved.wild.clear();
  for (std::vector<double>* values : {&solved.log_partitions, &solved.gains}) {
    values->resize(snapshot.ensemble.candidates().size());
    std::ranges::fill(*values, std::numeric_limits<double>::quiet_NaN());
  }
}

// Such a task was learned before there were others to tell it from.
bool IsPastTheFence(const Snapshot& snapshot, const gibbs::Potential& potential) {
  if (snapshot.likelihood != nullptr || snapshot.fences.reach.empty()) return false;
  double sum = 0;
  double total = 0;
  for (Index i = 0; i < potential.rows(); ++i) {
    const double weight = potential.weights()[i] * potential.row(i)[gibbs::kConstant];
    sum += weight * potential.row(i)[gibbs::kTarget];
    total += weight;
  }
  return snapshot.fences.Excess(gibbs::kTarget, sum / total) > 1;
}

void NoteNoise(const Snapshot& snapshot, const Task& task, Solved& solved) {
  if (!snapshot.guarded()) return;
  const RowNoise noise = task.guard.Noise(snapshot);
  if (!noise.IsPlain()) solved.noises.assign(solved.rows, noise);
}

template <class T>
void Append(const std::vector<T>& more, std::vector<T>& to) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

TaskSolver& TaskSolver::Local() {
  thread_local TaskSolver solver;
  return solver;
}

int TaskSolver::MostLearned(const Snapshot& snapshot) {
  // Here each row changes how the next is seen.
  if (snapshot.has_effects() || snapshot.options().has_task_half_life()) return 1;
  return snapshot.likelihood != nullptr ? gibbs::SiteWindow::kCapacity : RowsAtOnce(snapshot);
}

int TaskSolver::MostQueried(const Snapshot& snapshot, bool timed) {
  return timed && snapshot.options().task_half_life().has_microseconds() ? 1 : RowsAtOnce(snapshot);
}

bool TaskSolver::AreTotals(const Snapshot& snapshot, const Rows& rows, int i) {
  if (i + 1 >= rows.size() || rows[i].weight + rows[i + 1].weight <= 2) return false;
  if (!snapshot.options().loss().has_logistic() || !snapshot.extended() ||
      snapshot.options().has_task_half_life()) {
    return false;
  }
  const auto alike = [&](auto part) {
    return std::ranges::equal(part(rows[i]), part(rows[i + 1]));
  };
  return rows[i].label != rows[i + 1].label && rows[i].offset == rows[i + 1].offset &&
         rows[i].item_number == rows[i + 1].item_number &&
         rows[i].fingerprint == rows[i + 1].fingerprint && alike([&](const Row& row) {
           return std::span(row.features,
                            row.features == nullptr ? 0 : snapshot.options().features_size());
         }) &&
         alike([&](const Row& row) {
           return std::span(rows.named + row.named_begin, rows.named + row.named_end);
         });
}

void TaskSolver::Learn(const Snapshot& snapshot, const Rows& rows, const Scoring* scoring,
                       Task& task, Solved& solved) {
  const Work work{snapshot, rows, scoring, solved};
  Refresh(snapshot, task);
  // It may have one from before a column was shared.
  if (!snapshot.has_window() && task.window.size() > 0) task.window.Spill(task.cache, 0);
  if (!LearnAtOnce(work, task)) LearnInTurn(work, task);
}

bool TaskSolver::LearnAtOnce(const Work& work, Task& task) {
  const auto& [snapshot, rows, scoring, solved] = work;
  const Index columns = snapshot.features.columns();
  const bool one_row = rows.size() == 1 && LeavesSites(snapshot, task);
  // Unless old rows change too, a task's old potential is a prefix of its new one,
  // and the solve that forecasts the rows also scores them.
  const bool appends =
      (one_row || !snapshot.has_window()) && !snapshot.options().has_task_half_life();
  BeginSolved(snapshot, rows, solved);
  NoteNoise(snapshot, task, solved);
  if (rows.size() > 1 &&
      (!solved.noises.empty() || task.guard.IsWatched(snapshot, task.rows + rows.size() - 1))) {
    return false;
  }
  if (snapshot.guarded()) solved.old_share = task.guard.Share(snapshot, task.rows);
  for (int i = 0; snapshot.likelihood != nullptr && i + 1 < rows.size(); ++i) {
    if (AreTotals(snapshot, rows, i)) return false;
  }
  if (!appends) task.ToPotential(columns, before_);
  const double share = Age(snapshot, rows.LatestTime(), task);
  Encode(snapshot, rows, task, fresh_, terms_, &solved);
  for (int i = 0; i < rows.size(); ++i) {
    const double weight = solved.weights.emplace_back(share * rows[i].weight);
    terms_[i].verdict = {weight, weight};
  }

  if (one_row) {
    LearnRow(work, appends, task);
  } else if (!LearnSeveral(work, appends, task)) {
    return false;
  }
  task.rows += rows.size();
  if (snapshot.counts != nullptr && snapshot.fences.settled) NoteCounts(work);
  if (!appends && scoring != nullptr) {
    task.ToPotential(columns, joined_);
    // A heavy row's first site is far off, and with it the next row's forecast under any prior
    // but the reference. Once the sites have settled on a few events, they are the better judge.
    by_sites_ = snapshot.extended() && task.window.IsHeavy() &&
                std::accumulate(joined_.weights(), joined_.weights() + joined_.rows(), 0.0) > 3;
    if (by_sites_) std::ranges::fill(solved.gains, NAN);
    if (before_.rows() > 0) AddScores(work, before_, -solved.old_share);
    AddScores(work, joined_, solved.new_share);
    by_sites_ = false;
  }
  if (!snapshot.guarded()) return true;
  if (const double kept = task.guard.Reprice(snapshot); kept < 1) {
    task.cache.Fade(kept);
    task.filters.clear();
  }
  return true;
}

void TaskSolver::NoteShare(const Work& work, const Task& task) {
  Solved& solved = work.solved;
  solved.new_share = task.guard.Share(work.snapshot, task.rows + work.rows.size());
  solved.influence = task.guard.Influence(work.snapshot, task.rows);
  if (task.guard.on_probation()) solved.old_share = solved.new_share = solved.influence = 0;
}

void TaskSolver::LearnInTurn(const Work& work, Task& task) {
  const auto& [snapshot, rows, scoring, solved] = work;
  BeginSolved(snapshot, rows, solved);
  for (int i = 0, count = 0; i < rows.size(); i += count) {
    Row row = rows[i];
    count = AreTotals(snapshot, rows, i) ? 2 : 1;
    if (count == 2) {
      row.weight += rows[i + 1].weight;
      row.label = (row.label == 1 ? rows[i] : rows[i + 1]).weight / row.weight;
    }
    LearnAtOnce({snapshot, {{&row, 1}, rows.named}, scoring, turn_}, task);
    task.rows += count - 1;
    if (i == 0) {
      solved.forecasts = turn_.forecasts;
      solved.cells.resize(solved.forecasts.size() * rows.size());
      solved.earlier_weight = turn_.earlier_weight;
      std::ranges::fill(solved.gains, 0);
    }
    for (int j = i; j < i + count; ++j) {
      for (Index f = 0; f < std::ssize(solved.forecasts); ++f) {
        const ForecastCell& cell = turn_.cell(f, 0);
        solved.cells[f * rows.size() + j] = {cell.score, j + 1 < i + count ? 0 : cell.gain};
      }
      solved.weights.push_back(count == 1 ? turn_.weights[0] : rows[j].weight);
      solved.noises.push_back(turn_.noises.empty() ? RowNoise() : turn_.noises[0]);
    }
    for (std::size_t c = 0; c < solved.gains.size(); ++c) solved.gains[c] += turn_.gains[c];
    solved.alarm += turn_.alarm;
    Append(turn_.deviations, solved.deviations);
    Append(turn_.residuals, solved.residuals);
    Append(turn_.wild, solved.wild);
  }
  solved.log_partitions = turn_.log_partitions;
  solved.news = turn_.news;
  solved.lesson = turn_.lesson;
}

// By the forecast that the rows bear out best.
void TaskSolver::NoteCounts(const Work& work) const {
  Solved& solved = work.solved;
  Index best = 0;
  double most = -HUGE_VAL;
  for (Index f = 0; f < std::ssize(solved.forecasts); ++f) {
    const Forecast& forecast = solved.forecasts[f];
    if (forecast.candidate != work.snapshot.ensemble.reference()) continue;
    double mass = forecast.log_mass;
    for (Index i = 0; i < solved.rows; ++i) mass += solved.cell(f, i).gain;
    if (mass > most) most = mass, best = f;
  }
  for (Index i = 0; i < solved.rows; ++i) {
    if (terms_[i].verdict.wild) continue;
    solved.residuals.push_back({work.rows[i].label, solved.cell(best, i).score});
  }
}

void TaskSolver::Query(const Snapshot& snapshot, const Rows& rows, const Task& task,
                       Solved& solved) {
  BeginSolved(snapshot, rows, solved);
  const Task& advanced = Advanced(snapshot, rows.LatestTime(), task);
  NoteNoise(snapshot, advanced, solved);
  Encode(snapshot, rows, advanced, fresh_, terms_);
  Join(advanced);
  SolveSeveral({snapshot, rows, nullptr, solved}, /*scores=*/false);
}

void TaskSolver::Rescore(const Snapshot& snapshot, const Scoring& scoring, const Task& task,
                         double factor, Solved& solved) {
  const Rows none;
  BeginSolved(snapshot, none, solved);
  const auto [potential, share] = EvidenceOf(snapshot, task);
  AddScores({snapshot, none, &scoring, solved}, potential, share * factor);
}

void TaskSolver::Refresh(const Snapshot& snapshot, Task& task) {
  if (IsOutdated(snapshot, task)) Renew(snapshot, task);
  task.generation = snapshot.generation;
  task.extended = snapshot.extended();
  if (task.epoch == snapshot.ensemble.epoch()) return;
  if (task.window.size() > 0) {
    propagation_.Start(*snapshot.likelihood, snapshot.reference(), task.cache,
                       snapshot.features.columns(), task.window);
    propagation_.Converge();
  }
  task.filters.clear();
  task.epoch = snapshot.ensemble.epoch();
}

const Task& TaskSolver::Advanced(const Snapshot& snapshot, double time, const Task& task) {
  if (!IsStale(snapshot, task) && !snapshot.items && !snapshot.options().has_task_half_life()) {
    return task;
  }
  copy_ = task;
  Refresh(snapshot, copy_);
  Age(snapshot, time, copy_);
  return copy_;
}

const gibbs::Potential& TaskSolver::PotentialOf(const Snapshot& snapshot, const Task& task) {
  const bool stale = IsStale(snapshot, task);
  if (stale) {
    copy_ = task;
    Refresh(snapshot, copy_);
  }
  (stale ? copy_ : task).ToPotential(snapshot.features.columns(), before_);
  return before_;
}

std::pair<const gibbs::Potential&, double> TaskSolver::EvidenceOf(const Snapshot& snapshot,
                                                                  const Task& task) {
  PotentialOf(snapshot, task);
  const Guard& guard = (IsStale(snapshot, task) ? copy_ : task).guard;
  const double share = guard.Share(snapshot, task.rows) * guard.Hindsight(snapshot, task.rows);
  if (share == 0 || IsPastTheFence(snapshot, before_)) before_.Reset(before_.columns());
  return {before_, share};
}

// The change in the candidate's weighted log-partition is by its forecasts, where those credit it.
void TaskSolver::EndForecasts(const Work& work, Index c, Index first) {
  const meta::Ensemble& ensemble = work.snapshot.ensemble;
  Solved& solved = work.solved;
  if (work.Predictive()) {
    thread_local std::vector<double> before;
    thread_local std::vector<double> after;
    before.clear();
    after.clear();
    for (Index f = first; f < std::ssize(solved.forecasts); ++f) {
      double& mass = after.emplace_back(before.emplace_back(solved.forecasts[f].log_mass));
      for (Index i = 0; i < solved.rows; ++i) mass += solved.cell(f, i).gain;
    }
    const double weight =
        std::accumulate(solved.weights.begin(), solved.weights.end(), solved.earlier_weight);
    solved.gains[c] = ensemble.TaskWeight(weight) * gibbs::LogSumExp(after) -
                      ensemble.TaskWeight(solved.earlier_weight) * gibbs::LogSumExp(before);
    solved.gains[c] *= solved.influence;
  }
  if (!ensemble.IsUsed(c)) solved.forecasts.resize(first);
}

// Adds the change from `before` to `after` in what `solver` has solved, each times its share.
void TaskSolver::AddScore(const Work& work, Index c, const gibbs::MixtureSolver& solver,
                          const gibbs::Extent& before, const gibbs::Extent& after, double old_share,
                          double new_share) const {
  const meta::Ensemble& ensemble = work.snapshot.ensemble;
  Solved& solved = work.solved;
  const double old_weight = old_share * ensemble.TaskWeight(before.tally.weight);
  const double new_weight = new_share * ensemble.TaskWeight(after.tally.weight);
  if (meta::Sums* sums = work.scoring->Lane(c)) {
    const double stands_for = ensemble.Following(c, work.scoring->task_hash);
    sums->Add(solver, {before, stands_for * old_weight}, {after, stands_for * new_weight});
  }
  solved.log_partitions[c] = solver.LogPartition(after);
  // Learned rows without squared loss have been credited by their forecasts.
  if (work.Predictive() && solved.rows > 0 && !by_sites_) return;
  const double gain = new_weight * solved.log_partitions[c] -
                      (old_weight == 0 ? 0 : old_weight * solver.LogPartition(before));
  solved.gains[c] = gain + (std::isnan(solved.gains[c]) ? 0 : solved.gains[c]);
}

void TaskSolver::AddScores(const Work& work, const gibbs::Potential& potential, double factor) {
  const std::vector<meta::Candidate>& candidates = work.snapshot.ensemble.candidates();
  for (Index c = 0; c < std::ssize(candidates); ++c) {
    if (!work.Follows(c)) continue;
    solver_.Solve(*candidates[c].published, potential);
    AddScore(work, c, solver_, {}, potential.extent(), factor, factor);
  }
}

}  // namespace priorstream::learn::linear
