#ifndef PRIORSTREAM_LEARN_FACTORS_FACTORS_H_
#define PRIORSTREAM_LEARN_FACTORS_FACTORS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "learn/factors/embedding.h"
#include "learn/factors/tastes.h"
#include "learn/shared_table.h"
#include "priorstream/v1/model.pb.h"

namespace priorstream::learn::factors {

namespace state {
class Factors;
}

// What a task has told items. Each row's message had its own clue, and these tastes, with their
// second moments.
struct Told {
  Moments moments;
  // The rows at the start of its trail that have sent one, and those that have since left it.
  std::uint64_t rows = 0;
  std::vector<Lesson> left;
  // That of the factors then. In a later one, items have none of it.
  std::uint64_t generation = 0;
};

// Variational matrix factorisation of the rows' clues, under a standard normal prior for tastes
// and a learned variance for each coordinate of the embeddings.
//
// An arriving row moves only its task's tastes. Embeddings change when a task is revisited: it is
// solved from all its rows, and its old messages are replaced with new ones.
//
// Const methods may run concurrently.
class Factors {
 public:
  explicit Factors(const v1::Factors& options);

  int width() const { return width_; }
  // The coordinates that are in use. The rest only pad.
  int coordinates() const { return std::min(width_, kFirstTaste + most_); }
  // The directions in which tasks' tastes differ, and those if forecasts bear them out. Long tasks
  // can make some of noise alone.
  int alive() const { return alive_; }
  int found() const { return trust_ > 0 ? alive_ : 0; }
  // Tastes times an embedding, times this, is the term's mean.
  double scale() const { return trust_ * unit_; }
  // The prior variance of each coordinate of an embedding.
  std::span<const float> variances() const { return variances_; }
  const Moments& PosteriorOf(const Tastes& tastes) const {
    return tastes.posterior.width() == 0 ? prior_ : tastes.posterior;
  }

  // `item` may be null. Tastes count with the share `left`.
  Term Forecast(const Tastes& tastes, const SharedTable::Entry* item, double left) const;
  // What a row says of whether the forecasts deserve trust.
  struct Proof {
    double agreement = 0;
    double energy = 0;
  };
  Proof Learn(const SharedTable::Entry* item, const Clue& clue, Tastes& tastes) const;
  void Note(const Proof& proof);

  // Before tasks are revisited: brings the trust up to date and, after enough of them, the prior.
  // `noise` is the variance of an ordinary row's clue.
  struct Stream {
    double noise;
    double rows;
    double tasks;
    double items;
  };
  void Step(const Stream& stream);
  // Whether they have found nothing, and the noise is no longer anywhere near their unit. They are
  // then to be restarted, and every item blanked.
  bool IsOutgrown(double noise) const;
  void Restart();
  void Revisit(std::span<const Lesson> lessons, SharedTable& items, Tastes& tastes, Told& told);
  // Takes the messages back.
  void Withdraw(std::span<const Lesson> lessons, SharedTable& items, Told& told) const;

  // In factors_group.cc: another member's `Revisit` or `Withdraw`.
  bool Fits(const exchange::Note& note, const SharedTable& items) const;
  void Hear(const exchange::Note& note, SharedTable& items);
  std::uint64_t generation() const { return generation_; }

  // Makes an item's state at least as wide as the factors are.
  void Widen(std::vector<float>& state, bool sums) const;
  // Solves an embedding whose prior or sums have changed much.
  void Resolve(std::vector<float>& state) const;
  // Drops its sums, with whatever rounding has left in them.
  void Blank(std::vector<float>& state) const;

  void Describe(v1::Candidate& candidate) const;
  void Save(state::Factors& stored) const;
  bool Load(const state::Factors& stored);

 private:
  // A clue in the factors' own units.
  struct Target {
    float value;
    float weight;
  };
  Target TargetOf(const Clue& clue) const;
  // The item's means and then their variances, `width` of each.
  void Read(const SharedTable::Entry* item, int width, float* to) const;
  void Solve(std::span<const Lesson> lessons, SharedTable& items, Moments& posterior) const;
  void Unsay(std::span<const Lesson> lessons, SharedTable& items, Told& told) const;
  // The first `told_rows` of the lessons' items are told `change`, and the others `fresh`. `mean`
  // is the tastes'.
  struct Speech {
    std::span<const Lesson> lessons;
    const float* mean;
    const Moments& fresh;
    const Moments& change;
    std::uint64_t told_rows;
  };
  void Say(const Speech& speech, SharedTable& items);
  void Announce(const Speech& speech, Outbox& outbox) const;
  void Announce(const Told& unsaid, Outbox& outbox) const;
  void StepPrior(double floor);
  void SetWidth(int width, float variance);
  // What follows from the width and the variances.
  void Derive();

  bool grows_;
  int most_;
  int width_ = 0;
  // Of clues: their noise when the first task was revisited, and 0 until then.
  double unit_ = 0;
  std::vector<float> variances_;
  std::vector<float> stiffness_;
  Moments prior_;
  // The share of the term that is used. It is the slope of recent rows' clues on their forecasts,
  // from these two sums, and 0 where chance could explain that.
  double trust_ = 0;
  double agreement_ = 0;
  double energy_ = 0;
  int alive_ = 0;
  // Since the last step of the prior: the sums of `gibbs::Telling`, those of the tastes' squares,
  // and the rows behind them.
  std::vector<double> spread_;
  std::vector<double> gram_;
  std::uint64_t visited_rows_ = 0;
  std::uint64_t visits_ = 0;
  // The number of restarts.
  std::uint64_t generation_ = 0;
};

}  // namespace priorstream::learn::factors

#endif  // PRIORSTREAM_LEARN_FACTORS_FACTORS_H_
