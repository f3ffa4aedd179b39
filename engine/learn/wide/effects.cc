#include "learn/wide/effects.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "learn/wide/state.pb.h"

namespace priorstream::learn::wide {
namespace {

constexpr std::uint64_t kUsualBytes = std::uint64_t{1} << 30;
// Later columns are paired with the item alone.
constexpr int kPairedColumns = 64;
// Lists can make very many pairs. A row goes without those that would pass either of these.
constexpr std::size_t kMostOfAPair = 1024;
constexpr std::size_t kMostOfARow = 16384;
// By the clock, between reviews.
constexpr double kShortestReview = 8192;
constexpr double kLongestReview = 1 << 22;

// Both are hashes already.
std::uint64_t HashOfPair(std::uint64_t first, std::uint64_t second) {
  constexpr std::uint64_t kOdd = 0x9E3779B97F4A7C15;
  return (first ^ std::rotl(second, 29)) * kOdd;
}

}  // namespace

Effects::Effects(const v1::ModelOptions& options, EffectTable& table)
    : table_(table),
      pairs_(options.shared().pairs() == v1::SharedOptions::PAIRS_AUTO),
      items_(options.has_items()),
      next_review_(kShortestReview),
      budget_{options.shared().memory_bytes() > 0 ? options.shared().memory_bytes() : kUsualBytes} {
  Widen(options.shared().columns_size());
}

double Effects::FirstPairVariance() const {
  return 0.5 / std::max(static_cast<double>(std::ssize(groups_) - columns_), 4.0);
}

void Effects::Widen(int columns) {
  if (columns == columns_) return;
  const std::size_t old = groups_.size();
  const auto add = [&](int first, int second) {
    Group& group = groups_.emplace_back();
    group.first = first;
    group.second = second;
  };
  for (; columns_ < columns; ++columns_) {
    add(columns_, Group::kAlone);
    if (pairs_ && items_) add(columns_, Group::kItem);
    for (int other = 0; pairs_ && columns_ < kPairedColumns && other < columns_; ++other) {
      add(other, columns_);
    }
  }
  for (Group& group : std::span(groups_).subspan(old)) {
    group.Start(group.IsPair() ? FirstPairVariance() : 1.0 / std::max(columns, 2));
  }
  ListAwake();
}

void Effects::ListAwake() {
  awake_.clear();
  budget_.dormant = 0;
  for (int g = 0; g < std::ssize(groups_); ++g) {
    if (groups_[g].IsDormant()) {
      budget_.dormant += table_.CountOfGroup(g);
    } else {
      awake_.push_back(static_cast<std::uint16_t>(g));
    }
  }
  std::ranges::stable_partition(awake_, [&](int g) { return !groups_[g].IsPair(); });
  awake_items_ = std::ranges::stable_partition(awake_, [&](int g) {
                   return groups_[g].second != Group::kItem;
                 }).size();
}

void Effects::PrefetchIndex(std::span<const double> pairs) const {
  ForEachValue(
      pairs, [&](int column, std::uint64_t value) { table_.PrefetchIndex(KeyOf(column, value)); });
}

void Effects::PrefetchEntries(std::span<const double> pairs) const {
  ForEachValue(pairs, [&](int column, std::uint64_t value) { table_.Guess(KeyOf(column, value)); });
}

gibbs::Moments Effects::Forecast(const Cells& cells, std::vector<Effect>& out, Among among) const {
  out.clear();
  if (cells.empty()) return {};
  for (const std::uint16_t g :
       std::span(awake_).last(among == Among::kAll ? awake_.size() : awake_items_)) {
    const auto add = [&](std::uint64_t hash) {
      Effect& effect = out.emplace_back();
      effect.key = EffectTable::KeyOf(g, hash);
      effect.group = g;
      table_.PrefetchIndex(effect.key);
    };
    const Group& group = groups_[g];
    const std::span<const std::uint64_t> firsts = cells.Of(group.first);
    if (!group.IsPair()) {
      for (const std::uint64_t hash : firsts) add(hash << (64 - kValueBits));
      continue;
    }
    const auto seconds = group.second == Group::kItem ? cells.item() : cells.Of(group.second);
    const std::size_t count = firsts.size() * seconds.size();
    if (count > kMostOfAPair || out.size() + count > kMostOfARow) continue;
    for (const std::uint64_t first : firsts) {
      for (const std::uint64_t second : seconds) add(HashOfPair(first, second));
    }
  }
  for (Effect& effect : out) effect.number = table_.Guess(effect.key);

  gibbs::Moments total;
  for (Effect& effect : out) {
    effect.number = table_.Find(effect.key, effect.number);
    static constexpr EffectTable::Entry kNew = {};
    const auto& entry = effect.number == EffectTable::kNone ? kNew : table_.At(effect.number);
    const Group& group = groups_[effect.group];
    effect.rarity = static_cast<std::uint16_t>(std::min(entry.rarity(), Group::kRarities - 1));
    const SharedTable::Message& mean = group.means[effect.rarity];
    effect.prior.variance = group.of_means.value / (1 + group.of_means.value * mean.precision);
    effect.prior.mean = effect.prior.variance * mean.pull;
    effect.left = 1 / (1 + group.of_effects.value * entry.sum.precision);
    effect.own.variance = effect.left * group.of_effects.value;
    effect.own.mean = effect.own.variance * entry.sum.pull + effect.left * effect.prior.mean;
    total.mean += effect.own.mean;
    total.variance += effect.variance();
  }
  return total;
}

bool Effects::Has(int column, std::uint64_t value) const {
  const std::uint64_t key = KeyOf(column, value);
  return table_.Find(key, table_.Guess(key)) != EffectTable::kNone;
}

void Effects::Learn(std::span<Effect> effects, const Lesson& lesson, std::vector<double>& sent) {
  constexpr double kFloats = 1e36;
  const auto [innovation, precision, noise, sway] = lesson;
  sent.clear();
  if (effects.empty() || !(sway * precision > 1 / kFloats && std::abs(innovation) < kFloats &&
                           precision < std::sqrt(kFloats))) {
    return;
  }
  ++rows_;
  std::vector<Sent>& all = sent_;
  all.resize(effects.size());
  // The slope of the row's log density in its score, and that in its variance.
  const double slope = sway * innovation * precision / noise;
  const double bend = 0.5 * (slope * innovation * precision - sway * precision);
  const double half_curvature = 0.5 * sway * precision / noise;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    const auto [key, number, g, rarity, own, prior, left] = effects[i];
    // The row, given all its other effects, sees this one with that precision.
    const double seen = sway * precision / std::max(1 - own.variance * precision, 1e-12);
    all[i] = {number, static_cast<float>(seen),
              static_cast<float>(std::clamp(innovation + own.mean, -kFloats, kFloats))};
    if (number != EffectTable::kNone) table_.Add(number, all[i].message());

    Group& group = groups_[g];
    const double reach = left * precision;
    const double told = sway * reach / std::max(1 - prior.variance * left * reach, 1e-12);
    group.means[rarity] += {told * left, told * (innovation + left * prior.mean)};
    group.of_effects.Add(left * (slope * (own.mean - prior.mean) + bend * own.variance));
    group.of_means.Add(prior.variance / group.of_means.value * left *
                       (slope * prior.mean + bend * left * prior.variance));
    const double gain = own.mean * (slope + half_curvature * own.mean);
    group.gain += gain;
    group.recent_gain += gain;
    ++group.messages;
  }
  // These come last, since they may take the place of one of the others.
  std::size_t kept = all.size();
  if (std::ranges::count(all, EffectTable::kNone, &Sent::number) > 0) {
    for (std::size_t i = 0; i < effects.size(); ++i) {
      if (all[i].number != EffectTable::kNone) continue;
      all[i].number = budget_.Place(table_, groups_);
      table_.Put(all[i].number, effects[i].key, rows_, all[i].message());
    }
    kept = 0;
    for (std::size_t i = 0; i < effects.size(); ++i) {
      if (table_.At(all[i].number).key == effects[i].key) all[kept++] = all[i];
    }
  }
  WriteRow(rows_, std::span(all).first(kept), sent);
  Tick(sway * precision);
}

