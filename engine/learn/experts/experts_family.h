#ifndef PRIORSTREAM_LEARN_EXPERTS_EXPERTS_FAMILY_H_
#define PRIORSTREAM_LEARN_EXPERTS_EXPERTS_FAMILY_H_

#include <Eigen/Core>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "learn/learner.h"
#include "learn/linear/sample.h"

namespace priorstream::learn {
namespace state {
class ExpertsLearner;
}

// A task's record is its count of rows, their total weight, and then each
// expert's summed loss.
struct ExpertsRecord {
  static constexpr int kRows = 0;
  static constexpr int kWeight = 1;
  static constexpr int kLosses = 2;

  static Eigen::Map<const Eigen::ArrayXd> Losses(const TaskRecord& record) {
    return {record.data() + kLosses, std::ssize(record) - kLosses};
  }
};

// The hyper-posterior over priors on the experts: the given priors of section
// 4.3 or, if there are none, the subsets of section 5.1.
//
// Memory does not grow with the stream. Given priors have a sum each, and the
// subsets of up to 16 experts too; these are exact. For more experts, subsets are
// sampled against a sample of the tasks, which stands for them all.
class ExpertsFamily {
 public:
  struct Given {
    Eigen::ArrayXd prior;
    double log_evidence = 0;
  };

  struct Published {
    // What tasks are solved under.
    Eigen::ArrayXd used;
    // The hyper-posterior's mode.
    Eigen::ArrayXd leading;
    // Subsets only.
    Eigen::ArrayXd inclusion;
  };

  ExpertsFamily(const v1::ModelOptions& options, const std::vector<Eigen::ArrayXd>& given);

  // Either record may be empty.
  void Replace(std::string_view id, const TaskRecord& before, const TaskRecord& after);
  void Expire(std::string_view id);
  // Takes all evidence afresh from the tasks.
  absl::Status Rescore(TaskScan tasks);

  Published Publish(std::uint64_t version) const;

  std::vector<Given>& given() { return given_; }
  const std::vector<Given>& given() const { return given_; }
  // Of the given priors. They sum to 1.
  Eigen::ArrayXd Weights() const;
  // Whether some tasks are represented only by the sample.
  bool approximate() const { return !sample_.complete(); }

  void Save(state::ExpertsLearner& stored) const;
  void Load(const state::ExpertsLearner& stored);
  std::size_t bytes() const;

 private:
  double TaskWeight(const TaskRecord& record) const;
  void Add(const TaskRecord& record, double sign);

  Eigen::Index experts_;
  double alpha_;
  std::optional<double> beta_;
  v1::ModelOptions::Estimator estimator_;
  std::uint64_t seed_;

  std::vector<Given> given_;
  // For each subset, where they are enumerated.
  Eigen::ArrayXd evidence_;
  linear::Sample sample_;
  // The sum of all tasks' weights w_t.
  double mass_ = 0;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_EXPERTS_EXPERTS_FAMILY_H_
