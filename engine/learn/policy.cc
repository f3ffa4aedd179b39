#include "learn/policy.h"

#include <algorithm>
#include <limits>
#include <random>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/propensities.h"

namespace priorstream::learn {
namespace {

// Not 0, which JSON leaves out. Its 15 digits survive a double, and a spreadsheet.
std::uint64_t FreshSeed() {
  // Unlike a generator, it has no state for two forked processes to share.
  thread_local std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1, 999'999'999'999'999)(device);
}

template <class Request>
Policy ReadPolicy(const Request& request, std::size_t k, std::uint64_t model_seed,
                  std::uint64_t history) {
  Policy policy;
  policy.k = k;
  policy.thompson = request.policy() == v1::RankRequest::POLICY_THOMPSON;
  if (request.policy() == v1::RankRequest::POLICY_UPPER_BOUND) {
    policy.level = request.has_level() ? request.level() : 0.95;
  }
  policy.exploration = request.exploration();
  policy.want_propensities = request.want_propensities();
  policy.seed = request.fresh() ? FreshSeed() : request.seed();
  policy.key =
      gibbs::StableHash({model_seed, policy.seed, gibbs::StableHash(request.task()), history});
  return policy;
}

absl::Status CheckSlots(const Policy& policy, std::size_t k, int draws) {
  constexpr std::size_t kMostLeaders = 1 << 24;
  constexpr std::size_t kMostExplored = 1000;
  if (!policy.want_propensities) return absl::OkStatus();
  const bool explores = policy.exploration > 0;
  const std::size_t most = std::min(kMostLeaders / draws, explores ? kMostExplored : kMostLeaders);
  if (k <= most) return absl::OkStatus();
  return Invalid("the list has ", k, " slots, and the limit with propensities",
                 explores ? " and exploration" : "", " is ", most, "; set a smaller k");
}

// Without a shortlist, the scorer's candidates are all that there are, and go by their positions.
// With one, they go by their items' numbers.
class Pool {
 public:
  Pool(const Scorer& scorer, const Shortlisted* shortlist)
      : scored_(scorer.size()), shortlist_(shortlist) {}

  std::size_t Count() const {
    return shortlist_ == nullptr ? scored_ : shortlist_->eligible.Count();
  }
  std::uint32_t IdAt(std::uint32_t position) const {
    return shortlist_ == nullptr ? position : shortlist_->items[position];
  }
  std::optional<std::uint32_t> PositionOf(std::uint32_t id) const {
    if (shortlist_ == nullptr) return id;
    const auto found = std::ranges::lower_bound(shortlist_->items, id);
    if (found == shortlist_->items.end() || *found != id) return std::nullopt;
    return found - shortlist_->items.begin();
  }
  // As `Eligible::Sample`.
  std::optional<std::uint32_t> Sample(double uniform) const {
    if (shortlist_ != nullptr) return shortlist_->eligible.Sample(uniform);
    return static_cast<std::uint32_t>(uniform * static_cast<double>(scored_));
  }

