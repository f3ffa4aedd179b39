#include "replay/bandit.h"

#include <algorithm>
#include <cmath>

#include "api/status_macros.h"
#include "replay/baselines.h"
#include "replay/population.h"

namespace priorstream::replay {
namespace {

// What one user is offered in one round.
struct Offer {
  std::vector<double> features;
  std::vector<double> expected;
  std::vector<double> rewards;
};

Offer DrawOffer(const Population& population, const std::vector<double>& user, int candidates,
                gibbs::Random& random) {
  Offer offer;
  for (int i = 0; i < candidates; ++i) {
    population.DrawFeatures(random, offer.features);
    const auto features = std::span(offer.features).last(population.features().size());
    offer.expected.push_back(population.ExpectedLabel(user, features));
    offer.rewards.push_back(population.DrawLabel(offer.expected.back(), random));
  }
  return offer;
}

void DrawRewardsAgain(const Population& population, gibbs::Random& random, Offer& offer) {
  for (std::size_t i = 0; i < offer.expected.size(); ++i) {
    offer.rewards[i] = population.DrawLabel(offer.expected[i], random);
  }
}

class Player {
 public:
  Player(std::string name, std::optional<Baseline> baseline, v1::RankRequest::Policy policy,
         std::uint64_t rounds)
      : baseline_(baseline),
        policy_(policy),
        result_{std::move(name), 0, {}, std::vector<double>(rounds)} {}

  absl::Status Create(const v1::ModelOptions& options, Service& service) const {
    v1::CreateModelRequest create;
    create.set_model(result_.name);
    *create.mutable_options() = baseline_ ? BaselineOptions(*baseline_, options) : options;
    return service.CreateModel(create).status();
  }

  absl::Status Play(std::uint64_t user, std::size_t round, const Offer& offer, Service& service) {
    const std::string task = baseline_ == Baseline::kPooled ? "all" : std::to_string(user);
    v1::RankRequest rank;
    rank.set_model(result_.name);
    rank.set_task(task);
    rank.set_k(1);
    // One seed will do, and keeps the run repeatable: the task learns a row between any two draws.
    rank.set_policy(policy_);
    rank.mutable_candidates()->set_count(offer.expected.size());
    rank.mutable_candidates()->mutable_features()->Assign(offer.features.begin(),
                                                          offer.features.end());
    ASSIGN_OR_RETURN(const v1::RankReply ranking, service.Rank(std::move(rank)));

    const std::size_t choice = ranking.indices(0);
    const double regret =
        *std::max_element(offer.expected.begin(), offer.expected.end()) - offer.expected[choice];
    result_.regret_by_round[round] += regret;
    user_regret_ += regret;
    if (round + 1 == result_.regret_by_round.size()) {
      result_.regret += user_regret_;
      squares_ += user_regret_ * user_regret_;
      user_regret_ = 0;
    }

    v1::ObserveRequest observe;
    observe.set_model(result_.name);
    observe.set_task(task);
    const std::size_t width = offer.features.size() / offer.expected.size();
    const auto chosen = std::span(offer.features).subspan(choice * width, width);
    observe.mutable_rows()->mutable_features()->Assign(chosen.begin(), chosen.end());
    observe.mutable_rows()->add_labels(offer.rewards[choice]);
    return service.Observe(std::move(observe)).status();
  }

  BanditPolicy Result(double users) const {
    BanditPolicy result = result_;
    result.regret /= users;
    for (double& regret : result.regret_by_round) regret /= users;
    if (users < 2) return result;
    const double variance =
        std::max(0.0, squares_ / users - result.regret * result.regret) / (users - 1);
    const double half_width = StudentQuantile(users - 1) * std::sqrt(variance);
    result.interval = {result.regret - half_width, result.regret + half_width};
    return result;
  }

 private:
  std::optional<Baseline> baseline_;
  v1::RankRequest::Policy policy_;
  // Sums, until `Result`.
  BanditPolicy result_;
  double user_regret_ = 0;
  double squares_ = 0;
};

}  // namespace

absl::StatusOr<BanditResult> RunBandit(const PopulationOptions& users, const BanditOptions& options,
                                       Service& scratch) {
  ASSIGN_OR_RETURN(const Population population, Population::Make(users));
  v1::ModelOptions model;
  model.mutable_features()->Assign(population.features().begin(), population.features().end());
  *model.mutable_loss() = users.loss;
  model.set_seed(users.seed);
  constexpr auto kThompson = v1::RankRequest::POLICY_THOMPSON;
  std::vector<Player> players = {
      {"thompson", std::nullopt, kThompson, options.rounds},
      {"greedy", std::nullopt, v1::RankRequest::POLICY_MEAN, options.rounds},
      {"upper-bound", std::nullopt, v1::RankRequest::POLICY_UPPER_BOUND, options.rounds},
      {"isolation", Baseline::kIsolation, kThompson, options.rounds},
      {"pooled", Baseline::kPooled, kThompson, options.rounds}};
  for (const Player& player : players) RETURN_IF_ERROR(player.Create(model, scratch));

  gibbs::Random random({users.seed, 2});
  for (std::uint64_t user = 1; user <= options.users; ++user) {
    const std::vector<double> tastes = population.DrawTask(random);
    Offer offer;
    for (std::size_t round = 0; round < options.rounds; ++round) {
      if (round > 0 && options.same_candidates) {
        DrawRewardsAgain(population, random, offer);
      } else {
        offer = DrawOffer(population, tastes, options.candidates, random);
      }
      for (Player& player : players) RETURN_IF_ERROR(player.Play(user, round, offer, scratch));
    }
  }
  BanditResult result{options.users, options.rounds, {}};
  for (const Player& player : players) {
    result.policies.push_back(player.Result(static_cast<double>(options.users)));
  }
  return result;
}

}  // namespace priorstream::replay
