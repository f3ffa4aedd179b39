#ifndef PRIORSTREAM_CLI_MODEL_FLAGS_H_
#define PRIORSTREAM_CLI_MODEL_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "priorstream/v1/model.pb.h"
#include "replay/source.h"

namespace priorstream::cli {

// A flag for every field of `ModelOptions` that a file's columns do not set.
class ModelFlags {
 public:
  // Flags that are added next come under the heading of the model.
  void Declare(Flags& flags);

  // Reads the prior files. The choice changes only what a flag was given for, and
  // borrows this object and `flags`.
  absl::StatusOr<replay::ModelChoice> Choose(const Flags& flags);

  // Whether it is one of these but --model, and whether any such was given.
  static bool IsOption(const Flag& flag);
  static bool SetsOptions(const Flags& flags);
  bool asks_for_choices() const { return loss_ == "choice"; }
  const std::vector<std::string>& prior_files() const { return prior_files_; }

 private:
  absl::Status Apply(const Flags& flags, v1::ModelOptions& options) const;
  absl::Status ApplyFamily(const Flags& flags, v1::ModelOptions& options) const;
  absl::Status ApplyItems(v1::ModelOptions& options) const;
  absl::Status ApplyFactors(const Flags& flags, v1::ModelOptions& options) const;
  absl::Status ApplyShared(const Flags& flags, v1::ModelOptions& options) const;
  absl::Status ApplyFading(v1::ModelOptions& options) const;
  absl::Status ApplyRobustness(const Flags& flags, v1::ModelOptions& options) const;
  absl::Status ApplyInference(const Flags& flags, v1::ModelOptions& options) const;

  std::string name_;
  std::string loss_;
  std::string label_range_;
  bool no_intercept_ = false;
  std::string family_;
  int components_ = 0;
  std::vector<std::string> prior_files_;
  std::vector<v1::Prior> priors_;
  bool no_item_effects_ = false;
  bool no_item_slope_ = false;
  bool no_mood_ = false;
  std::string factors_;
  std::string pairs_;
  std::string shared_memory_;
  std::uint64_t own_values_ = 0;
  std::string task_half_life_;
  std::string prior_half_life_;
  std::string expire_after_;
  std::string noise_;
  std::string tails_;
  std::uint64_t trail_ = 0;
  std::string max_time_jump_;
  std::optional<double> alpha_;
  std::optional<double> beta_;
  std::optional<double> loss_bound_;
  std::optional<double> bernstein_constant_;
  std::string estimator_;
  bool variational_ = false;
  std::string inference_;
  int particles_ = 0;
  std::uint64_t seed_ = 0;
};

// `name` is one that --loss takes.
void SetLoss(const std::string& name, v1::Loss& loss);

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_MODEL_FLAGS_H_
