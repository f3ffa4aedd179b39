#include "learn/linear/guard.h"

#include <algorithm>
#include <cmath>

#include "gibbs/student.h"

namespace priorstream::learn::linear {
namespace {

// A label is wild if it is as surprising as six standard deviations of a normal one.
constexpr double kWildZ = 6;
// So many wild rows close together are a change, and no mistake.
constexpr double kRun = 3;
constexpr double kProbation = 64;
// A row's noise is at least this share of the prior's, or it would leave the others no digits.
constexpr double kLeastNoise = 1e-20;

double Median(double a, double b, double c) {
  return std::clamp(c, std::min(a, b), std::max(a, b));
}

// Weights that differ a little gain little, and where the noise is skewed they bias the mean. So
// within a factor of 3 a precision is taken for 1, and from 9 on for what it is.
double Firmly(double precision) {
  const double size = std::max(precision, 1 / precision);
  const double firm = std::clamp(size * size / 9, 1.0, size);
  return precision > 1 ? firm : 1 / firm;
}

// Where one noise for all is favoured, a task still watches for signs that it is an exception.
NoiseShape ShapeOf(const Snapshot& snapshot) {
  if (snapshot.noise.favoured) return snapshot.noise.shape;
  NoiseShape shape;
  shape.center = snapshot.reference().log_noise();
  return shape;
}

}  // namespace

NoiseLevel Guard::LevelUnder(const Snapshot& snapshot) const {
  const NoiseShape shape = ShapeOf(snapshot);
  if (!snapshot.by_task()) return {shape.center, 0};
  if (noise_.variance == 0) return {shape.center, shape.spread};
  const bool newly = snapshot.noise.favoured && favoured_ == 0;
  return {noise_.mean, newly ? std::max(noise_.variance, shape.spread) : noise_.variance};
}

RowNoise Guard::Noise(const Snapshot& snapshot) const {
  if (snapshot.likelihood != nullptr || !snapshot.fences.settled) return {};
  const NoiseShape shape = ShapeOf(snapshot);
  const NoiseLevel level = LevelUnder(snapshot);
  const double gap = level.mean - shape.center;
  const bool exception = gap * gap > 25 * std::min(level.variance, shape.spread);
  if (!snapshot.noise.favoured && !exception) return {};
  const RowNoise noise = level.Forecast(shape);
  return {std::clamp(noise.scale / snapshot.reference().user_noise(), kLeastNoise, 1e80),
          noise.heaviness};
}

double Guard::Share(const Snapshot& snapshot, std::uint64_t rows) const {
  if (stray_ != 0 || widening_ > 0) return 0;
  if (!snapshot.bounded()) return 1;
  return (1 - distrust_) * MeanInfluence(static_cast<double>(rows), snapshot.fences.TaskRows());
}

double Guard::Influence(const Snapshot& snapshot, std::uint64_t rows) const {
  if (stray_ != 0 || widening_ > 0) return 0;
  if (!snapshot.bounded()) return 1;
  return (1 - distrust_) * linear::Influence(static_cast<double>(rows), snapshot.fences.TaskRows());
}

double Guard::Hindsight(const Snapshot& snapshot, std::uint64_t rows) const {
  if (snapshot.likelihood != nullptr || !IsWatched(snapshot, rows) || weight_ == 0) return 1;
  return std::min(std::pow(3 / Overtrust(Noise(snapshot)), 4), 1.0);
}

double Guard::Overtrust(const RowNoise& noise) const {
  return precision_ * noise.scale / (widening() * weight_);
}

void Guard::Trust(const Snapshot& snapshot, double outlyingness, std::uint64_t rows) {
  constexpr double kUsual = 4 * 4;
  if (outlyingness <= kUsual) outlyingness = kUsual, stray_ = 0;
  if (snapshot.likelihood != nullptr) return;
  const double root =
      std::max(kUsual / outlyingness, snapshot.fences.long_rows / static_cast<double>(rows));
  distrust_ = 1 - std::pow(root, 4);
}

Trespass Guard::Screen(const Snapshot& snapshot, double* row) const {
  const Fences& fences = snapshot.fences;
  const Index count = std::ssize(fences.reach) - gibbs::kFirstFeature;
  if (count <= 0) return {};
  const auto features = [&](const double* values) {
    return Eigen::ArrayXd::Map(values + gibbs::kFirstFeature, count);
  };
  const double allowed = std::max(excess_, 1.0);
  const auto distances = (features(row) - features(fences.center.data())).abs();
  if ((distances - allowed * features(fences.reach.data())).maxCoeff() <= 0) return {};

  const gibbs::FactoredPrior& prior = snapshot.reference();
  Trespass trespass;
  double furthest = 0;
  for (Index j = gibbs::kFirstFeature; j < gibbs::kFirstFeature + count; ++j) {
    const double excess = fences.Excess(j, row[j]);
    if (excess <= allowed) continue;
    if (excess > furthest) furthest = excess, trespass.column = j, trespass.value = row[j];
    const bool known = j < prior.columns() && fences.Excess(j, prior.center()[j]) < 1;
    const double usual =
        known && snapshot.features.intercept() ? prior.center()[j] : fences.center[j];
    if (j < prior.columns()) {
      trespass.effect +=
          prior.collapsed().mean[j] * prior.scale()[j] * prior.label_sd() * (row[j] - usual);
    }
    row[j] = usual;
  }
  return trespass;
}

Verdict Guard::Judge(const Snapshot& snapshot, const Row& row, double weight,
                     const gibbs::Moments& score, const Trespass& trespass, std::uint64_t rows) {
  const Fences& fences = snapshot.fences;
  const bool squared = snapshot.likelihood == nullptr;
  Verdict verdict{weight, weight};
  verdict.heavy = weight > fences.weight;
  // Through a link, the ratio of a task's weights is its rate, so they are not cut.
  if (verdict.heavy && squared) verdict.weight = verdict.count = fences.weight / 64;
  if (verdict.heavy && !squared) stray_ = 1;

  const double error = row.label - score.mean;
  if (squared && trespass.column != 0 &&
      std::abs(error - trespass.effect) < 0.5 * std::abs(error) &&
      error * error > kWildZ * kWildZ * snapshot.units.LabelVariance()) {
    // The label bears the features out, so they are this task's own size.
    excess_ = 32 * fences.Excess(trespass.column, trespass.value);
    verdict.wild = true;
  } else if (snapshot.options().loss().has_logistic()) {
    // A click is never wild.
  } else if (!fences.IsSettled(rows)) {
    verdict.wild = fences.Excess(gibbs::kTarget, snapshot.Size(row)) > 1;
  } else if (squared) {
    JudgeLabel(snapshot, row.label, score, verdict);
  } else if (snapshot.bounded()) {
    JudgeCount(snapshot, row.label, score, verdict);
  }
  if (verdict.wild) verdict.count = verdict.precision = 0;
  const bool out = verdict.wild || trespass.column != 0 || stray_ != 0;
  verdict.plain = verdict.plain && !out && !verdict.heavy;

  // No one task can raise the alarm, or silence it. A prior whose labels had never varied
  // has nothing to lose.
  constexpr double kMostAlarms = 8;
  const bool blank = squared && !fences.reach.empty() && std::isinf(fences.reach[gibbs::kTarget]);
  if (!out) {
    verdict.alarm = -0.25 * Influence(snapshot, rows);
  } else if (++alarms_ <= kMostAlarms) {
    verdict.alarm = blank ? 64 : 1;
  }
  return verdict;
}

void Guard::JudgeCount(const Snapshot& snapshot, double label, const gibbs::Moments& score,
                       Verdict& verdict) {
  const double rate = snapshot.likelihood->Link(score.mean);
  const double gap = std::abs(std::log1p(label) - std::log1p(rate));
  const double sd = std::sqrt(score.variance + snapshot.dispersion + 0.25 / (1 + rate));
  const bool far = gap > 2 + kWildZ * sd;
  run_ = std::clamp(run_ + (far ? 1 : -1), 0.0, kRun);
  verdict.wild = far && run_ < kRun;
  if (far && !verdict.wild) stray_ = 1;
}

void Guard::JudgeLabel(const Snapshot& snapshot, double label, const gibbs::Moments& score,
                       Verdict& verdict) {
  const RowNoise relative = Noise(snapshot);
  const RowNoise own{relative.scale * snapshot.reference().user_noise(), relative.heaviness};
  const double error = label - score.mean;
  const double total = own.scale + score.variance;
  const double z_squared = error * error / total;
  verdict.wild =
      snapshot.bounded() && z_squared > kWildZ * kWildZ &&
      gibbs::StudentSurprise(z_squared, own.HeavinessWith(score.variance)) > 0.5 * kWildZ * kWildZ;

  const bool first = weight_ == 0 && run_ == 0;
  noise_ = LevelUnder(snapshot);
  favoured_ = snapshot.noise.favoured ? 1 : 0;
  if (std::max(rise_, fall_) < 1) calm_ = noise_.mean;
  probation_ = std::max(probation_ - 1, 0.0);
  if (ComeBack(error, score.variance, own, verdict.wild)) {
    verdict.wild = true;
    return;
  }
  if (!verdict.wild) {
    verdict.plain = relative.IsPlain();
    Accept(snapshot, error, score.variance, own, verdict);
  } else if (first && z_squared < 900 && score.variance > own.scale &&
             snapshot.features.intercept()) {
    // A first row so far out, and no further, is likelier the task's level than a mistake.
    level_ = {error, own.scale};
    return;
  }
  const double z = error / std::sqrt(total);
  if (snapshot.bounded() && Follow(snapshot, error, z, verdict.wild)) verdict.plain = false;
}

void Guard::Accept(const Snapshot& snapshot, double error, double score_variance,
                   const RowNoise& own, Verdict& verdict) {
  const double shared = snapshot.reference().user_noise();
  if (!verdict.plain) {
    // The normal noise that would move the score as far as Student's t does.
    const double heaviness = own.HeavinessWith(score_variance);
    const double widened =
        (own.scale + score_variance + heaviness * error * error) / (1 + heaviness);
    verdict.precision = Firmly(shared / std::max(widened - score_variance, 0.5 * own.scale));
  }
  verdict.plain = verdict.precision == 1 && level_.variance == 0 && widening_ == 0;
  weight_ += verdict.weight;
  precision_ += verdict.weight * verdict.precision * widening();
  if (!verdict.plain) {
    const double inverse = 1 / (shared / (verdict.precision * verdict.weight) + score_variance);
    level_.mean += level_.variance * inverse * error;
    level_.variance *= std::max(1 - level_.variance * inverse, 0.0);
    // Its noise is its own, and says nothing of the prior's: with this count it does not pull.
    const double share = 1 - score_variance * inverse;
    verdict.count = std::max(1 + share * (error * error * inverse - 1), 1e-6);
  }
  if (!snapshot.by_task()) return;
  noise_.Learn(ShapeOf(snapshot), error, score_variance);
  noise_.mean = std::max(noise_.mean, snapshot.reference().log_noise() - 46);
}

// Page's sums: three wild rows on one side reach the limit, or six at two standard deviations.
// Normal errors do so once in millions of rows.
bool Guard::Follow(const Snapshot& snapshot, double error, double z, bool wild) {
  constexpr double kSlack = 0.75;
  constexpr double kLimit = 8;
  // A task with less of a past than this is only finding its level.
  constexpr double kFewestToJump = 4;
  const double push = wild ? std::copysign(3.5, z) : std::clamp(z, -2.1, 2.1);
  rise_ = std::max(rise_ + push - kSlack, 0.0);
  fall_ = std::max(fall_ - push - kSlack, 0.0);
  run_ = std::max(run_ + (wild ? 1 : -0.25), 0.0);
  const std::array<double, 3> errors = {error, errors_[0], errors_[1]};
  errors_ = {error, errors_[0]};
  const bool shifted = std::max(rise_, fall_) > kLimit && snapshot.features.intercept();
  if (!shifted && run_ < kRun) return false;

  const double shift = shifted ? Median(errors[0], errors[1], errors[2]) : 0;
  const auto squared = [&](int i) { return (errors[i] - shift) * (errors[i] - shift); };
  const double scatter = shifted ? 2 * Median(squared(0), squared(1), squared(2)) : error * error;
  const bool noisier = snapshot.by_task() && run_ >= kRun && scatter > 4 * std::exp(calm_);
  if (!on_probation()) former_level_ = level_.mean, former_noise_ = calm_;
  if (run_ >= kRun && weight_ >= kFewestToJump) probation_ = kProbation;
  if (noisier) raised_ = 1;
  noise_ = noisier ? NoiseLevel{std::log(scatter), 1} : NoiseLevel{calm_, noise_.variance};
  if (shifted) level_ = {level_.mean + shift, 0.5 * std::exp(noise_.mean)};
  rise_ = fall_ = run_ = 0;
  errors_ = {};
  return true;
}

bool Guard::ComeBack(double error, double score_variance, const RowNoise& own, bool wild) {
  const double shift = level_.mean - former_level_;
  if (shift == 0 || !(wild || (raised_ != 0 && shift * shift > 4 * own.scale))) return false;
  const double noise = raised_ != 0 ? std::exp(former_noise_) : own.scale;
  const double unshifted = error + shift;
  if (unshifted * unshifted > std::min(9 * (noise + score_variance), error * error / 9))
    return false;
  level_ = {former_level_, former_level_ == 0 ? 0 : level_.variance};
  if (raised_ != 0) noise_ = {calm_ = former_noise_, noise_.variance};
  raised_ = rise_ = fall_ = run_ = 0;
  return true;
}

double Guard::Reprice(const Snapshot& snapshot) {
  const RowNoise noise = Noise(snapshot);
  if (noise.IsPlain() && widening_ == 0 && precision_ <= weight_) return 1;
  const NoiseShape shape = ShapeOf(snapshot);
  // What looked like a jump in its noise may have been one in its coefficients.
  const double high = shape.center + 2 * std::sqrt(shape.spread);
  const double log_usual = raised_ != 0 ? std::clamp(former_noise_, shape.center, high) : high;
  const double usual = std::exp(log_usual - snapshot.reference().log_noise());
  const double wanted = std::max(noise.scale / (4 * usual), 1.0);
  double kept = 1;
  if (wanted > widening() || 4 * wanted < widening() || wanted == 1) {
    kept = std::min(wanted / widening(), 1.0);
    widening_ = wanted - 1;
  }
  // When the noise has grown much, either the task has changed or its rows were trusted too far.
  // Either way they must not outweigh all that follow.
  const double excess = kept * Overtrust(noise);
  if (excess > 16) {
    kept *= 64 / (excess * excess);
  } else if (raised_ != 0 && probation_ == kProbation) {
    kept /= std::max(4 * excess, 1.0);
  }
  precision_ *= kept;
  return kept;
}

double Guard::Modesty(const Snapshot& snapshot, const Row& row, double precision) const {
  if (stray_ != 0) return 0;
  // A task whose labels hardly vary is precise about itself, and not about what it shares.
  return snapshot.likelihood == nullptr ? std::min(2 * row.weight / precision, 1.0) : 1;
}

void Guard::Voice(const Snapshot& snapshot, const Row& row, bool wild, std::uint64_t rows,
                  wide::Lesson& lesson) {
  lesson.sway = wild ? 0 : 1;
  lesson.agreement = 1;
  if (!snapshot.bounded()) return;
  const double innovation = wild ? 0 : lesson.innovation;
  const double precision = lesson.precision;
  const double rate = 4 / (static_cast<double>(rows) + 4);
  // The slope of its labels on the term, less 1. Labels that ignore the columns give -1.
  const double slope = shared_scatter_ > 0 ? shared_error_ / shared_scatter_ : -1;
  const double deviation =
      row.shared.mean - (shared_mean_ += rate * (row.shared.mean - shared_mean_));
  shared_scatter_ += rate * (precision * deviation * deviation - shared_scatter_);
  shared_error_ += rate * (precision * deviation * innovation - shared_error_);
  lesson.agreement = std::clamp(2 - 4 * std::abs(slope), 0.0, 1.0);
  lesson.sway *= Modesty(snapshot, row, precision);
}

void Guard::Limit(const Snapshot& snapshot, std::uint64_t rows, double all_rows, int count,
                  const wide::Age& age, wide::Lesson& lesson) {
  const double own = shared_rows_.Add(rows, count, age);
  lesson.sway *=
      std::max(lesson.agreement, linear::Influence(own, snapshot.fences.SharedRows(all_rows)));
}

double Guard::Sway(const Snapshot& snapshot, const Row& row, double precision, std::uint64_t rows) {
  if (!snapshot.bounded()) return 1;
  if (stray_ != 0) return 0;
  const double share = Modesty(snapshot, row, precision) *
                       linear::Influence(static_cast<double>(rows), snapshot.fences.ItemRows());
  if (row.item == nullptr) return share;

  auto slot = std::ranges::find(items_, row.item_number) - items_.begin();
  if (slot == std::ssize(items_)) slot = std::ranges::find(repeats_, 0) - repeats_.begin();
  if (slot == std::ssize(items_)) {
    for (double& repeats : repeats_) --repeats;
    return share;
  }
  items_[slot] = row.item_number;
  // A few rows aside, a task has no more than its part in what an item has been told.
  const double own = repeats_[slot] * share * precision;
  if (repeats_[slot] >= 3 && own > snapshot.fences.Part() * row.item->precision) return 0;
  ++repeats_[slot];
  return share;
}

}  // namespace priorstream::learn::linear