void Effects::Tick(double precision) {
  constexpr std::uint64_t kRowsInAStep = 16;
  for (std::size_t i = 0; rows_ % kRowsInAStep == 0 && i < awake_.size(); ++i) {
    groups_[awake_[i]].of_effects.Step();
    groups_[awake_[i]].of_means.Step();
  }
  information_ += std::min(precision, 1.0);
  clock_ += std::clamp(32 * precision, 1.0 / 64, 1.0);
  if (clock_ < next_review_) return;
  next_review_ = clock_ + std::clamp(clock_ / 32, kShortestReview, kLongestReview);
  for (int g = 0; g < std::ssize(groups_); ++g) {
    // Their rests differ, so that only a few are on trial at once.
    if (groups_[g].IsPair()) groups_[g].Review(information_, FirstPairVariance(), 16 + g % 32);
  }
  information_ = 0;
  ListAwake();
}

bool Effects::Holds(const Told& told) const {
  if (told.number >= table_.size()) return false;
  return !table_.At(told.number).IsFree() && table_.At(told.number).birth <= told.stamp;
}

void Effects::TakeBack(const Told& told) {
  if (!Holds(told)) return;
  const EffectTable::Entry& entry = table_.At(told.number);
  const bool dormant = groups_[entry.group()].IsDormant();
  table_.Subtract(told.number, told.rows, told.sum);
  if (dormant && entry.IsFree()) --budget_.dormant;
}

void Effects::Describe(v1::StatsReply::Shared& out) const {
  out.set_values(table_.size() - table_.CountOfRarity(0) - budget_.dormant);
  out.set_bytes(table_.size() * EffectTable::kEntryBytes);
  out.set_budget_bytes(budget_.bytes);
  out.set_evicted_values(budget_.evicted);
}

void Effects::Save(state::Effects& stored) const {
  for (const Group& group : groups_) group.Save(*stored.add_groups());
  stored.set_rows(rows_);
  stored.set_clock(clock_);
  stored.set_next_review(next_review_);
  stored.set_information(information_);
  stored.set_hand(budget_.hand);
  stored.set_evicted(budget_.evicted);
}

bool Effects::Load(const state::Effects& stored, int columns) {
  Widen(columns);
  if (stored.groups_size() != std::ssize(groups_) || stored.hand() > table_.size()) return false;
  for (int g = 0; g < stored.groups_size(); ++g) {
    if (!groups_[g].Load(stored.groups(g))) return false;
  }
  rows_ = stored.rows();
  clock_ = stored.clock();
  next_review_ = stored.next_review();
  information_ = stored.information();
  budget_.hand = stored.hand();
  budget_.evicted = stored.evicted();
  ListAwake();
  return true;
}

}  // namespace priorstream::learn::wide
