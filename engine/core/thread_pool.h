#ifndef PRIORSTREAM_CORE_THREAD_POOL_H_
#define PRIORSTREAM_CORE_THREAD_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace priorstream::core {

// Shares loops of a few hundred microseconds among threads. Waking a thread takes
// a good part of that, so workers spin for a moment before they sleep, and the
// caller never waits for one that has not joined in.
class ThreadPool {
 public:
  // `threads` includes the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  // Thread-safe: while the workers are taken, the caller works alone.
  void ParallelFor(std::size_t count, absl::FunctionRef<void(std::size_t)> work);

 private:
  struct Loop;
  void Work();

  std::atomic<bool> taken_ = false;
  std::atomic<Loop*> loop_ = nullptr;
  // Workers that may be looking at `loop_`.
  std::atomic<int> joined_ = 0;
  std::atomic<std::uint32_t> generation_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_THREAD_POOL_H_
