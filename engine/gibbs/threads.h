#ifndef PRIORSTREAM_GIBBS_THREADS_H_
#define PRIORSTREAM_GIBBS_THREADS_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace priorstream::gibbs {

// The threads that a computation may use. As it stands, only the caller's.
class Threads {
 public:
  virtual ~Threads() = default;

  // Calls `work` on each index below `count`, on any threads, in any order.
  virtual void ParallelFor(std::size_t count, absl::FunctionRef<void(std::size_t)> work) {
    for (std::size_t i = 0; i < count; ++i) work(i);
  }
  virtual int threads() const { return 1; }
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_THREADS_H_
