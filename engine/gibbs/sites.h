#ifndef PRIORSTREAM_GIBBS_SITES_H_
#define PRIORSTREAM_GIBBS_SITES_H_

#include <cmath>
#include <vector>

#include "gibbs/cache.h"
#include "gibbs/likelihood.h"
#include "gibbs/packing.h"
#include "gibbs/potential.h"
#include "gibbs/prior.h"

// Expectation propagation: each row's likelihood is replaced by a Gaussian site,
// so that a task again has a `Potential`, with noise 1. Approximate.
namespace priorstream::gibbs {

// exp(log_scale - precision (s - location)^2 / 2), as a function of the score s.
struct Site {
  double precision = 0;
  double location = 0;
  double log_scale = 0;
  // As in `Tilt`.
  double third = 0;
  double fourth = 0;
  // Its `log_z` and `label`, where the site was matched.
  double log_mass = NAN;
  Moments label = {NAN, NAN};
};

// The site whose product with `cavity` has the mass, mean and variance of the
// cavity's product with p(label | s)^power.
Site MatchSite(const Likelihood& likelihood, double label, double power, const Moments& cavity);

// A row, apart from its features.
struct Outcome {
  double label = 0;
  double offset = 0;
  // The user's weight, and that times the temperature.
  double weight = 0;
  double power = 0;
};

// A task's newest rows with their sites. A site depends on the prior and on the
// other rows, so it is matched again while its row is here; then it is folded
// into the cache for good.
class SiteWindow {
 public:
  static constexpr Index kCapacity = 32;

  Index size() const { return columns_ == 0 ? 0 : std::ssize(values_) / (columns_ + kFields); }

  // Adds a row, by default with no site yet. `row` has `columns` >= those of earlier rows.
  void Add(const double* row, Index columns, const Outcome& outcome, const Site& site = {});
  Tally tally() const;
  // Whether it has several rows, and one that counts for several.
  bool IsHeavy() const;

  // Appends the sites of rows [begin, end).
  void AppendTo(Potential& out, Index begin, Index end) const;

  // Moves all but the newest `kept` rows into `cache`.
  void Spill(Cache& cache, Index kept = kCapacity);

  // Raises the potential to the power `factor`.
  void Fade(double factor);

  std::size_t PackedSize() const { return 2 + values_.size(); }
  void Pack(Packer& out) const {
    out.Numbers(columns_);
    out.List(values_);
  }
  void Unpack(Unpacker& in) {
    columns_ = in.Count();
    in.List(values_);
  }
  // Whether what was unpacked is a window of at most so many columns.
  bool Fits(Index columns) const;

 private:
  friend class Propagation;
  // Each row is stored as these, and then its columns.
  enum Field { kLabel, kOffset, kWeight, kPower, kPrecision, kLocation, kLogScale, kFields };

  double* entry(Index i) { return values_.data() + i * (columns_ + kFields); }
  const double* entry(Index i) const { return values_.data() + i * (columns_ + kFields); }

  Index columns_ = 0;
  std::vector<double> values_;
};

// Matches a window's sites, in the joint Gaussian of its rows' scores. Each site
// costs a quadrature and O(size^2).
class Propagation {
 public:
  // Starts from the prior as one Gaussian, the cache, and the sites that the
  // window has. Rows added since then have none.
  void Start(const Likelihood& likelihood, const FactoredPrior& prior, const Cache& cache,
             Index columns, SiteWindow& window);

  // Matches rows [begin, end) once, in order, and returns the largest change in
  // a score's mean or variance, relative to its spread. On rows without sites
  // this is a filter: no site depends on a later row.
  double Sweep(Index begin, Index end);

  // Sweeps all rows until they settle, and corrects their scales.
  void Converge();

 private:
  void Correct();
  void Absorb(Index i, double precision, double pull);

  const Likelihood* likelihood_ = nullptr;
  SiteWindow* window_ = nullptr;
  Index stride_ = 0;
  // The scores' covariance, their means, a row of scratch, and each site's `third` and `fourth`.
  Buffer state_;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_SITES_H_
