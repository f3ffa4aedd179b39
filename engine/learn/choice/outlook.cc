#include "learn/choice/outlook.h"

#include <algorithm>
#include <bitset>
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
  // Not a number if neither row has a time.
  if (!(halvings > 0)) return 1;
  return halvings > kMostHalvings ? 0 : static_cast<float>(std::exp2(-halvings));
}

void StartSignals(const ItemView& item, const Four& tallies, float lateness, Signals& signals) {
  const Four logs = Log(tallies + 0.5F);
  signals.setZero();
  signals.segment<4>(kPopularity) = logs;
  signals[kUnchosen] = static_cast<float>(item.count() == 0);
  signals[kPopularitySquared] = logs[0] * logs[0] / 8;
  signals[kPopularityLate] = lateness * logs[0];
}

Four Counts(const Partner& partner) {
  return {partner.after, partner.after, partner.near, partner.near};
}

}  // namespace

Signals ItemSignals(const ItemView& item, double clock, float lateness) {
  Signals signals;
  StartSignals(item, item.Tallies(clock), lateness, signals);
  return signals;
}

Outlook::Outlook(const Learned& learned, const TaskRecord& record, double time)
    : learned_(learned), history_(record), links_(LocalLinks()), size_(history_.Latest(window_)) {
  constexpr double kEarlyRows = 5;
  const double rows = history_.Get(History::kRows);
  lateness_ = static_cast<float>(rows / (rows + kEarlyRows));
  if (size_ == 0) return;
  for (const Choice& row : window()) PrefetchEntry(learned.table, row.item);
  for (const Choice& row : window()) PrefetchState(learned.table, row.item, 2 * ItemView::kHead);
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

Four Outlook::LinkWeights(std::size_t row, const ItemView& item) const {
  const float recency = 1 / (static_cast<float>(size_ - row) * recent_);
  return Four(row + 1 == size_ ? 1 : 0, recency, recency, 1 / any_) *
         (presences_[row] / (item.count() + kFewRows));
}

void Outlook::LinkOnly(std::span<const std::uint32_t> items) {
  links_.Reset(learned_.table.size());
  for (const std::uint32_t item : items) {
    if (item == kUnknownItem) continue;
    links_.Add(item);
    PrefetchEntry(learned_.table, item);
  }
  for (std::size_t row = 0; row < size_; ++row) {
    const ItemView item = ViewOf(learned_.table, window_[row].item);
    if (row + 1 < size_) PrefetchState(learned_.table, window_[row + 1].item, SIZE_MAX);
    if (row < links_.items().size()) PrefetchState(learned_.table, links_.items()[row]);
    std::array<std::uint32_t, kMostPartners> wanted;
    std::size_t count = 0;
    std::uint32_t place = 0;
    item.ForEachPartner([&](const Partner& partner) {
      wanted[count] = place++;
      count += links_.Has(partner.item) ? 1 : 0;
    });
    const Four weights = LinkWeights(row, item);
    for (const std::uint32_t k : std::span(wanted).first(count)) {
      const Partner partner = item.partner(k);
      links_.Add(partner.item) += weights * Counts(partner);
    }
  }
}

Links& Outlook::LinkAll() {
  links_.Reset(learned_.table.size());
  for (std::size_t row = 0; row < size_; ++row) {
    const ItemView item = ViewOf(learned_.table, window_[row].item);
    const Four weights = LinkWeights(row, item);
    item.ForEachPartner(
        [&](const Partner& partner) { links_.Add(partner.item) += weights * Counts(partner); });
  }
  return links_;
}

// In short loops, so that the processor works on several items at once.
void Outlook::AddUsual(std::span<const std::uint32_t> items, std::span<Signals> out) const {
  // A sum enters as log(1 + this * sum / sqrt(count)), so that one shared task already shows.
  constexpr float kLinkScale = 1000;
  const std::size_t count = items.size();
  std::array<ItemView, kBatch> views;
  std::array<Four, kBatch> fours;
  const double clock = learned_.influence.clock();
  for (std::size_t k = 0; k < count; ++k) views[k] = ViewOf(learned_.table, items[k]);
  for (std::size_t k = 0; k < count; ++k) fours[k] = views[k].Tallies(clock);
  for (std::size_t k = 0; k < count; ++k) StartSignals(views[k], fours[k], lateness_, out[k]);
  if (size_ == 0) return;
  for (std::size_t k = 0; k < count; ++k) {
    const float scale = kLinkScale / std::sqrt(views[k].count() + kFewRows);
    fours[k] = items[k] == kUnknownItem ? Four::Zero() : Four(scale * links_.Sums(items[k]));
    out[k][kTaste] = taste_.dot(views[k].embedding());
  }
  for (std::size_t k = 0; k < count; ++k) {
    const Four logs = Log(1 + fours[k]);
    const float near = logs[kNearRecent - kAfterLast];
    out[k].segment<4>(kAfterLast) = logs;
    out[k][kNearSquared] = near * near / 4;
    out[k][kNearPopular] = near * out[k][kPopularity] / 4;
    out[k][kAfterEarly] = (1 - lateness_) * logs[kAfterRecent - kAfterLast];
    out[k][kTasteRare] = out[k][kTaste] * kFewRows / (views[k].count() + kFewRows);
    out[k][kNearEarly] = (1 - lateness_) * near;
  }
  for (std::size_t k = 0; has_sketch_ && k < count; ++k) {
    if (!views[k].has_sketch()) continue;
    out[k][kFeatures] = sketch_.dot(views[k].sketch());
    out[k][kFeaturesRare] = out[k][kFeatures] * kFewRows / (views[k].count() + kFewRows);
  }
}

void Outlook::SignalsOf(std::span<const std::uint32_t> items, std::span<Signals> out) const {
  for (std::size_t begin = 0; begin < items.size(); begin += kBatch) {
    AddUsual(items.subspan(begin, std::min(kBatch, items.size() - begin)), out.subspan(begin));
  }
  for (std::size_t k = 0; k < items.size(); ++k) AddHad(items[k], out[k]);
}

std::vector<double> Outlook::Scores(std::span<const std::uint32_t> items) const {
  // Most items are told from those that the task has had by one bit.
  std::bitset<1 << 15> suspects;
  const std::size_t slots = history_.Count(History::kSlots);
  if (slots > 4 * items.size()) suspects.set();
  for (std::size_t slot = 0; slots <= 4 * items.size() && slot < slots; ++slot) {
    suspects[static_cast<std::size_t>(history_.ItemIn(slot)) % suspects.size()] = true;
  }
  std::vector<double> scores(items.size());
  std::array<Signals, kBatch> signals;
  for (std::size_t begin = 0; begin < items.size(); begin += kBatch) {
    const auto some = items.subspan(begin, std::min(kBatch, items.size() - begin));
    const std::size_t end = begin + some.size();
    for (std::size_t at = end; at < std::min(end + kBatch, items.size()); ++at) {
      if (items[at] != kUnknownItem) PrefetchState(learned_.table, items[at]);
      if (at + kBatch < items.size() && items[at + kBatch] != kUnknownItem)
        PrefetchEntry(learned_.table, items[at + kBatch]);
    }
    AddUsual(some, signals);
    for (std::size_t k = 0; k < some.size(); ++k) {
      if (suspects[some[k] % suspects.size()]) AddHad(some[k], signals[k]);
      scores[begin + k] = learned_.weights.Score(signals[k]);
    }
  }
  return scores;
}

void Outlook::AddHad(std::uint32_t item, Signals& signals) const {
  const std::uint32_t times = history_.Times(item);
  if (times == 0) return;
  const auto rows = static_cast<float>(history_.Get(History::kRows));
  const auto distinct = static_cast<float>(history_.Get(History::kDistinct));
  const Four logs = Log({static_cast<float>(times), (rows - distinct + 1) / distinct, distinct, 1});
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