 private:
  std::size_t scored_;
  const Shortlisted* shortlist_;
};

// The ids for as many slots as there are `leaders`.
std::vector<std::uint32_t> FillSlots(const Policy& policy, std::span<const Best::Scored> leaders,
                                     const Pool& pool) {
  std::vector<std::uint32_t> ids;
  ids.reserve(leaders.size());
  if (policy.exploration == 0) {
    for (const Best::Scored& leader : leaders) ids.push_back(pool.IdAt(leader.item));
    return ids;
  }
  std::uint64_t used = 0;
  const auto uniform = [&] { return gibbs::KeyedUniform({policy.key, used++}); };
  absl::flat_hash_set<std::uint32_t> taken;
  for (auto next = leaders.begin(); ids.size() < leaders.size();) {
    const bool explores = uniform() < policy.exploration;
    std::optional<std::uint32_t> id;
    do {
      id = explores ? pool.Sample(uniform()) : pool.IdAt((next++)->item);
    } while (!id || !taken.insert(*id).second);
    ids.push_back(*id);
  }
  return ids;
}

template <class Reply>
absl::StatusOr<std::vector<std::uint32_t>> FillList(const Policy& policy, const Scorer& scorer,
                                                    const Shortlisted* shortlist, Reply& reply) {
  reply.set_seed(policy.seed);
  const std::size_t k = std::min(policy.k, scorer.size());
  if (k == 0) return std::vector<std::uint32_t>();
  RETURN_IF_ERROR(CheckSlots(policy, k, scorer.draws()));
  std::vector<Best> best(scorer.draws(), Best(policy.want_propensities ? k + 1 : k));
  scorer.Offer(best);
  std::vector<std::vector<Best::Scored>> leaders;
  leaders.reserve(best.size());
  for (Best& of_draw : best) leaders.push_back(std::move(of_draw).Take());

  const Pool pool(scorer, shortlist);
  const auto real = std::span(leaders[0]).first(std::min(k, leaders[0].size()));
  std::vector<std::uint32_t> ids = FillSlots(policy, real, pool);
  std::vector<std::optional<std::uint32_t>> shown;
  shown.reserve(ids.size());
  for (std::size_t slot = 0; slot < ids.size(); ++slot) {
    const std::optional<std::uint32_t> position = shown.emplace_back(pool.PositionOf(ids[slot]));
    if (position) {
      const bool in_place = real[slot].item == *position;
      reply.add_scores(scorer.Reported(in_place ? real[slot].score : scorer.Score(*position)));
    } else if (shortlist != nullptr) {
      reply.add_scores(shortlist->score_other(ids[slot]));
    }
  }
  if (!policy.want_propensities) return ids;
  const std::size_t among = policy.exploration > 0 ? pool.Count() : scorer.size();
  for (const Propensity& one : PropensitiesOf(shown, scorer, leaders, policy.exploration, among)) {
    reply.add_propensities(one.list);
    reply.add_slot_propensities(one.slot);
  }
  return ids;
}

}  // namespace

Policy Policy::Of(const v1::RankRequest& request, std::uint64_t model_seed, std::uint64_t history) {
  const std::size_t k = request.k() == 0 ? std::numeric_limits<std::size_t>::max() : request.k();
  return ReadPolicy(request, k, model_seed, history);
}

Policy Policy::Of(const v1::RecommendRequest& request, std::uint64_t model_seed,
                  std::uint64_t history) {
  return ReadPolicy(request, Best::Wanted(request.k()), model_seed, history);
}

int Policy::Draws(std::size_t count, bool with_chances) const {
  if (!thompson || !want_propensities) return 1;
  // In scores drawn. To keep one among the leaders costs about ten.
  constexpr std::size_t kWork = 10'000'000;
  const std::size_t slots = std::min(k, count);
  std::size_t each = 10 * std::max<std::size_t>(slots, 1);
  if (with_chances) each = std::max({each, count, exploration > 0 ? slots * slots : 0});
  return static_cast<int>(std::clamp<std::size_t>(kWork / each, 100, 1000));
}

void FixedScores::Offer(std::span<Best> best) const {
  for (std::size_t i = 0; i < scores_.size(); ++i) best[0].Offer(scores_[i], i);
}

std::vector<bool> Repeats(std::span<const std::uint64_t> keys) {
  absl::flat_hash_map<std::uint64_t, std::size_t> firsts(keys.size());
  std::vector<bool> repeats(keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto [first, is_new] = firsts.try_emplace(keys[i], i);
    if (!is_new) repeats[i] = repeats[first->second] = true;
  }
  return repeats;
}

absl::Status FillRanking(const Policy& policy, const Scorer& scorer, v1::RankReply& reply) {
  ASSIGN_OR_RETURN(const auto indices, FillList(policy, scorer, nullptr, reply));
  reply.mutable_indices()->Assign(indices.begin(), indices.end());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::uint32_t>> FillRecommendations(const Policy& policy,
                                                               const Scorer& scorer,
                                                               const Shortlisted& shortlist,
                                                               v1::RecommendReply& reply) {
  ASSIGN_OR_RETURN(auto items, FillList(policy, scorer, &shortlist, reply));
  for (const std::uint32_t item : items) reply.add_items(shortlist.eligible.table().At(item).name);
  return items;
}

}  // namespace priorstream::learn
