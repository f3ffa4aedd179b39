#include "gibbs/likelihood.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

namespace priorstream::gibbs {
namespace {

// The mode of p(label | s)^power N(s; m, v). The log density is concave, so its
// slope changes sign once; the bracket grows from 0, where no likelihood overflows.
double TiltedMode(const Likelihood& likelihood, double label, double power, const Moments& score) {
  const auto slope = [&](double s) {
    const Likelihood::Local local = likelihood.At(label, s);
    return std::tuple(power * local.slope - (s - score.mean) / score.variance,
                      -power * local.curvature - 1 / score.variance);
  };
  const double side = std::get<0>(slope(0)) > 0 ? 1 : -1;
  double near = 0;
  double far = side;
  while (side * std::get<0>(slope(far)) > 0) {
    near = far;
    far *= 2;
  }
  const auto [low, high] = std::minmax(near, far);
  // Newton's method falls back on bisection, and these steps exhaust a double.
  double s = std::clamp(score.mean, low, high);
  double below = low;
  double above = high;
  for (int step = 0; step < 100; ++step) {
    const auto [value, derivative] = slope(s);
    if (value * value < -1e-6 * derivative) break;
    (value > 0 ? below : above) = s;
    const double next = s - value / derivative;
    s = next > below && next < above && step % 4 != 3 ? next : 0.5 * (below + above);
  }
  return s;
}

}  // namespace

std::array<double, 2> HigherCumulants(double m1, double m2, double m3, double m4) {
  const double square = m1 * m1;
  return {m3 - 3 * m1 * m2 + 2 * m1 * square,
          m4 - 4 * m1 * m3 - 3 * m2 * m2 + 12 * square * m2 - 6 * square * square};
}

// The trapezoid rule on s = mode + (step / kStretch) sinh(kStretch j). The nodes
// resolve the likelihood's bend near the mode, and spread out so that even a very
// wide Gaussian tail takes few of them.
Tilt Likelihood::Integrate(double label, double power, const Moments& score) const {
  constexpr double kStretch = 0.06;
  constexpr double kNegligible = 1e-11;
  // For a score so absurd that the sums overflow. The row then says nothing.
  constexpr double kLeastLogMass = -1e150;
  const double constant = power * LogConstant(label);
  if (score.variance <= 1e-18 * std::max(1.0, score.mean * score.mean)) {
    const Local local = At(label, score.mean);
    return {power * local.value + constant, power * local.slope, power * local.curvature, 1};
  }
  const double precision = 1 / score.variance;
  const double mode = TiltedMode(*this, label, power, score);
  const double gap = mode - score.mean;
  const Local top = At(label, mode);
  const double step = 0.6 * std::min(1 / std::sqrt(power * top.curvature + precision), 0.8);

  double mass = 0;
  Moments offset;  // Of s - mode, as sums at first.
  Moments slope;   // Of the log-likelihood's slope, about its value at the mode.
  double curvature = 0;
  double cubes = 0;
  double quartics = 0;
  for (const double side : {1.0, -1.0}) {
    const double ratio = std::exp(side * kStretch);
    double growth = side > 0 ? 1 : ratio;
    for (double density = 1; density > kNegligible; growth *= ratio) {
      const double u = 0.5 * step / kStretch * (growth - 1 / growth);
      const Local local = At(label, mode + u);
      const double drop = power * (local.value - top.value) - u * (gap + 0.5 * u) * precision;
      // Beyond the rounding of the mode, a rise is rounding too.
      density = std::exp(std::min(drop, 1.0));
      const double weight = density * 0.5 * step * (growth + 1 / growth);
      if (!(weight > 0)) break;
      const double change = power * (local.slope - top.slope);
      mass += weight;
      offset.mean += weight * u;
      offset.variance += weight * u * u;
      cubes += weight * u * u * u;
      quartics += weight * u * u * u * u;
      slope.mean += weight * change;
      slope.variance += weight * change * change;
      curvature += weight * power * local.curvature;
    }
  }
  const auto [third, fourth] =
      HigherCumulants(offset.mean / mass, offset.variance / mass, cubes / mass, quartics / mass);
  for (Moments* sums : {&offset, &slope}) {
    sums->mean /= mass;
    sums->variance = sums->variance / mass - sums->mean * sums->mean;
  }

  Tilt tilt;
  tilt.log_z = power * top.value + constant - 0.5 * gap * gap * precision +
               std::log(mass * std::sqrt(precision / (2 * std::numbers::pi)));
  if (!(tilt.log_z > kLeastLogMass)) return {kLeastLogMass};
  tilt.shrinkage = std::clamp(offset.variance * precision, 1e-100, 1.0);
  const double cubed = offset.variance * offset.variance * offset.variance;
  tilt.third = third / cubed;
  tilt.fourth = fourth / (cubed * offset.variance);
  // Moments lose digits when the row says little, and derivatives when it says much.
  const bool informative = tilt.shrinkage < 0.9;
  tilt.slope = informative ? (gap + offset.mean) * precision : power * top.slope + slope.mean;
  tilt.curvature =
      informative ? (1 - tilt.shrinkage) * precision : curvature / mass - slope.variance;
  return tilt;
}

}  // namespace priorstream::gibbs
