#include "learn/choice/item_state.h"

#include <algorithm>
#include <cmath>

#include "gibbs/random.h"

namespace priorstream::learn::choice {
namespace {

auto EmbeddingIn(std::vector<float>& state) {
  return Embedding::Map(state.data() + ItemView::kEmbedding);
}

// Of two that are equally strong, the newer stays.
void DropWeakest(std::size_t begin, std::vector<float>& state) {
  // Floats that are not negative are in the order of their bits.
  const auto rank = [&](std::size_t k) {
    const float* partner = &state[begin + 3 * k];
    return std::uint64_t{std::bit_cast<std::uint32_t>(partner[1] + partner[2])} << 32 | k;
  };
  std::array<std::uint64_t, kMostPartners> ranks{};
  for (std::size_t k = 0; k < kMostPartners; ++k) ranks[k] = rank(k);
  std::ranges::nth_element(ranks, ranks.begin() + kMostPartners / 4);
  std::size_t end = begin;
  for (std::size_t k = 0; k < kMostPartners; ++k) {
    const bool stays = rank(k) >= ranks[kMostPartners / 4];
    std::memmove(&state[end], &state[begin + 3 * k], sizeof(Partner));
    end += stays ? 3 : 0;
  }
  state.resize(end);
}

}  // namespace

void StartItem(std::uint64_t key, std::vector<float>& state) {
  constexpr double kWidth = 0.35;
  if (state.empty()) state.resize(ItemView::kHead);
  for (std::uint64_t d = 0; d < kEmbeddingSize; ++d) {
    state[ItemView::kEmbedding + d] =
        static_cast<float>(kWidth * (gibbs::KeyedUniform({key, d}) - 0.5));
  }
}

void ClearItem(std::vector<float>& state) {
  const ItemView item(state);
  std::vector<float> cleared;
  if (item.has_sketch()) {
    const Sketch sketch = item.sketch();
    SetSketch(&sketch, cleared);
  }
  state = std::move(cleared);
}

void SetSketch(const Sketch* sketch, std::vector<float>& state) {
  if (state.empty() && sketch == nullptr) return;
  if (state.empty()) state.resize(ItemView::kHead);
  const auto partners = state.begin() + static_cast<int>(ItemView(state).partners_begin());
  std::vector<float> next;
  next.reserve(ItemView::kHead + (sketch == nullptr ? 0 : kSketchSize) + (state.end() - partners));
  next.assign(state.begin(), state.begin() + ItemView::kHead);
  next[ItemView::kHasSketch] = sketch == nullptr ? 0 : 1;
  if (sketch != nullptr) next.insert(next.end(), sketch->begin(), sketch->end());
  next.insert(next.end(), partners, state.end());
  state = std::move(next);
}

void Tally(float amount, double clock, std::vector<float>& state) {
  const ItemView item(state);
  const double stamp = std::max(item.stamp(), clock);
  const Four tallies = item.Tallies(stamp) + amount * ItemView::Fading(stamp - clock);
  Four::Map(state.data() + ItemView::kTallies) = tallies.max(0);
  std::memcpy(state.data() + ItemView::kStamp, &stamp, sizeof(stamp));
}

void AddPartner(const Partner& change, std::vector<float>& state) {
  const std::size_t begin = ItemView(state).partners_begin();
  for (auto at = state.begin() + static_cast<int>(begin); at != state.end(); at += 3) {
    if (std::bit_cast<std::uint32_t>(at[0]) != change.item) continue;
    at[1] = std::max(at[1] + change.after, 0.0F);
    at[2] += change.near;
    if (at[2] <= 0) state.erase(at, at + 3);
    return;
  }
  if (change.near <= 0) return;
  const std::size_t full = begin + 3 * kMostPartners;
  if (state.size() == full) DropWeakest(begin, state);
  // Doubling would waste much of a large catalogue's memory.
  if (state.size() + 3 > state.capacity()) state.reserve(std::min(state.size() * 3 / 2, full));
  for (const float number :
       {std::bit_cast<float>(change.item), std::max(change.after, 0.0F), change.near}) {
    state.push_back(number);
  }
}

void StepEmbedding(float scale, const Embedding& direction, std::vector<float>& state) {
  constexpr float kRate = 0.25;
  constexpr float kFirstSquares = 0.1;
  float& squares = state[ItemView::kSquares];
  squares += scale * scale * direction.squaredNorm() / kEmbeddingSize;
  EmbeddingIn(state) += kRate * scale / std::sqrt(kFirstSquares + squares) * direction;
}

void ShrinkEmbedding(float factor, std::vector<float>& state) {
  EmbeddingIn(state) *= factor;
  state[ItemView::kSquares] *= factor;
}

}  // namespace priorstream::learn::choice
