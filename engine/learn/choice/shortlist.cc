#include "learn/choice/shortlist.h"

#include <algorithm>
#include <numeric>

namespace priorstream::learn::choice {
namespace {

constexpr std::size_t kScannedWhole = 4096;
// In a larger catalogue, many of the best are far down the leaders and rise by taste alone.
constexpr std::size_t kLedByFront = 32768;
// Leaders that a task may have, beyond twice its k.
constexpr std::size_t kSpareLeaders = 48;
constexpr std::size_t kFollowedPartners = 4;
constexpr std::size_t kNewest = 32;
constexpr std::size_t kAkinRows = 3;
constexpr int kAkinItems = 32;
constexpr std::uint64_t kExplored = 256;
static_assert((kWindow + kFollowedPartners) * kMostPartners +
                  (Learned::kFront + Learned::kLargestReserve) * 5 / 4 + kNewest +
                  kAkinRows * Kinds::kFeaturesTried * kAkinItems + kExplored <=
              Links::kRoom);

void FollowPartners(const SharedTable& table, Links& links) {
  Best strongest(kFollowedPartners);
  for (const std::uint32_t item : links.items()) {
    const double near = links.Sums(item)[kNearRecent - kAfterLast];
    if (near >= strongest.bar()) strongest.Offer(near, item);
  }
  for (const Best::Scored& partner : std::move(strongest).Take()) {
    ViewOf(table, partner.item).ForEachPartner([&](const Partner& next) { links.Add(next.item); });
  }
}

}  // namespace

std::vector<std::uint32_t> Shortlist(Outlook& outlook, std::size_t k, bool explores,
                                     absl::FunctionRef<bool(std::uint32_t)> may_have) {
  const Learned& learned = outlook.learned();
  const std::size_t size = learned.table.size();
  const auto is_enough = [&](const Leaders& leaders) {
    std::size_t wanted = 2 * k + kSpareLeaders;
    return std::ranges::any_of(leaders.items(),
                               [&](std::uint32_t item) { return may_have(item) && --wanted == 0; });
  };
  const bool front = size > kScannedWhole && size <= kLedByFront && is_enough(learned.front);
  Links& links = outlook.LinkAll();
  if (!front && (size <= kScannedWhole || !is_enough(learned.reserve))) {
    std::vector<std::uint32_t> all(size);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  const auto add = [&](std::uint32_t item) { links.Add(item); };
  FollowPartners(learned.table, links);
  std::ranges::for_each(learned.front.items(), add);
  if (!front) std::ranges::for_each(learned.reserve.items(), add);
  for (std::size_t item = size - kNewest; item < size; ++item) add(item);
  for (const Choice& row : outlook.window().last(std::min(outlook.window().size(), kAkinRows))) {
    learned.kinds.ForEachAkin(learned.table.At(row.item), kAkinItems, add);
  }
  // The request's seed has no part in this, so that propensities hold over all seeds.
  for (std::uint64_t draw = 0; explores && draw < kExplored; ++draw) {
    add(gibbs::StableHash({learned.Key(Purpose::kExploring), draw}) % size);
  }

  return {links.items().begin(), links.items().end()};
}

}  // namespace priorstream::learn::choice
