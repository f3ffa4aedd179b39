#ifndef PRIORSTREAM_LEARN_POLICY_H_
#define PRIORSTREAM_LEARN_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "learn/catalogue.h"
#include "priorstream/v1/service.pb.h"

// How `Rank` and `Recommend` fill a list, for every learner. The learner scores the candidates.
// Each slot then takes the best one that is left or, with probability `exploration`, any of them.
namespace priorstream::learn {

// What a checked request asks for.
struct Policy {
  // For a `fresh` request these pick the seed, so call one once. `history` stands for the task's.
  static Policy Of(const v1::RankRequest& request, std::uint64_t model_seed, std::uint64_t history);
  static Policy Of(const v1::RecommendRequest& request, std::uint64_t model_seed,
                   std::uint64_t history);

  // The most slots to fill.
  std::size_t k = 0;
  bool thompson = false;
  // Set for the upper bound.
  std::optional<double> level;
  double exploration = 0;
  bool want_propensities = false;
  // The reply's.
  std::uint64_t seed = 0;
  // All that is drawn for the request is a function of this.
  std::uint64_t key = 0;

  // How many draws to make of `count` candidates, the real one among them. Fewer are enough where
  // the scorer has a `Chance` for them.
  int Draws(std::size_t count, bool with_chances) const;
};

// A learner's scores of some candidates, which it knows by their positions. Draw 0 is the real one,
// and does not depend on how many there are. The others are for propensities.
class Scorer {
 public:
  // That of one candidate coming before `rival`, given all of a draw but what is that one's alone.
  using Chance = std::function<double(int draw, const Best::Scored& rival)>;

  virtual ~Scorer() = default;

  virtual std::size_t size() const = 0;
  virtual int draws() const { return 1; }
  // Offers each candidate's score in draw d to `best[d]`. It may skip those under the bar.
  virtual void Offer(std::span<Best> best) const = 0;
  // In the real draw.
  virtual double Score(std::uint32_t candidate) const = 0;

  // Empty if no part of the candidate's draw is its alone.
  virtual Chance ChanceOf(std::uint32_t /*candidate*/) const { return nullptr; }
  // What a draw counts for in propensities, in any unit.
  virtual double Weight(int /*draw*/) const { return 1; }
  // The score as a reply gives it.
  virtual double Reported(double score) const { return score; }
};

// For a policy that draws no scores.
class FixedScores final : public Scorer {
 public:
  explicit FixedScores(std::vector<double> scores) : scores_(std::move(scores)) {}

  std::size_t size() const override { return scores_.size(); }
  void Offer(std::span<Best> best) const override;
  double Score(std::uint32_t candidate) const override { return scores_[candidate]; }

 private:
  std::vector<double> scores_;
};

// For each of `keys`, whether another is equal to it.
std::vector<bool> Repeats(std::span<const std::uint64_t> keys);

// Sets the reply's indices, scores, propensities and seed. Ties go to the earlier candidate.
absl::Status FillRanking(const Policy& policy, const Scorer& scorer, v1::RankReply& reply);

// The part of a catalogue that a scorer has as its candidates.
struct Shortlisted {
  // In order of number. They are eligible, and at least k unless they are all that are.
  std::span<const std::uint32_t> items;
  // Exploration chooses among all of these.
  const Eligible& eligible;
  // What the reply gives for an item that is not on the shortlist.
  absl::FunctionRef<double(std::uint32_t item)> score_other;
};

// Sets the reply's items, scores, propensities and seed, and returns the items' numbers.
absl::StatusOr<std::vector<std::uint32_t>> FillRecommendations(const Policy& policy,
                                                               const Scorer& scorer,
                                                               const Shortlisted& shortlist,
                                                               v1::RecommendReply& reply);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_POLICY_H_
