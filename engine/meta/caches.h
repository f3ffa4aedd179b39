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
  void Add(const gibbs::Potential& potential, double weight) {
    // Appended, not copied: the original may be scratch, with room to spare.
    gibbs::Potential& copy = tasks_.emplace_back(gibbs::Potential(), weight).first;
    copy.Reset(potential.columns());
    copy.Append(potential);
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
