#include "learn/sampled/sampled_rank.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "boost/random/discrete_distribution.hpp"
#include "learn/checks.h"

namespace priorstream::learn {
namespace {

// Propensities need every candidate's label under every particle at once.
constexpr Eigen::Index kMostParticleLabels = 1 << 24;

std::vector<int> BestFirst(const Eigen::ArrayXd& scores, int k) {
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::partial_sort(order, order.begin() + k, {},
                            [&](int i) { return std::pair(-scores[i], i); });
  order.resize(k);
  return order;
}

}  // namespace

absl::Status RankByPosterior(const v1::RankRequest& request, int count,
                             const TaskPosterior& posterior,
                             absl::FunctionRef<TaskPosterior::Row(int)> candidate,
                             gibbs::Random& random, v1::RankReply& reply) {
  const Eigen::ArrayXd probabilities = posterior.Probabilities();
  const bool thompson = request.policy() == v1::RankRequest::POLICY_THOMPSON;
  const bool tally = thompson && request.want_propensities();
  if (tally && count * probabilities.size() > kMostParticleLabels) {
    return Invalid("candidates has ", count, " rows, and the limit with propensities is ",
                   kMostParticleLabels / probabilities.size());
  }
  const int drawn = boost::random::discrete_distribution<int>(probabilities.begin(),
                                                              probabilities.end())(random.engine());
  Eigen::ArrayXd scores(count);
  Eigen::ArrayXXd all(tally ? count : 0, probabilities.size());
  std::optional<double> level;
  if (request.policy() == v1::RankRequest::POLICY_UPPER_BOUND) {
    level = request.has_level() ? request.level() : 0.95;
  }
  for (int i = 0; i < count; ++i) {
    if (thompson) {
      const Eigen::ArrayXd labels = posterior.ExpectedLabels(candidate(i));
      if (tally) all.row(i) = labels;
      scores[i] = labels[drawn];
    } else {
      scores[i] = posterior.ExpectedLabel(candidate(i), level);
    }
  }
  const int k =
      request.k() == 0 ? count : static_cast<int>(std::min<std::int64_t>(request.k(), count));
  Eigen::ArrayXd propensities = Eigen::ArrayXd::Constant(count, tally ? 0 : 1);
  for (Eigen::Index p = 0; tally && p < probabilities.size(); ++p) {
    for (const int i : BestFirst(all.col(p), k)) propensities[i] += probabilities[p];
  }
  for (const int i : BestFirst(scores, k)) {
    reply.add_indices(i);
    reply.add_scores(scores[i]);
    if (request.want_propensities()) reply.add_propensities(std::min(propensities[i], 1.0));
  }
  return absl::OkStatus();
}

}  // namespace priorstream::learn
