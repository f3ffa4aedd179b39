#include "learn/choice/lists.h"

#include <algorithm>
#include <array>
#include <vector>

#include "api/status_macros.h"
#include "gibbs/normal_mixture.h"
#include "learn/catalogue.h"
#include "learn/checks.h"
#include "learn/choice/observe.h"
#include "learn/choice/shortlist.h"

namespace priorstream::learn::choice {
namespace {

// Thompson sampling's propensities are shares of this many draws, the real one among them.
constexpr int kDraws = 1000;
constexpr std::size_t kMostDrawn = 10000;

struct Contender {
  double score;
  double sd;
  // Of its name, so that an item is drawn alike wherever it is offered.
  std::uint64_t hash;
  // What the reply calls it by. Of two equal scores, the lower id's comes first.
  std::uint32_t id;
};

// Evenly spaced quantiles of the standard normal, rising. To pick one is a cheap draw.
const std::array<double, 4096>& NormalSteps() {
  static const auto steps = [] {
    std::array<double, 4096> all{};
    for (int k = 0; k < std::ssize(all); ++k) {
      all[k] = gibbs::NormalQuantile((k + 0.5) / static_cast<double>(all.size()));
    }
    return all;
  }();
  return steps;
}

double Reach(const Contender& one) { return one.score + one.sd * NormalSteps().back(); }

// `contenders` are in order of their reach, if `draw` is not the first.
std::vector<Best::Scored> BestOfDraw(std::span<const Contender> contenders, std::size_t k,
                                     std::uint64_t key, std::uint64_t draw) {
  const auto& steps = NormalSteps();
  Best best(k);
  for (const Contender& one : contenders) {
    if (draw > 0 && Reach(one) < best.bar()) break;
    const double normal = steps[gibbs::StableHash({key, one.hash, draw}) % steps.size()];
    const double score = one.score + one.sd * normal;
    if (score >= best.bar()) best.Offer(score, one.id);
  }
  return std::move(best).Take();
}

std::vector<double> Propensities(std::vector<Contender> contenders,
                                 std::span<const Best::Scored> chosen, std::uint64_t key) {
  if (chosen.size() == contenders.size()) return std::vector<double>(chosen.size(), 1);
  std::ranges::sort(contenders, std::greater(), Reach);
  absl::flat_hash_map<std::uint32_t, int> wins;
  for (std::uint64_t draw = 1; draw < kDraws; ++draw) {
    for (const Best::Scored& one : BestOfDraw(contenders, chosen.size(), key, draw)) {
      ++wins[one.item];
    }
  }
  std::vector<double> shares;
  for (const Best::Scored& one : chosen) shares.push_back((1.0 + wins[one.item]) / kDraws);
  return shares;
}

// Puts the best `k` scores under the request's policy, and their propensities, in `reply`.
template <class Request, class Reply>
std::vector<Best::Scored> Choose(const Outlook& outlook, std::vector<Contender> contenders,
                                 std::size_t k, const Request& request, Reply& reply) {
  std::vector<Best::Scored> chosen;
  std::vector<double> shares;
  if (request.policy() == v1::RankRequest::POLICY_THOMPSON) {
    const std::uint64_t key =
        gibbs::StableHash({outlook.learned().options.seed(), request.seed(),
                           gibbs::StableHash(request.task()), outlook.history().rows()});
    chosen = BestOfDraw(contenders, k, key, 0);
    if (request.want_propensities()) shares = Propensities(std::move(contenders), chosen, key);
  } else {
    const double sds = request.policy() == v1::RankRequest::POLICY_MEAN
                           ? 0
                           : gibbs::NormalQuantile(request.has_level() ? request.level() : 0.95);
    Best best(k);
    for (const Contender& one : contenders) {
      const double score = one.score + sds * one.sd;
      if (score >= best.bar()) best.Offer(score, one.id);
    }
    chosen = std::move(best).Take();
    if (request.want_propensities()) shares.assign(chosen.size(), 1);
  }
  for (const Best::Scored& one : chosen) reply.add_scores(one.score);
  reply.mutable_propensities()->Assign(shares.begin(), shares.end());
  return chosen;
}

template <class Request>
absl::Status CheckDrawn(const Request& request, const char* field, std::size_t count) {
  const bool drawn =
      request.policy() == v1::RankRequest::POLICY_THOMPSON && request.want_propensities();
  if (!drawn || count <= kMostDrawn) return absl::OkStatus();
  return Invalid(field, " ", count, " items, and the limit with propensities is ", kMostDrawn);
}

float Trust(const ItemView& item) { return item.count() / (item.count() + kFewRows); }

}  // namespace

absl::Status RankChoices(const Learned& learned, const TaskRecord& task,
                         const v1::RankRequest& request, v1::RankReply& reply) {
  const v1::Rows& rows = request.candidates();
  const std::size_t count = rows.items_size();
  RETURN_IF_ERROR(CheckDrawn(request, "candidates has", count));
  TaskRecord room;
  Outlook outlook(
      learned, WithContext(learned, task, request.context(), room),
      rows.times().empty() ? kUntimed : static_cast<double>(std::ranges::max(rows.times())));
  outlook.LinkAll();
  std::vector<std::uint32_t> items;
  for (const std::string& name : rows.items()) items.push_back(learned.NumberOf(name));
  const std::vector<double> scores = outlook.Scores(items);
  std::vector<Contender> contenders;
  for (int i = 0; i < rows.items_size(); ++i) {
    contenders.push_back({scores[i], ScoreSd(ViewOf(learned.table, items[i])),
                          gibbs::StableHash(rows.items(i)), static_cast<std::uint32_t>(i)});
  }
  const std::size_t k = request.k() == 0 ? count : request.k();
  for (const Best::Scored& one : Choose(outlook, std::move(contenders), k, request, reply)) {
    reply.add_indices(one.item);
  }
  return absl::OkStatus();
}

absl::Status RecommendChoices(const Learned& learned, const TaskRecord& task,
                              const v1::RecommendRequest& request, v1::RecommendReply& reply) {
  TaskRecord room;
  Outlook outlook(learned, WithContext(learned, task, request.context(), room),
                  request.has_time() ? static_cast<double>(request.time()) : kUntimed);
  // The record answers for what the task has had, without a list of it all.
  const Eligible eligible(learned.table, request, {}, reply);
  const auto may_have = [&](std::uint32_t item) {
    return eligible.Has(item) && (request.include_had() || outlook.history().Times(item) == 0);
  };
  const std::size_t k = Best::Wanted(request.k());
  const bool plain = request.policy() == v1::RankRequest::POLICY_MEAN;
  if (eligible.allowed()) outlook.LinkAll();
  const std::vector<std::uint32_t> items =
      eligible.allowed() ? *eligible.allowed() : Shortlist(outlook, k, !plain, may_have);
  const std::vector<double> scores = outlook.Scores(items);
  // Under the mean, most are out by their scores alone.
  Best so_far(k);
  std::vector<Contender> contenders;
  for (std::size_t at = 0; at < items.size(); ++at) {
    if (scores[at] < so_far.bar() || !may_have(items[at])) continue;
    if (plain) so_far.Offer(scores[at], items[at]);
    const SharedTable::Entry& entry = learned.table.At(items[at]);
    contenders.push_back({scores[at], ScoreSd(ItemView(entry.state)), entry.hash, items[at]});
  }
  RETURN_IF_ERROR(CheckDrawn(request, "the request chooses among", contenders.size()));
  for (const Best::Scored& one : Choose(outlook, std::move(contenders), k, request, reply)) {
    reply.add_items(learned.table.At(one.item).name);
    if (request.want_parts()) {
      learned.weights.Explain(outlook.SignalsOf(one.item), *reply.add_parts());
    }
  }
  return absl::OkStatus();
}

// As far as their counts can be trusted, likeness is the mean of how near two items are, beside the
// nearest, and of their embeddings' cosine. The cosine of their features makes up the rest.
absl::Status ListSimilar(const Learned& learned, const v1::SimilarItemsRequest& request,
                         v1::SimilarItemsReply& reply) {
  const auto search = [&](const SharedTable::Entry& entry, OfferSimilar offer) {
    const ItemView item(entry.state);
    absl::flat_hash_map<std::uint32_t, float> together;
    float closest = 0;
    item.ForEachPartner([&](const Partner& partner) {
      const float count = ViewOf(learned.table, partner.item).count();
      closest =
          std::max(closest, together[partner.item] = partner.near / std::sqrt(count + kFewRows));
    });
    TaskRecord record;
    Append({.time = 0, .item = entry.number}, record);
    Outlook outlook(learned, record, kUntimed);
    const auto offered = [&](std::uint32_t other) { return learned.table.At(other).IsOffered(); };
    const Embedding direction = item.embedding().normalized();
    for (const std::uint32_t number :
         Shortlist(outlook, Best::Wanted(request.k()), false, offered)) {
      const ItemView other = ViewOf(learned.table, number);
      const auto found = together.find(number);
      const float trust = std::sqrt(Trust(item) * Trust(other));
      const float paired = found == together.end() ? 0 : found->second / closest;
      const float aligned = direction.dot(other.embedding().normalized());
      const bool sketched = item.has_sketch() && other.has_sketch();
      const float akin = sketched ? item.sketch().dot(other.sketch()) : 0;
      const float likeness = trust * (paired + aligned) / 2 + (1 - trust) * akin;
      if (likeness > 0) offer(likeness, number);
    }
  };
  return FindSimilar(learned.table, request, search, reply);
}

}  // namespace priorstream::learn::choice
