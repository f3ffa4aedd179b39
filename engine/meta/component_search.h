#ifndef PRIORSTREAM_META_COMPONENT_SEARCH_H_
#define PRIORSTREAM_META_COMPONENT_SEARCH_H_

#include <optional>

#include "gibbs/threads.h"
#include "meta/caches.h"
#include "meta/estimate.h"
#include "meta/gaussian_family.h"

namespace priorstream::meta {

namespace state {
class Search;
}

// Looks for a better mixture than the incumbent, on a sample of the tasks.
//
// A round tries each move from its base: split a component along its widest
// direction, or merge the nearest two. Each trial takes a few Fisher steps. The
// best move that pays for its parameters becomes the base, until none
// does. When the number of components is given, the round builds that many from
// one, and the result must beat the incumbent.
//
// A round is far too long for one request, so it runs in slices of one step each.
class ComponentSearch {
 public:
  static constexpr int kSample = 1024;
  static constexpr int kMostComponents = 16;

  // 0 learns the number of components.
  explicit ComponentSearch(int components) : wanted_(components) {}

  // Rounds come at each doubling of the tasks, and later at each quadrupling.
  bool IsDue(double tasks) const { return !running() && tasks >= due_; }
  bool running() const { return base_.has_value(); }

  // Whether the round is on a full sample, and has seen no sign of a second component.
  bool doubtful() const {
    return components() == 1 && wanted_ == 0 && tasks_ >= kSample &&
           (steps_ == 0 || last_gain_ < 0);
  }
  // Those of the round's base; 0 between rounds.
  int components() const { return base_ ? static_cast<int>(base_->components.size()) : 0; }

  void Begin(const GaussianFamily& incumbent, double tasks);
  void Slice(const GaussianFamily& incumbent, const Caches& sample, gibbs::Threads& threads);

  // What a finished round found, once.
  std::optional<Estimate> TakeResult();
  bool has_result() const { return found_.has_value(); }

  void Save(state::Search& stored) const;
  void Load(const state::Search& stored);

 private:
  int Moves() const;
  void BeginMove();
  void EndMove(const GaussianFamily& incumbent, const Caches& sample);

  int wanted_;
  double due_ = 32;
  // Those behind the incumbent, when the round began.
  double tasks_ = 0;
  std::optional<Estimate> base_;
  std::optional<Estimate> trial_;
  std::optional<Estimate> best_;
  std::optional<Estimate> found_;
  // Log evidence over the base's, less the cost of the components.
  double best_gain_ = 0;
  double last_gain_ = 0;
  int move_ = 0;
  int steps_ = 0;
  int accepted_ = 0;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_COMPONENT_SEARCH_H_
