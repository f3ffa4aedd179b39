#include "learn/linear/rank.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

#include "gibbs/normal_mixture.h"
#include "gibbs/posterior.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/reading.h"
#include "learn/linear/shared_reading.h"

namespace priorstream::learn::linear {
namespace {

using gibbs::Matrix;
using gibbs::Vector;

// One draw of everything that is uncertain about a task.
struct World {
  const gibbs::FactoredPrior* prior;
  Vector coefficients;
  double mood;
  // The shared effects that all candidates have, less their mean, in units of the noise.
  double shared = 0;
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

// No less than `NormalQuantile(uniform)` of a `KeyedUniform`, and far quicker.
double QuantileCeiling(double uniform) {
  constexpr int kSteps = 1024;
  static const auto ceilings = [] {
    std::array<double, kSteps> all{};
    for (int step = 0; step < kSteps; ++step) {
      all[step] = gibbs::NormalQuantile(std::min((step + 1.0) / kSteps, 1 - 0x1p-53));
    }
    return all;
  }();
  return ceilings[static_cast<int>(uniform * kSteps)];
}

// Thompson sampling's linear scores.
class DrawnScores final : public Scorer {
 public:
  DrawnScores(const Learned& learned, const Task& task, const Policy& policy,
              const RowColumns& rows, int count)
      : learned_(learned),
        task_(task),
        rows_(rows),
        count_(count),
        seed_(policy.key),
        shared_(learned, task, rows, count) {
    const Snapshot& snapshot = learned.snapshot;
    TaskSolver& solver = TaskSolver::Local();
    const double time =
        rows.times.empty() ? NAN : static_cast<double>(std::ranges::max(rows.times));
    advanced_ = solver.Advanced(snapshot, time, task);
    for (int i = 0; snapshot.has_effects() && i < count; ++i) {
      keys_.push_back(ItemHash(rows, i).value_or(0) + shared_.hashes[i]);
    }
    gibbs::Random random({seed_});
    worlds_ = DrawWorlds(learned, solver.PotentialOf(snapshot, advanced_),
                         policy.Draws(count, !keys_.empty()), advanced_.guard.widening(), random);
    for (std::uint64_t draw = 0; shared_.common > 0 && draw < worlds_.size(); ++draw) {
      worlds_[draw].shared =
          std::sqrt(shared_.common) *
          gibbs::NormalQuantile(gibbs::KeyedUniform({seed_, gibbs::StableHash("shared"), draw}));
    }
    if (policy.want_propensities) repeats_ = Repeats(keys_);
  }

  std::size_t size() const override { return count_; }
  int draws() const override { return static_cast<int>(worlds_.size()); }

  void Offer(std::span<Best> best) const override {
    DrawScores(0, count_, draws(), [&](int i, int draw, const Drawn& drawn) {
      const double uniform = UniformOf(i, draw);
      if (drawn.rest + drawn.item_sd * QuantileCeiling(uniform) < best[draw].bar()) return;
      best[draw].Offer(drawn.At(uniform), i);
    });
  }

  double Score(std::uint32_t candidate) const override {
    const int i = static_cast<int>(candidate);
    return DrawsOf(i, 1)[0].At(UniformOf(i, 0));
  }

  Chance ChanceOf(std::uint32_t candidate) const override {
    if (keys_.empty() || repeats_[candidate]) return nullptr;
    std::vector<Drawn> all = DrawsOf(static_cast<int>(candidate), draws());
    // Such an effect is lost in rounding, and leaves ties.
    const auto is_lost = [](const Drawn& one) { return one.item_sd <= 1e-9 * std::abs(one.rest); };
    if (std::ranges::any_of(all, is_lost)) return nullptr;
    return [all = std::move(all)](int draw, const Best::Scored& rival) {
      const Drawn& drawn = all[draw];
      return std::erfc((rival.score - drawn.rest) / (std::numbers::sqrt2 * drawn.item_sd)) / 2;
    };
  }

  double Reported(double score) const override {
    const Snapshot& snapshot = learned_.snapshot;
    return snapshot.likelihood == nullptr ? score : snapshot.likelihood->Link(score);
  }

 private:
  // A candidate's score in one draw, with the part of its own item and shared values yet to be
  // drawn.
  struct Drawn {
    double rest = 0;
    double item_sd = 0;

