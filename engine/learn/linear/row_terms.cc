#include "learn/linear/row_terms.h"

#include <algorithm>
#include <cmath>

namespace priorstream::learn::linear {
namespace {

using gibbs::kConstant;
using gibbs::kTarget;

void NoteDeviations(const Snapshot& snapshot, const double* row, Solved& solved) {
  for (const Index j : snapshot.idle) {
    const double center = j < snapshot.units.center.size() ? snapshot.units.center[j] : 0;
    const double deviation = std::abs(row[j] - center);
    if (deviation <= std::max(1e-10 * std::abs(center), 1e-20)) continue;
    // To a power of 2, so that no row's value outlives its task.
    solved.deviations.emplace_back(j, std::exp2(std::round(std::log2(deviation))));
  }
}

// The constant is scaled back to 1, which is the form that a cache keeps.
void TakeOutMood(const Mood& mood, Index columns, double* row, RowTerms& terms) {
  const double* estimates = mood.estimates();
  terms.shift += estimates[kTarget];
  terms.mood_variance = mood.variance();
  terms.scale = 1 - estimates[kConstant];
  const auto features = [&](auto* values) {
    return Eigen::ArrayXd::Map(values + gibbs::kFirstFeature, columns - gibbs::kFirstFeature);
  };
  features(row) = (features(row) - features(estimates)) * (1 / terms.scale);
}

// The prior's mean slope on the effect. What it explains is the item's too: otherwise
// the effects could shrink while the slope grew.
double SharedSlope(const Snapshot& snapshot) {
  const Index j = snapshot.features.slope_column();
  if (j == 0 || !snapshot.learns()) return 0;
  const gibbs::FactoredPrior& reference = snapshot.reference();
  return std::clamp(reference.collapsed().mean[j] * reference.scale()[j] * reference.label_sd(),
                    -1.0, snapshot.extended() ? 32.0 : 1.0);
}

// Negative for a row that comes late.
double Elapsed(const Snapshot& snapshot, double time, const Task& task) {
  if (task.rows == 0 || std::isnan(time)) return 0;
  if (task.time == 0 && snapshot.dated_from != 0) return std::max(time - snapshot.dated_from, 0.0);
  return time - task.time;
}

}  // namespace

double Left(const Snapshot& snapshot, double time, const Task& task) {
  const double elapsed = Elapsed(snapshot, time, task);
  return Fading(snapshot.options().task_half_life(), 1, std::max(elapsed, 0.0));
}

double Age(const Snapshot& snapshot, double time, Task& task) {
  const double left = Left(snapshot, time, task);
  const double elapsed = Elapsed(snapshot, time, task);
  if (std::isnan(time)) time = task.time;
  task.time = task.rows == 0 ? time : std::max(task.time, time);
  if (snapshot.items && snapshot.items->has_mood()) {
    task.mood.Drift(snapshot.items->mood_variance(), snapshot.items->mood_persistence(),
                    snapshot.features.columns());
  }
  if (!snapshot.options().has_task_half_life()) return 1;
  const v1::HalfLife& half_life = snapshot.options().task_half_life();
  task.cache.Fade(left);
  task.window.Fade(left);
  task.tastes.Fade(left);
  task.filters.clear();
  return std::max(Fading(half_life, 0, std::max(-elapsed, 0.0)), 1e-30);
}

void Encode(const Snapshot& snapshot, const Rows& rows, const Task& task, gibbs::Potential& out,
            std::vector<RowTerms>& terms, Solved* learned) {
  snapshot.features.Encode(rows, task.attributes, out);
  terms.resize(rows.size());
  const bool guarded = snapshot.guarded();
  for (int i = 0; i < rows.size(); ++i) {
    double* row = out.row(i);
    RowTerms& of_row = terms[i] = {rows[i].offset + rows[i].shared.mean};
    of_row.shared_variance = rows[i].shared.variance;
    if (guarded) {
      of_row.trespass = task.guard.Screen(snapshot, row);
      of_row.widening = task.guard.widening();
      of_row.shift += task.guard.level().mean;
      of_row.level_variance = task.guard.level().variance / snapshot.reference().user_noise();
    }
    if (snapshot.items) {
      of_row.effect = snapshot.items->Effect(rows[i].item);
      const double sd = rows[i].factors.sd;
      of_row.shift += of_row.effect.mean + rows[i].factors.mean;
      if (sd > 0) of_row.factor_variance = sd * sd / snapshot.reference().user_noise();
      if (const Index j = snapshot.features.slope_column(); j > 0) row[j] += of_row.effect.mean;
    }
    if (learned != nullptr) NoteDeviations(snapshot, row, *learned);
    if (snapshot.items && snapshot.items->has_mood()) {
      TakeOutMood(task.mood, out.columns(), row, of_row);
    }
  }
}

bool Judge(const Snapshot& snapshot, const Row& row, const gibbs::Moments& linear,
           std::uint64_t history, Guard& guard, RowTerms& terms, Solved& solved) {
  const gibbs::Moments score = terms.Score(linear, snapshot.reference().user_noise());
  const Verdict& verdict = terms.verdict =
      guard.Judge(snapshot, row, terms.verdict.weight, score, terms.trespass, history);
  const Fences& fences = snapshot.fences;
  const bool settled = fences.IsSettled(history);
  if (settled) solved.alarm += verdict.alarm;
  if (settled && !verdict.wild && snapshot.likelihood == nullptr && !guard.on_probation()) {
    solved.residuals.push_back({row.label, score});
  }
  if (verdict.plain) return true;
  // The first fences rest on so few rows that one just past them is not worth naming.
  const double far = snapshot.likelihood == nullptr ? 128 : 2;
  const auto name = [&](Index column, double value, double size) {
    if (!settled && fences.Excess(column, size) < far) return;
    solved.wild.push_back({history, column, value});
  };
  if (terms.trespass.column != 0) {
    name(terms.trespass.column, terms.trespass.value, terms.trespass.value);
  } else if (verdict.heavy) {
    solved.wild.push_back({history, kConstant, row.weight});
  } else if (verdict.wild) {
    name(kTarget, row.label, snapshot.Size(row));
  }
  return false;
}

gibbs::Site Weigh(const Snapshot& snapshot, const Row& source, const RowTerms& terms,
                  const gibbs::Moments& linear, gibbs::Potential& encoded, Task& task,
                  Solved& solved) {
  constexpr double kNothing = 1e-100;
  const double noise = snapshot.reference().user_noise();
  const gibbs::Moments score = terms.Score(linear, noise);
  const Verdict& verdict = terms.verdict;
  const bool squared = snapshot.likelihood == nullptr;
  const double weight = std::max(verdict.weight, kNothing);
  gibbs::Site site{kNothing, score.mean};
  if (!verdict.wild && !squared) {
    site = gibbs::MatchSite(*snapshot.likelihood, source.label, snapshot.options().alpha() * weight,
                            score);
  } else if (!verdict.wild) {
    site = {weight * verdict.precision, source.label};
    if (!verdict.plain) {
      site.log_scale = 0.5 * (weight * std::log(verdict.precision) +
                              (verdict.count - weight) * snapshot.reference().log_normaliser());
    }
  }
  const double conditional = 1 / site.precision + terms.variance();
  double* row = encoded.row(0);
  row[kTarget] = (site.location - terms.shift) / terms.scale;
  encoded.weights()[0] =
      verdict.wild ? 0 : terms.widening * terms.scale * terms.scale / conditional;
  encoded.tally() = {weight, squared ? std::max(verdict.count, kNothing) : 0,
                     site.log_scale - 0.5 * std::log(site.precision * conditional)};
  if (!snapshot.has_effects()) return site;

  const double innovation = site.location - score.mean;
  const double variance = score.variance / noise + 1 / site.precision;
  if (snapshot.features.shares()) {
    solved.lesson = {innovation, 1 / variance, noise};
    task.guard.Voice(snapshot, source, verdict.wild, task.rows, solved.lesson);
  }
  if (!snapshot.items) return site;

  const ItemTerms& items = *snapshot.items;
  const double precision = 1 / std::max(variance - terms.effect.variance, 1e-12 * variance);
  // The effect is to learn all that tasks share. Else its correction could take its place.
  const double location =
      innovation + source.factors.shared + (1 + SharedSlope(snapshot)) * terms.effect.mean;
  const double sway = verdict.wild ? 0 : task.guard.Sway(snapshot, source, precision, task.rows);
  const double sent = precision * sway;
  solved.news = {
      {sent, sent * location}, {0, 0}, innovation, solved.influence / (variance * noise)};
  if (sway > 0 && HasFactors(snapshot.options()) && snapshot.KnowsItsNoise()) {
    // A task's own noise counts in full here, where it cannot bias a mean.
    const double own = solved.noises.empty() ? 1 / site.precision
                                             : std::max(solved.noises[0].Variance(), 0.5) / weight;
    const double sd = std::sqrt(score.variance + noise * own);
    const double rest = std::max(score.variance - noise * terms.factor_variance, 0.0);
    const double surprise = squared ? std::clamp(innovation, -4 * sd, 4 * sd) : innovation;
    solved.news.clue = {static_cast<float>(surprise + source.factors.mean),
                        static_cast<float>(std::sqrt((rest + noise * own) / sway))};
  }
  if (!items.has_mood()) return site;
  solved.news.mood_slope = {
      task.mood.variance_slope(),
      task.mood.persistence_slope() * items.mood_persistence() / items.mood_life()};
  task.mood.Update(row, terms.scale, conditional, innovation, variance);
  return site;
}

}  // namespace priorstream::learn::linear
