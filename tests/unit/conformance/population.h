#ifndef PRIORSTREAM_TESTS_UNIT_CONFORMANCE_POPULATION_H_
#define PRIORSTREAM_TESTS_UNIT_CONFORMANCE_POPULATION_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <string>

#include "priorstream/v1/service.pb.h"
#include "unit/conformance/configurations.h"

namespace priorstream::test {

// The same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int Below(int count) { return static_cast<int>(engine_() % count); }
  bool OneIn(int count) { return Below(count) == 0; }
  // In [0, 1).
  double Uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  double Normal() {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::mt19937_64 engine_;
};

inline std::string TaskName(int task) { return absl::StrCat("task ", task); }

// Good requests for a configuration, with all that its rows may have. Tasks are of two kinds.
class Population {
 public:
  explicit Population(const Configuration& configuration)
      : configuration_(configuration), options_(Parse<v1::ModelOptions>(configuration.options)) {}

  const v1::ModelOptions& options() const { return options_; }
  const v1::Loss& loss() const { return options_.loss(); }
  bool binary() const { return loss().has_logistic() || loss().has_zero_one(); }
  bool counts() const { return loss().has_poisson() || loss().has_negative_binomial(); }
  bool timed() const {
    return options_.task_half_life().has_microseconds() ||
           options_.prior_half_life().has_microseconds();
  }
  Dice& dice() { return dice_; }

  // Half of the requests have no named features, as those may take another path.
  v1::Rows DrawRows(int task, int count) {
    v1::Rows rows;
    const bool named = configuration_.named && dice_.OneIn(2);
    for (int i = 0; i < count; ++i, ++rows_) {
      for (int j = 0; j < loss().experts().names_size(); ++j) {
        rows.add_losses(dice_.Uniform() * (j == task % 2 ? 0.3 : 1));
      }
      if (loss().has_experts()) continue;
      const double a = dice_.Normal();
      rows.add_features(a);
      rows.add_features(dice_.Uniform());
      double score = (task % 2 == 0 ? 1 : -0.5) * a + 0.3;
      if (named) score += DrawNamed(*rows.add_named());
      for (int j = 0; j < options_.shared().columns_size(); ++j) {
        const int value = dice_.Below(1 + dice_.Below(60));
        rows.add_shared(value == 3 ? "" : absl::StrCat(value));
        score += 0.3 * (value % 3 - 1);
      }
      if (options_.has_items()) {
        const int item = dice_.Below(12);
        rows.add_items(absl::StrCat("item ", item));
        score += 0.1 * (item - 6);
      }
      // From before the epoch, and one in eight is late.
      if (timed()) rows.add_times(10 * rows_ - 200 - (dice_.OneIn(8) ? dice_.Below(300) : 0));
      rows.add_labels(Label(score));
    }
    return rows;
  }

  // A task's attributes come with some of its requests, and change.
  v1::ObserveRequest Observation(int task, int count = 3) {
    v1::ObserveRequest request;
    request.set_task(TaskName(task));
    *request.mutable_rows() = DrawRows(task, count);
    if (configuration_.attributes && dice_.OneIn(3)) {
      v1::NamedFeatures& attributes = *request.mutable_attributes();
      (*attributes.mutable_numbers())["age"] = dice_.Normal();
      if (dice_.OneIn(2)) (*attributes.mutable_categories())["plan"] = "paid";
      for (int i = options_.shared().columns().empty() ? 0 : dice_.Below(3); i > 0; --i) {
        (*attributes.mutable_lists())["tags"].add_values(absl::StrCat(dice_.Below(5)));
      }
    }
    return request;
  }

 private:
  double Label(double score) {
    const double latent = score + 0.5 * dice_.Normal();
    if (binary()) return latent > 0 ? 1 : 0;
    return counts() ? std::floor(std::exp(std::min(latent, 4.0))) : latent;
  }

  // Returns their effect. One category first comes early on, and one long after.
  double DrawNamed(v1::NamedFeatures& named) {
    const double n = dice_.Normal();
    (*named.mutable_numbers())["n"] = n;
    const int kind = dice_.Below(2 + (rows_ > 40 ? 1 : 0) + (rows_ > 1800 ? 1 : 0));
    if (kind > 0) (*named.mutable_categories())["kind"] = absl::StrCat(kind);
    return 0.4 * n - 0.3 * kind;
  }

  Configuration configuration_;
  v1::ModelOptions options_;
  Dice dice_{11};
  std::int64_t rows_ = 0;
};

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CONFORMANCE_POPULATION_H_
