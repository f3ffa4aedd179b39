#include "learn/wide/group.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "learn/wide/state.pb.h"

namespace priorstream::learn::wide {
namespace {

void SaveVariance(const Variance& variance, state::Variance& stored) {
  stored.set_value(variance.value);
  stored.set_score(variance.score);
  stored.set_squares(variance.squares);
}

Variance LoadVariance(const state::Variance& stored) {
  return {stored.value(), stored.score(), stored.squares()};
}

}  // namespace

void Variance::Step() {
  constexpr double kRate = 0.5;
  // So that the first, faint scores do not take whole steps.
  constexpr double kFirstSquares = 0.01;
  if (score == 0) return;
  squares += score * score;
  const double step = kRate * std::exchange(score, 0) / std::sqrt(kFirstSquares + squares);
  value = std::clamp(value * std::exp(step), 1e-8, 1e6);
}

void Group::Start(double variance) {
  of_effects = {variance};
  of_means = {0.1 * variance};
}

void Group::Review(double information, double variance, int rest) {
  // Effects of 3% of the noise's spread, or of 0.03 through a link, gain this much.
  constexpr double kLeastGain = 5e-4;
  constexpr double kMemory = 0.875;
  if (++age == 0) of_effects = {std::max(of_effects.value, variance)};
  // Until its first review, its effects and their variance are only settling.
  if (age <= 1) {
    recent_gain = bar = 0;
    return;
  }
  bar += kLeastGain * information;
  if (recent_gain < bar) age = -rest;
  recent_gain *= kMemory;
  bar *= kMemory;
}

void Group::Save(state::Group& stored) const {
  SaveVariance(of_effects, *stored.mutable_of_effects());
  SaveVariance(of_means, *stored.mutable_of_means());
  for (const SharedTable::Message& mean : means) {
    stored.add_means(mean.precision);
    stored.add_means(mean.pull);
  }
  stored.set_messages(messages);
  stored.set_values(values);
  stored.set_gain(gain);
  stored.set_recent_gain(recent_gain);
  stored.set_bar(bar);
  stored.set_age(age);
}

bool Group::Load(const state::Group& stored) {
  if (stored.means_size() != 2 * kRarities) return false;
  of_effects = LoadVariance(stored.of_effects());
  of_means = LoadVariance(stored.of_means());
  for (int i = 0; i < kRarities; ++i) means[i] = {stored.means(2 * i), stored.means(2 * i + 1)};
  messages = stored.messages();
  values = stored.values();
  gain = stored.gain();
  recent_gain = stored.recent_gain();
  bar = stored.bar();
  age = stored.age();
  return true;
}

}  // namespace priorstream::learn::wide
