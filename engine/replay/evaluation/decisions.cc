#include "replay/evaluation/decisions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/evaluation/odds.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

// A draw of Thompson sampling scores every item, and before that does the work of so many.
constexpr double kItemsPerCall = 50;
// In items scored: what the default number of draws aims at, and the limit.
constexpr double kUsualWork = 1e8;
constexpr double kMostWork = 2e10;
constexpr int kUsualDraws = 16;
// The mean reward of a larger pool is estimated from a sample of this size. Its noise is small
// beside that of a weight, which is about the size of the pool.
constexpr std::uint32_t kAveragedItems = 32;
// How far past the slot a tie is followed.
constexpr std::uint32_t kMostTied = 256;

double WorkOfOneDraw(const PolicyLog& log) {
  return static_cast<double>(log.rows.size()) *
         (static_cast<double>(log.items.size()) + kItemsPerCall);
}

// The noise of a row's draws is scaled by |reward - mean| / propensity, so half of all draws are
// shared out by that: a rare click gets hundreds. No number of draws biases their average.
std::vector<int> ShareOutDraws(const PolicyLog& log, int draws) {
  double weight = 0;
  double reward = 0;
  for (const Impression& row : log.rows) {
    weight += row.weight;
    reward += row.weight * row.reward;
  }
  const auto stake = [&](const Impression& row) {
    return row.weight * std::abs(row.reward - reward / weight) / row.propensity;
  };
  double usual = 0;
  for (const Impression& row : log.rows) usual += stake(row) / static_cast<double>(log.rows.size());
  std::vector<int> shares;
  shares.reserve(log.rows.size());
  for (const Impression& row : log.rows) {
    const double share = draws * (usual > 0 ? (1 + stake(row) / usual) / 2 : 1);
    shares.push_back(static_cast<int>(std::clamp<double>(std::round(share), 1, kMostDraws)));
  }
  return shares;
}

bool IsTie(double a, double b) { return std::abs(a - b) <= 1e-12 * std::abs(a); }

// The policy, run beside the log.
class Shadow {
 public:
  Shadow(const PolicyLog& log, const Policy& policy, Service& service)
      : log_(log), policy_(policy), service_(service), random_({log.options.seed()}) {
    for (const std::string& item : log.items) numbers_.emplace(item, numbers_.size());
  }

  absl::StatusOr<Decision> Decide(const Impression& impression, int draws) {
    row_.ParseFromString(impression.encoded);
    row_.clear_labels();
    row_.clear_weights();
    Odds odds = Odds::Even(log_.items.size());
    if (policy_.kind != Policy::Kind::kUniform && impression.slot < known_) {
      ASSIGN_OR_RETURN(odds, RankedOdds(impression, draws));
    }
    Decision decision;
    decision.probability = odds.Of(impression.item);
    decision.choice = odds.Draw(random_);
    RETURN_IF_ERROR(Expect(impression, odds, decision));
    return decision;
  }

  absl::Status Learn(const Impression& impression) {
    v1::ObserveRequest& observe = *observe_.mutable_observe();
    observe.set_task(log_.tasks[impression.task]);
    observe.mutable_rows()->ParseFromString(impression.encoded);
    known_ = std::max(known_, impression.item + 1);
    return Call(observe_);
  }

 private:
  absl::Status Call(const v1::Request& request) {
    service_.CallMany({&request, 1}, {&reply_, 1});
    return StatusOf(reply_);
  }

  void SetOccasion(const Impression& impression, v1::RecommendRequest& request) const {
    request.Clear();
    request.set_task(log_.tasks[impression.task]);
    request.set_include_had(true);
    if (policy_.kind == Policy::Kind::kThompson)
      request.set_policy(v1::RankRequest::POLICY_THOMPSON);
    if (!row_.times().empty()) request.set_time(row_.times(0));
    v1::NamedFeatures& features = *request.mutable_features();
    if (!row_.named().empty()) features = row_.named(0);
    for (int j = 0; j < row_.features_size(); ++j) {
      (*features.mutable_numbers())[log_.options.features(j)] = row_.features(j);
    }
    for (int j = 0; j < row_.shared_size(); ++j) {
      if (row_.shared(j).empty()) continue;
      (*features.mutable_categories())[log_.options.shared().columns(j)] = row_.shared(j);
    }
  }

  absl::StatusOr<Odds> RankedOdds(const Impression& impression, int draws) {
    const std::uint32_t slot = impression.slot;
    const std::vector<double> by_rank = OddsByRank(slot, known_, policy_.exploration);
    Odds odds{known_, slot + 1 < known_ ? by_rank.back() : 0, {}};
    v1::RecommendRequest& request = *recommend_.mutable_recommend();
    SetOccasion(impression, request);
    for (int draw = 0; draw < draws; ++draw) {
      request.set_seed(++calls_);
      request.set_k(slot + 2);
      RETURN_IF_ERROR(Call(recommend_));
      const auto& scores = reply_.recommend().scores();
      const int last = static_cast<int>(slot);
      if (scores.size() > last + 1 && IsTie(scores[last], scores[last + 1])) {
        request.set_k(slot + kMostTied);
        RETURN_IF_ERROR(Call(recommend_));
      }
      AddList(reply_.recommend(), std::span(by_rank).first(slot + 1), 1.0 / draws, odds);
    }
    return odds;
  }

