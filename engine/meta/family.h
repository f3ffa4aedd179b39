#ifndef PRIORSTREAM_META_FAMILY_H_
#define PRIORSTREAM_META_FAMILY_H_

#include <memory>
#include <vector>

#include "gibbs/prior.h"
#include "meta/caches.h"
#include "meta/estimate.h"
#include "meta/fisher_step.h"

namespace priorstream::gibbs {
class Random;
}

namespace priorstream::meta {

namespace state {
class Family;
}

class Family;
using FamilyPtr = std::shared_ptr<const Family>;

// A hyper-posterior over one family of priors. Immutable: learning returns the next.
class Family {
 public:
  virtual ~Family() = default;

  // If not, `Fit` and `Step` are never called, and no scores are summed.
  virtual bool learns() const { return true; }

  // From all tasks' caches, starting here. `units` may differ from the present
  // ones, a little in value and by further columns.
  virtual FamilyPtr Fit(const gibbs::Units& units, const Caches& all, bool thorough) const = 0;
  // From what has changed. `units` can only bring more columns into use.
  virtual FamilyPtr Step(const gibbs::Units& units, const Increment& increment) const = 0;

  // Of the priors below.
  virtual const gibbs::Units& units() const = 0;
  virtual gibbs::Prior Mode() const = 0;
  virtual gibbs::Prior Average() const = 0;
  virtual gibbs::Prior Draw(gibbs::Random& random) const = 0;
  // For each component; empty if the means are not learned.
  virtual std::vector<Matrix> MeanCovariances() const = 0;

  virtual void Save(state::Family& stored) const = 0;
  // A family with these options and that state.
  virtual FamilyPtr Load(const state::Family& stored) const = 0;
};

// One prior, which nothing changes.
FamilyPtr MakeFixedFamily(gibbs::Units units, gibbs::Prior prior);

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_FAMILY_H_
