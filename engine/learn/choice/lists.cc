#include "learn/choice/lists.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <vector>

#include "api/status_macros.h"
#include "gibbs/normal_mixture.h"
#include "learn/catalogue.h"
#include "learn/choice/observe.h"
#include "learn/choice/shortlist.h"
#include "learn/policy.h"

namespace priorstream::learn::choice {
namespace {

struct Contender {
  double score;
  double sd;
  // Of its name, so that an item is drawn alike wherever it is offered.
  std::uint64_t hash;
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

class DrawnChoices final : public Scorer {
 public:
  DrawnChoices(const Policy& policy, std::vector<Contender> contenders)
      : contenders_(std::move(contenders)),
        key_(policy.key),
        draws_(policy.Draws(contenders_.size(), true)) {
    if (!policy.want_propensities) return;
    std::vector<std::uint64_t> hashes;
    for (const Contender& one : contenders_) hashes.push_back(one.hash);
    repeats_ = Repeats(hashes);
  }

  std::size_t size() const override { return contenders_.size(); }
  int draws() const override { return draws_; }

  void Offer(std::span<Best> best) const override {
    const double most = steps_.back();
    const auto reach = [&](std::uint32_t i) {
      return contenders_[i].score + contenders_[i].sd * most;
    };
    std::vector<std::uint32_t> order(size());
    std::iota(order.begin(), order.end(), 0);
    // Then a draw can stop at the first that is out of reach.
    const bool sorted = draws_ > 1;
    if (sorted) std::ranges::sort(order, std::greater(), reach);
    for (int draw = 0; draw < draws_; ++draw) {
      for (const std::uint32_t i : order) {
        if (sorted && reach(i) < best[draw].bar()) break;
        if (const double score = ScoreIn(draw, i); score >= best[draw].bar()) {
          best[draw].Offer(score, i);
        }
      }
    }
  }

  double Score(std::uint32_t i) const override { return ScoreIn(0, i); }

  // Items with no rows often have the same score and sd, so ties count here.
  Chance ChanceOf(std::uint32_t i) const override {
    if (repeats_[i]) return nullptr;
    return [this, i](int /*draw*/, const Best::Scored& rival) {
      const auto first_ahead = std::ranges::partition_point(steps_, [&](double normal) {
        const double score = contenders_[i].score + contenders_[i].sd * normal;
        return score < rival.score || (score == rival.score && i > rival.item);
      });
      return static_cast<double>(steps_.end() - first_ahead) / static_cast<double>(steps_.size());
    };
  }

 private:
  double ScoreIn(std::uint64_t draw, std::uint32_t i) const {
    const Contender& one = contenders_[i];
    return one.score + one.sd * steps_[gibbs::StableHash({key_, one.hash, draw}) % steps_.size()];
  }

  const std::array<double, 4096>& steps_ = NormalSteps();
  std::vector<Contender> contenders_;
  std::uint64_t key_;
  int draws_;
  std::vector<bool> repeats_;
};

std::unique_ptr<Scorer> ScoreContenders(const Policy& policy, std::vector<Contender> contenders) {
  if (policy.thompson) return std::make_unique<DrawnChoices>(policy, std::move(contenders));
  const double sds = policy.level ? gibbs::NormalQuantile(*policy.level) : 0;
  std::vector<double> scores;
  scores.reserve(contenders.size());
  for (const Contender& one : contenders) scores.push_back(one.score + sds * one.sd);
  return std::make_unique<FixedScores>(std::move(scores));
}

std::vector<std::uint32_t> ItemsChosen(const History& history) {
  std::vector<std::uint32_t> items;
  for (std::size_t slot = 0; slot < history.Count(History::kSlots); ++slot) {
    const std::int64_t item = history.ItemIn(slot);
    if (item >= 0 && history.Times(item) > 0) items.push_back(item);
  }
  return items;
}

float Trust(const ItemView& item) { return item.count() / (item.count() + kFewRows); }

}  // namespace

absl::Status RankChoices(const Learned& learned, const TaskRecord& task,
                         const v1::RankRequest& request, v1::RankReply& reply) {
  const v1::Rows& rows = request.candidates();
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
    contenders.push_back(
        {scores[i], ScoreSd(ViewOf(learned.table, items[i])), gibbs::StableHash(rows.items(i))});
  }
  const Policy policy = Policy::Of(request, learned.options.seed(), outlook.history().rows());
  return FillRanking(policy, *ScoreContenders(policy, std::move(contenders)), reply);
}

absl::Status RecommendChoices(const Learned& learned, const TaskRecord& task,
                              const v1::RecommendRequest& request, v1::RecommendReply& reply) {
  TaskRecord room;
  Outlook outlook(learned, WithContext(learned, task, request.context(), room),
                  request.has_time() ? static_cast<double>(request.time()) : kUntimed);
  const Policy policy = Policy::Of(request, learned.options.seed(), outlook.history().rows());
  // The record answers for what the task has had. Only exploration needs a list of it all.
  const bool lists_had = policy.exploration > 0 && !request.include_had();
  const Eligible eligible(learned.table, request,
                          lists_had ? ItemsChosen(outlook.history()) : std::vector<std::uint32_t>(),
                          reply);
  const auto may_have = [&](std::uint32_t item) {
    return eligible.Has(item) && (request.include_had() || outlook.history().Times(item) == 0);
  };
  const bool plain = request.policy() == v1::RankRequest::POLICY_MEAN;
  if (eligible.allowed()) outlook.LinkAll();
  const std::vector<std::uint32_t> offered =
      eligible.allowed() ? *eligible.allowed() : Shortlist(outlook, policy.k, !plain, may_have);
  const std::vector<double> scores = outlook.Scores(offered);
  // Under the mean, most are out by their scores alone.
  Best so_far(policy.k);
  std::vector<Best::Scored> kept;
  for (std::size_t at = 0; at < offered.size(); ++at) {
    if (scores[at] < so_far.bar() || !may_have(offered[at])) continue;
    if (plain) so_far.Offer(scores[at], offered[at]);
    kept.push_back({scores[at], offered[at]});
  }
  if (plain) kept = std::move(so_far).Take();
  std::ranges::sort(kept, {}, &Best::Scored::item);

  const auto contender = [&](double score, std::uint32_t item) {
    const SharedTable::Entry& entry = learned.table.At(item);
    return Contender{score, ScoreSd(ItemView(entry.state)), entry.hash};
  };
  std::vector<std::uint32_t> items;
  std::vector<Contender> contenders;
  for (const auto& [score, item] : kept) {
    items.push_back(item);
    contenders.push_back(contender(score, item));
  }
  const auto score_other = [&](std::uint32_t item) {
    return ScoreContenders(policy, {contender(outlook.Scores({&item, 1})[0], item)})->Score(0);
  };
  ASSIGN_OR_RETURN(const std::vector<std::uint32_t> chosen,
                   FillRecommendations(policy, *ScoreContenders(policy, std::move(contenders)),
                                       {items, eligible, score_other}, reply));
  if (!request.want_parts()) return absl::OkStatus();
  for (const std::uint32_t item : chosen) {
    learned.weights.Explain(outlook.SignalsOf(item), *reply.add_parts());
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
