#include "learn/linear/task_solver.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include "gibbs/random.h"
#include "learn/checks.h"

namespace priorstream::learn::linear {
namespace {

using gibbs::kConstant;
using gibbs::kTarget;

constexpr double kSkipped = std::numeric_limits<double>::quiet_NaN();

// A solve costs the square of its rows, and a new one costs the cache again.
int BlockRows(const Model& model) {
  return std::max(32, static_cast<int>(model.features.columns()));
}

bool IsStale(const Model& model, const Task& task) {
  return task.window.size() > 0 && task.epoch != model.ensemble.epoch();
}

double LatestTime(const RowRange& range, double otherwise) {
  const auto& times = range.rows.times();
  if (times.empty() || range.size() == 0) return otherwise;
  return static_cast<double>(
      *std::max_element(times.begin() + range.begin, times.begin() + range.end));
}

// Ages the task up to its next row, and returns the share of that row's weight
// that is left: a late row counts as if it had come on time and faded since.
double Advance(const Model& model, const RowRange& range, Task& task) {
  const double time = LatestTime(range, task.time);
  const double elapsed = task.rows == 0 ? 0 : time - task.time;
  task.time = task.rows == 0 ? time : std::max(task.time, time);
  if (model.items && model.items->has_mood()) {
    task.mood.Drift(model.items->mood_variance(), model.items->mood_persistence(),
                    model.features.columns());
  }
  if (!model.options.has_task_half_life()) return 1;
  const v1::HalfLife& half_life = model.options.task_half_life();
  const double left = Fading(half_life, 1, std::max(elapsed, 0.0));
  task.cache.Fade(left);
  task.window.Fade(left);
  return std::max(Fading(half_life, 0, std::max(-elapsed, 0.0)), 1e-30);
}

// Takes the item's effect and the mood out of a row.
RowTerms WithItem(const Model& model, const std::string& item, const Mood& mood, double offset,
                  double* row) {
  const gibbs::Moments effect = model.items->Effect(gibbs::StableHash(item));
  RowTerms terms{offset + effect.mean, 1, effect.variance, 0};
  if (model.features.slope_column() > 0) row[model.features.slope_column()] += effect.mean;
  if (!model.items->has_mood()) return terms;
  terms.shift += mood.estimates()[kTarget];
  terms.mood_variance = mood.variance();
  // The constant is scaled back to 1, which is the form that a cache keeps.
  terms.scale = 1 - mood.estimates()[kConstant];
  for (Index j = gibbs::kFirstFeature; j < model.features.columns(); ++j) {
    row[j] = (row[j] - mood.estimates()[j]) / terms.scale;
  }
  return terms;
}

inline gibbs::Moments ScoreOf(const gibbs::Solver& solver, Index row, const RowTerms& terms,
                              double noise) {
  return {terms.shift + terms.scale * solver.Mean(row),
          terms.scale * terms.scale * solver.Variance(row) +
              noise * (terms.item_variance + terms.mood_variance)};
}

// A row far outside all earlier ones shows that its feature's spread was taken too
// small, and so its slope too large. In the right units the effect would be shrunk
// by about the excess variance, so that is done here, until the next version.
void Temper(double center, double wild_variance, gibbs::Moments& score) {
  score.mean = center + (score.mean - center) * wild_variance / score.variance;
}

// Unless old rows change too, a task's old potential is a prefix of its new one,
// and the solve that forecasts the rows also scores them.
bool Appends(const Model& model) {
  return (model.likelihood == nullptr || model.items) && !model.options.has_task_half_life();
}

// The change in a candidate's weighted log-partition, by its forecasts from `first` on.
double PredictiveGain(const meta::Ensemble& ensemble, const Chunk& chunk, Index first) {
  thread_local std::vector<double> before;
  thread_local std::vector<double> after;
  before.clear();
  after.clear();
  for (const Forecast& forecast : std::span(chunk.forecasts).subspan(first, chunk.size - first)) {
    before.push_back(forecast.log_mass);
    after.push_back(
        std::accumulate(forecast.gains.begin(), forecast.gains.end(), forecast.log_mass));
  }
  const double weight =
      std::accumulate(chunk.weights.begin(), chunk.weights.end(), chunk.earlier_weight);
  return ensemble.TaskWeight(weight) * gibbs::LogSumExp(after) -
         ensemble.TaskWeight(chunk.earlier_weight) * gibbs::LogSumExp(before);
}

void BeginChunk(const Model& model, Chunk& chunk) {
  chunk.size = 0;
  chunk.weights.clear();
  chunk.log_partitions.assign(model.ensemble.candidates().size(), kSkipped);
  chunk.gains.assign(model.ensemble.candidates().size(), kSkipped);
}

}  // namespace

TaskSolver& TaskSolver::Local() {
  thread_local TaskSolver solver;
  return solver;
}

int TaskSolver::MostLearned(const Model& model) {
  // Here each row changes how the next is seen.
  if (model.items || model.options.has_task_half_life()) return 1;
  return model.likelihood != nullptr ? gibbs::SiteWindow::kCapacity : BlockRows(model);
}

int TaskSolver::MostQueried(const Model& model, const v1::Rows& rows) {
  const bool timed = model.options.task_half_life().has_microseconds() && !rows.times().empty();
  return timed ? 1 : BlockRows(model);
}

void TaskSolver::Refresh(const Model& model, Task& task) {
  if (IsStale(model, task)) {
    propagation_.Start(*model.likelihood, model.reference(), task.cache, model.features.columns(),
                       task.window);
    propagation_.Converge();
  }
  task.epoch = model.ensemble.epoch();
}

const Task& TaskSolver::Advanced(const Model& model, const RowRange& range, const Task& task) {
  if (!IsStale(model, task) && !model.items && !model.options.has_task_half_life()) return task;
  copy_ = task;
  Refresh(model, copy_);
  Advance(model, range, copy_);
  return copy_;
}

const gibbs::Potential& TaskSolver::PotentialOf(const Model& model, const Task& task) {
  const bool stale = IsStale(model, task);
  if (stale) {
    copy_ = task;
    Refresh(model, copy_);
  }
  (stale ? copy_ : task).ToPotential(model.features.columns(), before_);
  return before_;
}

const gibbs::Potential& TaskSolver::Encode(const Model& model, const RowRange& range,
                                           const Task& task) {
  model.features.Encode(range.rows, range.begin, range.end, task.attributes, fresh_);
  terms_.assign(range.size(), {});
  if (!model.items && range.rows.offsets().empty()) return fresh_;
  for (int i = range.begin; i < range.end; ++i) {
    const double offset = OffsetOf(range.rows, i);
    terms_[i - range.begin] = model.items ? WithItem(model, range.rows.items(i), task.mood, offset,
                                                     fresh_.row(i - range.begin))
                                          : RowTerms{offset};
  }
  return fresh_;
}

void TaskSolver::Query(const Model& model, const RowRange& range, const Task& task, Chunk& chunk) {
  BeginChunk(model, chunk);
  const Task& advanced = Advanced(model, range, task);
  advanced.ToPotential(model.features.columns(), joined_);
  const gibbs::Extent history = joined_.extent();
  Encode(model, range, advanced);
  SolveAll(model, range, history, nullptr, chunk);
}

void TaskSolver::Learn(const Model& model, const RowRange& range, const Scoring* scoring,
                       Task& task, Chunk& chunk) {
  const Index columns = model.features.columns();
  const bool sites = model.likelihood != nullptr && !model.items;
  const bool appends = Appends(model);
  BeginChunk(model, chunk);
  Refresh(model, task);
  if (!appends) task.ToPotential(columns, before_);
  const double share = Advance(model, range, task);
  chunk.weights.assign(range.size(), share);
  for (int i = 0; !range.rows.weights().empty() && i < range.size(); ++i) {
    chunk.weights[i] *= range.rows.weights(range.begin + i);
  }

  task.ToPotential(columns, joined_);
  const gibbs::Extent history = joined_.extent();
  Encode(model, range, task);
  if (sites) {
    WeighBySites(model, range, chunk, task);
  } else if (model.items) {
    WeighWithItems(model, range, task, chunk);
  } else {
    WeighExactly(range, chunk);
  }
  SolveAll(model, range, history, scoring, chunk);

  task.rows += range.size();
  if (sites) {
    if (task.window.size() > 1) propagation_.Converge();
    task.window.Spill(task.cache);
  } else {
    task.cache.Add(fresh_);
  }
  if (appends || scoring == nullptr) return;
  task.ToPotential(columns, joined_);
  if (before_.rows() > 0) AddScores(model, *scoring, before_, -1, chunk);
  AddScores(model, *scoring, joined_, 1, chunk);
}

void TaskSolver::WeighExactly(const RowRange& range, const Chunk& chunk) {
  double total = 0;
  for (int i = 0; i < range.size(); ++i) {
    fresh_.row(i)[kTarget] = range.rows.labels(range.begin + i) - terms_[i].shift;
    total += fresh_.weights()[i] = chunk.weights[i];
  }
  fresh_.tally() = {total, total, 0};
}

void TaskSolver::WeighBySites(const Model& model, const RowRange& range, const Chunk& chunk,
                              Task& task) {
  const Index columns = model.features.columns();
  const Index first = task.window.size();
  for (int i = 0; i < range.size(); ++i) {
    task.window.Add(fresh_.row(i), columns,
                    {range.rows.labels(range.begin + i), terms_[i].shift, chunk.weights[i],
                     model.options.alpha() * chunk.weights[i]});
  }
  propagation_.Start(*model.likelihood, model.reference(), task.cache, columns, task.window);
  propagation_.Sweep(first, task.window.size());
  fresh_.Reset(columns);
  task.window.AppendTo(fresh_, first, task.window.size());
}

// The row is seen once: its site, item effect and mood stay as they are now.
void TaskSolver::WeighWithItems(const Model& model, const RowRange& range, Task& task,
                                Chunk& chunk) {
  const gibbs::FactoredPrior& reference = model.reference();
  const RowTerms& terms = terms_[0];
  const double noise = reference.user_noise();
  thread_local gibbs::Potential with_row;
  with_row.Reset(joined_.columns());
  with_row.Append(joined_);
  with_row.Append(fresh_);
  cavity_.Solve(reference, reference.collapsed(), with_row);
  const gibbs::Moments score = ScoreOf(cavity_, with_row.rows() - 1, terms, noise);

  const double label = range.rows.labels(range.begin);
  const double weight = std::max(chunk.weights[0], 1e-100);
  const gibbs::Site site =
      model.likelihood == nullptr
          ? gibbs::Site{weight, label, 0}
          : gibbs::MatchSite(*model.likelihood, label, model.options.alpha() * weight, score);
  const double conditional = 1 / site.precision + terms.item_variance + terms.mood_variance;
  double* row = fresh_.row(0);
  row[kTarget] = (site.location - terms.shift) / terms.scale;
  fresh_.weights()[0] = terms.scale * terms.scale / conditional;
  fresh_.tally() = {weight, model.likelihood == nullptr ? weight : 0,
                    site.log_scale - 0.5 * std::log(site.precision * conditional)};

  chunk.news = {gibbs::StableHash(range.rows.items(range.begin)), site.location - score.mean,
                score.variance / noise + 1 / site.precision, noise};
  if (const Index j = model.features.slope_column(); j > 0 && model.learns()) {
    chunk.news.shared_slope = std::clamp(
        reference.collapsed().mean[j] * reference.scale()[j] / reference.scale()[kTarget], -1.0,
        1.0);
  }
  if (!model.items->has_mood()) return;
  chunk.news.mood_variance_slope = task.mood.variance_slope();
  chunk.news.mood_persistence_slope = task.mood.persistence_slope();
  task.mood.Update(row, terms.scale, conditional, chunk.news.innovation, chunk.news.variance);
}

void TaskSolver::SolveAll(const Model& model, const RowRange& range, const gibbs::Extent& history,
                          const Scoring* scoring, Chunk& chunk) {
  const meta::Ensemble& ensemble = model.ensemble;
  const bool predictive = model.likelihood != nullptr && scoring != nullptr;
  const bool competing = predictive || ensemble.Competes();
  chunk.earlier_weight = history.tally.weight;
  // A new task's rows need no copy.
  const bool returning = history.rows > 0 || history.tally.weight != 0;
  if (returning) joined_.Append(fresh_);
  const gibbs::Potential& all = returning ? joined_ : fresh_;
  for (Index c = 0; c < std::ssize(ensemble.candidates()); ++c) {
    const bool followed = scoring != nullptr && ensemble.Following(c, scoring->task_hash) > 0;
    if (!ensemble.IsUsed(c) && !followed) continue;
    solver_.Solve(*ensemble.candidates()[c].published, all);
    const Index first = chunk.size;
    if (ensemble.IsUsed(c) || predictive) AddForecasts(model, range, c, history, competing, chunk);
    if (predictive) chunk.gains[c] = PredictiveGain(ensemble, chunk, first);
    if (!ensemble.IsUsed(c)) chunk.size = first;
    if (followed && Appends(model)) AddScore(model, *scoring, c, history, all.extent(), 1, chunk);
  }
}

void TaskSolver::AddForecasts(const Model& model, const RowRange& range, Index candidate,
                              const gibbs::Extent& history, bool competing, Chunk& chunk) const {
  const meta::Candidate& source = model.ensemble.candidates()[candidate];
  const gibbs::FactoredPrior& prior = *source.published;
  const double wild_variance = source.family->learns() ? model.wild_variance : HUGE_VAL;
  const Index rows = fresh_.rows();
  for (Index k = 0; k < solver_.size(); ++k) {
    if (std::ssize(chunk.forecasts) == chunk.size) chunk.forecasts.emplace_back();
    Forecast& forecast = chunk.forecasts[chunk.size++];
    forecast.candidate = candidate;
    forecast.noise = prior.user_noise();
    forecast.log_weight = source.log_weight;
    forecast.log_mass = competing ? solver_.LogMass(k, history) : 0;
    forecast.scores.resize(rows);
    for (Index i = 0; i < rows; ++i) {
      forecast.scores[i] = ScoreOf(solver_[k], history.rows + i, terms_[i], forecast.noise);
      if (forecast.scores[i].variance > wild_variance) {
        Temper(terms_[i].shift + terms_[i].scale * prior.center()[kTarget], wild_variance,
               forecast.scores[i]);
        // Through a link, the variance moves the mean too.
        if (model.likelihood != nullptr) forecast.scores[i].variance = wild_variance;
      }
    }
    forecast.gains.clear();
    for (Index i = 0; competing && i < std::ssize(chunk.weights); ++i) {
      forecast.gains.push_back(
          model.likelihood == nullptr
              ? solver_[k].LogGain(history.rows + i, history.rows + i + 1) -
                    0.5 * chunk.weights[i] * prior.log_normaliser()
              : model.likelihood->LogMass(range.rows.labels(range.begin + i),
                                          model.options.alpha() * chunk.weights[i],
                                          forecast.scores[i]));
    }
  }
}

// Adds `factor` times the change from `before` to `after` in the last solve.
void TaskSolver::AddScore(const Model& model, const Scoring& scoring, Index c,
                          const gibbs::Extent& before, const gibbs::Extent& after, double factor,
                          Chunk& chunk) const {
  meta::Ensemble& ensemble = scoring.ensemble;
  const double old_weight = factor * ensemble.TaskWeight(before.tally.weight);
  const double new_weight = factor * ensemble.TaskWeight(after.tally.weight);
  if (meta::Sums* sums = ensemble.Lane(c, scoring.lane)) {
    const double stands_for = ensemble.Following(c, scoring.task_hash);
    sums->Add(solver_, {before, stands_for * old_weight}, {after, stands_for * new_weight});
  }
  chunk.log_partitions[c] = solver_.LogPartition(after);
  // Learned rows without squared loss have been credited by their forecasts.
  if (model.likelihood != nullptr && !chunk.weights.empty()) return;
  const double gain = new_weight * chunk.log_partitions[c] -
                      (old_weight == 0 ? 0 : old_weight * solver_.LogPartition(before));
  chunk.gains[c] = gain + (std::isnan(chunk.gains[c]) ? 0 : chunk.gains[c]);
}

void TaskSolver::AddScores(const Model& model, const Scoring& scoring,
                           const gibbs::Potential& potential, double factor, Chunk& chunk) {
  for (Index c = 0; c < std::ssize(model.ensemble.candidates()); ++c) {
    if (model.ensemble.Following(c, scoring.task_hash) == 0) continue;
    solver_.Solve(*model.ensemble.candidates()[c].published, potential);
    AddScore(model, scoring, c, {}, potential.extent(), factor, chunk);
  }
}

void TaskSolver::Rescore(const Model& model, const Scoring& scoring, const Task& task,
                         double factor, Chunk& chunk) {
  BeginChunk(model, chunk);
  AddScores(model, scoring, PotentialOf(model, task), factor, chunk);
}

}  // namespace priorstream::learn::linear
