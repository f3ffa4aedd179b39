#include "learn/propensities.h"

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_map.h"

namespace priorstream::learn {
namespace {

// Where candidates land, by their place in the order of scores. Place k stands for all later ones.
class Landings {
 public:
  // A slot's state is the place of the best that is left. All before it are gone. Only exploration
  // can have taken any after it, so those are spread evenly over the later places.
  Landings(std::size_t k, std::size_t pool, double exploration) : k_(k) {
    if (exploration == 0) return;
    in_slot_.resize(k * (k + 1));
    listed_.resize(k + 1);
    std::vector<double> is_best(k + 1);
    // That the search for the next best has come to this place.
    std::vector<double> is_reached(k + 1);
    is_reached[0] = 1;
    for (std::size_t slot = 0; slot < k; ++slot) {
      for (std::size_t place = 0; place <= slot; ++place) {
        const double gone = static_cast<double>(slot - place) / static_cast<double>(pool - place);
        is_best[place] += is_reached[place] * (1 - gone);
        is_reached[place + 1] += is_reached[place] * gone;
      }
      const double evenly = exploration / static_cast<double>(pool - slot);
      const double taken = 1 - exploration + evenly;
      for (std::size_t place = 0; place <= k; ++place) {
        const double left = std::max(1 - listed_[place], 0.0);
        const double here = (1 - exploration) * is_best[place] + evenly * left;
        in_slot_[slot * (k + 1) + place] = here;
        listed_[place] += here;
      }
      is_reached[0] = 0;
      for (std::size_t place = 0; place <= slot; ++place) {
        is_reached[place + 1] = is_best[place] * taken;
        is_best[place] *= 1 - taken;
      }
    }
  }

  Propensity From(std::size_t place, std::size_t slot) const {
    if (listed_.empty()) return {place == slot ? 1.0 : 0.0, place < k_ ? 1.0 : 0.0};
    return {in_slot_[slot * (k_ + 1) + place], listed_[place]};
  }

  // `within(n)` is the probability that the candidate is among the best n.
  Propensity Over(absl::FunctionRef<double(std::size_t)> within, std::size_t slot) const {
    if (listed_.empty()) return {within(slot + 1) - within(slot), within(k_)};
    Propensity sum;
    double before = 0;
    for (std::size_t place = 0; place <= k_ && before < 1; ++place) {
      const double so_far = place == k_ ? 1 : within(place + 1);
      const Propensity there = From(place, slot);
      sum.slot += (so_far - before) * there.slot;
      sum.list += (so_far - before) * there.list;
      before = so_far;
    }
    return sum;
  }

 private:
  std::size_t k_;
  // Both are empty without exploration.
  std::vector<double> in_slot_;
  std::vector<double> listed_;
};

// By slot and then by draw: the place of the slot's candidate, or k for any later one.
std::vector<std::uint32_t> PlacesOf(std::span<const std::optional<std::uint32_t>> shown,
                                    std::span<const std::vector<Best::Scored>> leaders) {
  absl::flat_hash_map<std::uint32_t, std::size_t> slots;
  for (std::size_t slot = 0; slot < shown.size(); ++slot) {
    if (shown[slot]) slots[*shown[slot]] = slot;
  }
  std::vector<std::uint32_t> places(shown.size() * leaders.size(), shown.size());
  for (std::size_t draw = 0; draw < leaders.size(); ++draw) {
    for (std::size_t place = 0; place < std::min(shown.size(), leaders[draw].size()); ++place) {
      const auto found = slots.find(leaders[draw][place].item);
      if (found != slots.end()) places[found->second * leaders.size() + draw] = place;
    }
  }
  return places;
}

}  // namespace

std::vector<Propensity> PropensitiesOf(std::span<const std::optional<std::uint32_t>> shown,
                                       const Scorer& scorer,
                                       std::span<const std::vector<Best::Scored>> leaders,
                                       double exploration, std::size_t pool) {
  const std::size_t k = shown.size();
  const Landings landings(k, pool, exploration);
  const std::vector<std::uint32_t> places = PlacesOf(shown, leaders);
  std::vector<Propensity> all;
  for (std::size_t slot = 0; slot < k; ++slot) {
    const Scorer::Chance chance = shown[slot] ? scorer.ChanceOf(*shown[slot]) : nullptr;
    Propensity sum;
    double weights = 0;
    for (int draw = 0; draw < std::ssize(leaders); ++draw) {
      const std::size_t place = places[slot * leaders.size() + draw];
      // It is among the best n if it comes before the n-th of the others.
      const auto within = [&](std::size_t n) {
        if (n == 0) return 0.0;
        const std::size_t rival = n <= place ? n - 1 : n;
        return rival < leaders[draw].size() ? chance(draw, leaders[draw][rival]) : 1.0;
      };
      const Propensity given = chance ? landings.Over(within, slot) : landings.From(place, slot);
      const double weight = scorer.Weight(draw);
      sum.slot += weight * given.slot;
      sum.list += weight * given.list;
      weights += weight;
    }
    // The bounds hold but for rounding.
    const double in_slot = std::clamp(sum.slot / weights, std::numeric_limits<double>::min(), 1.0);
    all.push_back({in_slot, k == pool ? 1 : std::clamp(sum.list / weights, in_slot, 1.0)});
  }
  return all;
}

}  // namespace priorstream::learn
