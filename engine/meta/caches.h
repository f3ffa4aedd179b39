#ifndef PRIORSTREAM_META_CACHES_H_
#define PRIORSTREAM_META_CACHES_H_

#include <cstddef>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gibbs/potential.h"

namespace priorstream::meta {

// Tasks as the meta level sees them: a potential each, and its weight w_t.
class Caches {
 public:
  using Visitor = absl::FunctionRef<void(const gibbs::Potential& potential, double weight)>;

  virtual ~Caches() = default;
  // The same tasks in the same order on every call.
  virtual void ForEach(Visitor visit) const = 0;
};

class CacheList final : public Caches {
 public:
  // With places for `Set` to fill, from any threads.
  explicit CacheList(std::size_t size = 0) : tasks_(size) {}

  void Set(std::size_t i, const gibbs::Potential& potential, double weight) {
    // Appended, not copied: the original may be scratch, with room to spare.
    tasks_[i].first.Reset(potential.columns());
    tasks_[i].first.Append(potential);
    tasks_[i].second = weight;
  }
  void Add(const gibbs::Potential& potential, double weight) {
    tasks_.emplace_back();
    Set(size() - 1, potential, weight);
  }
  std::size_t size() const { return tasks_.size(); }

  void ForEach(Visitor visit) const override {
    for (const auto& [potential, weight] : tasks_) visit(potential, weight);
  }

 private:
  std::vector<std::pair<gibbs::Potential, double>> tasks_;
};

}  // namespace priorstream::meta

#endif  // PRIORSTREAM_META_CACHES_H_
