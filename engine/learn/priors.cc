#include "learn/priors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace {

using gibbs::Index;
using gibbs::Matrix;

// On the scale of correlations: what printing to six digits can do.
constexpr double kRounding = 1e-5;

// For each of `names`, its position in the given prior.
absl::StatusOr<std::vector<Index>> MatchNames(const v1::Prior& given, const std::string& field,
                                              const std::vector<std::string>& names) {
  std::vector<Index> positions(names.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto& features = given.features();
  if (features.empty()) return positions;
  for (Index j = 0; j < std::ssize(names); ++j) {
    positions[j] = std::ranges::find(features, names[j]) - features.begin();
    if (positions[j] < features.size()) continue;
    return Invalid(field, ".features lacks the model's ", Quote(names[j]));
  }
  for (int j = 0; j < features.size(); ++j) {
    if (std::ranges::find(positions, j) != positions.end()) continue;
    return Invalid(
        field, ".features has ", Quote(features[j]),
        std::ranges::count(features, features[j]) > 1 ? " twice" : ", which the model lacks");
  }
  return positions;
}

absl::Status CheckValues(const std::string& field,
                         const google::protobuf::RepeatedField<double>& values, Index expected,
                         double limit) {
  if (values.size() != expected) {
    return Invalid(field, " has ", values.size(), " values, but the model's coefficients need ",
                   expected);
  }
  for (int i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) <= limit) continue;
    return CheckRange(absl::StrCat(field, "[", i, "]"), values[i], -limit, limit);
  }
  return absl::OkStatus();
}

absl::Status CheckCovariance(const std::string& field, const Matrix& covariance) {
  const Index d = covariance.rows();
  if (d == 0) return absl::OkStatus();
  const auto entry = [&](Index i, Index j) {
    return absl::StrCat("[", i, "][", j, "] = ", Number(covariance(i, j)));
  };
  // A variance that should be 0 may have been computed as a difference.
  const double dust = 1e-14 * covariance.diagonal().maxCoeff();
  gibbs::Vector sd(d);
  for (Index j = 0; j < d; ++j) {
    if (covariance(j, j) < -std::abs(dust)) {
      return Invalid(field, " is not positive semi-definite: the variance ", entry(j, j));
    }
    sd[j] = std::sqrt(covariance(j, j) > 0 ? covariance(j, j) : std::max(dust, 1e-200));
  }
  Matrix correlation = covariance.cwiseQuotient(sd.lazyProduct(sd.transpose()));
  correlation.diagonal().setOnes();
  for (Index i = 0; i < d; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (std::abs(correlation(i, j) - correlation(j, i)) > kRounding) {
        return Invalid(field, " is not symmetric: ", entry(j, i), " but ", entry(i, j));
      }
      if (std::abs(correlation(i, j)) > 1 + kRounding) {
        return Invalid(field, " is not positive semi-definite: ", entry(j, i),
                       " is too large for the variances ", entry(j, j), " and ", entry(i, i));
      }
    }
  }
  const double least = gibbs::Eigendecompose(correlation).values[0];
  if (least >= -kRounding) return absl::OkStatus();
  return Invalid(field,
                 " is not positive semi-definite: its correlation matrix has the eigenvalue ",
                 Number(least));
}

}  // namespace

absl::StatusOr<gibbs::Prior> ReadPrior(const v1::Prior& given, const std::string& field,
                                       const std::vector<std::string>& names) {
  if (!given.probabilities().empty()) return Invalid(field, ".probabilities is for experts loss");
  RETURN_IF_ERROR(CheckRange("the number of " + field + ".components", given.components_size(), 1,
                             limits::kComponents));
  ASSIGN_OR_RETURN(const std::vector<Index> positions, MatchNames(given, field, names));
  const Index d = std::ssize(names);
  gibbs::Prior prior;
  double total = 0;
  for (const v1::Prior::Component& from : given.components()) {
    const std::string name = absl::StrCat(field, ".components[", prior.components.size(), "]");
    RETURN_IF_ERROR(CheckRange(name + ".weight", from.weight(), 0, limits::kMagnitude));
    RETURN_IF_ERROR(CheckValues(name + ".mean", from.mean(), d, limits::kMagnitude));
    RETURN_IF_ERROR(CheckValues(name + ".covariance", from.covariance(), d * d,
                                limits::kMagnitude * limits::kMagnitude));
    const Matrix covariance = gibbs::RowMatrix::Map(from.covariance().data(), d, d);
    RETURN_IF_ERROR(CheckCovariance(name + ".covariance", covariance));
    const Matrix symmetric = 0.5 * (covariance + covariance.transpose());
    const double weight = given.components_size() == 1 ? 1 : from.weight();
    prior.components.push_back({weight, gibbs::Vector::Map(from.mean().data(), d)(positions),
                                symmetric(positions, positions)});
    total += weight;
  }
  if (total == 0) return Invalid(field, ".components all have weight 0");
  for (gibbs::Component& component : prior.components) component.weight /= total;
  return prior;
}

void AppendMatrix(const Matrix& matrix, google::protobuf::RepeatedField<double>& out) {
  const gibbs::RowMatrix rows = matrix;
  out.Add(rows.data(), rows.data() + rows.size());
}

v1::Prior WritePrior(const std::vector<gibbs::Component>& components,
                     const std::vector<std::string>& names) {
  const Index d = std::ssize(names);
  v1::Prior prior;
  prior.mutable_features()->Assign(names.begin(), names.end());
  for (const gibbs::Component& component : components) {
    v1::Prior::Component& to = *prior.add_components();
    to.set_weight(component.weight);
    AppendMatrix(component.mean.tail(d), *to.mutable_mean());
    AppendMatrix(component.covariance.bottomRightCorner(d, d), *to.mutable_covariance());
  }
  return prior;
}

}  // namespace priorstream::learn
