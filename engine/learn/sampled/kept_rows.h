#ifndef PRIORSTREAM_LEARN_SAMPLED_KEPT_ROWS_H_
#define PRIORSTREAM_LEARN_SAMPLED_KEPT_ROWS_H_

#include <Eigen/Core>

#include <algorithm>
#include <array>
#include <cstdint>

#include "gibbs/potential.h"
#include "gibbs/prior.h"
#include "gibbs/smc.h"
#include "learn/learner.h"

namespace priorstream::learn {

// The layout of a task that keeps its rows: for each in turn, the label, the
// weight, the offset and the features, in the user's units.
class KeptRows {
 public:
  static constexpr int kLimit = 1 << 14;

  explicit KeptRows(const v1::ModelOptions& options)
      : features_(options.features_size()), intercept_(!options.no_intercept()) {}

  // The number of coefficients.
  Eigen::Index dimension() const { return features_ + (intercept_ ? 1 : 0); }
  gibbs::Units Identity() const;

  Eigen::Index Count(const TaskRecord& record) const { return std::ssize(record) / stride(); }
  double Weight(const TaskRecord& record) const { return Table(record).row(kWeight).sum(); }
  // Its first rows, at most `count` of them.
  TaskRecord Start(const TaskRecord& record, Eigen::Index count) const {
    return {record.begin(), record.begin() + std::min(count, Count(record)) * stride()};
  }
  static std::uint64_t Hash(const TaskRecord& record);

  // Adds the rows whose weight is not 0.
  void Append(const v1::Rows& rows, TaskRecord& record) const;

  // For coefficients in `units`. Scores and labels stay in the user's.
  gibbs::LinearRows Standardised(const TaskRecord& record, const gibbs::Units& units) const;
  Eigen::VectorXd Design(const v1::Rows& rows, int i, const gibbs::Units& units) const;
  static double Offset(const v1::Rows& rows, int i, const gibbs::Units& units);

  // The rows as squared loss would see them, which is enough to find units.
  gibbs::Potential AsPotential(const TaskRecord& record) const;

  // From `units` to the user's.
  gibbs::Component ToUser(const gibbs::Component& component, const gibbs::Units& units) const;

 private:
  static constexpr int kLabel = 0;
  static constexpr int kWeight = 1;
  static constexpr int kOffset = 2;

  Eigen::Index stride() const { return features_ + 3; }
  // A column for each row.
  Eigen::Map<const Eigen::MatrixXd> Table(const TaskRecord& record) const {
    // Eigen adds a row's index to the pointer even if there are no columns.
    static constexpr std::array<double, kOffset + 1> kNone{};
    return {record.empty() ? kNone.data() : record.data(), stride(), Count(record)};
  }
  Eigen::VectorXd Design(const double* features, const gibbs::Units& units) const;

  Eigen::Index features_;
  bool intercept_;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_KEPT_ROWS_H_
