#include "learn/linear/rank.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "gibbs/normal_mixture.h"
#include "gibbs/posterior.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/reading.h"

namespace priorstream::learn::linear {
namespace {

using gibbs::Matrix;
using gibbs::Vector;

// Thompson sampling's propensities are shares of this many draws, the real one
// among them, so that none of those returned is 0.
constexpr int kPropensityDraws = 1000;
constexpr int kMostPropensities = 10000;

std::vector<int> TopK(std::span<const double> scores, int k) {
  std::vector<int> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + k, order.end(), [&](int a, int b) {
    return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
  });
  order.resize(k);
  return order;
}

// One draw of everything that is uncertain about a task.
struct World {
  const gibbs::FactoredPrior* prior;
  Vector coefficients;
  double mood;
};

std::vector<World> DrawWorlds(const Learned& learned, const gibbs::Potential& potential, int draws,
                              double widening, gibbs::Random& random) {
  const std::vector<PosteriorPart> parts = PosteriorParts(learned, potential);
  std::vector<std::optional<gibbs::Posterior>> posteriors(parts.size());
  std::vector<World> worlds;
  for (int draw = 0; draw < draws; ++draw) {
    std::size_t p = 0;
    for (double left = random.Uniform(); p + 1 < parts.size() && left >= parts[p].weight; ++p) {
      left -= parts[p].weight;
    }
    std::optional<gibbs::Posterior>& posterior = posteriors[p];
    if (!posterior) posterior = gibbs::PosteriorOf(*parts[p].prior, parts[p].component, potential);
    Vector normal(posterior->mean.size());
    for (double& value : normal) value = std::sqrt(widening) * random.Normal();
    worlds.push_back({parts[p].prior, posterior->mean + gibbs::Multiply(posterior->factor, normal),
                      random.Normal()});
  }
  return worlds;
}

// The candidates' linear scores, a column for each draw. The first column does
// not depend on the number of draws.
Matrix DrawScores(const Learned& learned, const Task& task, const v1::RankRequest& request,
                  const RowColumns& rows, int count, int draws) {
  const Snapshot& snapshot = learned.snapshot;
  TaskSolver& solver = TaskSolver::Local();
  const double time = rows.times.empty() ? NAN : static_cast<double>(std::ranges::max(rows.times));
  const Task& advanced = solver.Advanced(snapshot, time, task);
  const std::uint64_t seed = gibbs::StableHash(
      {snapshot.options().seed(), request.seed(), gibbs::StableHash(request.task()), task.rows});
  gibbs::Random random({seed});
  const std::vector<World> worlds = DrawWorlds(learned, solver.PotentialOf(snapshot, advanced),
                                               draws, advanced.guard.widening(), random);

  constexpr int kBlock = 128;
  Matrix scores(count, draws);
  gibbs::Potential encoded;
  std::vector<RowTerms> all_terms;
  for (int begin = 0; begin < count; begin += kBlock) {
    Encode(snapshot, ResolveRows(learned, task, rows, begin, std::min(begin + kBlock, count)),
           advanced, encoded, all_terms);
    const gibbs::FactoredPrior* prior = nullptr;
    Matrix standardised;
    for (int draw = 0; draw < draws; ++draw) {
      const World& world = worlds[draw];
      if (world.prior != prior) {
        prior = world.prior;
        standardised = gibbs::StandardisedRows(*prior, encoded).rightCols(prior->columns() - 1);
      }
      const Vector linear = gibbs::Multiply(standardised, world.coefficients);
      for (int i = 0; i < encoded.rows(); ++i) {
        const RowTerms& terms = all_terms[i];
        double& score = scores(begin + i, draw);
        score = terms.shift + terms.scale * (prior->center()[gibbs::kTarget] +
                                             linear[i] / prior->scale()[gibbs::kTarget]);
        if (!snapshot.items) continue;
        // By the item's id, so that an item that is offered twice is drawn once.
        const double effect = gibbs::NormalQuantile(gibbs::KeyedUniform(
            {seed, gibbs::StableHash(*rows.items[begin + i]), static_cast<std::uint64_t>(draw)}));
        score += std::sqrt(prior->user_noise()) *
                 (std::sqrt(terms.effect.variance + terms.factor_variance) * effect +
                  std::sqrt(terms.mood_variance) * world.mood);
      }
    }
  }
  return scores;
}

// Means are not clipped to the label range here, which would make ties.
std::vector<double> PlainScores(const Learned& learned, const Task& task,
                                const v1::RankRequest& request, const RowColumns& rows, int count) {
  std::vector<double> scores;
  ForecastRows(learned, task, rows, 0, count, [&](int, const Rows&, const Solved& solved) {
    if (request.policy() == v1::RankRequest::POLICY_MEAN) {
      Means(learned.snapshot, solved, scores);
    } else {
      UpperBounds(learned.snapshot, solved, request.has_level() ? request.level() : 0.95, scores);
    }
  });
  return scores;
}

}  // namespace

absl::Status RankCandidates(const Learned& learned, const Task& task,
                            const v1::RankRequest& request, const RowColumns& rows,
                            v1::RankReply& reply) {
  const Snapshot& snapshot = learned.snapshot;
  const int count = RowCount(snapshot.options(), rows);
  if (count == 0) return absl::OkStatus();
  const bool drawn = request.policy() == v1::RankRequest::POLICY_THOMPSON;
  const int draws = drawn && request.want_propensities() ? kPropensityDraws : 1;
  if (draws > 1 && count > kMostPropensities) {
    return Invalid("there are ", count, " candidates, and the limit with propensities is ",
                   kMostPropensities);
  }
  const Matrix scores =
      drawn ? DrawScores(learned, task, request, rows, count, draws)
            : Matrix(Vector::Map(PlainScores(learned, task, request, rows, count).data(), count));
  const int k = request.k() == 0 ? count : static_cast<int>(std::min<Index>(request.k(), count));
  const auto top = [&](int draw) { return TopK({&scores(0, draw), &scores(0, draw) + count}, k); };

  std::vector<int> wins(count);
  for (int draw = 0; request.want_propensities() && draw < draws; ++draw) {
    for (const int i : top(draw)) ++wins[i];
  }
  for (const int i : top(0)) {
    reply.add_indices(i);
    const bool linked = drawn && snapshot.likelihood != nullptr;
    reply.add_scores(linked ? snapshot.likelihood->Link(scores(i, 0)) : scores(i, 0));
    if (request.want_propensities()) reply.add_propensities(static_cast<double>(wins[i]) / draws);
  }
  return absl::OkStatus();
}

}  // namespace priorstream::learn::linear