  // Items that tie share their ranks' odds evenly.
  void AddList(const v1::RecommendReply& list, std::span<const double> by_rank, double share,
               Odds& odds) const {
    const int ranked = std::min(static_cast<int>(by_rank.size()), list.items_size());
    for (int begin = 0, end = 0; begin < ranked; begin = end) {
      double extra = 0;
      do {
        if (end < ranked) extra += by_rank[end] - odds.base;
      } while (++end < list.items_size() && IsTie(list.scores(begin), list.scores(end)));
      for (int i = begin; i < end && extra != 0; ++i) {
        odds.extra[numbers_.at(list.items(i))] += share * extra / (end - begin);
      }
    }
  }

  // One request predicts the item that was shown and those that the policy might show.
  absl::Status Expect(const Impression& impression, const Odds& odds, Decision& decision) {
    v1::PredictRequest& request = *predict_.mutable_predict();
    request.set_task(log_.tasks[impression.task]);
    v1::Rows& rows = *request.mutable_rows();
    rows.Clear();
    shares_.clear();
    const auto add = [&](std::uint32_t item, double share) {
      row_.set_items(0, log_.items[item]);
      rows.MergeFrom(row_);
      shares_.push_back(share);
    };
    add(impression.item, 0);
    for (const auto& [item, extra] : odds.extra) add(item, extra);
    // Evenly spaced from a random start, which takes each item of a small pool once.
    const std::uint32_t count = odds.base > 0 ? std::min(odds.pool, kAveragedItems) : 0;
    const auto start = static_cast<std::uint64_t>(random_.Uniform() * odds.pool);
    for (std::uint64_t i = 0; i < count; ++i) {
      add((start + i * odds.pool / count) % odds.pool, odds.base * odds.pool / count);
    }
    RETURN_IF_ERROR(Call(predict_));
    const auto& means = reply_.predict().predictions().mean();
    decision.shown_mean = means[0];
    decision.policy_mean = std::inner_product(shares_.begin(), shares_.end(), means.begin(), 0.0);
    return absl::OkStatus();
  }

  const PolicyLog& log_;
  const Policy& policy_;
  Service& service_;
  gibbs::Random random_;
  absl::flat_hash_map<std::string, std::uint32_t> numbers_;
  // The items that the model has learned a row of are those numbered below this.
  std::uint32_t known_ = 0;
  std::uint64_t calls_ = 0;

  v1::Rows row_;
  std::vector<double> shares_;
  v1::Request observe_;
  v1::Request recommend_;
  v1::Request predict_;
  v1::Reply reply_;
};

absl::Status AtRow(const Impression& row, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("row ", row.line, ": ", status.message())};
}

}  // namespace

absl::Status CheckWork(const PolicyLog& log, const Policy& policy) {
  if (policy.kind != Policy::Kind::kThompson ||
      WorkOfOneDraw(log) * std::max(policy.draws, 1) <= kMostWork) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "Thompson sampling scores every item in each draw, and the first ",
      Counted(log.rows.size(), "row"), ", with ", Counted(log.items.size(), "item"),
      ", pass the limit of ", Grouped(static_cast<std::uint64_t>(kMostWork)), " scores; ",
      policy.draws > 1 ? "lower --draws" : "take a part of the log, or use --policy mean"));
}

int DrawsFor(const PolicyLog& log, const Policy& policy) {
  if (policy.kind != Policy::Kind::kThompson) return 1;
  if (policy.draws > 0) return policy.draws;
  return static_cast<int>(std::clamp<double>(kUsualWork / WorkOfOneDraw(log), 1, kUsualDraws));
}

absl::StatusOr<std::vector<Decision>> Decide(
    const PolicyLog& log, const Policy& policy, Service& service,
    const std::function<void(std::uint64_t)>& on_progress) {
  v1::CreateModelRequest create;
  *create.mutable_options() = log.options;
  RETURN_IF_ERROR(service.CreateModel(std::move(create)).status());
  const std::vector<int> draws = policy.kind == Policy::Kind::kThompson
                                     ? ShareOutDraws(log, DrawsFor(log, policy))
                                     : std::vector<int>(log.rows.size(), 1);
  Shadow shadow(log, policy, service);
  std::vector<Decision> decisions;
  decisions.reserve(log.rows.size());
  for (std::size_t i = 0, learned = 0; i < log.rows.size(); ++i) {
    for (; log.rows[learned].list != log.rows[i].list; ++learned) {
      RETURN_IF_ERROR(AtRow(log.rows[learned], shadow.Learn(log.rows[learned])));
    }
    const absl::StatusOr<Decision> decision = shadow.Decide(log.rows[i], draws[i]);
    RETURN_IF_ERROR(AtRow(log.rows[i], decision.status()));
    decisions.push_back(*decision);
    on_progress(i + 1);
  }
  return decisions;
}

}  // namespace priorstream::replay::evaluation
