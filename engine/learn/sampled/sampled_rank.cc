#include "learn/sampled/sampled_rank.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "boost/random/discrete_distribution.hpp"

namespace priorstream::learn {
namespace {

// The real draw is one particle. Propensities are exact: the other draws are all of the particles.
class ParticleScores final : public Scorer {
 public:
  ParticleScores(const Policy& policy, int count, const TaskPosterior& posterior,
                 absl::FunctionRef<TaskPosterior::Row(int)> candidate, gibbs::Random& random)
      : count_(count),
        posterior_(posterior),
        candidate_(candidate),
        probabilities_(posterior.Probabilities()),
        drawn_(boost::random::discrete_distribution<int>(probabilities_.begin(),
                                                         probabilities_.end())(random.engine())),
        draws_(policy.want_propensities ? static_cast<int>(probabilities_.size()) : 1) {}

  std::size_t size() const override { return count_; }
  int draws() const override { return draws_; }
  void Offer(std::span<Best> best) const override {
    for (int i = 0; i < count_; ++i) {
      const Eigen::ArrayXd labels = posterior_.ExpectedLabels(candidate_(i));
      for (int draw = 0; draw < draws_; ++draw) best[draw].Offer(labels[ParticleOf(draw)], i);
    }
  }
  double Score(std::uint32_t i) const override {
    return posterior_.ExpectedLabels(candidate_(static_cast<int>(i)))[drawn_];
  }
  double Weight(int draw) const override { return probabilities_[ParticleOf(draw)]; }

 private:
  int ParticleOf(int draw) const { return draw == 0 ? drawn_ : draw == drawn_ ? 0 : draw; }

  int count_;
  const TaskPosterior& posterior_;
  absl::FunctionRef<TaskPosterior::Row(int)> candidate_;
  Eigen::ArrayXd probabilities_;
  int drawn_;
  int draws_;
};

}  // namespace

absl::Status RankByPosterior(const Policy& policy, int count, const TaskPosterior& posterior,
                             absl::FunctionRef<TaskPosterior::Row(int)> candidate,
                             gibbs::Random& random, v1::RankReply& reply) {
  if (policy.thompson) {
    return FillRanking(policy, ParticleScores(policy, count, posterior, candidate, random), reply);
  }
  std::vector<double> scores(count);
  for (int i = 0; i < count; ++i) scores[i] = posterior.ExpectedLabel(candidate(i), policy.level);
  return FillRanking(policy, FixedScores(std::move(scores)), reply);
}

}  // namespace priorstream::learn
