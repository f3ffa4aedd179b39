#include "learn/choice/outlook.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace priorstream::learn::choice {
namespace {

Links& LocalLinks() {
  thread_local Links links;
  return links;
}

float Faded(const v1::HalfLife& half_life, std::size_t age, double elapsed) {
  constexpr double kMostHalvings = 20;
  if (half_life.unit_case() == v1::HalfLife::UNIT_NOT_SET) return 1;
  const double halvings = half_life.has_rows()
                              ? static_cast<double>(age) / half_life.rows()
                              : elapsed / static_cast<double>(half_life.microseconds());
  return halvings > kMostHalvings ? 0 : static_cast<float>(std::exp2(-std::max(halvings, 0.0)));
}

}  // namespace

Signals ItemSignals(const ItemView& item, double clock, float lateness) {
  Signals signals = Signals::Zero();
  signals.segment<4>(kPopularity) = (item.Tallies(clock) + 0.5F).log();
  signals[kUnchosen] = item.count() == 0 ? 1 : 0;
  signals[kPopularityLate] = lateness * signals[kPopularity];
  return signals;
}

void Links::Reset(std::size_t most) {
  // Few items are looked for in many lists, and an empty slot says no at once.
  constexpr std::size_t kFewestSlots = 2048;
  slots_.assign(std::max(std::bit_ceil(2 * most), kFewestSlots), 0);
  shift_ = 32 - std::countr_zero(slots_.size());
  items_.clear();
  sums_.clear();
}

Outlook::Outlook(const Learned& learned, const TaskRecord& record, double time)
    : learned_(learned), history_(record), links_(LocalLinks()), size_(history_.Latest(window_)) {
  constexpr double kEarlyRows = 5;
  const double rows = history_.Get(History::kRows);
  lateness_ = static_cast<float>(rows / (rows + kEarlyRows));
  if (size_ == 0) return;
  const v1::HalfLife& half_life = learned.options.task_half_life();
  if (time == kUntimed) time = window_[size_ - 1].time;
  // Strengths say which of a task's rows matter most, and not how strong its taste is.
  const float strongest = std::ranges::max(window(), {}, &Choice::strength).strength;
  for (std::size_t row = 0; row < size_; ++row) {
    const std::size_t age = size_ - 1 - row;
    const float strength = window_[row].strength / strongest;
    any_ += strength;
    recent_ += strength / static_cast<float>(1 + age);
    presences_[row] = strength * Faded(half_life, age, time - window_[row].time);
  }
  for (std::size_t row = 0; row < size_; ++row) {
    const ItemView item = ViewOf(learned.table, window_[row].item);
    const float recency = presences_[row] / static_cast<float>(size_ - row);
    shares_[row] = recency / std::sqrt(recent_);
    taste_ += shares_[row] * item.embedding();
    if (!item.has_sketch()) continue;
    if (!std::exchange(has_sketch_, true)) sketch_.setZero();
    sketch_ += recency / recent_ * item.sketch();
  }
}

template <class Find>
void Outlook::Link(Find find) {
  for (std::size_t row = 0; row < size_; ++row) {
    const ItemView item = ViewOf(learned_.table, window_[row].item);
    const float recency = 1 / (static_cast<float>(size_ - row) * recent_);
    const Four weights = Four(row + 1 == size_ ? 1 : 0, recency, recency, 1 / any_) *
                         (presences_[row] / (item.count() + kFewRows));
    item.ForEachPartner([&](const Partner& partner) {
      if (Four* sums = find(partner.item)) {
        *sums += weights * Four(partner.after, partner.after, partner.near, partner.near);
      }
    });
  }
}

void Outlook::LinkOnly(std::span<const std::uint32_t> items) {
  links_.Reset(items.size());
  for (const std::uint32_t item : items) links_.Add(item);
  Link([&](std::uint32_t item) { return links_.Find(item); });
}

Links& Outlook::LinkAll(std::size_t more) {
  links_.Reset(size_ * kMostPartners + more);
  Link([&](std::uint32_t item) { return &links_.Add(item); });
  return links_;
}

Signals Outlook::SignalsOf(std::uint32_t item) const {
  // A sum enters as log(1 + this * sum / sqrt(count)), so that one shared task already shows.
  constexpr float kLinkScale = 1000;
  const ItemView view = ViewOf(learned_.table, item);
  Signals signals = ItemSignals(view, learned_.influence.clock(), lateness_);
  if (size_ == 0) return signals;
  if (const Four* sums = links_.Find(item); sums != nullptr && (*sums)[3] > 0) {
    signals.segment<4>(kAfterLast) =
        (1 + kLinkScale / std::sqrt(view.count() + kFewRows) * *sums).log();
    const float near = signals[kNearRecent];
    signals[kNearSquared] = near * near / 4;
    signals[kNearEarly] = (1 - lateness_) * near;
  }
  signals[kTaste] = taste_.dot(view.embedding());
  if (has_sketch_ && view.has_sketch()) {
    signals[kFeatures] = sketch_.dot(view.sketch());
    signals[kFeaturesRare] = signals[kFeatures] * kFewRows / (view.count() + kFewRows);
  }
  if (const std::uint32_t times = history_.Times(item)) AddHad(item, times, signals);
  return signals;
}

void Outlook::AddHad(std::uint32_t item, std::uint32_t times, Signals& signals) const {
  const auto rows = static_cast<float>(history_.Get(History::kRows));
  const auto distinct = static_cast<float>(history_.Get(History::kDistinct));
  const Four logs =
      Four(static_cast<float>(times), (rows - distinct + 1) / distinct, distinct, 1).log();
  signals[kHad] = 1;
  signals[kHadOften] = logs[0];
  signals[kHadHabit] = logs[1];
  signals[kHadAmong] = logs[2];
  for (std::size_t row = 0; row < size_; ++row) {
    if (window_[row].item == item) signals[kHadLately] += shares_[row];
  }
  if (window_[size_ - 1].item == item) signals[kHadLast] = presences_[size_ - 1];
  signals[kHadPopularity] = signals[kPopularity];
  signals[kHadNear] = signals[kNearRecent];
  signals[kHadTaste] = signals[kTaste];
}

}  // namespace priorstream::learn::choice
