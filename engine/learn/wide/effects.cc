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

// What a float holds with ease.
constexpr double kFloats = 1e36;

Pair AtLeast(double least, Pair pair) { return pair < least ? Pair{least, least} : pair; }
Pair AtMost(double most, Pair pair) { return pair > most ? Pair{most, most} : pair; }

std::uint64_t HashOfValue(std::uint64_t value) { return value << (64 - kValueBits); }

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
  ++listing_;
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

void Effects::List(const Cells& cells, std::vector<Effect>& out, Among among) const {
  out.clear();
  if (cells.empty()) return;
  const auto add = [&](int g, std::uint64_t hash) {
    table_.PrefetchIndex(out.emplace_back(EffectTable::KeyOf(g, hash)).key);
  };
  for (int column = 0; among == Among::kAll && column < columns_; ++column) {
    for (const std::uint64_t hash : cells.Of(column)) add(GroupOf(column), HashOfValue(hash));
  }
  for (const int g :
       std::span(awake_).last(among == Among::kAll ? awake_.size() - columns_ : awake_items_)) {
    const Group& group = groups_[g];
    const auto firsts = cells.Of(group.first);
    const auto seconds = group.second == Group::kItem ? cells.item() : cells.Of(group.second);
    const std::size_t count = firsts.size() * seconds.size();
    if (count > kMostOfAPair || out.size() + count > kMostOfARow) continue;
    for (const std::uint64_t first : firsts) {
      for (const std::uint64_t second : seconds) add(g, HashOfPair(first, second));
    }
  }
}

void Effects::Guess(std::span<Effect> effects) const {
  for (Effect& effect : effects) effect.number = table_.Guess(effect.key);
}

gibbs::Moments Effects::Read(std::span<Effect> effects) const {
  const double faded = 1 / age_.weight();
  gibbs::Moments total;
  for (Effect& effect : effects) {
    effect.number = table_.Find(effect.key, effect.number);
    static constexpr EffectTable::Entry kNew = {};
    const auto& entry = effect.number == EffectTable::kNone ? kNew : table_.At(effect.number);
    const Group& group = groups_[effect.group()];
    effect.rarity = std::min(entry.rarity(), Group::kRarities - 1);
    const SharedTable::Message& mean = group.means[effect.rarity];
    const Pair prior = {group.of_effects.value, group.of_means.value};
    effect.left = 1 / (1 + faded * prior * Pair{entry.sum.precision, mean.precision});
    effect.variances = effect.left * prior;
    const Pair pulled = effect.variances * (faded * Pair{entry.sum.pull, mean.pull});
    effect.means = Pair{pulled[0] + effect.left[0] * pulled[1], pulled[1]};
    total.mean += effect.mean();
    total.variance += effect.variance();
  }
  return total;
}

bool Effects::Has(int column, std::uint64_t value) const {
  const std::uint64_t key = EffectTable::KeyOf(GroupOf(column), HashOfValue(value));
  return table_.Find(key, EffectTable::kNone) != EffectTable::kNone;
}

void Effects::Learn(std::span<const Effect> effects, const Lesson& lesson, double half_lives,
                    std::vector<double>& sent) {
  age_.Pass(half_lives);
  const double information = lesson.sway * lesson.precision;
  if (!effects.empty() && information > 1 / kFloats && std::abs(lesson.innovation) < kFloats &&
      lesson.precision < std::sqrt(kFloats)) {
    ++rows_;
    Tell(effects, lesson);
    const double weight = age_.weight();
    for (const Sent& one : sent_) {
      if (one.number != EffectTable::kNone) table_.Add(one.number, one.message().Times(weight));
    }
    if (table_.outbox() != nullptr) Announce(effects, lesson, sent);
    // These come last, since they may take the place of one of the others.
    if (std::ranges::count(sent_, EffectTable::kNone, &Sent::number) > 0) Place(effects);
    if (table_.outbox() == nullptr) WriteRow(rows_, age_.now(), sent_, sent);
    Tick(information);
  } else {
    sent.clear();
  }
  if (age_.IsRebaseDue()) Rebase();
}

