#ifndef PRIORSTREAM_LEARN_LINEAR_RESIDUALS_H_
#define PRIORSTREAM_LEARN_LINEAR_RESIDUALS_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "gibbs/likelihood.h"

namespace priorstream::learn::linear {

namespace state {
class Residuals;
}

// A label, and the forecast of its score from before it was learned.
struct Residual {
  double label;
  gibbs::Moments score;
};

// The latest residuals of the tasks whose ids have the smallest hashes. The noise's shape is
// fitted to these, so no task counts for more than a few dozen rows there.
class Residuals {
 public:
  static constexpr std::size_t kRowsOfATask = 48;
  static constexpr std::size_t kRows = 8192;

  // It takes only tasks with smaller hashes than this.
  explicit Residuals(std::uint64_t ceiling) : ceiling_(ceiling) {}
  Residuals() = default;

  const std::map<std::uint64_t, std::vector<Residual>>& tasks() const { return tasks_; }
  // Whether enough have changed since `Take` to be worth a fit.
  bool IsFresh() const { return changes_ > 0 && 6 * changes_ >= rows_; }

  void Add(std::uint64_t task_hash, std::span<const Residual> residuals);
  void Remove(std::uint64_t task_hash);
  // A copy to fit.
  Residuals Take();

  // `Load` takes what both have saved.
  void Save(state::Residuals& stored) const;
  void SaveTasks(state::Residuals& stored) const;
  void Load(const state::Residuals& stored);
  std::size_t MemoryBytes() const { return 80 * tasks_.size() + sizeof(Residual) * rows_; }

 private:
  std::map<std::uint64_t, std::vector<Residual>> tasks_;
  std::size_t rows_ = 0;
  std::size_t changes_ = 0;
  // The smallest hash that there was no room for.
  std::uint64_t ceiling_ = UINT64_MAX;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_RESIDUALS_H_
