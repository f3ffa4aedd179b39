#include "learn/sampled/kept_rows.h"

#include <algorithm>

#include "gibbs/random.h"
#include "learn/checks.h"

namespace priorstream::learn {

gibbs::Units KeptRows::Identity() const {
  return gibbs::Units::Identity(gibbs::kFirstFeature + features_, intercept_);
}

std::uint64_t KeptRows::Hash(const TaskRecord& record) {
  return XXH3_64bits(record.data(), record.size() * sizeof(double));
}

void KeptRows::Append(const v1::Rows& rows, TaskRecord& record) const {
  for (int i = 0; i < rows.labels_size(); ++i) {
    const double weight = WeightOf(rows, i);
    if (weight == 0) continue;
    record.insert(record.end(), {rows.labels(i), weight, OffsetOf(rows, i)});
    const auto features = rows.features().begin() + i * features_;
    record.insert(record.end(), features, features + features_);
  }
}

Eigen::VectorXd KeptRows::Design(const double* features, const gibbs::Units& units) const {
  Eigen::VectorXd design = Eigen::VectorXd::Ones(dimension());
  design.tail(features_) =
      (Eigen::VectorXd::Map(features, features_) - units.center.tail(features_))
          .cwiseProduct(units.scale.tail(features_));
  return design / units.scale[gibbs::kTarget];
}

Eigen::VectorXd KeptRows::Design(const v1::Rows& rows, int i, const gibbs::Units& units) const {
  return Design(features_ > 0 ? rows.features().data() + i * features_ : nullptr, units);
}

double KeptRows::Offset(const v1::Rows& rows, int i, const gibbs::Units& units) {
  return OffsetOf(rows, i) + units.center[gibbs::kTarget];
}

gibbs::LinearRows KeptRows::Standardised(const TaskRecord& record,
                                         const gibbs::Units& units) const {
  const auto table = Table(record);
  gibbs::LinearRows rows{Eigen::MatrixXd(table.cols(), dimension()), table.row(kOffset),
                         table.row(kLabel), table.row(kWeight)};
  rows.offsets.array() += units.center[gibbs::kTarget];
  for (Eigen::Index i = 0; i < table.cols(); ++i) {
    rows.design.row(i) = Design(table.col(i).data() + kOffset + 1, units);
  }
  return rows;
}

gibbs::Potential KeptRows::AsPotential(const TaskRecord& record) const {
  gibbs::Potential potential;
  potential.Reset(gibbs::kFirstFeature + features_);
  const auto table = Table(record);
  for (Eigen::Index i = 0; i < table.cols(); ++i) {
    double* row = potential.AddRow(table(kWeight, i));
    row[gibbs::kTarget] = table(kLabel, i) - table(kOffset, i);
    row[gibbs::kConstant] = 1;
    std::copy_n(table.col(i).data() + kOffset + 1, features_, row + gibbs::kFirstFeature);
  }
  return potential;
}

// Units have a place for the intercept even in a model without one.
gibbs::Component KeptRows::ToUser(const gibbs::Component& component,
                                  const gibbs::Units& units) const {
  gibbs::Component padded{component.weight, Eigen::VectorXd::Zero(features_ + 1),
                          Eigen::MatrixXd::Zero(features_ + 1, features_ + 1)};
  padded.mean.tail(dimension()) = component.mean;
  padded.covariance.bottomRightCorner(dimension(), dimension()) = component.covariance;
  const gibbs::Component user = units.ToUser(padded, features_ + 1);
  return {user.weight, user.mean.tail(dimension()),
          user.covariance.bottomRightCorner(dimension(), dimension())};
}

}  // namespace priorstream::learn
