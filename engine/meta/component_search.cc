#include "meta/component_search.h"

#include <cmath>
#include <limits>
#include <utility>

#include "meta/fisher_step.h"
#include "meta/stored.h"

namespace priorstream::meta {
namespace {

constexpr int kMostSteps = 12;
// The first move only fits the base to the sample, as its rivals will be.
constexpr int kPolish = -1;

// Two halves with the component's mean and covariance between them, apart along
// the direction in which tasks' data resolve the most spread.
Estimate Split(Estimate estimate, Index k) {
  const Matrix root = gibbs::LowerFactor(estimate.MeanInformation(k));
  ComponentEstimate& c = estimate.components[k];
  const gibbs::Spectrum spectrum =
      gibbs::Eigendecompose(gibbs::Congruence(root.transpose(), c.covariance));
  const Index top = estimate.size() - 1;
  const Vector gap =
      0.8 * std::sqrt(std::max(spectrum.values[top], 1.0)) *
      gibbs::Multiply(gibbs::InvertLower(root).transpose(), spectrum.vectors.col(top));
  c.iterate = c.covariance = gibbs::ClipNegative(c.covariance - gap.lazyProduct(gap.transpose()));
  c.information /= 2;
  c.squares /= 2;
  c.tasks /= 2;
  ComponentEstimate other = c;
  c.mean += gap;
  other.mean -= gap;
  estimate.components.push_back(std::move(other));
  return estimate;
}

// Merges the two components whose means the data tell apart least.
Estimate MergeNearest(Estimate estimate) {
  std::vector<ComponentEstimate>& all = estimate.components;
  std::pair<Index, Index> nearest(0, 1);
  double least = std::numeric_limits<double>::infinity();
  for (Index j = 1; j < std::ssize(all); ++j) {
    for (Index i = 0; i < j; ++i) {
      const Vector gap = all[i].mean - all[j].mean;
      const Matrix covariance = estimate.MeanCovariance(i) + estimate.MeanCovariance(j);
      const double distance = gap.dot(gibbs::Solve(covariance, gap).col(0));
      if (distance < least) nearest = {i, j};
      least = std::min(least, distance);
    }
  }
  const gibbs::Prior prior = estimate.Mode();
  const auto [i, j] = nearest;
  const gibbs::Component both = gibbs::Collapse({prior.components[i], prior.components[j]});
  all[i] = {both.mean,
            both.covariance,
            both.covariance,
            all[i].information + all[j].information,
            all[i].squares + all[j].squares,
            all[i].tasks + all[j].tasks};
  all.erase(all.begin() + j);
  return estimate;
}

double EvidenceOf(const Estimate& estimate, const gibbs::Units& units, const Caches& sample) {
  return LogEvidence({units, estimate.Average()}, sample);
}

double ComponentParameters(const Estimate& estimate) {
  const double b = estimate.breadth;
  return 1 + b + b * (b + 1) / 2;
}

// What one more component must gain on the sample: its share of what BIC asks of
// all `tasks`, but safely more than chance gives, which is under a nat a parameter.
double ComponentCost(const Estimate& estimate, double tasks) {
  const double sampled = std::max(estimate.tasks(), 8.0);
  const double all = std::max(tasks, sampled);
  const double parameters = ComponentParameters(estimate);
  return std::max(0.5 * parameters * std::log(all) * sampled / all,
                  2 * parameters + std::log(sampled));
}

}  // namespace

void ComponentSearch::Begin(const GaussianFamily& incumbent, double tasks) {
  while (due_ <= tasks) due_ *= due_ < 8192 ? 2 : 4;
  // A task with under half an event's worth of sites cannot show its component, and
  // its sites would favour any wider prior.
  const Estimate& estimate = incumbent.estimate();
  double information = 0;
  for (const ComponentEstimate& c : estimate.components)
    information += c.information.diagonal().maxCoeff();
  if (estimate.FromSites() && information * estimate.noise < 0.5 * estimate.tasks()) return;
  base_ = estimate;
  tasks_ = base_->tasks();
  while (wanted_ > 0 && base_->components.size() > 1) base_ = MergeNearest(*base_);
  best_.reset();
  accepted_ = 0;
  move_ = base_->components.size() > 1 ? kPolish : 0;
  BeginMove();
}

// Move k splits component k, and the one after the last merges.
int ComponentSearch::Moves() const {
  const int components = static_cast<int>(base_->components.size());
  return components + (wanted_ == 0 && components > 1 ? 1 : 0);
}

void ComponentSearch::BeginMove() {
  const int components = static_cast<int>(base_->components.size());
  if (components == kMostComponents && move_ != kPolish) move_ = components;
  trial_ = move_ == kPolish     ? *base_
           : move_ < components ? Split(*base_, move_)
                                : MergeNearest(*base_);
  steps_ = 0;
}

void ComponentSearch::Slice(const GaussianFamily& incumbent, const Caches& sample,
                            gibbs::Threads& threads) {
  const gibbs::Units& units = incumbent.units();
  for (std::optional<Estimate>* estimate : {&base_, &trial_}) {
    (*estimate)->Grow(Shape::kFull, units.coefficients());
    if (!incumbent.freedom().noise) (*estimate)->noise = incumbent.estimate().noise;
  }
  const gibbs::FactoredPrior prior(units, trial_->Average());
  double gain = 0;
  double base = 0;
  threads.ParallelFor(2, [&](std::size_t part) {
    if (part == 0) {
      Sums sums(prior);
      gain = sums.AddAll(prior, sample);
      trial_ = FisherStep(*trial_, incumbent.freedom(), {prior, sums, sample, 0});
    } else {
      // The sample changes between slices, so the base is scored afresh in each.
      base = EvidenceOf(*base_, units, sample);
    }
  });
  gain -= base;
  const bool split = trial_->components.size() > base_->components.size();
  if (move_ != kPolish) gain += (split ? -1 : 1) * ComponentCost(*trial_, tasks_);

  const double progress = gain - last_gain_;
  last_gain_ = gain;
  ++steps_;
  const bool settled = steps_ >= 3 && progress < 0.5;
  const bool hopeless = steps_ >= 3 && wanted_ == 0 && gain + (kMostSteps - steps_) * progress < 0;
  if (steps_ == kMostSteps || settled || hopeless) EndMove(incumbent, sample);
}

void ComponentSearch::EndMove(const GaussianFamily& incumbent, const Caches& sample) {
  if (move_ == kPolish) {
    // Steps in the stream are slow to mend an early, poor assignment of tasks. But
    // taking the sample's fit gives up what the tasks outside it have taught.
    const double unsampled = 1 - trial_->tasks() / std::max(tasks_, trial_->tasks());
    const double parameters =
        static_cast<double>(base_->components.size()) * ComponentParameters(*base_);
    if (last_gain_ > 2 + unsampled * parameters) ++accepted_;
    base_ = trial_;
  } else if ((wanted_ > 0 || last_gain_ > 0) && (!best_ || last_gain_ > best_gain_)) {
    best_ = trial_;
    best_gain_ = last_gain_;
  }
  if (++move_ < Moves()) return BeginMove();

  const bool improved = best_.has_value();
  if (improved) {
    base_ = std::exchange(best_, std::nullopt);
    ++accepted_;
    move_ = 0;
  }
  const bool complete = std::ssize(base_->components) == wanted_;
  if (improved && !complete && accepted_ < 2 * kMostComponents) return BeginMove();

  base_->Grow(Shape::kFull, incumbent.units().coefficients());
  // A rebuilt mixture was fitted to this very sample, and must win by more than that.
  const bool wins = wanted_ == 0
                        ? accepted_ > 0
                        : std::ssize(incumbent.estimate().components) != wanted_ ||
                              EvidenceOf(*base_, incumbent.units(), sample) >
                                  EvidenceOf(incumbent.estimate(), incumbent.units(), sample) +
                                      wanted_ * ComponentParameters(*base_);
  if (wins) found_ = base_;
  base_.reset();
  trial_.reset();
}

std::optional<Estimate> ComponentSearch::TakeResult() {
  return std::exchange(found_, std::nullopt);
}

void ComponentSearch::Save(state::Search& stored) const {
  stored.set_due(due_);
  stored.set_tasks(tasks_);
  if (base_) *stored.mutable_base() = Stored(*base_);
  if (trial_) *stored.mutable_trial() = Stored(*trial_);
  if (best_) *stored.mutable_best() = Stored(*best_);
  if (found_) *stored.mutable_found() = Stored(*found_);
  stored.set_best_gain(best_gain_);
  stored.set_last_gain(last_gain_);
  stored.set_move(move_);
  stored.set_steps(steps_);
  stored.set_accepted(accepted_);
}

void ComponentSearch::Load(const state::Search& stored) {
  due_ = stored.due();
  tasks_ = stored.tasks();
  base_ = trial_ = best_ = found_ = std::nullopt;
  if (stored.has_base()) base_ = Restored(stored.base());
  if (stored.has_trial()) trial_ = Restored(stored.trial());
  if (stored.has_best()) best_ = Restored(stored.best());
  if (stored.has_found()) found_ = Restored(stored.found());
  best_gain_ = stored.best_gain();
  last_gain_ = stored.last_gain();
  move_ = stored.move();
  steps_ = stored.steps();
  accepted_ = stored.accepted();
}

}  // namespace priorstream::meta
