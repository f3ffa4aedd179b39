#include "learn/choice/weights.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "learn/group/outbox.h"

namespace priorstream::learn::choice {
namespace {

enum Group : std::uint8_t { kOfItem, kOfTastes, kOfAfter, kOfNear, kOfFeatures, kOfHad, kGroups };
constexpr std::array<const char*, kGroups> kGroupNames = {"",     "",         "after",
                                                          "near", "features", "had"};

struct Meaning {
  const char* name;
  Group group;
  // Before any row: what is popular, what goes with the task's items, and what is like them.
  double start;
};

constexpr std::array<Meaning, kSignals> kMeanings = {{
    {"popularity", kOfItem, 0.4},      {"fast_trend", kOfItem, 0},
    {"trend", kOfItem, 0.4},           {"slow_trend", kOfItem, 0},
    {"after_last", kOfAfter, 0.25},    {"after_recent", kOfAfter, 0.25},
    {"near_recent", kOfNear, 0.25},    {"near_any", kOfNear, 0.25},
    {"near_squared", kOfNear, 0},      {"near_early", kOfNear, 0},
    {"near_popular", kOfNear, 0},      {"after_early", kOfAfter, 0},
    {"taste_rare", kOfTastes, 0},      {"popularity_squared", kOfItem, 0},
    {"unchosen", kOfItem, 0},          {"taste", kOfTastes, 0.5},
    {"popularity_late", kOfTastes, 0}, {"features", kOfFeatures, 0.5},
    {"features_rare", kOfFeatures, 1}, {"had", kOfHad, 0},
    {"had_often", kOfHad, 0.5},        {"had_lately", kOfHad, 0},
    {"had_last", kOfHad, 0},           {"had_habit", kOfHad, 1},
    {"had_among", kOfHad, 0},          {"had_popularity", kOfHad, 0},
    {"had_near", kOfHad, 0},           {"had_taste", kOfHad, 0},
}};

constexpr double kLeastPrecision = 4;
constexpr double kRememberedSteps = 1000;

}  // namespace

Weights::Weights() : precision_(kLeastPrecision * Matrix::Identity()) {
  for (int s = 0; s < kSignals; ++s) mean_[s] = kMeanings[s].start;
  used_ = mean_.cast<float>();
}

void Weights::Explain(const Signals& signals, v1::Parts& parts) const {
  std::array<Signals, kGroups> grouped;
  grouped.fill(Signals::Zero());
  for (int s = 0; s < kSignals; ++s) grouped[kMeanings[s].group][s] = signals[s];
  parts.set_item(Score(grouped[kOfItem]));
  // The tastes take the score's rounding.
  double rest = Score(signals) - parts.item();
  for (int group = kOfAfter; group < kGroups; ++group) {
    const double part = Score(grouped[group]);
    if (part == 0) continue;
    parts.add_features(kGroupNames[group]);
    parts.add_feature_parts(part);
    rest -= part;
  }
  parts.set_tastes(rest);
}

// The gradient is the chosen item's signals less their mean under the softmax, and the curvature
// is their covariance.
void Weights::Learn(const Terms& terms, double strength, Outbox* outbox) {
  constexpr double kNegligible = 1e-9;
  const double top = std::ranges::max(terms.scores);
  std::vector<double> odds(terms.items.size());
  double total = 0;
  Vector center = Vector::Zero();
  for (std::size_t k = 0; k < odds.size(); ++k) {
    total += odds[k] = terms.stands_for[k] * std::exp(terms.scores[k] - top);
    center += odds[k] * terms.signals[k].matrix().cast<double>();
  }
  center /= total;
  // Floats will do, with the least precision to cover their rounding.
  Curvature curvature;
  curvature.setZero();
  const Signals rounded = center.cast<float>();
  for (std::size_t k = 0; k < odds.size(); ++k) {
    if (odds[k] < kNegligible * total) continue;
    Signals away = (terms.signals[k] - rounded) * static_cast<float>(std::sqrt(odds[k] / total));
    for (int s = 0; s < kSignals; ++s) {
      // Smaller products would be subnormal, which is slow.
      if (std::abs(away[s]) > kNegligible) curvature.col(s) += away[s] * away.matrix();
    }
  }
  const Vector gradient = terms.signals[0].matrix().cast<double>() - center;
  if (outbox != nullptr) {
    exchange::Note note;
    exchange::Note::Weights& told = *note.mutable_weights();
    told.mutable_at()->Assign(mean_.begin(), mean_.end());
    told.mutable_gradient()->Assign(gradient.begin(), gradient.end());
    told.mutable_curvature()->Assign(curvature.data(), curvature.data() + curvature.size());
    told.set_strength(strength);
    outbox->Send(note);
  }
  Step(gradient, curvature, strength);
}

bool Weights::Fits(const exchange::Note& note) {
  const exchange::Note::Weights& told = note.weights();
  return told.at_size() == kSignals && told.gradient_size() == kSignals &&
         told.curvature_size() == kSignals * kSignals;
}

// The gradient is moved to this copy's weights. So members that have each mended the same error do
// not mend it twice, and copies that differ come together.
void Weights::Hear(const exchange::Note& note) {
  const exchange::Note::Weights& told = note.weights();
  const Curvature curvature = Curvature::Map(told.curvature().data());
  const Vector apart = mean_ - Vector::Map(told.at().data());
  Step(Vector::Map(told.gradient().data()) - curvature.cast<double>() * apart, curvature,
       told.strength());
}

void Weights::Step(const Vector& gradient, const Curvature& curvature, double strength) {
  const double faded = strength / kRememberedSteps;
  precision_ = (1 - faded) * precision_ + strength * curvature.cast<double>();
  precision_.diagonal().array() += faded * kLeastPrecision;

  const Vector step = strength * precision_.llt().solve(gradient);
  // A surprise, such as a log's first repeat, lies where the curvature says nothing. It may gain
  // the chosen item no more than 1 on the rest.
  mean_ += step / std::max(1.0, step.dot(gradient));
  used_ = mean_.cast<float>();
  ++steps_;
}

void Weights::Describe(v1::Candidate& candidate) const {
  v1::Prior& prior = *candidate.mutable_prior();
  v1::Prior::Component& component = *prior.add_components();
  component.set_weight(1);
  // Every task has the same weights.
  component.mutable_covariance()->Resize(kSignals * kSignals, 0);
  const Eigen::LLT<Matrix> factor(precision_);
  for (int s = 0; s < kSignals; ++s) {
    prior.add_features(kMeanings[s].name);
    component.add_mean(mean_[s]);
    (*candidate.mutable_parameters())[kMeanings[s].name] = mean_[s];
    const Vector column = factor.solve(Vector(Vector::Unit(s)));
    candidate.mutable_mean_covariance()->Add(column.begin(), column.end());
  }
}

void Weights::Save(state::ChoiceLearner::Weights& stored) const {
  stored.mutable_mean()->Assign(mean_.begin(), mean_.end());
  stored.mutable_precision()->Assign(precision_.data(), precision_.data() + precision_.size());
  stored.set_steps(steps_);
}

bool Weights::Load(const state::ChoiceLearner::Weights& stored) {
  if (stored.mean_size() != mean_.size() || stored.precision_size() != precision_.size()) {
    return false;
  }
  mean_ = Vector::Map(stored.mean().data());
  precision_ = Matrix::Map(stored.precision().data());
  used_ = mean_.cast<float>();
  steps_ = stored.steps();
  return true;
}

}  // namespace priorstream::learn::choice