    double At(double uniform) const {
      return item_sd > 0 ? rest + item_sd * gibbs::NormalQuantile(uniform) : rest;
    }
  };

  // By its key, so that a candidate that is offered twice is drawn once.
  double UniformOf(int i, int draw) const {
    if (keys_.empty()) return 0.5;
    return gibbs::KeyedUniform({seed_, keys_[i], static_cast<std::uint64_t>(draw)});
  }

  std::vector<Drawn> DrawsOf(int i, int draws) const {
    std::vector<Drawn> all;
    DrawScores(i, i + 1, draws, [&](int, int, const Drawn& drawn) { all.push_back(drawn); });
    return all;
  }

  // Calls `visit(candidate, draw, drawn)` for the candidates [first, end) in the first `draws`.
  template <class Visit>
  void DrawScores(int first, int end, int draws, Visit visit) const {
    constexpr int kBlock = 128;
    const Snapshot& snapshot = learned_.snapshot;
    gibbs::Potential encoded;
    std::vector<RowTerms> all_terms;
    // Relative to the noise's.
    std::array<double, kBlock> item_sds{};
    std::array<double, kBlock> mood_sds{};
    for (int begin = first; begin < end; begin += kBlock) {
      Encode(snapshot, ResolveRows(learned_, task_, rows_, begin, std::min(begin + kBlock, end)),
             advanced_, encoded, all_terms);
      for (int i = 0; i < encoded.rows(); ++i) {
        item_sds[i] = std::sqrt(all_terms[i].effect.variance + all_terms[i].factor_variance +
                                shared_.own[begin + i]);
        mood_sds[i] = std::sqrt(all_terms[i].mood_variance);
      }
      const gibbs::FactoredPrior* prior = nullptr;
      Matrix standardised;
      for (int draw = 0; draw < draws; ++draw) {
        const World& world = worlds_[draw];
        if (world.prior != prior) {
          prior = world.prior;
          standardised = gibbs::StandardisedRows(*prior, encoded).rightCols(prior->columns() - 1);
        }
        const Vector linear = gibbs::Multiply(standardised, world.coefficients);
        const double noise_sd = std::sqrt(prior->user_noise());
        for (int i = 0; i < encoded.rows(); ++i) {
          const RowTerms& terms = all_terms[i];
          double score = terms.shift + terms.scale * (prior->center()[gibbs::kTarget] +
                                                      linear[i] / prior->scale()[gibbs::kTarget]);
          score += noise_sd * mood_sds[i] * world.mood + noise_sd * world.shared;
          visit(begin + i, draw, Drawn{score, noise_sd * item_sds[i]});
        }
      }
    }
  }

  Learned learned_;
  const Task& task_;
  Task advanced_;
  RowColumns rows_;
  int count_;
  std::uint64_t seed_;
  SharedSpread shared_;
  std::vector<World> worlds_;
  // The hash of each candidate's item and shared values, and whether another has it too. Empty if
  // the model has neither.
  std::vector<std::uint64_t> keys_;
  std::vector<bool> repeats_;
};

}  // namespace

std::unique_ptr<Scorer> ScoreCandidates(const Learned& learned, const Task& task,
                                        const Policy& policy, const RowColumns& rows) {
  const int count = RowCount(learned.snapshot.options(), rows);
  if (policy.thompson && count > 0) {
    return std::make_unique<DrawnScores>(learned, task, policy, rows, count);
  }
  // Means are not clipped to the label range here, which would make ties.
  std::vector<double> scores;
  ForecastRows(learned, task, rows, 0, count, [&](int, const Rows&, const Solved& solved) {
    if (policy.level) {
      UpperBounds(learned.snapshot, solved, *policy.level, scores);
    } else {
      Means(learned.snapshot, solved, scores);
    }
  });
  return std::make_unique<FixedScores>(std::move(scores));
}

absl::Status RankCandidates(const Learned& learned, const Task& task,
                            const v1::RankRequest& request, const RowColumns& rows,
                            v1::RankReply& reply) {
  const Policy policy = Policy::Of(request, learned.snapshot.options().seed(), task.rows);
  return FillRanking(policy, *ScoreCandidates(learned, task, policy, rows), reply);
}

}  // namespace priorstream::learn::linear
