#include "replay/simulation.h"

#include <string>

#include "api/reuse.h"
#include "replay/rows.h"

namespace priorstream::replay {

// Requests are cut as a table's are, so that both forms replay identically.
absl::StatusOr<bool> Simulation::Next(v1::Request& request, Origin& origin) {
  if (active_.empty() && !PickTask()) return false;
  const std::uint64_t id = active_[current_].id;
  v1::ObserveRequest& observe = ResetToObserve(request);
  observe.set_task(std::to_string(id));
  origin = {rows_ + 1, Origin::Use::kScored};
  v1::Rows& rows = *observe.mutable_rows();
  do {
    Task& task = active_[current_];
    features_.clear();
    population_.DrawFeatures(random_, features_);
    rows.mutable_features()->Add(features_.begin(), features_.end());
    rows.add_labels(
        population_.DrawLabel(population_.ExpectedLabel(task.coefficients, features_), random_));
    ++rows_;
    if (--task.rows_left == 0) {
      std::swap(task, active_.back());
      active_.pop_back();
    }
  } while (PickTask() && active_[current_].id == id && rows.labels_size() < kRowsInRequest);
  return true;
}

bool Simulation::PickTask() {
  while (active_.size() < options_.interleave && started_ < options_.tasks) {
    active_.push_back({++started_, options_.rows, population_.DrawTask(random_)});
  }
  const auto count = static_cast<double>(active_.size());
  current_ = count > 1 ? static_cast<std::size_t>(random_.Uniform() * count) : 0;
  return !active_.empty();
}

}  // namespace priorstream::replay
