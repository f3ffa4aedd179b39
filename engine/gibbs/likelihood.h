#ifndef PRIORSTREAM_GIBBS_LIKELIHOOD_H_
#define PRIORSTREAM_GIBBS_LIKELIHOOD_H_

#include <array>
#include <cmath>
#include <memory>

namespace priorstream::gibbs {

// A distribution's first two moments.
struct Moments {
  double mean = 0;
  double variance = 0;
};

// Of Z(m) = E p(label | s)^power, for a score s ~ N(m, v).
struct Tilt {
  double log_z = 0;
  // d log Z / dm, and minus the second derivative.
  double slope = 0;
  double curvature = 0;
  // The tilted variance over v. It is 1 - v curvature, without the cancellation.
  double shrinkage = 1;
  // The tilted distribution's third and fourth cumulants, over those powers of
  // its variance: what a Gaussian site misses.
  double third = 0;
  double fourth = 0;
  // What `Label` gives, bit for bit, if the same quadrature has found it. Otherwise NaN.
  Moments label = {NAN, NAN};
};

// A log-concave p(label | score), for expectation propagation.
class Likelihood {
 public:
  // log p, its derivative in the score, and minus its second derivative.
  struct Local {
    double value;
    double slope;
    double curvature;
  };

  virtual ~Likelihood() = default;

  // Leaves out `LogConstant`, which does not depend on the score.
  virtual Local At(double label, double score) const = 0;
  virtual double LogConstant(double /*label*/) const { return 0; }

  // The expected label at a score.
  virtual double Link(double score) const = 0;
  // Of the label, averaged over a Gaussian score.
  virtual Moments Label(const Moments& score) const = 0;
  // `Integrate`'s log_z alone.
  virtual double LogMass(double label, double power, const Moments& score) const {
    return Integrate(label, power, score).log_z;
  }
  // The same at power 1, given also `Label(score)`, which may save the quadrature.
  virtual double LogProbability(double label, const Moments& score, const Moments& /*all*/) const {
    return LogMass(label, 1, score);
  }
  // A typical spread of scores, which is the hyper-prior's unit.
  virtual double ScoreScale() const = 0;

  // By quadrature about the tilted distribution's mode.
  virtual Tilt Integrate(double label, double power, const Moments& score) const;
};

// The third and fourth cumulants, from the first four moments about 0.
std::array<double, 2> HigherCumulants(double m1, double m2, double m3, double m4);

const Likelihood& Logistic();
const Likelihood& Poisson();
// A count of mean m has variance m + dispersion m^2.
std::shared_ptr<const Likelihood> NegativeBinomial(double dispersion);

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_LIKELIHOOD_H_
