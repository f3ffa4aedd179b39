#include "meta/minimise.h"

#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include "lbfgs.h"

namespace priorstream::meta {
namespace {

struct Descent {
  Objective objective;
  const Stopping& stopping;
  gibbs::Vector& best;
  double lowest = std::numeric_limits<double>::infinity();
  std::vector<double> history = {};
};

double EvaluateDescent(void* instance, const double* x, double* gradient, int size, double) {
  Descent& descent = *static_cast<Descent*>(instance);
  const gibbs::Vector point = gibbs::Vector::Map(x, descent.best.size());
  gibbs::Vector slope = gibbs::Vector::Zero(point.size());
  const double value = descent.objective(point, slope);
  gibbs::Vector::Map(gradient, size).setZero();
  if (!std::isfinite(value) || !slope.allFinite()) return std::numeric_limits<double>::max();
  gibbs::Vector::Map(gradient, point.size()) = slope;
  if (descent.history.empty()) descent.history.push_back(value);
  if (value < descent.lowest) {
    descent.lowest = value;
    descent.best = point;
  }
  return value;
}

int HasSettled(void* instance, const double*, const double*, double value, double, double, double,
               int, int, int) {
  Descent& descent = *static_cast<Descent*>(instance);
  std::vector<double>& history = descent.history;
  history.push_back(value);
  const int patience = descent.stopping.patience;
  return std::ssize(history) > patience &&
         history.end()[-1 - patience] - value < descent.stopping.tolerance;
}

}  // namespace

double Minimise(Objective objective, const Stopping& stopping, gibbs::Vector& x) {
  // A vectorised build of the library wants a multiple of 16 variables.
  const int size = static_cast<int>(x.size() / 16 + 1) * 16;
  const std::unique_ptr<double, decltype(&lbfgs_free)> point(lbfgs_malloc(size), lbfgs_free);
  gibbs::Vector::Map(point.get(), size).setZero().head(x.size()) = x;

  lbfgs_parameter_t parameters;
  lbfgs_parameter_init(&parameters);
  parameters.m = 12;
  parameters.epsilon = 1e-10;
  parameters.max_iterations = stopping.iterations;
  parameters.linesearch = LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  parameters.max_linesearch = 25;
  Descent descent{objective, stopping, x};
  // However it ends, the best point stands.
  lbfgs(size, point.get(), nullptr, EvaluateDescent, HasSettled, &descent, &parameters);
  return descent.lowest;
}

}  // namespace priorstream::meta
