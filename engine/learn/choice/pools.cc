#include "learn/choice/pools.h"

#include <algorithm>
#include <utility>

namespace priorstream::learn::choice {

void Urn::Uncount(std::uint32_t item) {
  const auto found = copies_.find(item);
  if (--found->second == 0) copies_.erase(found);
}

void Urn::Add(std::uint32_t item, std::uint64_t random) {
  ++copies_[item];
  if (items_.size() == kSize) return Uncount(std::exchange(items_[random % kSize], item));
  items_.push_back(item);
  std::swap(items_.back(), items_[random % items_.size()]);
}

void Urn::Remove(std::span<const std::uint32_t> items) {
  absl::flat_hash_map<std::uint32_t, std::size_t> left;
  for (const std::uint32_t item : items) {
    if (Copies(item) > 0) ++left[item];
  }
  for (std::size_t at = items_.size(); at-- > 0 && !left.empty();) {
    const auto found = left.find(items_[at]);
    if (found == left.end()) continue;
    if (--found->second == 0) left.erase(found);
    Uncount(std::exchange(items_[at], items_.back()));
    items_.pop_back();
  }
}

void Urn::Load(std::span<const std::uint32_t> items) {
  items_.assign(items.begin(), items.end());
  for (const std::uint32_t item : items) ++copies_[item];
}

void Leaders::Offer(std::uint32_t item, double score, Scorer scorer) {
  if (score <= bar_ || !members_.insert(item).second) return;
  items_.push_back(item);
  if (items_.size() >= size_ + size_ / 4) Cut(scorer);
}

void Leaders::Cut(Scorer scorer) {
  // Negated, so that the best come first, and the older of two equal ones.
  std::vector<std::pair<double, std::uint32_t>> ranked;
  ranked.reserve(items_.size());
  for (const std::uint32_t item : items_) ranked.emplace_back(-scorer(item), item);
  std::pair<double, std::uint32_t> last(HUGE_VAL, 0);
  if (ranked.size() >= size_) {
    auto order = ranked;
    std::ranges::nth_element(order, order.begin() + static_cast<std::ptrdiff_t>(size_ - 1));
    last = order[size_ - 1];
  }
  bar_ = -last.first;
  items_.clear();
  for (const auto& one : ranked) {
    if (one <= last && one.first < HUGE_VAL) {
      items_.push_back(one.second);
    } else {
      members_.erase(one.second);
    }
  }
}

void Leaders::Save(state::ChoiceLearner::Leaders& stored) const {
  stored.mutable_items()->Assign(items_.begin(), items_.end());
  stored.set_bar(bar_);
}

void Leaders::Load(const state::ChoiceLearner::Leaders& stored) {
  items_.assign(stored.items().begin(), stored.items().end());
  members_.insert(items_.begin(), items_.end());
  bar_ = stored.bar();
}

}  // namespace priorstream::learn::choice