void Effects::Tell(std::span<const Effect> effects, const Lesson& lesson) {
  // So that no one row stalls a variance's later steps.
  constexpr double kMostScore = 16;
  const auto [innovation, precision, noise, sway, agreement] = lesson;
  const double weight = age_.weight();
  // The slope of the row's log density in its score, and that in its variance.
  const double slope = sway * innovation * precision / noise;
  const double bend = 0.5 * (slope * innovation * precision - sway * precision);
  const double half_curvature = 0.5 * sway * precision / noise;
  sent_.resize(effects.size());
  for (Sent* sent = sent_.data(); const Effect& effect : effects) {
    const double left = effect.left[0];
    const double mean = effect.mean();
    const double prior_mean = effect.means[1];
    // How far the score moves with the effect, and with its prior mean.
    const Pair reach = {1, left};
    const Pair spread = reach * effect.variances;
    // The row, given all its other effects, sees each with that precision.
    const Pair seen = sway * precision * reach / AtLeast(1e-12, 1 - precision * reach * spread);
    const Pair slopes = slope * Pair{mean - prior_mean, prior_mean} + bend * spread;
    const Pair scores = AtMost(kMostScore, AtLeast(-kMostScore, reach * effect.left * slopes));

    Group& group = groups_[effect.group()];
    group.means[effect.rarity] +=
        SharedTable::Message{left, innovation + left * prior_mean}.Times(weight * seen[1]);
    group.of_effects.score += scores[0];
    group.of_means.score += scores[1];
    const double gain = mean * (slope + half_curvature * mean);
    group.gain += gain;
    group.recent_gain += gain;
    ++group.messages;

    *sent++ = {effect.number, static_cast<float>(seen[0]),
               static_cast<float>(std::clamp(innovation + mean, -kFloats, kFloats))};
  }
}

void Effects::Place(std::span<const Effect> effects) {
  bool reused = false;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    Sent& sent = sent_[i];
    if (sent.number != EffectTable::kNone) continue;
    sent.number = budget_.Place(table_, groups_, age_.spent());
    ++groups_[effects[i].group()].values;
    reused = reused || sent.number != table_.size();
    table_.Put(sent.number, effects[i].key, rows_, sent.message().Times(age_.weight()));
  }
  if (!reused) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    if (table_.At(sent_[i].number).key == effects[i].key) sent_[kept++] = sent_[i];
  }
  sent_.resize(kept);
}

void Effects::Rebase() {
  const double factor = age_.Rebase();
  table_.Scale(factor, age_.spent());
  for (Group& group : groups_) {
    for (SharedTable::Message& mean : group.means) mean = mean.Times(factor);
  }
  ListAwake();
}

void Effects::Tick(double precision) {
  constexpr std::uint64_t kRowsInAStep = 16;
  for (std::size_t i = 0; rows_ % kRowsInAStep == 0 && i < awake_.size(); ++i) {
    groups_[awake_[i]].of_effects.Step();
    groups_[awake_[i]].of_means.Step();
  }
  information_ += std::min(precision, 1.0);
  clock_ += std::clamp(32 * precision, 1.0 / 64, 1.0);
  // In a group, reviews are the leader's.
  if (clock_ < next_review_ || table_.outbox() != nullptr) return;
  next_review_ = clock_ + std::clamp(clock_ / 32, kShortestReview, kLongestReview);
  for (int g = 0; g < std::ssize(groups_); ++g) {
    // Their rests differ, so that only a few are on trial at once.
    if (groups_[g].IsPair()) groups_[g].Review(information_, FirstPairVariance(), 16 + g % 32);
  }
  information_ = 0;
  ListAwake();
}

std::uint32_t Effects::NumberOf(const Told& told) const {
  const std::uint64_t number =
      told.place >= kByKey ? table_.Find(told.place - kByKey, EffectTable::kNone) : told.place;
  if (number >= table_.size()) return EffectTable::kNone;
  const EffectTable::Entry& entry = table_.At(number);
  return !entry.IsFree() && entry.birth <= told.stamp ? number : EffectTable::kNone;
}

bool Effects::Holds(const Told& told) const { return NumberOf(told) != EffectTable::kNone; }

void Effects::TakeBack(const Told& told) {
  if (table_.outbox() != nullptr) Announce(told);
  const std::uint32_t number = NumberOf(told);
  if (number == EffectTable::kNone) return;
  const EffectTable::Entry& entry = table_.At(number);
  const bool dormant = groups_[entry.group()].IsDormant();
  table_.Subtract(number, told.rows, told.sum.Times(age_.WeightAt(told.age)));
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
  stored.set_age(age_.now());
  stored.set_base_age(age_.base());
  stored.set_recent_rows(recent_rows_.log);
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
  age_ = {stored.age(), stored.base_age()};
  recent_rows_ = {stored.recent_rows()};
  budget_.hand = stored.hand();
  budget_.evicted = stored.evicted();
  ListAwake();
  return true;
}

}  // namespace priorstream::learn::wide
